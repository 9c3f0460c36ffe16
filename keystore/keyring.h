// Subject keys, for callers that may use them. A batch may mix subjects and
// tenants, and each item has its own result.

#ifndef KEYSHRED_KEYSTORE_KEYRING_H_
#define KEYSHRED_KEYSTORE_KEYRING_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "keystore/leases.h"
#include "keystore/transaction.h"

namespace keyshred::keystore {

class Vault;

// What a caller may reach. An empty list means all.
struct Scope {
  std::vector<Ref> tenants;
  std::vector<std::string> categories;

  bool AllowsTenant(const Ref& tenant) const;
  bool AllowsCategory(absl::string_view category) const;
};

// Empty fields, but for the subject, mean the defaults.
struct KeyName {
  absl::string_view tenant;
  absl::string_view kind;
  absl::string_view subject;
  absl::string_view category;
};

struct KeyRequest {
  // The keys to encrypt with. Missing ones are created.
  absl::Span<const KeyName> current;
  absl::Span<const KeyId> by_id;
  // Data keys will leave in the clear. That is recorded first.
  bool for_data_keys = false;
  // Reaches, by id, keys that an erasure has frozen. For discovery and for the
  // legal role's recorded read; such keys never go to a client.
  bool during_erasure = false;
};

struct KeyFacts {
  KeyId id;
  TenantId tenant;
  Ref tenant_ref;
  Ref subject;
  std::string category;
  absl::Time expires = absl::InfiniteFuture();
  bool data_keys_released = false;
  // A case has frozen this key.
  bool under_erasure = false;
};

struct IssuedKey : KeyFacts {
  IssuedKey Clone() const { return {KeyFacts(*this), key.Clone()}; }

  crypto::Key key;
};

struct IssuedKeys {
  // None of these keys is reported destroyed until this is dropped.
  Leases::Pin pin;
  std::vector<absl::StatusOr<IssuedKey>> current;
  std::vector<absl::StatusOr<IssuedKey>> by_id;
};

// A new key is durable before it is returned.
absl::StatusOr<IssuedKeys> IssueKeys(Vault& vault, const Scope& scope,
                                     const KeyRequest& request);

// The same without waiting for a disk or a database: nothing if it must.
absl::StatusOr<std::optional<IssuedKeys>> IssueExistingKeys(
    Vault& vault, const Scope& scope, const KeyRequest& request);

// The newest key of the subject and category that each of `ids` belongs to, in
// `current`, and the keys themselves in `by_id`.
absl::StatusOr<IssuedKeys> IssueKeysForRewrap(Vault& vault, const Scope& scope,
                                              absl::Span<const KeyId> ids);

// One token for each value, equal for equal values within a tenant and index.
// Erasing a subject does not change the tokens of their values.
absl::StatusOr<std::vector<Ref>> BlindIndex(
    Vault& vault, const Scope& scope, absl::string_view tenant,
    absl::string_view category, absl::string_view index,
    absl::Span<const absl::string_view> values);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_KEYRING_H_
