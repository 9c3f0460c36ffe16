// The options that say where custody, the journal and storage are.

#ifndef KEYSHRED_CLI_LOCATIONS_H_
#define KEYSHRED_CLI_LOCATIONS_H_

#include <string>
#include <vector>

#include "base/ids.h"
#include "cli/flags.h"
#include "server/settings.h"

namespace keyshred::cli {

class LocationFlags {
 public:
  void Declare(Flags& flags);

  bool NamesCustody() const { return !custody_.empty(); }
  bool NamesBoth() const {
    return !custody_.empty() && !(journal_.empty() && storage_.empty());
  }

  bool NamesStorage() const { return !storage_.empty(); }

  // Returns the journal that was given, which Apply then leaves out.
  std::string TakeJournal();

  // Puts what was given in `settings`, and `vault`'s defaults where those name
  // nothing. Then checks them.
  absl::Status Apply(const VaultId& vault, server::Settings& settings) const;

 private:
  std::vector<std::string> custody_;
  std::string journal_;
  std::string storage_;
};

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_LOCATIONS_H_
