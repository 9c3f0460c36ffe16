// The counting that adapters share when they erase by listing: one pass to
// count, and one to delete.

#ifndef KEYSHRED_SHREDDER_STORES_TALLY_H_
#define KEYSHRED_SHREDDER_STORES_TALLY_H_

#include <cstddef>
#include <vector>

#include "shredder/stores/claims.h"

namespace keyshred::shredder {

// Indexes of tasks. There are several if one subject has several cases.
using Owners = std::vector<size_t>;

// Fails the tasks that are over their cap. Returns whether any other has items
// due.
bool ApplyCaps(Tasks tasks, Outcomes& outcomes);

// The tasks that own an item and have not failed.
Owners OwnersAmong(const std::vector<Claim>& claims, const Outcomes& outcomes);

// Records how deleting one item went.
void NoteDeletion(const Owners& owners, const absl::Status& status,
                  Outcomes& outcomes);

// Visits each way to read `name`.
absl::Status SightName(const Pattern& pattern, absl::string_view name,
                       SightingVisitor visit);

// Adds the identifiers that a record with these fields has.
void SightFields(const Catalog& catalog, const Target& target,
                 FieldReader fields, Sighting& sighting);

// The fields of the target's matches and yields, sorted, each once.
std::vector<std::string> IdentifyingFields(const Target& target);

// Where the tasks' names can be, sorted. None is inside another.
std::vector<Pattern::Place> PlacesOf(const Pattern& pattern, Tasks tasks);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_STORES_TALLY_H_
