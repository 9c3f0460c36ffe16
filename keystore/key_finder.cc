#include "keystore/key_finder.h"

#include <algorithm>

#include "base/status.h"
#include "keystore/key_versions.h"
#include "keystore/names.h"
#include "keystore/subject_keys.h"

namespace keyshred::keystore {
namespace {

using stored::Restriction;

absl::Status OutOfScope() {
  return absl::PermissionDeniedError(
      "the token does not cover this tenant or category");
}

absl::Status SubjectErased() {
  return Error(Reason::kErased, "the subject was erased");
}

absl::Status KeyEnded(stored::KeyOwner::End end) {
  switch (end) {
    case stored::KeyOwner::RETIRED:
      return Error(Reason::kRetired, "this version of the key was retired");
    case stored::KeyOwner::EXPIRED:
      return Error(Reason::kExpired, "the key has expired");
    default:
      return SubjectErased();
  }
}

bool IsUnderErasure(const stored::Subject& record, absl::string_view category) {
  return IsErased(record, category) ||
         IsRestricted(record.restrictions(), Restriction::ERASURE, category);
}

bool IsUnderErasure(const stored::Tenant& tenant) {
  return tenant.erased() ||
         IsRestricted(tenant.restrictions(), Restriction::ERASURE, "");
}

absl::Status CheckTenantThawed(const stored::Tenant& tenant,
                               absl::string_view category) {
  if (IsUnderErasure(tenant)) {
    return Error(Reason::kFrozen,
                 "the tenant's keys are frozen by its offboarding");
  }
  return IsRestricted(tenant.restrictions(), Restriction::FREEZE, category)
             ? Error(Reason::kFrozen, "the tenant's keys are frozen")
             : absl::OkStatus();
}

absl::Status CheckTenantWritable(const stored::Tenant& tenant) {
  return IsRestricted(tenant.restrictions(), Restriction::READ_ONLY, "")
             ? Error(Reason::kFrozen,
                     "the tenant is suspended: it may decrypt, but not encrypt")
             : absl::OkStatus();
}

absl::Status CheckSubjectThawed(const stored::Subject& record,
                                absl::string_view category) {
  if (IsUnderErasure(record, category)) {
    return Error(Reason::kFrozen,
                 "the subject's keys are frozen by an erasure or held for it");
  }
  return IsRestricted(record.restrictions(), Restriction::FREEZE, category)
             ? Error(Reason::kFrozen, "the subject's keys are frozen")
             : absl::OkStatus();
}

}  // namespace

absl::Status KeyFinder::RequireWriter() {
  if (writer_ != nullptr) return absl::OkStatus();
  needs_write_ = true;
  return absl::AbortedError("a write is needed");
}

absl::StatusOr<const Tenant*> KeyFinder::UsableTenant(
    absl::string_view name, absl::string_view category) {
  KS_RETURN_IF_ERROR(CheckLabel("category", category));
  if (!scope_.AllowsCategory(category)) return OutOfScope();
  auto known = tenants_by_name_.find(name);
  if (known == tenants_by_name_.end()) {
    KS_RETURN_IF_ERROR(CheckIdentifier("tenant", name));
    const Ref ref = TenantRef(reader_, name);
    if (!scope_.AllowsTenant(ref)) return OutOfScope();
    KS_ASSIGN_OR_RETURN(std::optional<Tenant> tenant, FindTenant(reader_, ref));
    if (!tenant) {
      KS_RETURN_IF_ERROR(RequireWriter());
      KS_ASSIGN_OR_RETURN(tenant, EnsureTenant(*writer_, name));
    }
    known = tenants_by_name_.emplace(name, std::move(tenant).value()).first;
  }
  if (known->second.record.erased()) {
    return Error(Reason::kErased, "the tenant was erased");
  }
  KS_RETURN_IF_ERROR(CheckTenantThawed(known->second.record, category));
  return &known->second;
}

absl::StatusOr<const KeyFinder::TenantRecord*> KeyFinder::TenantById(
    TenantId id) {
  auto known = tenants_by_id_.find(id);
  if (known == tenants_by_id_.end()) {
    TenantRecord tenant;
    KS_ASSIGN_OR_RETURN(tenant.ref,
                        LoadTenantRecord(reader_, id, tenant.record));
    known = tenants_by_id_.emplace(id, std::move(tenant)).first;
  }
  return &known->second;
}

absl::StatusOr<IssuedKey> KeyFinder::Current(const KeyName& name) {
  const absl::string_view kind = OrDefault(name.kind, kDefaultKind);
  const absl::string_view category = OrDefault(name.category, kDefaultCategory);
  KS_RETURN_IF_ERROR(CheckIdentifier("subject", name.subject));
  KS_RETURN_IF_ERROR(CheckLabel("kind", kind));
  KS_ASSIGN_OR_RETURN(
      const Tenant* tenant,
      UsableTenant(OrDefault(name.tenant, kDefaultTenant), category));
  KS_RETURN_IF_ERROR(CheckTenantWritable(tenant->record));
  return CurrentOf(tenant->ref, tenant->Subject(kind, name.subject), category);
}

absl::StatusOr<IssuedKey> KeyFinder::Successor(const IssuedKey& key) {
  KS_ASSIGN_OR_RETURN(const TenantRecord* tenant, TenantById(key.tenant));
  KS_RETURN_IF_ERROR(CheckTenantWritable(tenant->record));
  return CurrentOf(tenant->ref, {key.tenant, key.subject}, key.category);
}

absl::StatusOr<IssuedKey> KeyFinder::CurrentOf(const Ref& tenant,
                                               const SubjectId& subject,
                                               absl::string_view category) {
  KS_ASSIGN_OR_RETURN(stored::Subject record, LoadSubject(reader_, subject));
  if (IsErased(record, category)) return SubjectErased();
  KS_RETURN_IF_ERROR(CheckSubjectThawed(record, category));
  const stored::SubjectKey* const current = CurrentKey(record, category);
  // New data must not go under a key that only waits to be destroyed.
  if (current == nullptr || IsPastExpiry(*current, reader_.now())) {
    KS_RETURN_IF_ERROR(RequireWriter());
    KS_RETURN_IF_ERROR(AddKey(*writer_, subject, record, category));
    SaveSubject(*writer_, subject, record);
  }
  return Release(tenant, subject, record, *CurrentKey(record, category));
}

absl::StatusOr<IssuedKey> KeyFinder::ById(const KeyId& id) {
  KS_ASSIGN_OR_RETURN(const KeyOwner owner, OwnerOf(reader_, id));
  KS_ASSIGN_OR_RETURN(const TenantRecord* tenant,
                      TenantById(owner.subject.tenant));
  if (!scope_.AllowsTenant(tenant->ref)) return OutOfScope();
  if (owner.record.end() != stored::KeyOwner::LIVE) {
    return scope_.AllowsCategory(owner.record.category())
               ? KeyEnded(owner.record.end())
               : OutOfScope();
  }
  KS_ASSIGN_OR_RETURN(stored::Subject record,
                      LoadSubject(reader_, owner.subject));
  const auto key = std::find_if(
      record.keys().begin(), record.keys().end(),
      [&](const stored::SubjectKey& each) { return each.id() == id.bytes(); });
  if (key == record.keys().end()) {
    return Error(Reason::kTampered, "the record of the key's subject is stale");
  }
  const absl::string_view category = CategoryOf(*key);
  if (!scope_.AllowsCategory(category)) return OutOfScope();
  const bool under_erasure =
      IsUnderErasure(record, category) || IsUnderErasure(tenant->record);
  if (!under_erasure || !request_.during_erasure) {
    KS_RETURN_IF_ERROR(CheckTenantThawed(tenant->record, category));
    KS_RETURN_IF_ERROR(CheckSubjectThawed(record, category));
  }
  if (IsPastExpiry(*key, reader_.now()) &&
      !IsPinned(tenant->record, record, category)) {
    return KeyEnded(stored::KeyOwner::EXPIRED);
  }
  KS_ASSIGN_OR_RETURN(IssuedKey issued,
                      Release(tenant->ref, owner.subject, record, *key));
  issued.under_erasure = under_erasure;
  return issued;
}

absl::StatusOr<IssuedKey> KeyFinder::Release(const Ref& tenant,
                                             const SubjectId& subject,
                                             stored::Subject& record,
                                             const stored::SubjectKey& key) {
  const KeyId id = IdOf(key);
  if (request_.for_data_keys && !key.data_keys_released()) {
    KS_RETURN_IF_ERROR(RequireWriter());
    for (stored::SubjectKey& each : *record.mutable_keys()) {
      if (&each == &key) each.set_data_keys_released(true);
    }
    SaveSubject(*writer_, subject, record);
  }
  KS_ASSIGN_OR_RETURN(auto secret, reader_.ReadSlot(SlotOf(reader_, id)));
  // The tree is authenticated as a whole, so it outranks an old record.
  if (!secret) return SubjectErased();
  return IssuedKey{{.id = id,
                    .tenant = subject.tenant,
                    .tenant_ref = tenant,
                    .subject = subject.ref,
                    .category = std::string(CategoryOf(key)),
                    .expires = ExpiryOf(key),
                    .data_keys_released = key.data_keys_released()},
                   *std::move(secret)};
}

}  // namespace keyshred::keystore
