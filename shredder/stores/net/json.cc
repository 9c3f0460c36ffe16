#include "shredder/stores/net/json.h"

#include <utility>
#include <vector>

namespace keyshred::shredder {
namespace {

// Parsing does not recurse, but copying, printing and our own walks do.
bool IsNestedTooDeeply(const Json& root) {
  constexpr int kMaxJsonDepth = 1024;
  std::vector<std::pair<const Json*, int>> open = {{&root, 1}};
  while (!open.empty()) {
    const auto [value, depth] = open.back();
    open.pop_back();
    if (depth > kMaxJsonDepth) return true;
    for (const Json& child : *value) {
      if (child.is_structured()) open.emplace_back(&child, depth + 1);
    }
  }
  return false;
}

}  // namespace

Json ParseJsonOrNull(absl::string_view text) {
  Json value = Json::parse(text.begin(), text.end(), nullptr, false);
  if (value.is_discarded() || IsNestedTooDeeply(value)) return nullptr;
  return value;
}

std::string JsonText(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

const Json& At(const Json& value, JsonPath path) {
  static const Json* const kNull = new Json;
  const Json* current = &value;
  for (const absl::string_view key : path) {
    const auto found = current->find(std::string(key));
    if (found == current->end()) return *kNull;
    current = &*found;
  }
  return *current;
}

std::string TextAt(const Json& value, JsonPath path) {
  const Json& text = At(value, path);
  return text.is_string() ? text.get<std::string>() : "";
}

int64_t NumberAt(const Json& value, JsonPath path) {
  const Json& number = At(value, path);
  return number.is_number_integer() ? number.get<int64_t>() : 0;
}

}  // namespace keyshred::shredder
