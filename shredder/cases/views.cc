#include "shredder/cases/views.h"

#include "absl/strings/escaping.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "base/time_text.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/holds.h"
#include "shredder/cases/obstacles.h"
#include "shredder/cases/records.h"

namespace keyshred::shredder {

absl::StatusOr<std::string> CaseViewer::NameOfTenant(uint64_t tenant) {
  std::string& name = tenants_[tenant];
  if (name.empty()) {
    KS_ASSIGN_OR_RETURN(const auto loaded,
                        keystore::LoadTenant(reader_, TenantId{tenant}));
    KS_ASSIGN_OR_RETURN(name, keystore::TenantName(loaded));
  }
  return name;
}

absl::Status CaseViewer::AddObstacle(const stored::Case& record,
                                     v1::Case& view) {
  if (record.has_obstacle()) *view.mutable_obstacle() = record.obstacle();
  if (IsAtRest(record.state())) return absl::OkStatus();
  if (!paused_) {
    KS_ASSIGN_OR_RETURN(paused_, AreErasuresPaused(reader_));
  }
  const absl::Time start = absl::FromUnixMicros(record.not_before());
  if (start > reader_.now() && record.state() != v1::Case::WAITING_RETRY) {
    *view.mutable_obstacle() =
        MakeObstacle(v1::Obstacle::SCHEDULED, "begins at " + Rfc3339(start));
  } else if (paused_ == true) {
    *view.mutable_obstacle() = PauseObstacle();
  }
  return absl::OkStatus();
}

absl::Status CaseViewer::AddExceptions(const stored::Case& record,
                                       v1::Case& view) {
  for (const v1::Exception& exception : record.exceptions()) {
    v1::Exception& shown = *view.add_exceptions() = exception;
    if (exception.kind() != "hold") continue;
    KS_ASSIGN_OR_RETURN(const auto stored, LoadHold(reader_, exception.name()));
    KS_ASSIGN_OR_RETURN(const v1::Hold hold, ViewHold(reader_, stored));
    shown.set_basis(hold.basis());
    shown.set_owner(hold.owner());
    if (hold.has_released()) view.mutable_exceptions()->RemoveLast();
  }
  return backups_.Update(record, *view.mutable_exceptions()).status();
}

absl::Status CaseViewer::AddFinality(const stored::Case& record,
                                     v1::Case& view) {
  const bool verified = record.state() == v1::Case::VERIFIED;
  if (record.safety_window_end() == 0) return absl::OkStatus();
  const auto [known, unread] = epochs_.try_emplace(record.destroyed_epoch());
  std::optional<keystore::Finality>& finality = known->second;
  if (unread) {
    KS_ASSIGN_OR_RETURN(
        finality,
        keystore::FinalityOf(reader_, Epoch{record.destroyed_epoch()}));
  }
  if (finality) {
    view.set_final(verified);
    if (verified) SetTime(finality->time, view.mutable_finalized());
    return absl::OkStatus();
  }
  v1::Exception& window = *view.add_exceptions();
  window.set_kind("safety_window");
  window.set_basis("earlier copies of the vault's storage can still be opened");
  const absl::Time end = absl::FromUnixMicros(record.safety_window_end());
  // After that, only `status` can say what delays finality.
  if (end > reader_.now()) SetTime(end, window.mutable_until());
  return absl::OkStatus();
}

absl::StatusOr<v1::Case> CaseViewer::View(const stored::Case& record) {
  v1::Case view;
  view.set_case_(absl::BytesToHexString(record.id()));
  view.set_state(record.state());
  view.set_phase(record.phase());
  KS_ASSIGN_OR_RETURN(*view.mutable_tenant(), NameOfTenant(record.tenant()));
  view.set_kind(record.kind());
  view.set_subject_ref(absl::BytesToHexString(record.subject()));
  view.set_generation(record.generation());
  *view.mutable_scope() = record.scope();
  view.set_catalog_version(static_cast<uint32_t>(record.catalog_version()));
  const bool cancelled = record.state() == v1::Case::CANCELLED;
  view.set_cancellable(record.started() == 0 && !cancelled);
  view.set_overdue(IsOverdue(record, reader_.now()));
  SetTime(absl::FromUnixMicros(record.accepted()), view.mutable_accepted());
  SetTime(absl::FromUnixMicros(record.deadline()), view.mutable_deadline());
  if (const absl::Time due = absl::FromUnixMicros(record.due());
      due > reader_.now() && HasWorkLeft(record)) {
    SetTime(due, view.mutable_next_attempt());
  }
  if (record.verified() != 0) {
    SetTime(absl::FromUnixMicros(record.verified()), view.mutable_verified());
  }
  for (const stored::Task& task : record.tasks()) {
    if (IsListed(task)) *view.add_tasks() = task.report();
  }
  for (const v1::DestroyedKey& key : record.keys()) {
    if (key.has_destroyed()) *view.add_destroyed_keys() = key;
  }
  *view.mutable_ledger_entries() = record.ledger_entries();
  KS_RETURN_IF_ERROR(AddObstacle(record, view));
  KS_RETURN_IF_ERROR(AddExceptions(record, view));
  KS_RETURN_IF_ERROR(AddFinality(record, view));
  return view;
}

v1::CaseStatus StatusForSubject(const v1::Case& view) {
  v1::CaseStatus status;
  status.set_case_(view.case_());
  *status.mutable_received() = view.accepted();
  if (view.state() == v1::Case::CANCELLED) {
    status.set_status("cancelled");
    return status;
  }
  *status.mutable_due() = view.deadline();
  if (view.state() != v1::Case::VERIFIED) {
    status.set_status(view.obstacle().cause() == v1::Obstacle::LEGAL_HOLD
                          ? "legally held"
                          : "processing");
    return status;
  }
  status.set_status("completed");
  *status.mutable_completed() = view.verified();
  for (const v1::Exception& exception : view.exceptions()) {
    if (TimeOf(exception.until()) > TimeOf(status.some_data_kept_until())) {
      *status.mutable_some_data_kept_until() = exception.until();
    }
  }
  return status;
}

}  // namespace keyshred::shredder
