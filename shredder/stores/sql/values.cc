#include "shredder/stores/sql/values.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "shredder/identity.h"

namespace keyshred::shredder::sql {
namespace {

constexpr size_t kUuidBytes = 16;

bool IsDigits(absl::string_view text) {
  return !text.empty() &&
         std::all_of(text.begin(), text.end(), absl::ascii_isdigit);
}

bool IsDecimal(absl::string_view text) {
  absl::ConsumePrefix(&text, "-");
  const size_t point = text.find('.');
  return IsDigits(text.substr(0, point)) &&
         (point == text.npos || IsDigits(text.substr(point + 1)));
}

std::string UuidText(absl::string_view bytes) {
  std::string text = absl::BytesToHexString(bytes);
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, 1, '-');
  return text;
}

// Empty unless `text` is hexadecimal, with any hyphens.
std::string BytesOfHex(absl::string_view text) {
  const std::string hex = absl::StrReplaceAll(text, {{"-", ""}});
  return hex.size() % 2 == 0 &&
                 std::all_of(hex.begin(), hex.end(), absl::ascii_isxdigit)
             ? absl::HexStringToBytes(hex)
             : "";
}

}  // namespace

std::optional<std::string> PrintedUuid(absl::string_view text) {
  const std::string bytes = BytesOfHex(text);
  if (bytes.size() != kUuidBytes) return std::nullopt;
  return UuidText(bytes);
}

bool HoldsUuids(const Column& column) {
  return column.type == Column::kUuid ||
         (column.type == Column::kBytes && column.length == kUuidBytes);
}

bool IsPrintedInteger(absl::string_view text) {
  int64_t low = 0;
  uint64_t high = 0;
  return absl::SimpleAtoi(text, &low)
             ? absl::StrCat(low) == text
             : absl::SimpleAtoi(text, &high) && absl::StrCat(high) == text;
}

void AddSpellings(const Column& column, absl::string_view identifier,
                  std::vector<Value>& values) {
  const Column::Type type = column.type;
  const bool any = type == Column::kAny;
  if ((any || type == Column::kInteger) && IsPrintedInteger(identifier)) {
    values.push_back({ValueType::kInteger, std::string(identifier)});
  }
  if (any || (type == Column::kDecimal && IsDecimal(identifier)) ||
      (type == Column::kUuid && PrintedUuid(identifier) == identifier) ||
      ((type == Column::kText || type == Column::kOther) &&
       IsUtf8(identifier))) {
    values.push_back(TextValue(identifier));
  }
  if (any || type == Column::kBytes) {
    values.push_back({ValueType::kBytes, std::string(identifier)});
    std::string bytes = BytesOfHex(identifier);
    if (!bytes.empty()) values.push_back({ValueType::kBytes, std::move(bytes)});
  }
}

std::string TextOfBytes(const Column& column, absl::string_view bytes) {
  const bool is_uuid = bytes.size() == kUuidBytes;
  if (!(is_uuid && column.length == kUuidBytes) && IsUtf8(bytes) &&
      std::none_of(bytes.begin(), bytes.end(), absl::ascii_iscntrl)) {
    return std::string(bytes);
  }
  return is_uuid ? UuidText(bytes) : absl::BytesToHexString(bytes);
}

std::optional<absl::Time> TimeOfText(absl::string_view text) {
  // From 1979 to 2286, so that 20240131 is not taken for a day in 1970.
  constexpr int64_t kFirstSecond = 300'000'000;
  constexpr int64_t kLastSecond = 9'999'999'999;
  if (int64_t number = 0; absl::SimpleAtoi(text, &number)) {
    const int64_t seconds = number > kLastSecond ? number / 1000 : number;
    if (seconds < kFirstSecond || seconds > kLastSecond) return std::nullopt;
    return absl::FromUnixSeconds(seconds);
  }
  // "%Y" alone would read 01-02-03 as a day in the year 1.
  if (text.find('-') != 4) return std::nullopt;
  for (const char* format : {"%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M:%E*S %Ez",
                             "%Y-%m-%d", "%Y-%m-%d%ET%H:%M:%E*S",
                             "%Y-%m-%d%ET%H:%M:%E*S%Ez", "%Y-%m-%d %H:%M"}) {
    absl::Time time;
    if (absl::ParseTime(format, text, &time, nullptr)) return time;
  }
  return std::nullopt;
}

}  // namespace keyshred::shredder::sql
