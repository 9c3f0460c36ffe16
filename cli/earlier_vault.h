// A vault whose data directory was lost, and whose place a new one takes.

#ifndef KEYSHRED_CLI_EARLIER_VAULT_H_
#define KEYSHRED_CLI_EARLIER_VAULT_H_

#include <string>

#include "cli/context.h"
#include "server/settings.h"

namespace keyshred::cli {

// Before a vault is made in `dir`. Only on a terminal, so that a script can use
// a path again.
absl::Status AskBeforeReplacingLostVault(Context& context,
                                         const std::string& dir);

// For each vault that `current` took the place of and that can still be
// restored, a line of explanation and the command. Empty if there is none.
std::string EarlierVaultAdvice(const server::Settings& current);

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_EARLIER_VAULT_H_
