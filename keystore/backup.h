// A vault backup: one file with all of storage, which custody opens until it
// moves past the backup's epoch.

#ifndef KEYSHRED_KEYSTORE_BACKUP_H_
#define KEYSHRED_KEYSTORE_BACKUP_H_

#include <string>

#include "base/byte_stream.h"
#include "keystore/finality_plan.h"
#include "keystore/head.h"

namespace keyshred::keystore {

// Records a backup, then writes it. If `recovery_key` is not null it opens this
// backup without custody, and delays finality until it is recorded as
// destroyed, even if this call fails.
absl::StatusOr<VaultBackup> WriteVaultBackup(Vault& vault,
                                             absl::string_view actor,
                                             const crypto::Key* recovery_key,
                                             const ByteSink& sink);

// Records that all of the backup is on a disk. Only then does it count as the
// newest. ABORTED if nothing opens it any more.
absl::Status ConfirmVaultBackup(Vault& vault, Epoch number);

// The start of a backup file. What follows is a dump.
struct BackupHeader {
  static absl::StatusOr<BackupHeader> Read(const ByteSource& source);

  absl::StatusOr<Head> OpenWithRecoveryKey(const crypto::Key& key) const;

  // The number and the time are not sealed, but the backup's own records are.
  absl::Status CheckIn(Reader& backup) const;

  Epoch number{};
  absl::Time taken;
  std::string head;
  std::string recovery_head;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_BACKUP_H_
