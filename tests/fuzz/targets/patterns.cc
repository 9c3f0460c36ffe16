// Parts: a pattern; a name; a value. The value is also read as each kind of
// identifier, time and location that a store or a user can give.

#include "shredder/pattern.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/time_text.h"
#include "shredder/stores/net/url.h"
#include "shredder/stores/sql/values.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/fuzz/targets/tools.h"

namespace keyshred::fuzz {
namespace {

using shredder::Normalize;
using shredder::Pattern;

// An erasure finds a name only in the places that Locate gives.
void CheckFound(const Pattern& pattern, absl::string_view name) {
  for (const Pattern::Reading& reading : pattern.Read(name)) {
    FUZZ_CHECK(absl::StartsWith(name, pattern.Prefix()));
    FUZZ_CHECK(reading.ids.size() == pattern.identities().size());
    const auto places = pattern.Locate(reading.ids);
    FUZZ_CHECK(std::any_of(places.begin(), places.end(), [&](const auto& at) {
      return at.exact ? name == at.text : absl::StartsWith(name, at.text);
    }));
  }
}

// A name that is made from a subject is read as theirs, and plainly as nobody
// else's.
void CheckMadeName(const Pattern& pattern, const std::string& subject) {
  if (pattern.identities() != std::vector<std::string>{"subject"} ||
      absl::StrContains(pattern.text(), ' ') || subject.empty() ||
      subject.find_first_of("/:\0", 0, 3) != std::string::npos) {
    return;
  }
  const auto readings = pattern.Read(
      absl::StrReplaceAll(pattern.text(), {{"{subject}", subject}}));
  FUZZ_CHECK(!readings.empty() && readings[0].plain);
  for (const Pattern::Reading& reading : readings) {
    FUZZ_CHECK(!reading.plain ||
               reading.ids == shredder::Identifiers{{"subject", {subject}}});
  }
}

void ReadAsValue(const std::string& value) {
  for (const Normalize form : {Normalize::kEmail, Normalize::kPhone}) {
    const auto canonical = shredder::Canonical(form, value);
    FUZZ_CHECK(!canonical ||
               shredder::Canonical(form, *canonical) == canonical);
  }
  if (const auto uuid = shredder::sql::PrintedUuid(value)) {
    FUZZ_CHECK(shredder::sql::PrintedUuid(*uuid) == uuid);
  }
  FUZZ_CHECK(shredder::IsUtf8(shredder::sql::TextOfBytes({}, value)));
  shredder::sql::TimeOfText(value);
  if (const auto duration = ParseDuration(value); duration.ok()) {
    FUZZ_CHECK(Sure(ParseDuration(DurationText(*duration))) == *duration);
  }
  if (const auto time = ParseTime(value); time.ok()) {
    FUZZ_CHECK(*time - Sure(ParseTime(Rfc3339(*time))) < absl::Milliseconds(1));
  }
  FUZZ_CHECK(shredder::PercentDecode(shredder::PercentEncode(value)) == value);
  if (const auto url = shredder::Url::ParseHttp(value, "s3"); url.ok()) {
    FUZZ_CHECK(absl::StartsWith(url->Origin(), "http"));
  }
}

}  // namespace

void FuzzPatterns(absl::string_view input) {
  const auto parts = PartsOf(input, 3);
  const std::string value(parts[2]);
  ReadAsValue(value);
  const auto pattern =
      Pattern::Parse(parts[0], {{"subject", {.subject = true}},
                                {"tenant", {}},
                                {"email", {Normalize::kEmail}},
                                {"phone", {Normalize::kPhone}}});
  if (!pattern.ok()) return;
  CheckFound(*pattern, parts[1]);
  CheckMadeName(*pattern, value);
}

}  // namespace keyshred::fuzz
