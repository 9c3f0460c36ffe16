// From the program's arguments to one command, with its options set.

#ifndef KEYSHRED_CLI_COMMAND_LINE_H_
#define KEYSHRED_CLI_COMMAND_LINE_H_

#include <string>
#include <vector>

#include "cli/command.h"

namespace keyshred::cli {

inline constexpr char kSummary[] =
    "A key vault that erases people's data and proves it.";

// Those of cli/commands.inc.
Commands AllCommands();

// The options that every command takes.
void DeclareGlobalFlags(Flags& flags, GlobalFlags& global);

// Null if the arguments asked only for help or the version, which was printed.
absl::StatusOr<Command*> ParseCommandLine(const Commands& commands,
                                          const std::vector<std::string>& args,
                                          GlobalFlags& global);

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_COMMAND_LINE_H_
