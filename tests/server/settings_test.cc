#include "server/settings.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tests/support/matchers.h"

namespace keyshred::server {
namespace {

using test::FailsWith;
using test::Must;

TEST(SettingsFile, ReadsBackWhatWasWritten) {
  Settings settings;
  settings.custody.locations = {"/a: #b \"c\"", "pkcs11:token=d"};
  settings.journal = "/j\xc3\xa9";
  settings.vault.safety_window = absl::Minutes(90);
  const Settings read = Must(ParseSettings(FormatSettings(settings), "/"));
  EXPECT_EQ(read.custody.locations, settings.custody.locations);
  EXPECT_EQ(read.journal, settings.journal);
  EXPECT_EQ(read.vault.safety_window, absl::Minutes(90));
}

TEST(SettingsFile, EveryCommentedDefaultCanBeSwitchedOnAsItStands) {
  const std::string written = FormatSettings({});
  std::string all;
  for (const auto line : absl::StrSplit(written, '\n')) {
    const bool is_setting = line.size() > 2 && absl::ascii_islower(line[2]) &&
                            absl::StrContains(line, ": ");
    if (is_setting) absl::StrAppend(&all, absl::StripPrefix(line, "# "), "\n");
  }
  EXPECT_THAT(all, testing::HasSubstr("\nlease: 30s\n"));
  EXPECT_EQ(FormatSettings(Must(ParseSettings(all, "/"))), written);
}

TEST(SettingsFile, TakesFilesAsEditorsSaveThem) {
  const Settings read = Must(ParseSettings(
      "\xef\xbb\xbf---\r\ncustody: keys/custody\r\n\r\nlease: '5s' # short\r\n"
      "journal_survives: Yes\r\n",
      "/etc"));
  EXPECT_THAT(read.custody.locations,
              testing::ElementsAre("/etc/keys/custody"));
  EXPECT_EQ(read.vault.leases.duration, absl::Seconds(5));
  EXPECT_TRUE(read.vault.journal_survives);
}

TEST(SettingsFile, NamesTheLineAndTheCauseOfAMistake) {
  for (const auto& [yaml, cause] :
       {std::pair{"\nsafety_windw: 1d",
                  "line 2: safety_windw: no such setting"},
        {"lease: 1s\nlease: 2s", "line 2: 'lease' appears twice"},
        {"lease: 30", "is not a duration"},
        {"lease: 2d", "from 100ms to 1h"},
        {"max_leases: -1", "whole number"},
        {"journal_survives: maybe", "true or false"},
        {"journal: [a, b]", "one value"},
        {"version: 2", "expected 1"},
        {"custody: [a", "line 1"},
        {"just words", "NAME: VALUE"}}) {
    EXPECT_THAT(ParseSettings(yaml, "/"),
                FailsWith(absl::StatusCode::kInvalidArgument, cause));
  }
}

TEST(SettingsFile, ListensOnlyOnAHostAndAPort) {
  EXPECT_EQ(Must(HostOf("[::1]:7443")), "::1");
  EXPECT_EQ(Must(HostOf("vault.example:0")), "vault.example");
  for (const char* address :
       {"7443", ":7443", "host", "host:70000", "::1:7443", "unix:/run/a:1"}) {
    EXPECT_FALSE(HostOf(address).ok()) << address;
  }
}

}  // namespace
}  // namespace keyshred::server
