// The data directory, what is kept about it elsewhere, and opening the parts of
// the vault that its settings name.

#ifndef KEYSHRED_SERVER_DATA_DIR_H_
#define KEYSHRED_SERVER_DATA_DIR_H_

#include <memory>
#include <string>
#include <vector>

#include "keystore/storage/journal.h"
#include "keystore/storage/postgres_storage.h"
#include "server/settings.h"

namespace keyshred::server {

std::string SettingsPath(const std::string& dir);
std::string StoragePath(const std::string& dir);
// The certificate that clients of the TCP listener trust.
std::string AuthorityPath(const std::string& dir);

// The keyshred folder in the user's state directory.
absl::StatusOr<std::string> StateDir();

absl::StatusOr<Settings> ReadSettingsFile(const std::string& path);

// NOT_FOUND, with advice, if `dir` has no settings.
absl::StatusOr<Settings> LoadSettings(const std::string& dir);

// As LoadSettings, but for a `dir` that has none, or is gone, reads the copy in
// the state directory. NOT_FOUND if there is none.
absl::StatusOr<Settings> RecoverSettings(const std::string& dir);

// Makes `settings.dir` if need be, and writes its settings and their copy.
// ALREADY_EXISTS if it has settings. A copy that another vault left under the
// same directory's name is kept.
absl::Status CreateSettings(const Settings& settings);

// The copies that CreateSettings kept for `dir`.
std::vector<std::string> EarlierSettingsFiles(const std::string& dir);

// As CreateSettings, but replaces settings that differ.
absl::Status SaveSettings(const Settings& settings);

// Brings the copy up to date with the operator's edits.
absl::Status CopySettings(const Settings& settings);

// Held by the process that serves `dir`.
absl::StatusOr<std::unique_ptr<File>> LockServer(const std::string& dir);

// Custody alone, which a running server does not lock.
absl::StatusOr<std::unique_ptr<keystore::Custody>> OpenCustody(
    const Settings& settings, const crypto::Secret& unseal_key);

struct OpenedParts {
  std::unique_ptr<keystore::Custody> custody;
  std::unique_ptr<keystore::Storage> storage;
  std::unique_ptr<keystore::Journal> journal;
  keystore::SharedStorage* shared = nullptr;

  keystore::VaultParts parts() const {
    return {*storage, journal.get(), *custody, Clock::System(), shared};
  }
};

// FAILED_PRECONDITION if `database` could lose a commit, unless the settings
// accept that.
absl::Status CheckReplication(const Settings& settings,
                              keystore::SharedStorage& database);

// The database of `settings.storage`, if it passes CheckReplication.
absl::StatusOr<std::unique_ptr<keystore::SharedStorage>> OpenDatabase(
    const Settings& settings, keystore::PostgresUse use);

// Any of them may be empty. Without a database, fails while a server has them.
absl::StatusOr<OpenedParts> OpenParts(
    const Settings& settings, const crypto::Secret& unseal_key,
    keystore::PostgresUse use = keystore::PostgresUse::kOpen);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_DATA_DIR_H_
