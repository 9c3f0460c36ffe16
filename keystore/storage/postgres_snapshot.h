// A snapshot of the vault's entries in PostgreSQL.

#ifndef KEYSHRED_KEYSTORE_STORAGE_POSTGRES_SNAPSHOT_H_
#define KEYSHRED_KEYSTORE_STORAGE_POSTGRES_SNAPSHOT_H_

#include <memory>

#include "keystore/storage/postgres_pool.h"
#include "keystore/storage/storage.h"

namespace keyshred::keystore::postgres {

inline constexpr absl::Duration kReadLimit = absl::Seconds(10);

// It is taken at its first read, and holds one of `pool`'s links from then on.
// Its errors are UNAVAILABLE.
std::unique_ptr<Snapshot> NewSnapshot(Pool& pool, bool allow_standby);

}  // namespace keyshred::keystore::postgres

#endif  // KEYSHRED_KEYSTORE_STORAGE_POSTGRES_SNAPSHOT_H_
