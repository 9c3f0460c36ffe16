// Users' backups. Each has an end date, and those that keyshred encrypts have a
// key of their own, which is destroyed then.

#ifndef KEYSHRED_SHREDDER_RESTORES_BACKUPS_H_
#define KEYSHRED_SHREDDER_RESTORES_BACKUPS_H_

#include <optional>
#include <string>
#include <vector>

#include "keyshred/stored/restores.pb.h"
#include "keystore/vault.h"

namespace keyshred::shredder {

struct Catalog;

// The context of an encrypted backup's stream.
inline constexpr absl::string_view kBackupContext = "keyshred backup";

// Refuses a time in the future.
absl::Status CheckBackupTime(absl::Time taken, absl::Time now);

absl::StatusOr<KeyId> ParseBackupId(absl::string_view text);

// NOT_FOUND, with Reason::kUnknownKey, if there is none.
absl::StatusOr<stored::Backup> LoadBackup(keystore::Reader& reader,
                                          const KeyId& id);

struct NewBackup {
  std::string set;
  std::optional<absl::Time> taken;  // Now unless stated.
  // It gets a key and is incomplete. Otherwise another tool keeps it.
  bool encrypted = false;
};

absl::StatusOr<stored::Backup> AddBackup(keystore::Writer& writer,
                                         absl::string_view actor,
                                         const Catalog& catalog,
                                         const NewBackup& request);

absl::StatusOr<stored::Backup> FinishBackup(keystore::Writer& writer,
                                            absl::string_view actor,
                                            const KeyId& id, uint64_t size,
                                            const Digest& sha256);

// Destroys the key of an incomplete backup and removes its record.
absl::StatusOr<stored::Backup> AbandonBackup(keystore::Writer& writer,
                                             absl::string_view actor,
                                             const KeyId& id);

// Whether a hold keeps `backup` past its end date.
absl::StatusOr<bool> IsBackupHeld(keystore::Reader& reader,
                                  const stored::Backup& backup);

// Reason::kExpired from the end date on, even before ExpireBackups has run.
absl::StatusOr<crypto::Key> BackupKey(keystore::Reader& reader,
                                      const stored::Backup& backup);

// Destroys the keys that are due, checks that they no longer open anything, and
// records it.
absl::Status ExpireBackups(keystore::Vault& vault);

// Sets whose last backup is about to expire, and backups left incomplete.
absl::StatusOr<std::vector<std::string>> BackupWarnings(
    keystore::Reader& reader, const Catalog& catalog);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_RESTORES_BACKUPS_H_
