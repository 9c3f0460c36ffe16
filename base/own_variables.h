// The environment variables that hold the vault's secrets, or lead to them.

#ifndef KEYSHRED_BASE_OWN_VARIABLES_H_
#define KEYSHRED_BASE_OWN_VARIABLES_H_

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace keyshred {

// `name` may go on with "=VALUE".
inline bool OpensTheVault(absl::string_view name) {
  return absl::StartsWith(name, "KEYSHRED_UNSEAL_") ||
         absl::StartsWith(name, "KEYSHRED_NEW_UNSEAL_") ||
         absl::StartsWith(name, "KEYSHRED_PKCS11_PIN");
}

}  // namespace keyshred

#endif  // KEYSHRED_BASE_OWN_VARIABLES_H_
