// The life of subject keys short of an erasure: rotation, retirement and
// expiry. Each change is recorded in the ledger.

#ifndef KEYSHRED_KEYSTORE_KEY_VERSIONS_H_
#define KEYSHRED_KEYSTORE_KEY_VERSIONS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "keystore/keyring.h"
#include "keystore/tenants.h"

namespace keyshred::keystore {

// Some of one tenant's keys.
struct KeyFilter {
  TenantId tenant{};
  std::optional<Ref> subject;  // Every subject if none.
  Scope scope;                 // Only its categories count.
  absl::Duration older_than;
};

struct KeyCounts {
  uint64_t changed = 0;
  // Left alone for a freeze, a hold or an erasure.
  uint64_t skipped = 0;
};

// Adds a version where the current one is older than the filter says. Earlier
// versions still decrypt. Works a page of subjects at a time.
absl::StatusOr<KeyCounts> RotateKeys(Vault& vault, absl::string_view actor,
                                     const KeyFilter& filter, bool dry_run);

// Destroys each version that was replaced longer ago than the filter says.
// What was not rewrapped is lost. The current version is never retired.
absl::StatusOr<KeyCounts> RetireKeys(Vault& vault, absl::string_view actor,
                                     const KeyFilter& filter, bool dry_run);

// Has the keys destroyed at `time`, or never. Rotation passes the time on. A
// freeze, a hold or an erasure puts it off.
absl::StatusOr<KeyCounts> SetKeyExpiry(Vault& vault, absl::string_view actor,
                                       const KeyFilter& filter,
                                       std::optional<absl::Time> time,
                                       bool dry_run);

absl::Status ExpireDueKeys(Vault& vault);

absl::Time ExpiryOf(const stored::SubjectKey& key);
bool IsPastExpiry(const stored::SubjectKey& key, absl::Time now);

// Whether the keys of `category` must stay as they are.
bool IsPinned(const stored::Tenant& tenant, const stored::Subject& record,
              absl::string_view category);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_KEY_VERSIONS_H_
