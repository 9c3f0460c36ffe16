// The program's commands and options as a tree, and what is written from it.

#ifndef KEYSHRED_CLI_REFERENCE_OUTLINE_H_
#define KEYSHRED_CLI_REFERENCE_OUTLINE_H_

#include <string>
#include <vector>

#include "cli/flags.h"

namespace keyshred::cli {

struct Outline {
  std::string word;  // "show"
  std::string name;  // "keyshred case show"
  std::string help;
  // Those of the root apply to every command. None has its `set`.
  std::vector<Flag> flags;
  std::vector<Outline> commands;
};

// In roff, up to the section on commands.
std::string ManPage(const Outline& program);

std::string BashCompletion(const Outline& program);
std::string ZshCompletion(const Outline& program);

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_REFERENCE_OUTLINE_H_
