#include "shredder/cases/store_call.h"

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "crypto/payload.h"
#include "keystore/keyring.h"
#include "keystore/subjects.h"
#include "shredder/cases/open_cases.h"

namespace keyshred::shredder {
namespace {

absl::Status CheckKeyIsTheirs(keystore::Reader& reader, const Identifiers& ids,
                              const keystore::IssuedKey& key) {
  KS_ASSIGN_OR_RETURN(const auto tenant,
                      keystore::LoadTenant(reader, key.tenant));
  const auto is_owner = [&](const auto& entry) {
    return entry.second.size() == 1 &&
           tenant.RefOf(entry.first, *entry.second.begin()) == key.subject;
  };
  if (tenant.ref == keystore::TenantRef(reader, TenantOf(ids)) &&
      absl::c_any_of(ids, is_owner)) {
    return absl::OkStatus();
  }
  // What it hides could lead to another subject's data.
  return absl::FailedPreconditionError(
      "an encrypted field is under another subject's key");
}

absl::StatusOr<std::string> DecryptField(keystore::Vault& vault,
                                         const Identifiers& ids,
                                         absl::string_view field,
                                         absl::string_view context) {
  return OpenField(vault, field, context, [&](const keystore::IssuedKey& key) {
    return vault.Read([&](keystore::Reader& reader) {
      return CheckKeyIsTheirs(reader, ids, key);
    });
  });
}

bool HasKeyOrHold(keystore::Vault& vault, absl::string_view tenant_name,
                  absl::string_view kind, absl::string_view subject) {
  bool known = false;
  const absl::Status read = vault.Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(
        const auto tenant,
        keystore::FindTenant(reader, keystore::TenantRef(reader, tenant_name)));
    if (!tenant) return absl::OkStatus();
    KS_ASSIGN_OR_RETURN(
        const auto record,
        keystore::LoadSubject(reader, tenant->Subject(kind, subject)));
    known = !record.keys().empty() || !record.ended_versions().empty() ||
            HasRestriction(record, stored::Restriction::HOLD);
    return absl::OkStatus();
  });
  // In doubt everybody is known, so an item with two readings stays.
  return known || !read.ok();
}

}  // namespace

absl::StatusOr<std::string> OpenField(
    keystore::Vault& vault, absl::string_view field, absl::string_view context,
    absl::FunctionRef<absl::Status(const keystore::IssuedKey&)> check) {
  std::string ciphertext(field);
  if (crypto::HasTextPrefix(field)) {
    KS_ASSIGN_OR_RETURN(ciphertext, crypto::FromText(field));
  }
  KS_ASSIGN_OR_RETURN(const auto header, crypto::ParseHeader(ciphertext));
  KS_ASSIGN_OR_RETURN(
      const keystore::IssuedKeys keys,
      keystore::IssueKeys(
          vault, {}, {.by_id = {&header.key_id, 1}, .during_erasure = true}));
  const absl::StatusOr<keystore::IssuedKey>& key = keys.by_id[0];
  if (const Reason reason = ReasonOf(key.status());
      reason == Reason::kExpired || reason == Reason::kRetired) {
    return Error(Reason::kErased, key.status().message());
  }
  KS_RETURN_IF_ERROR(key.status());
  KS_RETURN_IF_ERROR(check(*key));
  return crypto::DecryptPayload(key->key, ciphertext, context);
}

Call MakeStoreCall(keystore::Vault& vault, const std::atomic<bool>* cancelled) {
  return {.now = vault.clock().Now(),
          .cancelled = cancelled,
          .may_go_on = [&vault] { return vault.CheckStanding(); },
          .decrypt = std::bind_front(DecryptField, std::ref(vault)),
          .is_known = std::bind_front(HasKeyOrHold, std::ref(vault))};
}

}  // namespace keyshred::shredder
