#include "cli/erasure_preview.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace keyshred::cli {
namespace {

constexpr uint64_t kMaxObstaclesShown = 20;

// The obstacle's own text speaks of a case, and there is none yet.
std::string UnknownSubjectAdvice(const v1::Preview& preview) {
  return preview.targets().empty()
             ? "no key was found, and no store is searched until a catalog "
               "lists it; see `keyshred catalog discover`"
             : "no key and no row was found; an identifier other than the "
               "subject's id needs --identity, as in --identity email=ADDRESS";
}

}  // namespace

void PreviewTotals::Add(const v1::Preview& preview, uint64_t line) {
  ++subjects_;
  for (const v1::Preview::Target& target : preview.targets()) {
    auto total = std::find_if(targets_.begin(), targets_.end(),
                              [&](const TargetTotal& one) {
                                return one.first.target() == target.target();
                              });
    if (total == targets_.end()) total = targets_.insert(total, {target});
    if (total->first.note().empty()) total->first.set_note(target.note());
    total->erase += target.erase();
    total->remain += target.remain();
  }
  for (const auto& category : preview.destroy_keys()) ++destroyed_[category];
  for (const auto& category : preview.keep_keys()) ++kept_[category];
  if (preview.has_obstacle() && ++stopped_ <= kMaxObstaclesShown) {
    absl::StrAppend(&obstacles_, "Would stop",
                    line == 0 ? "" : absl::StrCat(" for line ", line), ": ",
                    preview.obstacle().cause() == v1::Obstacle::UNKNOWN_SUBJECT
                        ? UnknownSubjectAdvice(preview)
                        : preview.obstacle().detail(),
                    "\n");
  }
}

std::string PreviewTotals::Text() const {
  std::string text;
  if (subjects_ > 1) absl::StrAppend(&text, subjects_, " subjects\n");
  int width = 6;
  for (const TargetTotal& total : targets_) {
    width = std::max(width, static_cast<int>(total.first.target().size()));
  }
  if (!targets_.empty()) {
    absl::StrAppendFormat(&text, "%-*s  %-9s  %9s %9s\n", width, "target",
                          "action", "to erase", "to remain");
  }
  for (const auto& [first, erase, remain] : targets_) {
    absl::StrAppendFormat(&text, "%-*s  %-9s  %9d %9d%s%s\n", width,
                          first.target(), first.action(), erase, remain,
                          first.note().empty() ? "" : "  ", first.note());
  }
  const auto keys = [&](const std::map<std::string, uint64_t>& counts) {
    if (counts.empty()) return std::string("none");
    return absl::StrJoin(counts, ", ", [&](std::string* out, const auto& one) {
      absl::StrAppend(out, one.first);
      if (subjects_ > 1) absl::StrAppend(out, " (", one.second, ")");
    });
  };
  absl::StrAppend(&text, "Keys to destroy: ", keys(destroyed_), "\n");
  if (!kept_.empty()) {
    absl::StrAppend(&text, "Keys to keep: ", keys(kept_), "\n");
  }
  text += obstacles_;
  if (stopped_ > kMaxObstaclesShown) {
    absl::StrAppend(&text, stopped_ - kMaxObstaclesShown,
                    " more would stop; --json lists all\n");
  }
  return text;
}

}  // namespace keyshred::cli
