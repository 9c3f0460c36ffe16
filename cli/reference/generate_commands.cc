#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "cli/command_line.h"
#include "cli/io.h"
#include "cli/reference/outline.h"

namespace keyshred::cli {
namespace {

void CopyFlags(const Flags& flags, Outline& outline) {
  for (const Flag& flag : flags.all()) {
    outline.flags.emplace_back(flag).set = nullptr;
  }
}

Outline& FindOrAdd(Outline& group, absl::string_view word) {
  const auto found =
      std::find_if(group.commands.begin(), group.commands.end(),
                   [&](const Outline& each) { return each.word == word; });
  if (found != group.commands.end()) return *found;
  return group.commands.emplace_back(Outline{
      .word = std::string(word), .name = absl::StrCat(group.name, " ", word)});
}

Outline OutlineOfProgram() {
  Outline program{.word = "keyshred", .name = "keyshred", .help = kSummary};
  GlobalFlags global;
  Flags common;
  DeclareGlobalFlags(common, global);
  bool help = false;
  common.Add("-h,--help", help, "List the command's options");
  CopyFlags(common, program);

  const Commands commands = AllCommands();
  for (const Commands::Entry& entry : commands.entries()) {
    Outline* outline = &program;
    for (const absl::string_view word : absl::StrSplit(entry.name, ' ')) {
      outline = &FindOrAdd(*outline, word);
    }
    outline->help = entry.help;
    Flags flags;
    if (entry.command) entry.command->Declare(flags);
    CopyFlags(flags, *outline);
  }
  return program;
}

class GenerateCommand : public Command {
 public:
  using Writer = std::string (*)(const Outline&);

  explicit GenerateCommand(Writer write) : write_(write) {}

 private:
  absl::Status Run(Context& /*context*/) override {
    return WriteOutput({}, write_(OutlineOfProgram()));
  }

  Writer write_;
};

}  // namespace

void AddGenerateCommands(Commands& commands) {
  commands.Group("generate", "Print the man page, or a shell's completion");
  commands.Add<GenerateCommand>("generate man", "Print the man page", &ManPage);
  commands.Add<GenerateCommand>("generate bash", "Print completion for bash",
                                &BashCompletion);
  commands.Add<GenerateCommand>("generate zsh", "Print completion for zsh",
                                &ZshCompletion);
}

}  // namespace keyshred::cli
