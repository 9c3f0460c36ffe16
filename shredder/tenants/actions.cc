#include "shredder/tenants/actions.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "keystore/names.h"
#include "keystore/subjects.h"
#include "keystore/whole_tenant.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/gate.h"
#include "shredder/cases/records.h"
#include "shredder/tenants/edit.h"
#include "shredder/tenants/tenant_case.h"

namespace keyshred::shredder::tenants {
namespace {

using SteerRequest = v1::SteerOffboardingRequest;

absl::Status NotInThisStage(const Edit& edit, absl::string_view rule) {
  return absl::FailedPreconditionError(absl::StrCat(
      "the tenant is ", StageWord(edit.record.stage()), ", and ", rule));
}

absl::Status RequestErasure(Edit& edit, const v1::EraseTenantRequest& request) {
  stored::Offboarding& record = edit.record;
  const absl::Duration window = request.has_recovery_window()
                                    ? DurationOf(request.recovery_window())
                                    : edit.rules.recovery_window;
  if (window < absl::ZeroDuration() || window > 3650 * kDay) {
    return absl::InvalidArgumentError("a recovery window is 0 to 10 years");
  }
  if (!record.case_id().empty()) {
    const bool differs = request.has_recovery_window() && IsOnItsWay(record) &&
                         window != absl::Microseconds(record.recovery_window());
    return differs ? NotInThisStage(edit, "has another window; cancel its case")
                   : absl::OkStatus();
  }
  if (record.stage() != v1::Offboarding::ACTIVE) {
    return NotInThisStage(edit, "its offboarding must run on or be recovered");
  }
  if (!edit.rules.approval && window < edit.rules.recovery_window) {
    return absl::InvalidArgumentError(
        "without a second person's approval, the window cannot be shortened");
  }
  KS_RETURN_IF_ERROR(edit.Forget());
  record.set_direct(true);
  record.set_requested_by(std::string(edit.actor));
  record.set_recovery_window(absl::ToInt64Microseconds(window));
  return edit.Enter(v1::Offboarding::PENDING_DELETION);
}

absl::Status Approve(Edit& edit) {
  stored::Offboarding& record = edit.record;
  if (!record.approved_by().empty()) return absl::OkStatus();
  if (record.stage() != v1::Offboarding::PENDING_DELETION) {
    return NotInThisStage(edit, "only a pending deletion is approved");
  }
  if (edit.actor == record.requested_by()) {
    return absl::PermissionDeniedError(
        "a second person must approve, with a token of their own");
  }
  if (!record.review().empty()) {
    return NotInThisStage(edit, "its review must end first");
  }
  record.set_approved_by(std::string(edit.actor));
  if (edit.rules.approval)
    record.set_since(absl::ToUnixMicros(edit.writer.now()));
  KS_ASSIGN_OR_RETURN(stored::Case erasure, CaseOf(edit.writer, edit.account));
  KS_RETURN_IF_ERROR(
      RecordEvent(edit.writer, "case.approved", edit.actor, erasure));
  return SaveCase(edit.writer, erasure);
}

absl::Status SetPaused(Edit& edit, bool paused) {
  stored::Offboarding& record = edit.record;
  if (paused && !IsOnItsWay(record) &&
      record.stage() != v1::Offboarding::SANITIZING) {
    return NotInThisStage(edit, "there is nothing to pause");
  }
  record.clear_retry_at();
  if (record.paused() == paused) return absl::OkStatus();
  record.set_paused(paused);
  return edit.Record(paused ? "paused" : "resumed");
}

absl::Status Proceed(Edit& edit) {
  stored::Offboarding& record = edit.record;
  if (record.review().empty()) return absl::OkStatus();
  record.mutable_reviewed()->MergeFrom(record.review());
  KS_RETURN_IF_ERROR(edit.Record("reviewed", {{"reasons", record.review()}}));
  record.clear_review();
  return absl::OkStatus();
}

absl::Status Recover(Edit& edit, const SteerRequest& request) {
  stored::Offboarding& record = edit.record;
  if (edit.account.tenant.record.erased()) {
    return NotInThisStage(edit, "past its point of no return");
  }
  const Stage stage = record.stage();
  if (stage == v1::Offboarding::ACTIVE && !record.wanted()) {
    return absl::OkStatus();
  }
  KS_RETURN_IF_ERROR(edit.Record(
      "recovery",
      {{"wrongful", request.wrongful()}, {"checks", !request.skip_checks()}}));
  if (request.wrongful()) KS_RETURN_IF_ERROR(edit.CountFailure(kWrongful));
  record.clear_review();
  record.clear_paused();
  record.clear_approved_by();
  record.clear_retry_at();
  // Only archiving lets the hook take a tenant's systems down.
  if (stage >= v1::Offboarding::ARCHIVED && !record.direct() &&
      !request.skip_checks()) {
    return stage == v1::Offboarding::RECOVERING
               ? absl::OkStatus()
               : edit.Enter(v1::Offboarding::RECOVERING);
  }
  return edit.Reactivate();
}

absl::Status Readmit(Edit& edit) {
  keystore::Writer& writer = edit.writer;
  if (edit.record.stage() == v1::Offboarding::ACTIVE &&
      edit.account.tenant.record.generation() > 0) {
    return absl::OkStatus();
  }
  if (edit.record.stage() != v1::Offboarding::SANITIZED ||
      edit.record.unannounced()) {
    return NotInThisStage(edit,
                          "its name is free only once it is sanitized, nothing "
                          "is retained, and the hook was told");
  }
  // So that a sweep under way stops deleting under this name.
  const keystore::SubjectId whole = WholeTenant(edit.account);
  stored::Subject passed;
  passed.set_generation(1);
  keystore::SaveSubject(writer, whole, passed);
  KS_RETURN_IF_ERROR(
      LogReadmission(writer, whole, kTenantIdentity, passed.generation()));

  KS_ASSIGN_OR_RETURN(edit.account.tenant,
                      keystore::ReadmitTenant(writer, edit.account.tenant));
  KS_RETURN_IF_ERROR(edit.Forget());
  edit.record.clear_cohort();
  return edit.Record("readmitted");
}

absl::Status TakeAction(Edit& edit, const SteerRequest& request) {
  if (!request.case_().empty() &&
      request.case_() != absl::BytesToHexString(edit.record.case_id())) {
    return absl::FailedPreconditionError("that is no longer the tenant's case");
  }
  switch (request.action()) {
    case SteerRequest::APPROVE:
      return Approve(edit);
    case SteerRequest::PAUSE:
    case SteerRequest::RESUME:
      return SetPaused(edit, request.action() == SteerRequest::PAUSE);
    case SteerRequest::APPEAL:
      return IsOnItsWay(edit.record)
                 ? edit.AskForReview({"appeal"})
                 : NotInThisStage(edit, "there is nothing to appeal against");
    case SteerRequest::PROCEED:
      return Proceed(edit);
    case SteerRequest::RECOVER:
      return Recover(edit, request);
    case SteerRequest::READMIT:
      return Readmit(edit);
    default:
      return absl::InvalidArgumentError("the request names no action");
  }
}

}  // namespace

absl::StatusOr<v1::Offboarding> ViewTenant(keystore::Reader& reader,
                                           absl::string_view name) {
  KS_ASSIGN_OR_RETURN(const Rules rules, LoadRules(reader));
  KS_ASSIGN_OR_RETURN(const Account account,
                      LoadAccount(reader, keystore::TenantRef(reader, name)));
  return View(reader, rules, account);
}

absl::StatusOr<v1::Offboarding> EraseTenant(
    Coordinator& coordinator, absl::string_view actor,
    const v1::EraseTenantRequest& request) {
  KS_RETURN_IF_ERROR(keystore::CheckIdentifier("tenant", request.tenant()));
  v1::Offboarding view;
  KS_RETURN_IF_ERROR(coordinator.Change([&](keystore::Writer& writer) {
    if (request.allow_unknown()) {
      KS_RETURN_IF_ERROR(EnsureTenant(writer, request.tenant()).status());
    }
    const Ref ref = TenantRef(writer, request.tenant());
    KS_ASSIGN_OR_RETURN(const auto known, keystore::FindTenant(writer, ref));
    if (!known) {
      return absl::NotFoundError(
          "the vault has no such tenant; check the name, or pass "
          "--allow-unknown if it has data but never had a key");
    }
    KS_RETURN_IF_ERROR(
        EditAccount(coordinator, writer, actor, ref,
                    [&](Edit& edit) { return RequestErasure(edit, request); }));
    KS_ASSIGN_OR_RETURN(view, ViewTenant(writer, request.tenant()));
    return absl::OkStatus();
  }));
  return view;
}

absl::StatusOr<v1::Offboarding> Steer(Coordinator& coordinator,
                                      absl::string_view actor,
                                      const SteerRequest& request) {
  KS_RETURN_IF_ERROR(keystore::CheckIdentifier("tenant", request.tenant()));
  v1::Offboarding view;
  KS_RETURN_IF_ERROR(coordinator.Change([&](keystore::Writer& writer) {
    KS_RETURN_IF_ERROR(EditAccount(
        coordinator, writer, actor, TenantRef(writer, request.tenant()),
        [&](Edit& edit) { return TakeAction(edit, request); }));
    KS_ASSIGN_OR_RETURN(view, ViewTenant(writer, request.tenant()));
    return absl::OkStatus();
  }));
  if (request.action() == SteerRequest::READMIT) {
    coordinator.gate().Drain(std::nullopt);
  }
  return view;
}

absl::Status SteerByCase(Coordinator& coordinator, keystore::Writer& writer,
                         absl::string_view actor, const stored::Case& erasure,
                         SteerRequest::Action action) {
  SteerRequest request;
  request.set_action(action);
  request.set_case_(IdOf(erasure).ToHex());
  return EditAccount(coordinator, writer, actor,
                     RefAtEndOf(erasure.tenant_ref()),
                     [&](Edit& edit) { return TakeAction(edit, request); });
}

absl::Status RedoExportAfter(Coordinator& coordinator, keystore::Writer& writer,
                             absl::string_view actor,
                             const stored::Case& cancelled) {
  const Ref tenant = RefAtEndOf(cancelled.tenant_ref());
  KS_ASSIGN_OR_RETURN(const Account account, LoadAccount(writer, tenant));
  if (!account.record.has_export_()) return absl::OkStatus();
  return EditAccount(coordinator, writer, actor, tenant,
                     [](Edit& edit) { return edit.DropExport(); });
}

}  // namespace keyshred::shredder::tenants
