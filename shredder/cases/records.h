// Cases in the vault: the record and its indexes.

#ifndef KEYSHRED_SHREDDER_CASES_RECORDS_H_
#define KEYSHRED_SHREDDER_CASES_RECORDS_H_

#include <map>
#include <string>
#include <vector>

#include "keyshred/stored/cases.pb.h"
#include "keystore/tenants.h"
#include "keystore/vault.h"

namespace keyshred::shredder {

std::string CaseRecordKey(const CaseId& id);
std::string DossierKey(const keystore::SubjectId& subject);

// Sixteen bytes that start with the time, so that ids sort oldest first.
std::string NewOrderedId(absl::Time now);

// INVALID_ARGUMENT unless `text` is a case id.
absl::StatusOr<CaseId> ParseCaseId(absl::string_view text);

CaseId IdOf(const stored::Case& record);

// Of a case, a hold or a line of the erasure log.
template <typename Record>
keystore::SubjectId SubjectOf(const Record& record) {
  return {TenantId{record.tenant()},
          Ref::FromBytes(record.subject()).value_or(Ref())};
}

// Whether the case may yet touch a key or a store. Its slot lives that long.
inline bool HasWorkLeft(const stored::Case& record) {
  return !record.sealed_secrets().empty();
}

inline bool IsWholeScope(const v1::ErasureScope& scope) {
  return scope.categories().empty() && scope.targets().empty();
}

// Whether `scope` takes the keys of `category`.
bool CoversKeys(const v1::ErasureScope& scope, absl::string_view category);

// Whether the case is VERIFIED, BLOCKED, FAILED or CANCELLED.
bool IsAtRest(v1::Case::State state);

inline bool IsOpen(v1::Case::State state) {
  return state != v1::Case::VERIFIED && state != v1::Case::CANCELLED;
}

// Whether the deadline passed before the case was VERIFIED.
bool IsOverdue(const stored::Case& record, absl::Time now);

absl::Status NoSuchCase();
absl::StatusOr<stored::Case> LoadCase(keystore::Reader& reader,
                                      const CaseId& id);

// Raises the revision and keeps the indexes in step.
absl::Status SaveCase(keystore::Writer& writer, stored::Case& record);
// The same for a caller that has what is stored, which is empty for a new case.
void SaveCaseOver(keystore::Writer& writer, const stored::Case& stored,
                  stored::Case& record);

// The case id at the end of a key in the cases' table or one of its indexes.
CaseId CaseIdAtEndOf(absl::string_view key);

// Has the coordinator look at the case as soon as its start time allows.
void MakeDue(absl::Time now, stored::Case& record);

absl::StatusOr<stored::Dossier> LoadDossier(keystore::Reader& reader,
                                            const keystore::SubjectId& subject);
void SaveDossier(keystore::Writer& writer, const keystore::SubjectId& subject,
                 const stored::Dossier& dossier);
// May be repeated.
absl::Status FileCaseUnder(keystore::Writer& writer,
                           const keystore::SubjectId& subject,
                           const CaseId& id);
// Oldest first.
absl::StatusOr<std::vector<stored::Case>> CasesFiledUnder(
    keystore::Reader& reader, const keystore::SubjectId& subject);

// Freezes the keys that the case covers, and pins the subject's generation.
absl::Status FreezeSubject(keystore::Writer& writer, stored::Case& record);

// Clears the case's slot and lifts its freeze.
absl::Status EndWork(keystore::Writer& writer, stored::Case& record);

// Notes that the case has just cleared a slot, for finality.
void NoteDestruction(const keystore::Vault& vault,
                     const keystore::Reader& reader, stored::Case& record);

absl::StatusOr<uint64_t> LoadTally(keystore::Reader& reader,
                                   absl::string_view key);
void SaveTally(keystore::Writer& writer, absl::string_view key, uint64_t value);

absl::StatusOr<bool> AreErasuresPaused(keystore::Reader& reader);
void SetErasuresPaused(keystore::Writer& writer, bool paused);

// Loads each tenant once within one transaction.
class TenantCache {
 public:
  explicit TenantCache(keystore::Reader& reader) : reader_(reader) {}

  absl::StatusOr<const keystore::Tenant*> Get(uint64_t id);

 private:
  keystore::Reader& reader_;
  std::map<uint64_t, keystore::Tenant> tenants_;
};

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CASES_RECORDS_H_
