// A piece of a catalog file that remembers where it was written.

#ifndef KEYSHRED_SHREDDER_SETTING_H_
#define KEYSHRED_SHREDDER_SETTING_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace keyshred::shredder {

inline constexpr size_t kMaxCatalogBytes = 1 << 20;

// Every error is INVALID_ARGUMENT and starts with "FILE:LINE: ".
struct Setting {
  enum Type { kNull, kText, kList, kMap };

  // One YAML document. Refuses duplicate keys and input past the limits.
  static absl::StatusOr<Setting> FromYaml(absl::string_view yaml,
                                          absl::string_view file);

  // Null if this map has no such key.
  const Setting* Find(absl::string_view name) const;

  absl::Status Error(absl::string_view message) const;

  // This must be a map (or empty), with no other keys. Suggests the nearest.
  absl::Status AllowOnly(const std::vector<std::string>& keys) const;

  // The value under `name`. Without a fallback it is required. Text that is
  // present is never empty.
  absl::StatusOr<std::string> Text(absl::string_view name) const;
  absl::StatusOr<std::string> Text(absl::string_view name,
                                   absl::string_view fallback) const;
  absl::StatusOr<bool> Flag(absl::string_view name, bool fallback) const;
  // A whole number above zero.
  absl::StatusOr<int64_t> Count(absl::string_view name, int64_t fallback) const;
  // The same, or zero for no limit.
  absl::StatusOr<int64_t> Cap(absl::string_view name, int64_t fallback) const;
  absl::StatusOr<absl::Duration> Duration(absl::string_view name,
                                          absl::Duration fallback) const;
  // A list, or one text. Empty if absent.
  absl::StatusOr<std::vector<std::string>> Texts(absl::string_view name) const;

  Type type = kNull;
  std::string where;  // "FILE:LINE".
  std::string key;    // Its key in the map above.
  std::string text;
  std::vector<Setting> items;  // Of a list or a map, in the file's order.
};

// "; did you mean 'x'?" for the nearest of `known`, or a list of them.
std::string Suggestion(absl::string_view word,
                       const std::vector<std::string>& known);

template <typename Map>
std::vector<std::string> KeysOf(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_SETTING_H_
