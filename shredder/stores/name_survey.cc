#include "shredder/stores/name_survey.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace keyshred::shredder {
namespace {

// With more groups than this, they are taken for subjects.
constexpr size_t kMostNameGroups = 50;

bool IsGroupWord(absl::string_view word) {
  return !word.empty() && word.size() <= 32 &&
         std::all_of(word.begin(), word.end(), [](char c) {
           return absl::ascii_isalpha(c) || c == '_' || c == '-';
         });
}

}  // namespace

void NameSurvey::Add(absl::string_view name) {
  const size_t end = name.find(separator_);
  const std::string group(name.substr(0, end));
  if (end == name.npos || !IsGroupWord(group) ||
      (groups_.size() > kMostNameGroups && !groups_.contains(group))) {
    ++ungrouped_;
    return;
  }
  ++groups_[group][absl::StrContains(name.substr(end + 1), separator_)];
}

std::string NameSurvey::Draft(const StoreSpec& spec) const {
  std::string draft =
      "targets:\n"
      "  # A name does not show whose it is. Correct each pattern that holds\n"
      "  # subjects' data, and remove its '#'.\n";
  const std::string separator(1, separator_);
  const auto add = [&](absl::string_view name, const std::string& start,
                       bool deep) {
    absl::StrAppend(
        &draft, "  # ", name, ": {store: ", spec.name, ", pattern: ",
        YamlText(start + "{subject}" + (deep ? separator + "*" : "")),
        ", action: delete}\n");
  };
  if (groups_.empty() || groups_.size() > kMostNameGroups) {
    add("items", "", true);
    return draft;
  }
  for (const auto& [group, depths] : groups_) {
    for (const auto& [deep, count] : depths) {
      add(DraftName(group) + (deep && depths.size() > 1 ? "_parts" : ""),
          group + separator, deep);
    }
  }
  return draft;
}

void NameSurvey::ReportUncovered(const StoreSpec& spec,
                                 std::vector<Finding>& findings) const {
  std::vector<std::string> parts;
  uint64_t others = ungrouped_;
  for (const auto& [group, depths] : groups_) {
    if (spec.ignore.contains(group)) continue;
    uint64_t count = 0;
    for (const auto& depth : depths) count += depth.second;
    if (groups_.size() > kMostNameGroups) {
      others += count;
    } else {
      parts.push_back(absl::StrCat(count, " under '", group,
                                   std::string(1, separator_), "'"));
    }
  }
  if (others > 0) parts.push_back(absl::StrCat(others, " in no group"));
  if (parts.empty()) return;
  findings.push_back({Finding::kWarning, spec.settings.where, "uncovered",
                      absl::StrCat("names that no target covers: ",
                                   absl::StrJoin(parts, ", "))});
}

Finding FailureFinding(const Setting& place, const absl::Status& status) {
  return {Finding::kError, place.where,
          absl::IsPermissionDenied(status) ? "privilege" : "drift",
          std::string(status.message())};
}

}  // namespace keyshred::shredder
