#include "shredder/restores/backups.h"

#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/status.h"
#include "base/time_text.h"
#include "crypto/random.h"
#include "keystore/epochs.h"
#include "keystore/forgettable.h"
#include "keystore/ledger.h"
#include "keystore/tenants.h"
#include "keystore/vault.h"
#include "shredder/cases/holds.h"
#include "shredder/catalog.h"
#include "shredder/load_all.h"
#include "shredder/tables.h"

namespace keyshred::shredder {
namespace {

using keystore::Reader;
using keystore::Writer;

constexpr absl::string_view kCanaryLabel = "keyshred backup canary";
constexpr absl::Duration kBackupClockSkew = absl::Minutes(1);
constexpr absl::Duration kLongestBackupWarning = absl::Hours(7 * 24);
constexpr absl::Duration kLongestBackupRun = absl::Hours(24);

std::string BackupName(const stored::Backup& backup) {
  return absl::BytesToHexString(backup.id());
}

std::string BackupTimeKey(const char* table, const stored::Backup& backup) {
  return absl::StrCat(table, BigEndian(backup.taken()), backup.id());
}

// `live` keeps it among the backups that cases list.
void SaveBackup(Writer& writer, const stored::Backup& backup, bool live) {
  writer.Put(table::kBackups + backup.id(), backup);
  writer.Put(BackupTimeKey(table::kBackupsByTime, backup), backup);
  if (live) {
    writer.Put(BackupTimeKey(table::kLiveBackups, backup), backup);
  } else {
    writer.Delete(BackupTimeKey(table::kLiveBackups, backup));
  }
}

absl::Status RecordBackupEvent(Writer& writer, absl::string_view type,
                               absl::string_view actor,
                               const stored::Backup& backup,
                               nlohmann::json fields = {}) {
  fields["backup"] = BackupName(backup);
  return AppendToLedger(writer, type, actor, std::move(fields)).status();
}

absl::StatusOr<bool> IsBackupDue(Reader& reader, const stored::Backup& backup) {
  if (backup.expired() != 0) return true;
  if (absl::FromUnixMicros(backup.expires()) > reader.now()) return false;
  KS_ASSIGN_OR_RETURN(const bool held, IsBackupHeld(reader, backup));
  return !held;
}

absl::Status EndBackup(Writer& writer, const KeyId& id) {
  KS_ASSIGN_OR_RETURN(stored::Backup backup, LoadBackup(writer, id));
  KS_ASSIGN_OR_RETURN(const bool due, IsBackupDue(writer, backup));
  if (!due || backup.expired() != 0) return absl::OkStatus();
  if (backup.has_slot()) writer.ClearSlot(Slot{backup.slot()});
  backup.set_expired(absl::ToUnixMicros(writer.now()));
  backup.set_expired_epoch(ValueOf(writer.epoch()));
  SaveBackup(writer, backup, /*live=*/backup.has_slot());
  return RecordBackupEvent(writer, "backup.expired", keystore::kVaultActor,
                           backup, {{"key_destroyed", backup.has_slot()}});
}

absl::Status ConfirmBackupUnreadable(Writer& writer, const KeyId& id) {
  KS_ASSIGN_OR_RETURN(const stored::Backup backup, LoadBackup(writer, id));
  if (backup.expired() == 0 || !backup.has_slot()) return absl::OkStatus();
  KS_ASSIGN_OR_RETURN(
      const auto opened,
      OpenUnder(writer, Slot{backup.slot()}, kCanaryLabel, backup.canary()));
  if (opened) {
    return Error(Reason::kTampered,
                 absl::StrCat("the key of backup ", BackupName(backup),
                              " still works after its destruction"));
  }
  SaveBackup(writer, backup, /*live=*/false);
  return RecordBackupEvent(writer, "backup.unreadable", keystore::kVaultActor,
                           backup);
}

absl::StatusOr<const BackupSet*> FindBackupSet(const Catalog& catalog,
                                               const std::string& name) {
  std::vector<std::string> names;
  for (const BackupSet& set : catalog.backups) {
    if (set.name == name) return &set;
    names.push_back(set.name);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the catalog has no backup set '", name, "'",
      names.empty()
          ? absl::StrCat(
                "; add one, as in backups: {", name, ": {store: ",
                catalog.stores.empty() ? "NAME" : catalog.stores[0].name,
                ", keep: 35d}}")
          : Suggestion(name, names)));
}

}  // namespace

