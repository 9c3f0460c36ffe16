// Runs the `sh` blocks of the README and the tutorial as they stand.
//
// A command must succeed, unless its comment starts with "exit code N". Each
// line of a `text` block must be part of what the block before it printed;
// "…" stands for anything.

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

#include "tests/harness/program.h"
#include "tests/manual/page.h"
#include "tests/support/files.h"
#include "tests/support/sql_servers.h"

namespace keyshred::test {
namespace {

constexpr absl::string_view kScriptStart = R"sh(
set -euo pipefail
exec 3>&2
trap 'echo "failed: $BASH_COMMAND" >&3' ERR
trap 'code=$?; [ $code = 0 ] || cat ~/.printed >&3; ~/.program stop || true; exit $code' EXIT
exits() { [ "$1" = "$2" ] || { echo "exit code $2, not $1" >&3; exit 1; }; }
printed() { [[ $(tr -s ' ' <~/.printed) == $1 ]] || { echo "not printed: $1" >&3; exit 1; }; }
)sh";

std::string ShellLine(const std::string& line) {
  // This test is part of what it runs.
  if (line.starts_with("scripts/test ")) return "test -x scripts/test";
  constexpr absl::string_view kMark = "# exit code ";
  const size_t mark = line.find(kMark.data());
  if (mark == std::string::npos) return line;
  return absl::StrCat("code=0; ", line.substr(0, mark), " || code=$?; exits ",
                      line.substr(mark + kMark.size(), 1), " $code");
}

std::string OutputCheck(const std::string& line) {
  std::string text = line;
  absl::RemoveExtraAsciiWhitespace(&text);
  return absl::StrCat(
      "printed '*",
      absl::StrReplaceAll(text, {{"'", "'\\''"}, {"[", "\\["}, {"…", "*"}}),
      "*'");
}

// In a new home, from a folder that looks like a built checkout.
Outcome Follow(const Page& page, Environment environment = {}) {
  std::string script(kScriptStart);
  for (const Page::Block& block : page.blocks) {
    const bool is_commands = block.language == "sh";
    if (!is_commands && block.language != "text") continue;
    if (is_commands) script += "exec >~/.printed 2>&1\n";
    for (const std::string& line : block.lines) {
      absl::StrAppend(&script,
                      is_commands ? ShellLine(line) : OutputCheck(line), "\n");
    }
  }
  const TempDir home;
  std::filesystem::create_directories(home / "checkout/build");
  for (const char* link : {"checkout/build/keyshred", ".program"}) {
    std::filesystem::create_symlink(KeyshredProgram(), home / link);
  }
  std::filesystem::create_symlink(SourcePath("scripts"),
                                  home / "checkout/scripts");
  environment["HOME"] = home.path();
  environment["KEYSHRED_PROGRAM"] = KeyshredProgram();
  return Program({"/bin/bash", "-c", script}, environment, home / "checkout",
                 "")
      .Wait();
}

Page Edited(const std::string& path, absl::string_view from = "",
            absl::string_view to = "") {
  return Page::Parse(
      absl::StrReplaceAll(ReadFile(SourcePath(path)), {{from, to}}));
}

Page TutorialWithoutPostgres(absl::string_view from = "",
                             absl::string_view to = "") {
  Page page = Edited("docs/tutorial.md", from, to);
  std::erase_if(page.blocks, [](const Page::Block& block) {
    return block.section == "with-postgresql";
  });
  return page;
}

TEST(Readme, ItsCommandsWork) {
  EXPECT_THAT(Follow(Edited("README.md")), Succeeds());
}

TEST(Tutorial, ItsCommandsWorkAndPrintWhatItShows) {
  EXPECT_THAT(Follow(TutorialWithoutPostgres()), Succeeds());
}

TEST(Tutorial, ItsCommandsForPostgresWork) {
  SKIP_WITHOUT_SQL_SERVER("postgres");
  const TestDatabase live("postgres");
  const TestDatabase copy("postgres");
  live.Run("CREATE ROLE reader LOGIN SUPERUSER PASSWORD 'of a test';");
  Page page = Edited("docs/tutorial.md");
  std::erase_if(page.blocks, [](const Page::Block& block) {
    return block.section != "set-up" && block.section != "with-postgresql";
  });
  EXPECT_THAT(Follow(page, {{"LIVE", live.location("reader")},
                            {"COPY", copy.location("reader")},
                            {"PGPASSWORD", "of a test"}}),
              Succeeds());
}

TEST(Tutorial, FailsWithAWrongCommandExitCodeOrOutput) {
  EXPECT_THAT(
      Follow(TutorialWithoutPostgres("keyshred init", "keyshred innit")),
      ExitsWith(2, "failed: keyshred innit"));
  EXPECT_THAT(
      Follow(Page::Parse("```sh\nbuild/keyshred status  # exit code 3\n```")),
      ExitsWith(1, "exit code 2, not 3"));
  EXPECT_THAT(Follow(Page::Parse(
                  "```sh\necho 2 erased\n```\n```text\n3 … erased\n```")),
              ExitsWith(1, "not printed"));
}

}  // namespace
}  // namespace keyshred::test
