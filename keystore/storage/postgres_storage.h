// Storage in PostgreSQL, directly or through a pooler in transaction mode.

#ifndef KEYSHRED_KEYSTORE_STORAGE_POSTGRES_STORAGE_H_
#define KEYSHRED_KEYSTORE_STORAGE_POSTGRES_STORAGE_H_

#include <memory>
#include <string>

#include "keystore/storage/shared_storage.h"

namespace keyshred::keystore {

// Whether `location` starts as a URL of PostgreSQL does.
bool IsPostgresUrl(absl::string_view location);

// INVALID_ARGUMENT if `url` is malformed or holds a password.
absl::Status CheckPostgresUrl(const std::string& url);

enum class PostgresUse {
  kCreate,  // Makes the tables if there are none.
  kOpen,    // NOT_FOUND if there are none.
  kInspect  // As kOpen, but only to read, and a standby will do.
};

// Of several hosts in `url`, the primary is used. PGPASSWORD and PGPASSFILE are
// read now.
absl::StatusOr<std::unique_ptr<SharedStorage>> OpenPostgresStorage(
    const std::string& url, PostgresUse use = PostgresUse::kCreate);

// Leaves the storage empty, and returns the name of the table that now has its
// entries. It waits for open snapshots, for some seconds.
absl::StatusOr<std::string> SetPostgresEntriesAside(const std::string& url);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_STORAGE_POSTGRES_STORAGE_H_
