// What the pages name exists: other pages, commands, options and tests.

#include <filesystem>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/harness/program.h"
#include "tests/manual/page.h"
#include "tests/support/files.h"

namespace keyshred::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Page PageAt(const std::string& path) {
  return Page::Parse(ReadFile(SourcePath(path)));
}

Words BrokenLinks(const std::string& path, const Page& page) {
  Words broken;
  for (const std::string& link : page.links) {
    if (link.starts_with("https://")) continue;
    const std::pair<std::string, std::string> parts = absl::StrSplit(link, '#');
    const std::string target = parts.first.empty()
                                   ? path
                                   : std::filesystem::path(path)
                                         .replace_filename(parts.first)
                                         .string();
    if (!std::filesystem::exists(SourcePath(target)) ||
        (!parts.second.empty() &&
         !absl::c_linear_search(PageAt(target).anchors, parts.second))) {
      broken.push_back(link);
    }
  }
  return broken;
}

const std::string& HelpOf(Words command) {
  static auto* const kKnown = new std::map<Words, std::string>;
  std::string& help = (*kKnown)[command];
  if (!help.empty()) return help;
  command.insert(command.begin(), KeyshredProgram());
  command.emplace_back("--help");
  return help = Program(command, {}, "/", "").Wait().out;
}

bool HasSubcommand(const Words& command, const std::string& word) {
  const std::string& help = HelpOf(command);
  return help.find("\n  " + word + " ", help.find("Subcommands:")) !=
         std::string::npos;
}

// Empty if the program has the command and its options.
std::string UnknownWord(const Words& words) {
  Words command;
  for (const std::string& word : words) {
    const std::string& help = HelpOf(command);
    if (word == "--" || word == "#") break;
    if (word.starts_with("--")) {
      const std::string name = word.substr(0, word.find('='));
      if (!absl::StrContains(help, name + " ")) return word;
    } else if (HasSubcommand(command, word)) {
      command.push_back(word);
    } else if (absl::StrContains(help, "Subcommands:")) {
      return absl::ascii_islower(word[0]) ? word : "";
    }
  }
  return "";
}

// A command starts with "keyshred", or with one of the program's commands.
Words UnknownCommands(const Page& page) {
  Words unknown;
  for (const std::string& code : page.code) {
    for (const absl::string_view part :
         absl::StrSplit(code, absl::ByAnyChar("|();"))) {
      Words words =
          absl::StrSplit(part, absl::ByAnyChar(" []"), absl::SkipEmpty());
      if (!words.empty() && words[0] == "$") words.erase(words.begin());
      if (words.size() < 2) continue;
      if (words[0] == "keyshred") {
        words.erase(words.begin());
      } else if (!code.starts_with(words[0] + " ") ||
                 !HasSubcommand({}, words[0])) {
        continue;
      }
      if (const std::string word = UnknownWord(words); !word.empty()) {
        unknown.push_back(absl::StrCat(word, " in: ", code));
      }
    }
  }
  return unknown;
}

bool HasTest(const std::string& folder, const std::string& name) {
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() != ".cc") continue;
    std::string source = ReadFile(file.path());
    absl::RemoveExtraAsciiWhitespace(&source);
    if (absl::StrContains(source, ", " + name + ") {")) return true;
  }
  return false;
}

// Of items like "- [vault](../tests/vault): `OneTest`, `Another`".
Words MissingTests(absl::string_view markdown, int& found) {
  Words missing;
  for (const absl::string_view item : absl::StrSplit(markdown, "\n- ")) {
    const Page page = Page::Parse(item.substr(0, item.find("\n\n")));
    if (page.links.empty() || !page.links[0].starts_with("../tests/")) continue;
    for (const std::string& name : page.code) {
      if (HasTest(SourcePath(page.links[0].substr(3)), name)) {
        ++found;
      } else {
        missing.push_back(name);
      }
    }
  }
  return missing;
}

TEST(Pages, EveryLinkResolves) {
  ASSERT_THAT(PagePaths(), testing::Contains("docs/tutorial.md"));
  for (const std::string& path : PagePaths()) {
    EXPECT_THAT(BrokenLinks(path, PageAt(path)), IsEmpty()) << path;
  }
  EXPECT_THAT(
      BrokenLinks(
          "docs/keys.md",
          Page::Parse(
              "[a](#finality) [b](#none) [c](none.md) [d](../LICENSE)")),
      ElementsAre("#none", "none.md"));
}

TEST(Pages, TheReadmeLinksToEveryPageOfTheManual) {
  const Page readme = PageAt("README.md");
  for (const std::string& path : PagePaths()) {
    if (!path.starts_with("docs/")) continue;
    EXPECT_TRUE(absl::c_linear_search(readme.links, path)) << path;
  }
}

TEST(Pages, EveryCommandAndOptionExists) {
  for (const std::string& path : PagePaths()) {
    // Their magic strings look like commands.
    if (absl::StrContains(path, "-format")) continue;
    EXPECT_THAT(UnknownCommands(PageAt(path)), IsEmpty()) << path;
  }
  EXPECT_THAT(UnknownCommands(Page::Parse(
                  "`keyshred case shew` `erase --wait --now` `case show ID`")),
              ElementsAre("shew in: keyshred case shew",
                          "--now in: erase --wait --now"));
}

TEST(ThreatModel, EachGuaranteeNamesTestsThatExist) {
  const std::string page = ReadFile(SourcePath("threat-model/guarantees.md"));
  const Words guarantees = absl::StrSplit(page, "\n## G");
  ASSERT_EQ(guarantees.size(), 1 + 9);
  for (size_t i = 1; i < guarantees.size(); ++i) {
    int found = 0;
    EXPECT_THAT(MissingTests(guarantees[i], found), IsEmpty()) << "G" << i;
    EXPECT_GT(found, 0) << "G" << i;
  }
  int found = 0;
  EXPECT_THAT(
      MissingTests("- [a](../tests/manual): `EveryLinkResolves`, `EveryLink`",
                   found),
      ElementsAre("EveryLink"));
}

}  // namespace
}  // namespace keyshred::test
