#include "cli/command_line.h"

namespace keyshred::cli {

#define KS_COMMANDS(add) void add(Commands& commands);
#include "cli/commands.inc"
#undef KS_COMMANDS

Commands AllCommands() {
  Commands commands;
#define KS_COMMANDS(add) add(commands);
#include "cli/commands.inc"
#undef KS_COMMANDS
  return commands;
}

}  // namespace keyshred::cli
