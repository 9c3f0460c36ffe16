// The catalog's versions in the vault. A version never changes.

#ifndef KEYSHRED_SHREDDER_CATALOG_VERSIONS_H_
#define KEYSHRED_SHREDDER_CATALOG_VERSIONS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "keystore/transaction.h"
#include "shredder/catalog.h"

namespace keyshred::shredder {

struct CatalogFile {
  std::string yaml;
  std::string path;
  absl::Time applied;  // Set in one that was loaded.
};

// Zero if none was applied.
absl::StatusOr<uint64_t> LatestCatalogVersion(keystore::Reader& reader);

// Version zero is the empty catalog. Parses each time, so keep the result.
absl::StatusOr<std::shared_ptr<const Catalog>> LoadCatalog(
    keystore::Reader& reader, uint64_t version);

absl::StatusOr<CatalogFile> LoadCatalogFile(keystore::Reader& reader,
                                            uint64_t version);

// Stores and records a new version, unless `file` is the latest one already.
// Returns its number. Refuses a file that does not parse.
absl::StatusOr<uint64_t> SaveCatalog(keystore::Writer& writer,
                                     absl::string_view actor,
                                     const CatalogFile& file);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CATALOG_VERSIONS_H_
