#include "shredder/stores/net/json.h"

#include <cstddef>

namespace keyshred::shredder {
namespace {

// Stops at the limit, before anything is built. Parsing does not recurse, but
// copying, printing and our own walks do.
class JsonDepthGauge final : public Json::json_sax_t {
 public:
  bool start_object(size_t) override { return ++depth_ <= kMaxDepth; }
  bool start_array(size_t) override { return ++depth_ <= kMaxDepth; }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string&) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool key(std::string&) override { return true; }
  bool parse_error(size_t, const std::string&,
                   const Json::exception&) override {
    return false;
  }

  static constexpr int kMaxDepth = 1024;

 private:
  int depth_ = 0;
};

}  // namespace

Json ParseJsonOrNull(absl::string_view text) {
  JsonDepthGauge gauge;
  if (text.size() > JsonDepthGauge::kMaxDepth &&
      !Json::sax_parse(text.begin(), text.end(), &gauge)) {
    return nullptr;
  }
  Json value = Json::parse(text.begin(), text.end(), nullptr, false);
  if (value.is_discarded()) return nullptr;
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
