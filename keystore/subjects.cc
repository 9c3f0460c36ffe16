#include "keystore/subjects.h"

#include <algorithm>

#include "base/status.h"
#include "keystore/names.h"
#include "keystore/subject_keys.h"
#include "keystore/tables.h"

namespace keyshred::keystore {
namespace {

using stored::Restriction;

template <typename List>
bool ListsCategory(const List& list, absl::string_view category) {
  return std::find(list.begin(), list.end(), category) != list.end();
}

}  // namespace

std::string SubjectRecordKey(const SubjectId& subject) {
  return tables::Key(tables::kSubjects, subject.tenant, subject.ref.bytes());
}

absl::StatusOr<stored::Subject> LoadSubject(Reader& reader,
                                            const SubjectId& subject) {
  stored::Subject record;
  KS_RETURN_IF_ERROR(reader.Get(SubjectRecordKey(subject), record).status());
  return record;
}

void SaveSubject(Writer& writer, const SubjectId& subject,
                 const stored::Subject& record) {
  if (record.ByteSizeLong() == 0) {
    writer.Delete(SubjectRecordKey(subject));
  } else {
    writer.Put(SubjectRecordKey(subject), record);
  }
}

absl::string_view CategoryOf(const stored::SubjectKey& key) {
  return OrDefault(key.category(), kDefaultCategory);
}

bool IsErased(const stored::Subject& record, absl::string_view category) {
  return record.erased() || ListsCategory(record.erased_categories(), category);
}

absl::Status Restrict(Writer& writer, const SubjectId& subject,
                      const Restriction& restriction) {
  KS_ASSIGN_OR_RETURN(stored::Subject record, LoadSubject(writer, subject));
  for (const Restriction& standing : record.restrictions()) {
    if (standing.kind() == restriction.kind() &&
        standing.id() == restriction.id() &&
        standing.category() == restriction.category()) {
      return absl::OkStatus();
    }
  }
  *record.add_restrictions() = restriction;
  SaveSubject(writer, subject, record);
  if (restriction.kind() == Restriction::HOLD) return absl::OkStatus();
  for (const stored::SubjectKey& key : record.keys()) {
    if (OrDefault(restriction.category(), CategoryOf(key)) == CategoryOf(key)) {
      writer.Revoke(IdOf(key));
    }
  }
  return absl::OkStatus();
}

absl::Status Lift(Writer& writer, const SubjectId& subject,
                  Restriction::Kind kind, absl::string_view id) {
  KS_ASSIGN_OR_RETURN(stored::Subject record, LoadSubject(writer, subject));
  auto& standing = *record.mutable_restrictions();
  const auto lifted = std::remove_if(
      standing.begin(), standing.end(), [&](const Restriction& restriction) {
        return restriction.kind() == kind && restriction.id() == id;
      });
  if (lifted == standing.end()) return absl::OkStatus();
  standing.erase(lifted, standing.end());
  SaveSubject(writer, subject, record);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<stored::SubjectKey>> DestroyKeys(
    Writer& writer, const SubjectId& subject, uint32_t generation,
    const KeySelection& selection) {
  KS_ASSIGN_OR_RETURN(stored::Subject record, LoadSubject(writer, subject));
  if (record.generation() != generation) {
    return std::vector<stored::SubjectKey>();
  }
  if (selection.categories.empty()) record.set_erased(true);
  for (const std::string& category : selection.categories) {
    if (!IsErased(record, category)) record.add_erased_categories(category);
  }
  const auto chosen = [&](const stored::SubjectKey& key) {
    const absl::string_view category = CategoryOf(key);
    if (!selection.categories.empty() &&
        !ListsCategory(selection.categories, category)) {
      return false;
    }
    if (ListsCategory(selection.keep, category) ||
        IsRestricted(record.restrictions(), Restriction::HOLD, category)) {
      writer.Revoke(IdOf(key));  // The tombstone takes it from services.
      return false;
    }
    return true;
  };
  KS_ASSIGN_OR_RETURN(
      auto destroyed,
      EndKeys(writer, record, stored::KeyOwner::ERASED, chosen));
  SaveSubject(writer, subject, record);
  return destroyed;
}

absl::StatusOr<uint32_t> Readmit(Writer& writer, const SubjectId& subject) {
  KS_ASSIGN_OR_RETURN(stored::Subject record, LoadSubject(writer, subject));
  const bool case_is_open =
      std::any_of(record.restrictions().begin(), record.restrictions().end(),
                  [](const Restriction& restriction) {
                    return restriction.kind() == Restriction::ERASURE;
                  });
  const bool keys_remain =
      std::any_of(record.keys().begin(), record.keys().end(),
                  [&](const stored::SubjectKey& key) {
                    return IsErased(record, CategoryOf(key));
                  });
  if (case_is_open || keys_remain) {
    return Error(Reason::kFrozen,
                 "the subject's erasure still has work to do, so they cannot "
                 "be readmitted yet");
  }
  if (!record.erased() && record.erased_categories().empty()) {
    return absl::FailedPreconditionError("the subject is not erased");
  }
  record.clear_erased();
  record.clear_erased_categories();
  record.set_generation(record.generation() + 1);
  record.set_readmitted_micros(absl::ToUnixMicros(writer.now()));
  SaveSubject(writer, subject, record);
  return record.generation();
}

}  // namespace keyshred::keystore
