#ifndef KEYSHRED_KEYSTORE_CUSTODY_OPEN_CUSTODY_H_
#define KEYSHRED_KEYSTORE_CUSTODY_OPEN_CUSTODY_H_

#include <memory>
#include <string>
#include <vector>

#include "base/file_system.h"
#include "crypto/passphrase.h"
#include "keystore/custody/custody.h"

namespace keyshred::keystore {

struct CustodyOptions {
  // The primary, then the mirrors. Each is a path or a "pkcs11:" URI.
  std::vector<std::string> locations;
  // For custody that is created or gets a new unseal key.
  crypto::PassphraseCost cost;
  // For the nodes of a cluster, where a paused writer must not hold up the
  // next.
  bool shared = false;
};

// The custody need not exist yet. A wrong unseal key is PERMISSION_DENIED,
// here or at the first read.
absl::StatusOr<std::unique_ptr<Custody>> OpenCustody(
    FileSystem& files, const CustodyOptions& options,
    const crypto::Secret& unseal_key);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CUSTODY_OPEN_CUSTODY_H_
