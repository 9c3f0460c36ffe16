#include "shredder/cases/prefetch.h"

#include <string>

#include "keystore/subject_keys.h"
#include "keystore/subjects.h"
#include "keystore/tables.h"

namespace keyshred::shredder {

void PrefetchSubjects(keystore::Reader& reader, SubjectLister list) {
  reader.Prefetch([&] {
    std::vector<std::string> keys;
    for (const keystore::SubjectId& subject : list()) {
      keys.push_back(keystore::SubjectRecordKey(subject));
      keys.push_back(DossierKey(subject));
    }
    return keys;
  });
}

void PrefetchCases(keystore::Reader& reader, CaseLister list) {
  reader.Prefetch([&] {
    std::vector<std::string> keys;
    for (const CaseId& id : list()) keys.push_back(CaseRecordKey(id));
    return keys;
  });
}

void PrefetchCasesToRun(keystore::Reader& reader, CaseLister list) {
  std::vector<CaseId> ids;
  PrefetchCases(reader, [&] { return ids = list(); });
  std::vector<keystore::SubjectId> subjects;
  std::vector<Slot> slots;
  for (const CaseId& id : ids) {
    const absl::StatusOr<stored::Case> record = LoadCase(reader, id);
    if (!record.ok()) continue;
    subjects.push_back(SubjectOf(*record));
    if (HasWorkLeft(*record)) slots.push_back(Slot{record->slot()});
  }
  PrefetchSubjects(reader, [&] { return subjects; });
  reader.PrefetchSlots([&] { return slots; });
  reader.Prefetch([&] {
    std::vector<std::string> owners;
    for (const keystore::SubjectId& subject : subjects) {
      const auto record = keystore::LoadSubject(reader, subject);
      if (!record.ok()) continue;
      for (const stored::SubjectKey& key : record->keys()) {
        owners.push_back(keystore::tables::Key(
            keystore::tables::kKeyOwners,
            keystore::SlotOf(reader, keystore::IdOf(key))));
      }
    }
    return owners;
  });
}

}  // namespace keyshred::shredder
