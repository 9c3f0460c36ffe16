#include "keystore/backup.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/match.h"
#include "base/bytes.h"
#include "base/status.h"
#include "keyshred/stored/vault.pb.h"
#include "keystore/epochs.h"
#include "keystore/integrity.h"
#include "keystore/ledger.h"
#include "keystore/storage/dump.h"
#include "keystore/tables.h"
#include "keystore/vault.h"

namespace keyshred::keystore {
namespace {

constexpr absl::string_view kBackupMagic = "keyshred vault backup 1\n";
constexpr size_t kBackupLengthBytes = 2;

absl::StatusOr<std::string> ReadBackupBytes(const ByteSource& source,
                                            size_t size) {
  std::string bytes(size, '\0');
  KS_ASSIGN_OR_RETURN(const size_t read, source(absl::MakeSpan(bytes)));
  bytes.resize(read);
  return bytes;
}

}  // namespace

absl::StatusOr<VaultBackup> WriteVaultBackup(Vault& vault,
                                             absl::string_view actor,
                                             const crypto::Key* recovery_key,
                                             const ByteSink& sink) {
  VaultBackup backup{.recovery_key_exists = recovery_key != nullptr};
  const auto record = [&](Draft& draft) {
    backup.number = draft.epoch();
    backup.taken = draft.now();
    SaveVaultBackup(draft, backup);
    return AppendToLedger(draft, "vault.backup", actor,
                          {{"backup", ValueOf(backup.number)},
                           {"recovery_key", backup.recovery_key_exists}})
        .status();
  };
  const Epochs::Key key = backup.recovery_key_exists
                              ? Epochs::Key::kWithRecoveryKey
                              : Epochs::Key::kNextInChain;
  KS_RETURN_IF_ERROR(vault.epochs().Begin(key, record).status());

  KS_RETURN_IF_ERROR(vault.ReadWithHead(
      [&](Snapshot& snapshot, const Head& head, Draft& reader) -> absl::Status {
        KS_RETURN_IF_ERROR(CheckIntegrity(reader).status());
        KS_ASSIGN_OR_RETURN(const auto sealed, snapshot.Get(tables::kHead));
        stored::VaultBackupHeader header;
        header.set_number(ValueOf(backup.number));
        header.set_taken(absl::ToUnixMicros(backup.taken));
        header.set_head(std::string(sealed.value_or("")));
        // The root key, not the epoch key: that would open later epochs too.
        if (recovery_key != nullptr) {
          header.set_recovery_head(SealHead(head, *recovery_key));
        }
        const std::string bytes = header.SerializeAsString();
        KS_RETURN_IF_ERROR(sink(absl::StrCat(
            kBackupMagic, BigEndian(bytes.size(), kBackupLengthBytes), bytes)));
        return WriteDump(snapshot, sink);
      }));
  return backup;
}

absl::Status ConfirmVaultBackup(Vault& vault, Epoch number) {
  return vault.Write([&](Writer& writer) -> absl::Status {
    KS_ASSIGN_OR_RETURN(auto backups, ReadVaultBackups(writer));
    for (VaultBackup& backup : backups) {
      if (backup.number != number ||
          (number < vault.epochs().oldest() && !backup.recovery_key_exists)) {
        continue;
      }
      backup.complete = true;
      SaveVaultBackup(writer, backup);
      return absl::OkStatus();
    }
    return absl::AbortedError(
        absl::StrCat("custody does not open vault backup ", ValueOf(number),
                     "; take another"));
  });
}

absl::StatusOr<BackupHeader> BackupHeader::Read(const ByteSource& source) {
  KS_ASSIGN_OR_RETURN(
      const std::string start,
      ReadBackupBytes(source, kBackupMagic.size() + kBackupLengthBytes));
  if (!absl::StartsWith(start, kBackupMagic)) {
    return absl::InvalidArgumentError(
        "the file is not a vault backup, or is from a newer keyshred");
  }
  KS_ASSIGN_OR_RETURN(
      const std::string bytes,
      ReadBackupBytes(source,
                      FromBigEndian(start.substr(kBackupMagic.size()))));
  stored::VaultBackupHeader header;
  if (!header.ParseFromString(bytes) || !ParseHeadLabel(header.head()).ok()) {
    return Error(Reason::kTampered, "the vault backup is damaged or cut short");
  }
  return BackupHeader{Epoch{header.number()},
                      absl::FromUnixMicros(header.taken()), header.head(),
                      header.recovery_head()};
}

absl::Status BackupHeader::CheckIn(Reader& backup) const {
  KS_ASSIGN_OR_RETURN(const auto recorded, ReadVaultBackups(backup));
  for (const VaultBackup& one : recorded) {
    if (one.number == number && one.taken == taken) return absl::OkStatus();
  }
  return Error(Reason::kTampered, "the vault backup's header is damaged");
}

absl::StatusOr<Head> BackupHeader::OpenWithRecoveryKey(
    const crypto::Key& key) const {
  if (recovery_head.empty()) {
    return absl::InvalidArgumentError(
        "this vault backup was made without a recovery key");
  }
  absl::StatusOr<Head> opened = OpenHead(recovery_head, key);
  if (!opened.ok()) {
    return absl::PermissionDeniedError(
        "the recovery key does not open this vault backup; each backup has its "
        "own");
  }
  // The two differ in their bytes, and the history knows the other's hash.
  KS_ASSIGN_OR_RETURN(const HeadLabel label, ParseHeadLabel(head));
  if (label.vault != opened->label.vault || label.IsNewerThan(opened->label) ||
      opened->label.IsNewerThan(label)) {
    return Error(Reason::kTampered, "the vault backup is damaged");
  }
  opened->label = label;
  return opened;
}

}  // namespace keyshred::keystore
