#include "shredder/cases/attestations.h"

#include <nlohmann/json.hpp>

#include "base/status.h"
#include "crypto/hash.h"
#include "keystore/ledger.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/records.h"
#include "shredder/cases/secrets.h"
#include "shredder/cases/steering.h"
#include "shredder/stores/reported/ticket.h"

namespace keyshred::shredder {
namespace {

// Null if there is none.
const stored::Task* TaskNamed(const stored::Case& record,
                              const std::string& target) {
  for (const stored::Task& task : record.tasks()) {
    if (task.report().target() == target) return &task;
  }
  return nullptr;
}

// Whether the task was asked for with all that the case knows by now.
bool AwaitsItsWord(const stored::Task& task) {
  return task.applied() && !task.attested();
}

absl::StatusOr<const Target*> TargetCalledBack(const Catalog& catalog,
                                               const Callback& callback) {
  absl::Status failure = NoSuchRequest();
  for (const Target& target : catalog.targets) {
    const StoreSpec& store = *catalog.FindStore(target.store);
    if (store.kind != "webhook") continue;
    const auto signer = WebhookSigner::Of(catalog, store);
    if (!signer.ok()) {
      failure = absl::UnavailableError("a webhook's secret cannot be read");
      continue;
    }
    const Callback expected =
        signer->CallbackFor(callback.case_id, target, callback.request_id);
    if (crypto::SecretsEqual(expected.proof.bytes(), callback.proof.bytes())) {
      return &target;
    }
  }
  return failure;
}

}  // namespace

absl::StatusOr<v1::ManualTask> DiscloseManualTask(Coordinator& coordinator,
                                                  keystore::Writer& writer,
                                                  absl::string_view actor,
                                                  const stored::Case& record,
                                                  const std::string& target) {
  const stored::Task* task = TaskNamed(record, target);
  if (task == nullptr || task->report().store_kind() != "manual") {
    return absl::InvalidArgumentError(
        "the case has no manual task for this target");
  }
  if (!AwaitsItsWord(*task) || task->report().result() == v1::Task::HELD) {
    return absl::FailedPreconditionError(
        "the task is not waiting for its owner; see `case show`");
  }
  KS_ASSIGN_OR_RETURN(const Catalog* catalog,
                      coordinator.CatalogAt(writer, record.catalog_version()));
  KS_ASSIGN_OR_RETURN(CaseSecrets secrets, OpenSecrets(writer, record));
  const Target& entry = *catalog->FindTarget(target);
  v1::ManualTask view;
  view.set_tenant(TenantOf(secrets.ids));
  view.set_owner(entry.owner);
  KS_ASSIGN_OR_RETURN(*view.mutable_instructions(),
                      entry.settings.Text("instructions", ""));
  for (const auto& fields : ManualCriteriaIn(secrets.adapter_states[target])) {
    v1::ManualTask::Match& match = *view.add_matches();
    for (const auto& [name, values] : fields) {
      v1::ManualTask::Field& field = *match.add_fields();
      field.set_name(name);
      field.mutable_values()->Add(values.begin(), values.end());
    }
  }
  KS_RETURN_IF_ERROR(
      keystore::AppendToLedger(
          writer, "subject.disclosed", actor,
          {{"tenant", absl::BytesToHexString(record.tenant_ref())},
           {"subject", absl::BytesToHexString(record.subject())},
           {"target", target}})
          .status());
  return view;
}

absl::Status NoSuchRequest() {
  return absl::NotFoundError("no request was sent with this callback");
}

absl::Status ConfirmRequest(Coordinator& coordinator, absl::string_view actor,
                            const stored::Case& record,
                            const Callback& callback,
                            const std::string& reference) {
  const Catalog* catalog = nullptr;
  KS_RETURN_IF_ERROR(coordinator.vault().Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(
        catalog, coordinator.CatalogAt(reader, record.catalog_version()));
    return absl::OkStatus();
  }));
  KS_ASSIGN_OR_RETURN(const Target* target,
                      TargetCalledBack(*catalog, callback));
  v1::AttestTaskRequest request;
  request.set_case_(callback.case_id.ToHex());
  request.set_target(target->name);
  request.set_reference(reference);
  return coordinator.Change([&](keystore::Writer& writer) {
    KS_ASSIGN_OR_RETURN(stored::Case now, LoadCase(writer, callback.case_id));
    const stored::Task* task = TaskNamed(now, target->name);
    if (task == nullptr) return NoSuchRequest();
    if (task->attested() || !HasWorkLeft(now)) return absl::OkStatus();
    KS_ASSIGN_OR_RETURN(CaseSecrets secrets, OpenSecrets(writer, now));
    std::string& state = secrets.adapter_states[target->name];
    if (!AwaitsItsWord(*task) || Ticket::IdIn(state) != callback.request_id) {
      return absl::AbortedError(
          "the request is not yet recorded as sent, or a newer one has "
          "replaced it");
    }
    Ticket ticket = Ticket::Of(state, callback.request_id);
    if (ticket.stage == Ticket::kErased) return absl::OkStatus();
    ticket.stage = Ticket::kErased;
    ticket.reference = reference;
    state = ticket.State();
    KS_RETURN_IF_ERROR(
        SealSecrets(writer, secrets.ids, secrets.adapter_states, now));
    // Identifiers that others share were left out of the request.
    const bool partial = task->report().remaining() > 0;
    return AttestTaskIn(writer, actor, request, partial, now);
  });
}

}  // namespace keyshred::shredder
