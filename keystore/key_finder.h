// Decides, within one transaction, whether a caller may have a key.

#ifndef KEYSHRED_KEYSTORE_KEY_FINDER_H_
#define KEYSHRED_KEYSTORE_KEY_FINDER_H_

#include <map>
#include <string>

#include "keystore/keyring.h"
#include "keystore/tenants.h"

namespace keyshred::keystore {

class KeyFinder {
 public:
  // Without a `writer`, a result that needs a write is an error, and
  // needs_write() says so.
  KeyFinder(Reader& reader, Writer* writer, const Scope& scope,
            const KeyRequest& request)
      : reader_(reader), writer_(writer), scope_(scope), request_(request) {}

  absl::StatusOr<IssuedKey> Current(const KeyName& name);
  absl::StatusOr<IssuedKey> ById(const KeyId& id);
  // The current key of the subject and category that `key` belongs to.
  absl::StatusOr<IssuedKey> Successor(const IssuedKey& key);

  // The tenant, if the caller may use `category` in it. Created on first use.
  absl::StatusOr<const Tenant*> UsableTenant(absl::string_view name,
                                             absl::string_view category);

  bool needs_write() const { return needs_write_; }

 private:
  struct TenantRecord {
    Ref ref;
    stored::Tenant record;
  };

  absl::Status RequireWriter();
  absl::StatusOr<const TenantRecord*> TenantById(TenantId id);
  absl::StatusOr<IssuedKey> CurrentOf(const Ref& tenant,
                                      const SubjectId& subject,
                                      absl::string_view category);
  absl::StatusOr<IssuedKey> Release(const Ref& tenant, const SubjectId& subject,
                                    stored::Subject& record,
                                    const stored::SubjectKey& key);

  Reader& reader_;
  Writer* const writer_;
  const Scope& scope_;
  const KeyRequest& request_;
  bool needs_write_ = false;
  std::map<std::string, Tenant, std::less<>> tenants_by_name_;
  std::map<TenantId, TenantRecord> tenants_by_id_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_KEY_FINDER_H_
