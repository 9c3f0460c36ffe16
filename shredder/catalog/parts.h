// The steps of ParseCatalog, for its own files.

#ifndef KEYSHRED_SHREDDER_CATALOG_PARTS_H_
#define KEYSHRED_SHREDDER_CATALOG_PARTS_H_

#include "shredder/catalog.h"

namespace keyshred::shredder {

// `name`, written at `place`, is that of a store, target, identity or backup.
absl::Status CheckCatalogName(const Setting& place, absl::string_view name);

bool HoldsPassword(absl::string_view url);

// The entries of the map under `name`. None if it is absent or empty.
absl::StatusOr<absl::Span<const Setting>> EntriesOf(const Setting& parent,
                                                    absl::string_view name);

absl::StatusOr<Location> ParseLocation(const Setting& entry, bool required);

// The store that the key "store" of `entry` names.
absl::StatusOr<const StoreSpec*> StoreOfEntry(const Catalog& catalog,
                                              const Setting& entry);

absl::Status CheckTargetKeys(const Catalog& catalog, const Setting& entry);

// `catalog` has its stores and all its identities already.
absl::StatusOr<Target> ParseTarget(const Catalog& catalog,
                                   const Setting& entry);

// Checks and completes what involves several targets.
absl::Status LinkTargets(Catalog& catalog);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CATALOG_PARTS_H_
