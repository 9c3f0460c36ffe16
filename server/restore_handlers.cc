#include "base/proto_time.h"
#include "keyshred/v1/restores.pb.h"
#include "server/long_work.h"
#include "server/paging.h"
#include "server/pieces.h"
#include "server/router.h"
#include "server/settings.h"
#include "shredder/exports/subject.h"
#include "shredder/restores/apply.h"
#include "shredder/restores/backups.h"
#include "shredder/restores/manifest.h"
#include "shredder/restores/restores.h"
#include "shredder/restores/sweep.h"
#include "shredder/tables.h"

namespace keyshred::server {
namespace {

absl::Status ReplyWithScan(const Call& call, Replies<v1::ScanProgress>& replies,
                           absl::FunctionRef<absl::StatusOr<v1::ScanReport>(
                               const shredder::ScanWatcher&)>
                               scan) {
  return WhileCallLives(call, [&](const std::atomic<bool>& cancelled) {
    const auto note = [&](const std::string& text) {
      v1::ScanProgress progress;
      progress.set_note(text);
      replies.Send(progress).IgnoreError();  // The flag follows.
    };
    v1::ScanProgress last;
    KS_ASSIGN_OR_RETURN(*last.mutable_report(), scan({&cancelled, note}));
    return replies.Send(last);
  });
}

absl::Status ExportManifest(Call& call,
                            const v1::ExportManifestRequest& request,
                            Replies<v1::FilePiece>& replies) {
  if (request.has_taken_at() == !request.backup().empty()) {
    return absl::InvalidArgumentError(
        "give either the backup's time (--taken-at) or its id (--backup)");
  }
  shredder::BackupMoment moment{TimeOf(request.taken_at())};
  KS_RETURN_IF_ERROR(
      call.vault().Read([&](keystore::Reader& reader) -> absl::Status {
        if (request.has_taken_at()) {
          return shredder::CheckBackupTime(moment.taken, reader.now());
        }
        KS_ASSIGN_OR_RETURN(moment.backup,
                            shredder::ParseBackupId(request.backup()));
        KS_ASSIGN_OR_RETURN(const stored::Backup backup,
                            shredder::LoadBackup(reader, *moment.backup));
        moment.taken = absl::FromUnixMicros(backup.taken());
        return absl::OkStatus();
      }));
  return shredder::ExportManifest(call.vault(), call.actor(), moment,
                                  SinkToReplies(replies));
}

absl::Status ApplyManifest(Call& call,
                           Requests<v1::ApplyManifestRequest>& requests,
                           Replies<v1::ScanProgress>& replies) {
  v1::ApplyManifestRequest first;
  KS_RETURN_IF_ERROR(requests.Receive(first).status());
  return ReplyWithScan(
      call, replies, [&](const shredder::ScanWatcher& watcher) {
        return shredder::ApplyManifest(call.coordinator(), call.actor(), first,
                                       SourceFromRequests(first, requests),
                                       watcher);
      });
}

absl::Status Sweep(Call& call, const v1::SweepRequest& request,
                   Replies<v1::ScanProgress>& replies) {
  return ReplyWithScan(
      call, replies, [&](const shredder::ScanWatcher& watcher) {
        return shredder::Sweep(call.coordinator(), call.actor(),
                               request.erase(), watcher);
      });
}

absl::StatusOr<v1::ListRestoresResponse> ListRestores(
    Call& call, const v1::ListRestoresRequest& request) {
  v1::ListRestoresResponse response;
  const auto add = [&](absl::string_view,
                       absl::string_view value) -> absl::StatusOr<bool> {
    stored::Restore restore;
    KS_RETURN_IF_ERROR(keystore::ParseRecord(value, restore));
    *response.add_restores() = shredder::ViewRestore(restore);
    return true;
  };
  KS_RETURN_IF_ERROR(
      call.vault().Read([&](keystore::Reader& reader) -> absl::Status {
        KS_ASSIGN_OR_RETURN(
            *response.mutable_next_page_token(),
            ScanPage(call, reader, shredder::table::kRestores,
                     request.page_size(), request.page_token(), add));
        return absl::OkStatus();
      }));
  return response;
}

absl::StatusOr<v1::Restore> DiscardRestore(
    Call& call, const v1::DiscardRestoreRequest& request) {
  stored::Restore restore;
  KS_RETURN_IF_ERROR(
      call.vault().Write([&](keystore::Writer& writer) -> absl::Status {
        KS_ASSIGN_OR_RETURN(
            restore,
            shredder::DiscardRestore(writer, call.actor(), request.restore()));
        return absl::OkStatus();
      }));
  return shredder::ViewRestore(restore);
}

absl::Status ExportSubject(Call& call, const v1::ExportSubjectRequest& request,
                           Replies<v1::FilePiece>& replies) {
  KS_RETURN_IF_ERROR(call.CheckTenant(request.subject().tenant()));
  KS_RETURN_IF_ERROR(call.CheckAllCategories());
  const Caller& caller = call.caller();
  const bool legal = caller.HasRole(v1::ROLE_LEGAL);
  return WhileCallLives(call, [&](const std::atomic<bool>& cancelled) {
    return shredder::ExportSubject(
        call.coordinator(), call.actor(), request.subject(),
        {.legal = legal,
         .decrypt = legal || caller.HasRole(v1::ROLE_SERVICE) ||
                    caller.HasRole(v1::ROLE_ADMIN),
         .cancelled = &cancelled},
        SinkToReplies(replies));
  });
}

absl::Status SweepOnSchedule(Backend& backend) {
  const Settings& settings = backend.settings;
  if (settings.sweep_every == absl::ZeroDuration()) return absl::OkStatus();
  return shredder::SweepIfDue(backend.coordinator, settings.sweep_every,
                              settings.sweep_erase, {&backend.stopping});
}

}  // namespace

void AddRestoreHandlers(Router& router) {
  router.Add("Restores/ExportManifest", ExportManifest);
  router.Add("Restores/ApplyManifest", ApplyManifest);
  router.Add("Restores/ListRestores", ListRestores);
  router.Add("Restores/DiscardRestore", DiscardRestore);
  router.Add("Restores/Sweep", Sweep);
  router.Add("Restores/ExportSubject", ExportSubject);
  router.AddJob({"sweeping", absl::Seconds(1), SweepOnSchedule});
  router.AddWarnings(WarningsFromVault(shredder::RestoreWarnings));
  router.AddWarnings(WarningsFromVault(shredder::SweepWarnings));
}

}  // namespace keyshred::server
