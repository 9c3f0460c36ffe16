// The changes to a subject that an erasure is made of. None of them writes the
// ledger: the caller records them in the same transaction.

#ifndef KEYSHRED_KEYSTORE_SUBJECTS_H_
#define KEYSHRED_KEYSTORE_SUBJECTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "keyshred/stored/keys.pb.h"
#include "keystore/tenants.h"
#include "keystore/transaction.h"

namespace keyshred::keystore {

std::string SubjectRecordKey(const SubjectId& subject);

// A subject that the vault has never seen has an empty record.
absl::StatusOr<stored::Subject> LoadSubject(Reader& reader,
                                            const SubjectId& subject);
void SaveSubject(Writer& writer, const SubjectId& subject,
                 const stored::Subject& record);

absl::string_view CategoryOf(const stored::SubjectKey& key);

// Whether a tombstone forbids a key for `category`.
bool IsErased(const stored::Subject& record, absl::string_view category);

// Both may be repeated. A freeze or an erasure revokes the keys that it covers.
absl::Status Restrict(Writer& writer, const SubjectId& subject,
                      const stored::Restriction& restriction);
// Lifts every restriction with this kind and id.
absl::Status Lift(Writer& writer, const SubjectId& subject,
                  stored::Restriction::Kind kind, absl::string_view id);

struct KeySelection {
  // Empty means every category, also those that have no key yet.
  std::vector<std::string> categories;
  // These get a tombstone but keep their keys, for a hold or a retention rule.
  std::vector<std::string> keep;
};

// Leaves a tombstone, destroys the selected keys and returns them. Keys under a
// HOLD are always kept, and another generation is left alone. The keys count as
// destroyed once a ticket taken after the commit is settled (see leases.h).
absl::StatusOr<std::vector<stored::SubjectKey>> DestroyKeys(
    Writer& writer, const SubjectId& subject, uint32_t generation,
    const KeySelection& selection);

// Removes the tombstones and returns the new generation. Refused for a subject
// with no tombstone, and while an ERASURE restriction stands.
absl::StatusOr<uint32_t> Readmit(Writer& writer, const SubjectId& subject);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_SUBJECTS_H_
