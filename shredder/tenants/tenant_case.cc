#include "shredder/tenants/tenant_case.h"

#include <nlohmann/json.hpp>

#include "base/status.h"
#include "base/time_text.h"
#include "keystore/whole_tenant.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/obstacles.h"
#include "shredder/cases/records.h"
#include "shredder/cases/secrets.h"
#include "shredder/cases/steering.h"
#include "shredder/tenants/edit.h"

namespace keyshred::shredder::tenants {

absl::Status OpenTenantCase(Edit& edit) {
  keystore::Writer& writer = edit.writer;
  const keystore::Tenant& tenant = edit.account.tenant;
  const std::string& name = edit.account.name;
  KS_ASSIGN_OR_RETURN(const Catalog* catalog,
                      edit.coordinator.LatestCatalog(writer));
  stored::Case erasure;
  erasure.set_id(NewOrderedId(writer.now()));
  erasure.set_state(v1::Case::ACCEPTED);
  erasure.set_tenant(ValueOf(tenant.id));
  erasure.set_tenant_ref(tenant.ref.ToBytes());
  erasure.set_kind(kTenantIdentity);
  erasure.set_subject(WholeTenant(edit.account).ref.ToBytes());
  erasure.set_generation(tenant.record.generation());
  erasure.set_subject_commitment(
      CommitToSubject(SaltOf(tenant, erasure.id()), name, kTenantIdentity, name)
          .ToBytes());
  erasure.set_catalog_version(catalog->version);
  erasure.set_accepted(absl::ToUnixMicros(writer.now()));
  erasure.set_deadline(
      absl::ToUnixMicros(writer.now() + catalog->policy.deadline) +
      edit.record.recovery_window());
  erasure.set_slot(ValueOf(writer.AddSlot(crypto::Key::Random())));
  KS_RETURN_IF_ERROR(
      SealSecrets(writer, {{kTenantIdentity, {name}}}, {}, erasure));
  KS_RETURN_IF_ERROR(
      FileCaseUnder(writer, WholeTenant(edit.account), IdOf(erasure)));
  KS_RETURN_IF_ERROR(RecordRequest(writer, "case.accepted",
                                   edit.record.requested_by(), erasure));
  SaveCaseOver(writer, {}, erasure);
  edit.record.set_case_id(erasure.id());
  return absl::OkStatus();
}

absl::Status ShowWaitInTenantCase(Edit& edit) {
  KS_ASSIGN_OR_RETURN(stored::Case erasure, CaseOf(edit.writer, edit.account));
  const bool stopped = IsStopped(edit.record);
  const bool blocked = stopped || AwaitsApproval(edit.record, edit.rules);
  const std::string unmet = Unmet(edit.record, edit.rules);
  erasure.set_state(blocked ? v1::Case::BLOCKED : v1::Case::ACCEPTED);
  *erasure.mutable_obstacle() = MakeObstacle(
      stopped   ? v1::Obstacle::PAUSED
      : blocked ? v1::Obstacle::UNCONFIRMED
                : v1::Obstacle::SCHEDULED,
      unmet.empty() ? "begins at " + Rfc3339(EndOfStage(edit.record, edit.rules,
                                                        edit.writer.now()))
                    : "waits for " + unmet);
  return SaveCase(edit.writer, erasure);
}

absl::Status CancelTenantCase(Edit& edit) {
  KS_ASSIGN_OR_RETURN(stored::Case erasure, CaseOf(edit.writer, edit.account));
  edit.record.clear_case_id();
  return CloseAsCancelled(edit.writer, edit.actor, erasure);
}

absl::Status StartTenantCase(Edit& edit) {
  keystore::Writer& writer = edit.writer;
  KS_ASSIGN_OR_RETURN(stored::Case erasure, CaseOf(writer, edit.account));
  KS_ASSIGN_OR_RETURN(const Catalog* catalog,
                      edit.coordinator.LatestCatalog(writer));
  erasure.set_catalog_version(catalog->version);
  erasure.set_started(absl::ToUnixMicros(writer.now()));
  erasure.set_state(v1::Case::RUNNING);
  erasure.set_phase(v1::Case::DELETE);
  erasure.clear_obstacle();
  KS_RETURN_IF_ERROR(
      RecordEvent(writer, "case.started", edit.actor,
                  {{"revoked", nlohmann::json::array()},
                   {"approved_by", edit.record.approved_by()},
                   {"notices", edit.record.notices()},
                   {"exported", edit.record.export_().progress().finished()}},
                  erasure));
  MarkTenantErased(writer, edit.account.tenant);
  stored::Erasure line;
  line.set_tenant(erasure.tenant());
  line.set_kind(erasure.kind());
  line.set_subject(erasure.subject());
  line.set_case_id(erasure.id());
  line.set_time(erasure.started());
  KS_RETURN_IF_ERROR(LogErasure(writer, line));

  KS_RETURN_IF_ERROR(edit.DropExport());
  if (edit.record.slot() != 0) writer.ClearSlot(Slot{edit.record.slot()});
  edit.record.clear_slot();
  edit.record.clear_sealed_contacts();
  return SaveCase(writer, erasure);
}

}  // namespace keyshred::shredder::tenants
