#include "shredder/cases/records.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/metrics.h"
#include "base/status.h"
#include "crypto/random.h"
#include "keystore/subjects.h"
#include "keystore/tables.h"
#include "shredder/identity.h"
#include "shredder/tables.h"

namespace keyshred::shredder {
namespace {

constexpr uint32_t kCaseFormat = 1;

std::string DueIndexKey(const stored::Case& record) {
  // A tenant's case is run by tenants/sanitizer.h, which reads its due time.
  if (record.due() == 0 || record.kind() == kTenantIdentity) return "";
  return absl::StrCat(table::kDueCases, BigEndian(record.due()), record.id());
}

std::string OpenIndexKey(const stored::Case& record) {
  if (record.id().empty() || !IsOpen(record.state())) return "";
  return absl::StrCat(table::kOpenCases, BigEndian(record.deadline()),
                      record.id());
}

std::string FailedIndexKey(const stored::Case& record) {
  if (record.state() != v1::Case::FAILED) return "";
  return absl::StrCat(table::kFailedCases, record.id());
}

std::string PauseKey() { return absl::StrCat(table::kSingletons, "paused"); }

}  // namespace

std::string CaseRecordKey(const CaseId& id) {
  return absl::StrCat(table::kCases, id.bytes());
}

std::string DossierKey(const keystore::SubjectId& subject) {
  return keystore::tables::Key(table::kDossiers, subject.tenant,
                               subject.ref.bytes());
}

std::string NewOrderedId(absl::Time now) {
  constexpr size_t kTimeBytes = 6;
  return BigEndian(absl::ToUnixMillis(now), kTimeBytes) +
         crypto::RandomBytes(CaseId::kSize - kTimeBytes);
}

absl::StatusOr<CaseId> ParseCaseId(absl::string_view text) {
  const std::optional<CaseId> id = CaseId::FromHex(text);
  if (id) return *id;
  return absl::InvalidArgumentError(
      "a case id is 32 hexadecimal digits; `keyshred case list` shows them");
}

CaseId IdOf(const stored::Case& record) {
  return CaseId::FromBytes(record.id()).value_or(CaseId());
}

bool CoversKeys(const v1::ErasureScope& scope, absl::string_view category) {
  return IsWholeScope(scope) ||
         absl::c_linear_search(scope.categories(), category);
}

bool IsAtRest(v1::Case::State state) {
  return state == v1::Case::VERIFIED || state == v1::Case::BLOCKED ||
         state == v1::Case::FAILED || state == v1::Case::CANCELLED;
}

bool IsOverdue(const stored::Case& record, absl::Time now) {
  const int64_t ended =
      record.verified() != 0 ? record.verified() : absl::ToUnixMicros(now);
  return record.state() != v1::Case::CANCELLED && ended > record.deadline();
}

absl::Status NoSuchCase() {
  return absl::NotFoundError("there is no such case");
}

absl::StatusOr<stored::Case> LoadCase(keystore::Reader& reader,
                                      const CaseId& id) {
  stored::Case record;
  KS_ASSIGN_OR_RETURN(const bool found, reader.Get(CaseRecordKey(id), record));
  if (!found) return NoSuchCase();
  if (record.format() != kCaseFormat) {
    return absl::FailedPreconditionError(absl::StrCat(
        "case ", id.ToHex(), " was written by a newer version of keyshred"));
  }
  return record;
}

absl::Status SaveCase(keystore::Writer& writer, stored::Case& record) {
  KS_ASSIGN_OR_RETURN(const stored::Case stored,
                      LoadCase(writer, IdOf(record)));
  SaveCaseOver(writer, stored, record);
  return absl::OkStatus();
}

void SaveCaseOver(keystore::Writer& writer, const stored::Case& stored,
                  stored::Case& record) {
  record.set_format(kCaseFormat);
  record.set_revision(stored.revision() + 1);
  writer.Put(absl::StrCat(table::kCases, record.id()), record);
  if (stored.verified() == 0 && record.verified() != 0) {
    metrics::Observe("case_completion_seconds",
                     absl::Microseconds(record.verified() - record.accepted()));
  }
  for (const auto index : {DueIndexKey, OpenIndexKey, FailedIndexKey}) {
    const std::string before = index(stored);
    const std::string after = index(record);
    if (before == after) continue;
    if (!before.empty()) writer.Delete(before);
    if (!after.empty()) writer.Put(after, stored::Tally());
  }
}

CaseId CaseIdAtEndOf(absl::string_view key) {
  key.remove_prefix(key.size() - std::min(key.size(), CaseId::kSize));
  return CaseId::FromBytes(key).value_or(CaseId());
}

void MakeDue(absl::Time now, stored::Case& record) {
  // Its subject is traced and frozen now, while the identifier is still theirs.
  const int64_t not_before = record.unresolved() ? 0 : record.not_before();
  record.set_due(std::max(absl::ToUnixMicros(now), not_before));
  record.clear_obstacle();
  record.set_state(record.started() == 0 ? v1::Case::ACCEPTED
                                         : v1::Case::RUNNING);
}

absl::StatusOr<stored::Dossier> LoadDossier(
    keystore::Reader& reader, const keystore::SubjectId& subject) {
  stored::Dossier dossier;
  KS_RETURN_IF_ERROR(reader.Get(DossierKey(subject), dossier).status());
  return dossier;
}

void SaveDossier(keystore::Writer& writer, const keystore::SubjectId& subject,
                 const stored::Dossier& dossier) {
  writer.Put(DossierKey(subject), dossier);
}

absl::Status FileCaseUnder(keystore::Writer& writer,
                           const keystore::SubjectId& subject,
                           const CaseId& id) {
  KS_ASSIGN_OR_RETURN(stored::Dossier dossier, LoadDossier(writer, subject));
  if (!absl::c_linear_search(dossier.cases(), id.bytes())) {
    dossier.add_cases(id.ToBytes());
    SaveDossier(writer, subject, dossier);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<stored::Case>> CasesFiledUnder(
    keystore::Reader& reader, const keystore::SubjectId& subject) {
  KS_ASSIGN_OR_RETURN(const auto dossier, LoadDossier(reader, subject));
  std::vector<stored::Case> cases;
  for (const std::string& id : dossier.cases()) {
    KS_ASSIGN_OR_RETURN(cases.emplace_back(),
                        LoadCase(reader, CaseIdAtEndOf(id)));
  }
  return cases;
}

absl::Status FreezeSubject(keystore::Writer& writer, stored::Case& record) {
  const keystore::SubjectId subject = SubjectOf(record);
  KS_ASSIGN_OR_RETURN(const auto keys, keystore::LoadSubject(writer, subject));
  record.set_generation(keys.generation());
  stored::Restriction freeze;
  freeze.set_kind(stored::Restriction::ERASURE);
  freeze.set_id(record.id());
  if (IsWholeScope(record.scope())) {
    return keystore::Restrict(writer, subject, freeze);
  }
  for (const std::string& category : record.scope().categories()) {
    freeze.set_category(category);
    KS_RETURN_IF_ERROR(keystore::Restrict(writer, subject, freeze));
  }
  return absl::OkStatus();
}

absl::Status EndWork(keystore::Writer& writer, stored::Case& record) {
  writer.ClearSlot(Slot{record.slot()});
  record.clear_slot();
  record.clear_sealed_secrets();
  record.set_phase(v1::Case::CLOSED);
  return keystore::Lift(writer, SubjectOf(record), stored::Restriction::ERASURE,
                        record.id());
}

void NoteDestruction(const keystore::Vault& vault,
                     const keystore::Reader& reader, stored::Case& record) {
  record.set_destroyed_epoch(ValueOf(reader.epoch()));
  record.set_safety_window_end(
      absl::ToUnixMicros(reader.now() + vault.options().epoch_length +
                         vault.options().safety_window));
}

absl::StatusOr<uint64_t> LoadTally(keystore::Reader& reader,
                                   absl::string_view key) {
  stored::Tally tally;
  KS_RETURN_IF_ERROR(reader.Get(key, tally).status());
  return tally.value();
}

void SaveTally(keystore::Writer& writer, absl::string_view key,
               uint64_t value) {
  stored::Tally tally;
  tally.set_value(value);
  writer.Put(key, tally);
}

absl::StatusOr<bool> AreErasuresPaused(keystore::Reader& reader) {
  KS_ASSIGN_OR_RETURN(const uint64_t paused, LoadTally(reader, PauseKey()));
  return paused != 0;
}

void SetErasuresPaused(keystore::Writer& writer, bool paused) {
  SaveTally(writer, PauseKey(), paused ? 1 : 0);
}

absl::StatusOr<const keystore::Tenant*> TenantCache::Get(uint64_t id) {
  auto known = tenants_.find(id);
  if (known == tenants_.end()) {
    KS_ASSIGN_OR_RETURN(keystore::Tenant tenant,
                        keystore::LoadTenant(reader_, TenantId{id}));
    known = tenants_.emplace(id, std::move(tenant)).first;
  }
  return &known->second;
}

}  // namespace keyshred::shredder
