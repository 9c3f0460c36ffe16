#include "absl/strings/escaping.h"
#include "base/proto_time.h"
#include "keyshred/v1/backups.pb.h"
#include "keystore/finality.h"
#include "server/paging.h"
#include "server/router.h"
#include "shredder/cases/coordinator.h"
#include "shredder/restores/backups.h"
#include "shredder/restores/restores.h"
#include "shredder/tables.h"

namespace keyshred::server {
namespace {

absl::StatusOr<v1::Backup> ViewBackup(keystore::Reader& reader,
                                      const stored::Backup& backup) {
  v1::Backup view;
  view.set_backup(absl::BytesToHexString(backup.id()));
  view.set_set(backup.set());
  view.set_store(backup.store());
  view.set_encrypted(backup.has_slot());
  SetTime(absl::FromUnixMicros(backup.taken()), view.mutable_taken());
  SetTime(absl::FromUnixMicros(backup.expires()), view.mutable_expires());
  view.set_size(backup.size());
  view.set_sha256(backup.sha256());
  KS_ASSIGN_OR_RETURN(const bool held, shredder::IsBackupHeld(reader, backup));
  view.set_state(backup.expired() != 0 ? v1::Backup::EXPIRED
                 : held                ? v1::Backup::HELD
                 : backup.complete()   ? v1::Backup::AVAILABLE
                                       : v1::Backup::INCOMPLETE);
  if (backup.expired() == 0) return view;
  SetTime(absl::FromUnixMicros(backup.expired()), view.mutable_expired());
  KS_ASSIGN_OR_RETURN(
      const auto finality,
      keystore::FinalityOf(reader, Epoch{backup.expired_epoch()}));
  view.set_final(backup.has_slot() && finality);
  return view;
}

absl::StatusOr<v1::Backup> ChangeBackup(
    Call& call,
    absl::FunctionRef<absl::StatusOr<stored::Backup>(keystore::Writer&)>
        change) {
  v1::Backup view;
  KS_RETURN_IF_ERROR(
      call.vault().Write([&](keystore::Writer& writer) -> absl::Status {
        KS_ASSIGN_OR_RETURN(const stored::Backup backup, change(writer));
        KS_ASSIGN_OR_RETURN(view, ViewBackup(writer, backup));
        return absl::OkStatus();
      }));
  return view;
}

template <typename Request>
absl::StatusOr<stored::Backup> AddRequestedBackup(Call& call,
                                                  keystore::Writer& writer,
                                                  const Request& request,
                                                  bool encrypted) {
  shredder::NewBackup backup{.set = request.set(), .encrypted = encrypted};
  if (request.has_taken()) backup.taken = TimeOf(request.taken());
  KS_ASSIGN_OR_RETURN(const shredder::Catalog* catalog,
                      call.coordinator().LatestCatalog(writer));
  return shredder::AddBackup(writer, call.actor(), *catalog, backup);
}

absl::StatusOr<v1::BeginBackupResponse> BeginBackup(
    Call& call, const v1::BeginBackupRequest& request) {
  v1::BeginBackupResponse response;
  KS_ASSIGN_OR_RETURN(
      *response.mutable_backup(),
      ChangeBackup(
          call,
          [&](keystore::Writer& writer) -> absl::StatusOr<stored::Backup> {
            KS_ASSIGN_OR_RETURN(
                stored::Backup backup,
                AddRequestedBackup(call, writer, request, true));
            KS_ASSIGN_OR_RETURN(const crypto::Key key,
                                shredder::BackupKey(writer, backup));
            response.set_key(key.Reveal().data(), key.Reveal().size());
            return backup;
          }));
  return response;
}

absl::StatusOr<v1::Backup> RegisterBackup(
    Call& call, const v1::RegisterBackupRequest& request) {
  return ChangeBackup(call, [&](keystore::Writer& writer) {
    return AddRequestedBackup(call, writer, request, false);
  });
}

absl::StatusOr<v1::Backup> FinishBackup(
    Call& call, const v1::FinishBackupRequest& request) {
  KS_ASSIGN_OR_RETURN(const KeyId id,
                      shredder::ParseBackupId(request.backup()));
  const std::optional<Digest> hash = Digest::FromBytes(request.sha256());
  if (!hash) return absl::InvalidArgumentError("sha256 is 32 bytes");
  return ChangeBackup(call, [&](keystore::Writer& writer) {
    return shredder::FinishBackup(writer, call.actor(), id, request.size(),
                                  *hash);
  });
}

absl::StatusOr<v1::Backup> AbandonBackup(
    Call& call, const v1::AbandonBackupRequest& request) {
  KS_ASSIGN_OR_RETURN(const KeyId id,
                      shredder::ParseBackupId(request.backup()));
  return ChangeBackup(call, [&](keystore::Writer& writer) {
    return shredder::AbandonBackup(writer, call.actor(), id);
  });
}

absl::StatusOr<v1::OpenBackupResponse> OpenBackup(
    Call& call, const v1::OpenBackupRequest& request) {
  KS_ASSIGN_OR_RETURN(const KeyId id,
                      shredder::ParseBackupId(request.backup()));
  v1::OpenBackupResponse response;
  KS_ASSIGN_OR_RETURN(
      *response.mutable_backup(),
      ChangeBackup(
          call,
          [&](keystore::Writer& writer) -> absl::StatusOr<stored::Backup> {
            KS_ASSIGN_OR_RETURN(auto backup, shredder::LoadBackup(writer, id));
            KS_ASSIGN_OR_RETURN(const crypto::Key key,
                                shredder::BackupKey(writer, backup));
            KS_ASSIGN_OR_RETURN(const stored::Restore restore,
                                shredder::OpenRestore(
                                    writer, call.actor(),
                                    {absl::FromUnixMicros(backup.taken()), id},
                                    {backup.store()}));
            response.set_key(key.Reveal().data(), key.Reveal().size());
            response.set_restore(absl::BytesToHexString(restore.id()));
            return backup;
          }));
  return response;
}

absl::StatusOr<v1::ListBackupsResponse> ListBackups(
    Call& call, const v1::ListBackupsRequest& request) {
  v1::ListBackupsResponse response;
  KS_RETURN_IF_ERROR(
      call.vault().Read([&](keystore::Reader& reader) -> absl::Status {
        const auto add = [&](absl::string_view,
                             absl::string_view value) -> absl::StatusOr<bool> {
          stored::Backup backup;
          KS_RETURN_IF_ERROR(keystore::ParseRecord(value, backup));
          if (!request.set().empty() && backup.set() != request.set()) {
            return false;
          }
          KS_ASSIGN_OR_RETURN(*response.add_backups(),
                              ViewBackup(reader, backup));
          return true;
        };
        KS_ASSIGN_OR_RETURN(
            *response.mutable_next_page_token(),
            ScanPage(call, reader, shredder::table::kBackupsByTime,
                     request.page_size(), request.page_token(), add));
        return absl::OkStatus();
      }));
  return response;
}

absl::StatusOr<std::vector<std::string>> WarnOfBackups(Backend& backend) {
  std::vector<std::string> warnings;
  KS_RETURN_IF_ERROR(
      backend.vault.Read([&](keystore::Reader& reader) -> absl::Status {
        KS_ASSIGN_OR_RETURN(const shredder::Catalog* catalog,
                            backend.coordinator.LatestCatalog(reader));
        KS_ASSIGN_OR_RETURN(warnings,
                            shredder::BackupWarnings(reader, *catalog));
        return absl::OkStatus();
      }));
  return warnings;
}

}  // namespace

void AddBackupHandlers(Router& router) {
  router.Add("Backups/BeginBackup", BeginBackup);
  router.Add("Backups/FinishBackup", FinishBackup);
  router.Add("Backups/AbandonBackup", AbandonBackup);
  router.Add("Backups/RegisterBackup", RegisterBackup);
  router.Add("Backups/OpenBackup", OpenBackup);
  router.Add("Backups/ListBackups", ListBackups);
  router.AddJob({"expiring backups", absl::Seconds(1), [](Backend& backend) {
                   return shredder::ExpireBackups(backend.vault);
                 }});
  router.AddWarnings(WarnOfBackups);
}

}  // namespace keyshred::server
