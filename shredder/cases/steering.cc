#include "shredder/cases/steering.h"

#include <nlohmann/json.hpp>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/ledger.h"
#include "keystore/subjects.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/gate.h"
#include "shredder/cases/records.h"
#include "shredder/cases/request.h"
#include "shredder/catalog.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMaxReferenceBytes = 4096;

void RefreshBudget(stored::Task& task) {
  v1::Task& report = *task.mutable_report();
  if (report.result() == v1::Task::DEAD_LETTER) {
    report.set_result(v1::Task::PENDING);
    report.clear_obstacle();
    task.set_applied(false);
  }
  report.clear_attempts();
  task.clear_retry_at();
}

absl::Status MoveToCatalog(const Catalog& catalog, stored::Case& record) {
  if (catalog.version == record.catalog_version()) return absl::OkStatus();
  for (const std::string& target : record.scope().targets()) {
    if (catalog.FindTarget(target) == nullptr) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the case's target '", target, "' is not in the newest catalog"));
    }
  }
  record.set_catalog_version(catalog.version);
  for (stored::Task& task : *record.mutable_tasks()) task.set_applied(false);
  return absl::OkStatus();
}

}  // namespace

absl::Status Resume(keystore::Writer& writer, absl::string_view actor,
                    const v1::ResumeCaseRequest& request,
                    const Catalog* catalog, stored::Case& record) {
  if (catalog != nullptr) KS_RETURN_IF_ERROR(MoveToCatalog(*catalog, record));
  if (request.allow_unknown()) record.set_allow_unknown(true);
  if (request.allow_many_rows()) record.set_allow_many_rows(true);
  record.clear_resolve_attempts();
  for (stored::Task& task : *record.mutable_tasks()) RefreshBudget(task);
  MakeDue(writer.now(), record);
  KS_RETURN_IF_ERROR(
      RecordEvent(writer, "case.resumed", actor,
                  {{"allow_unknown", record.allow_unknown()},
                   {"allow_many_rows", record.allow_many_rows()}},
                  record));
  return SaveCase(writer, record);
}

absl::Status CloseAsCancelled(keystore::Writer& writer, absl::string_view actor,
                              stored::Case& record) {
  record.set_state(v1::Case::CANCELLED);
  record.clear_obstacle();
  record.clear_exceptions();
  record.clear_tasks();
  record.clear_due();
  KS_RETURN_IF_ERROR(EndWork(writer, record));
  KS_RETURN_IF_ERROR(RecordEvent(writer, "case.cancelled", actor, record));
  return SaveCase(writer, record);
}

absl::Status AttestTask(Coordinator& coordinator, absl::string_view actor,
                        const v1::AttestTaskRequest& request) {
  KS_ASSIGN_OR_RETURN(const CaseId id, ParseCaseId(request.case_()));
  return coordinator.Change([&](keystore::Writer& writer) {
    KS_ASSIGN_OR_RETURN(stored::Case record, LoadCase(writer, id));
    return AttestTaskIn(writer, actor, request, /*partial=*/false, record);
  });
}

absl::Status AttestTaskIn(keystore::Writer& writer, absl::string_view actor,
                          const v1::AttestTaskRequest& request, bool partial,
                          stored::Case& record) {
  if (request.reference().empty() ||
      request.reference().size() > kMaxReferenceBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a reference of 1 to ", kMaxReferenceBytes, " bytes is required"));
  }
  const auto task =
      absl::c_find_if(*record.mutable_tasks(), [&](const stored::Task& one) {
        return one.report().target() == request.target();
      });
  if (record.started() == 0) {
    return absl::FailedPreconditionError("the case has not begun to erase");
  }
  if (task == record.mutable_tasks()->end()) {
    return absl::NotFoundError("the case has no task for this target");
  }
  if (!task->reported()) {
    return absl::FailedPreconditionError(
        "the vault reads this target itself, and takes nobody's word for it");
  }
  if (task->attested()) return absl::OkStatus();
  if (task->report().result() == v1::Task::HELD) {
    return Error(Reason::kHeld, "a legal hold stands on this target");
  }
  KS_ASSIGN_OR_RETURN(const auto tenant,
                      keystore::LoadTenant(writer, TenantId{record.tenant()}));
  const Digest commitment = CommitToText(SaltOf(tenant, record.id()),
                                         "reference", request.reference());
  RefreshBudget(*task);
  task->set_reference_commitment(commitment.ToBytes());
  if (!partial) {
    task->set_attested(true);
    task->set_awaited(false);
    task->mutable_report()->set_result(v1::Task::ERASED);
    task->mutable_report()->set_verification(v1::Task::ATTESTED);
    task->mutable_report()->clear_obstacle();
  }
  MakeDue(writer.now(), record);
  KS_RETURN_IF_ERROR(RecordEvent(writer, "case.attested", actor,
                                 {{"target", request.target()},
                                  {"reference_commitment", commitment.ToHex()}},
                                 record));
  return SaveCase(writer, record);
}

absl::StatusOr<uint32_t> ReadmitSubject(Coordinator& coordinator,
                                        absl::string_view actor,
                                        const v1::Subject& subject) {
  uint32_t generation = 0;
  keystore::SubjectId id;
  KS_RETURN_IF_ERROR(coordinator.Change([&](keystore::Writer& writer) {
    KS_ASSIGN_OR_RETURN(const Catalog* catalog,
                        coordinator.LatestCatalog(writer));
    KS_ASSIGN_OR_RETURN(const Named named, NameOf(*catalog, subject));
    // A refusal undoes the making of an unknown tenant.
    KS_ASSIGN_OR_RETURN(const auto tenant,
                        keystore::EnsureTenant(writer, named.tenant));
    id = tenant.Subject(named.kind, named.id);
    KS_ASSIGN_OR_RETURN(const auto cases, CasesFiledUnder(writer, id));
    if (const auto open = absl::c_find_if(cases, HasWorkLeft);
        open != cases.end()) {
      return Error(Reason::kFrozen,
                   absl::StrCat("case ", IdOf(*open).ToHex(),
                                " still has work to do, so the subject cannot "
                                "be readmitted yet"));
    }
    KS_ASSIGN_OR_RETURN(generation, keystore::Readmit(writer, id));
    KS_RETURN_IF_ERROR(LogReadmission(writer, id, named.kind, generation));
    return keystore::AppendToLedger(writer, "subject.readmitted", actor,
                                    {{"tenant", tenant.ref.ToHex()},
                                     {"subject", id.ref.ToHex()},
                                     {"generation", generation}})
        .status();
  }));
  // A sweep may be deleting what came back of the last generation.
  coordinator.gate().Drain(id);
  return generation;
}

absl::Status PauseErasures(Coordinator& coordinator, absl::string_view actor,
                           bool paused) {
  KS_RETURN_IF_ERROR(coordinator.Change([&](keystore::Writer& writer) {
    KS_ASSIGN_OR_RETURN(const bool before, AreErasuresPaused(writer));
    if (before == paused) return absl::OkStatus();
    SetErasuresPaused(writer, paused);
    return keystore::AppendToLedger(
               writer, paused ? "erasures.paused" : "erasures.resumed", actor,
               nlohmann::json::object())
        .status();
  }));
  if (paused) coordinator.gate().Drain(std::nullopt);
  return absl::OkStatus();
}

}  // namespace keyshred::shredder
