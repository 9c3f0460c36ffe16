#include "shredder/setting.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/time_text.h"

namespace keyshred::shredder {
namespace {

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool same = absl::ascii_tolower(c) == absl::ascii_tolower(b[j - 1]);
      const size_t best =
          std::min({diagonal + (same ? 0 : 1), row[j] + 1, row[j - 1] + 1});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

}  // namespace

std::string Suggestion(absl::string_view word,
                       const std::vector<std::string>& known) {
  constexpr size_t kMostListed = 20;
  constexpr size_t kLongestCompared = 64;
  word = word.substr(0, kLongestCompared);
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(2, word.size() / 3) + 1;
  for (const std::string& candidate : known) {
    const size_t distance = absl::StartsWith(candidate, absl::StrCat(word, "_"))
                                ? 2
                                : EditDistance(word, candidate);
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  if (nearest != nullptr)
    return absl::StrCat("; did you mean '", *nearest, "'?");
  if (known.empty() || known.size() > kMostListed) return "";
  return absl::StrCat("; expected one of: ", absl::StrJoin(known, ", "));
}

const Setting* Setting::Find(absl::string_view name) const {
  if (type != kMap) return nullptr;
  for (const Setting& item : items) {
    if (item.key == name) return &item;
  }
  return nullptr;
}

absl::Status Setting::Error(absl::string_view message) const {
  return absl::InvalidArgumentError(absl::StrCat(where, ": ", message));
}

absl::Status Setting::AllowOnly(const std::vector<std::string>& keys) const {
  if (type != kMap && type != kNull) {
    return Error(absl::StrCat(key.empty() ? "expected" : "'" + key + "' takes",
                              " keys and values: ", absl::StrJoin(keys, ", ")));
  }
  for (const Setting& item : items) {
    if (std::find(keys.begin(), keys.end(), item.key) == keys.end()) {
      return item.Error(absl::StrCat("unknown key '", item.key, "'",
                                     Suggestion(item.key, keys)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Setting::Text(absl::string_view name) const {
  if (Find(name) == nullptr) {
    return Error(absl::StrCat(key.empty() ? "the file" : "'" + key + "'",
                              " needs '", name, "'"));
  }
  return Text(name, "");
}

absl::StatusOr<std::string> Setting::Text(absl::string_view name,
                                          absl::string_view fallback) const {
  const Setting* item = Find(name);
  if (item == nullptr) return std::string(fallback);
  if (item->type != kText || item->text.empty()) {
    return item->Error(absl::StrCat(
        "'", name, "' takes one value",
        item->type == kMap ? "; put quotes around text that has braces" : ""));
  }
  return item->text;
}

absl::StatusOr<bool> Setting::Flag(absl::string_view name,
                                   bool fallback) const {
  KS_ASSIGN_OR_RETURN(const std::string value, Text(name, ""));
  if (value.empty() || absl::SimpleAtob(value, &fallback)) return fallback;
  return Find(name)->Error(absl::StrCat("'", name, "' takes true or false"));
}

absl::StatusOr<int64_t> Setting::Count(absl::string_view name,
                                       int64_t fallback) const {
  KS_ASSIGN_OR_RETURN(const std::string value, Text(name, ""));
  if (value.empty() || (absl::SimpleAtoi(value, &fallback) && fallback > 0)) {
    return fallback;
  }
  return Find(name)->Error(
      absl::StrCat("'", name, "' takes a whole number above zero, in digits"));
}

absl::StatusOr<int64_t> Setting::Cap(absl::string_view name,
                                     int64_t fallback) const {
  const Setting* item = Find(name);
  if (item != nullptr && item->text == "0") return 0;
  return Count(name, fallback);
}

absl::StatusOr<absl::Duration> Setting::Duration(
    absl::string_view name, absl::Duration fallback) const {
  KS_ASSIGN_OR_RETURN(const std::string value, Text(name, ""));
  if (value.empty()) return fallback;
  absl::StatusOr<absl::Duration> duration = ParseDuration(value);
  if (!duration.ok()) return Find(name)->Error(duration.status().message());
  return duration;
}

absl::StatusOr<std::vector<std::string>> Setting::Texts(
    absl::string_view name) const {
  std::vector<std::string> texts;
  const Setting* list = Find(name);
  if (list == nullptr) return texts;
  if (list->type != kList) {
    KS_ASSIGN_OR_RETURN(texts.emplace_back(), Text(name));
    return texts;
  }
  for (const Setting& item : list->items) {
    if (item.type != kText || item.text.empty()) {
      return item.Error(absl::StrCat("'", name, "' takes a list of values"));
    }
    texts.push_back(item.text);
  }
  return texts;
}

}  // namespace keyshred::shredder