absl::Status CheckBackupTime(absl::Time taken, absl::Time now) {
  if (taken >= absl::UnixEpoch() && taken <= now + kBackupClockSkew) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("no backup can have been taken at ", Rfc3339(taken),
                   "; it is now ", Rfc3339(now)));
}

absl::StatusOr<KeyId> ParseBackupId(absl::string_view text) {
  const std::optional<KeyId> id = KeyId::FromHex(text);
  if (!id) return absl::InvalidArgumentError("a backup's id is 32 hex digits");
  return *id;
}

absl::StatusOr<stored::Backup> LoadBackup(Reader& reader, const KeyId& id) {
  stored::Backup backup;
  KS_ASSIGN_OR_RETURN(const bool found,
                      reader.Get(table::kBackups + id.ToBytes(), backup));
  if (found) return backup;
  return Error(Reason::kUnknownKey,
               absl::StrCat("this vault has no backup ", id.ToHex()));
}

absl::StatusOr<stored::Backup> AddBackup(Writer& writer,
                                         absl::string_view actor,
                                         const Catalog& catalog,
                                         const NewBackup& request) {
  KS_ASSIGN_OR_RETURN(const BackupSet* set,
                      FindBackupSet(catalog, request.set));
  const absl::Time taken = request.taken.value_or(writer.now());
  KS_RETURN_IF_ERROR(CheckBackupTime(taken, writer.now()));
  const absl::Time expires = taken + set->keep;
  if (expires <= writer.now()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a backup of that time would have expired at ", Rfc3339(expires)));
  }
  stored::Backup backup;
  backup.set_id(crypto::RandomId<KeyId>().ToBytes());
  backup.set_set(set->name);
  backup.set_store(set->store);
  const StoreSpec* store = catalog.FindStore(set->store);
  if (store != nullptr && !store->tenant.empty()) {
    backup.set_tenant_ref(TenantRef(writer, store->tenant).ToBytes());
  }
  backup.set_taken(absl::ToUnixMicros(taken));
  backup.set_expires(absl::ToUnixMicros(expires));
  backup.set_complete(!request.encrypted);
  if (request.encrypted) {
    const Slot slot = writer.AddSlot(crypto::Key::Random());
    backup.set_slot(ValueOf(slot));
    KS_ASSIGN_OR_RETURN(*backup.mutable_canary(),
                        SealUnder(writer, slot, kCanaryLabel, backup.id()));
  }
  SaveBackup(writer, backup, /*live=*/true);
  KS_RETURN_IF_ERROR(RecordBackupEvent(
      writer, request.encrypted ? "backup.started" : "backup.registered", actor,
      backup,
      {{"set", set->name},
       {"store", set->store},
       {"taken_at", Rfc3339(taken)},
       {"expires", Rfc3339(expires)}}));
  return backup;
}

absl::StatusOr<stored::Backup> FinishBackup(Writer& writer,
                                            absl::string_view actor,
                                            const KeyId& id, uint64_t size,
                                            const Digest& sha256) {
  KS_ASSIGN_OR_RETURN(stored::Backup backup, LoadBackup(writer, id));
  if (backup.complete()) {
    if (backup.sha256() == sha256.bytes()) return backup;
    return absl::FailedPreconditionError(
        "the backup is already complete, with other contents");
  }
  KS_RETURN_IF_ERROR(BackupKey(writer, backup).status());
  backup.set_complete(true);
  backup.set_size(size);
  backup.set_sha256(sha256.ToBytes());
  SaveBackup(writer, backup, /*live=*/true);
  KS_RETURN_IF_ERROR(
      RecordBackupEvent(writer, "backup.finished", actor, backup,
                        {{"size", size}, {"sha256", sha256.ToHex()}}));
  return backup;
}

absl::StatusOr<stored::Backup> AbandonBackup(Writer& writer,
                                             absl::string_view actor,
                                             const KeyId& id) {
  KS_ASSIGN_OR_RETURN(stored::Backup backup, LoadBackup(writer, id));
  if (backup.complete()) {
    return absl::FailedPreconditionError(
        "the backup is complete, and stays until it expires");
  }
  if (backup.expired() == 0) writer.ClearSlot(Slot{backup.slot()});
  backup.set_expired(absl::ToUnixMicros(writer.now()));
  backup.set_expired_epoch(ValueOf(writer.epoch()));
  writer.Delete(table::kBackups + backup.id());
  writer.Delete(BackupTimeKey(table::kBackupsByTime, backup));
  writer.Delete(BackupTimeKey(table::kLiveBackups, backup));
  KS_RETURN_IF_ERROR(
      RecordBackupEvent(writer, "backup.abandoned", actor, backup));
  return backup;
}

absl::StatusOr<bool> IsBackupHeld(Reader& reader,
                                  const stored::Backup& backup) {
  if (backup.expired() != 0 ||
      absl::FromUnixMicros(backup.expires()) > reader.now()) {
    return false;
  }
  bool held = false;
  KS_RETURN_IF_ERROR(ScanStandingHolds(reader, [&](const stored::Hold& hold) {
    held =
        backup.tenant_ref().empty() || backup.tenant_ref() == hold.tenant_ref();
    return !held;
  }));
  return held;
}

absl::StatusOr<crypto::Key> BackupKey(Reader& reader,
                                      const stored::Backup& backup) {
  if (!backup.has_slot()) {
    return absl::FailedPreconditionError(
        "another tool keeps this backup, so it has no key here");
  }
  KS_ASSIGN_OR_RETURN(const bool due, IsBackupDue(reader, backup));
  KS_ASSIGN_OR_RETURN(const auto key, reader.ReadSlot(Slot{backup.slot()}));
  if (due || !key) {
    return Error(Reason::kExpired,
                 absl::StrCat("backup ", BackupName(backup), " expired at ",
                              Rfc3339(absl::FromUnixMicros(backup.expires()))));
  }
  return crypto::DeriveKey(*key, kBackupContext);
}

absl::Status ExpireBackups(keystore::Vault& vault) {
  std::vector<KeyId> due;
  KS_RETURN_IF_ERROR(vault.Read([&](Reader& reader) -> absl::Status {
    KS_ASSIGN_OR_RETURN(const auto backups,
                        LoadAll<stored::Backup>(reader, table::kLiveBackups));
    for (const stored::Backup& backup : backups) {
      KS_ASSIGN_OR_RETURN(const bool is_due, IsBackupDue(reader, backup));
      if (is_due)
        due.push_back(KeyId::FromBytes(backup.id()).value_or(KeyId()));
    }
    return absl::OkStatus();
  }));
  // Two commits, so that the check reads what the first one stored.
  for (const KeyId& id : due) {
    KS_RETURN_IF_ERROR(
        vault.Write([&](Writer& writer) { return EndBackup(writer, id); }));
    KS_RETURN_IF_ERROR(vault.Write(
        [&](Writer& writer) { return ConfirmBackupUnreadable(writer, id); }));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> BackupWarnings(
    Reader& reader, const Catalog& catalog) {
  std::vector<std::string> warnings;
  std::map<std::string, absl::Time> last_end;
  KS_RETURN_IF_ERROR(reader.Scan(
      table::kBackupsByTime, "",
      [&](absl::string_view, absl::string_view value) -> absl::StatusOr<bool> {
        stored::Backup backup;
        KS_RETURN_IF_ERROR(keystore::ParseRecord(value, backup));
        if (backup.complete()) {
          absl::Time& end = last_end[backup.set()];
          end = std::max(end, absl::FromUnixMicros(backup.expires()));
        } else if (backup.expired() == 0 &&
                   absl::FromUnixMicros(backup.taken()) + kLongestBackupRun <
                       reader.now()) {
          warnings.push_back(absl::StrCat("backup ", BackupName(backup),
                                          " of set '", backup.set(),
                                          "' was never completed"));
        }
        return true;
      }));
  for (const BackupSet& set : catalog.backups) {
    const auto end = last_end.find(set.name);
    if (end == last_end.end() ||
        end->second - reader.now() >
            std::min(set.keep / 4, kLongestBackupWarning)) {
      continue;
    }
    warnings.push_back(absl::StrCat(
        "the last backup of set '", set.name,
        end->second > reader.now() ? "' expires at " : "' reached its end at ",
        Rfc3339(end->second), "; take a new one"));
  }
  return warnings;
}

}  // namespace keyshred::shredder
