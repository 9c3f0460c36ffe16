#include "shredder/tenants/edit.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/forgettable.h"
#include "keystore/ledger.h"
#include "keystore/whole_tenant.h"
#include "shredder/cases/records.h"
#include "shredder/tables.h"
#include "shredder/tenants/tenant_case.h"

namespace keyshred::shredder::tenants {
namespace {

constexpr absl::Duration kBreakerMemory = absl::Hours(7 * 24);

std::optional<stored::Restriction::Kind> RestrictionIn(Stage stage) {
  switch (stage) {
    case v1::Offboarding::SUSPENDED:
      return stored::Restriction::READ_ONLY;
    case v1::Offboarding::ARCHIVED:
    case v1::Offboarding::PENDING_DELETION:
    case v1::Offboarding::RECOVERING:
      return stored::Restriction::ERASURE;
    default:
      return std::nullopt;
  }
}

}  // namespace

absl::Status Edit::Record(absl::string_view event, nlohmann::json fields) {
  fields["tenant"] = account.tenant.ref.ToHex();
  fields["generation"] = account.tenant.record.generation();
  fields["stage"] = StageWord(record.stage());
  if (!record.case_id().empty()) {
    fields["case"] = absl::BytesToHexString(record.case_id());
  }
  return AppendToLedger(writer, absl::StrCat("tenant.", event), actor,
                        std::move(fields))
      .status();
}

absl::Status Edit::Record(absl::string_view event) {
  return Record(event, nlohmann::json::object());
}

absl::Status Edit::Enter(Stage stage) {
  const std::string cap = DailyCapKey(writer.now(), record.stage());
  if (!cap.empty() && stage == StageAfter(record.stage())) {
    KS_ASSIGN_OR_RETURN(const uint64_t today, LoadTally(writer, cap));
    SaveTally(writer, cap, today + 1);
  }
  if (record.stage() == v1::Offboarding::PENDING_DELETION) {
    KS_RETURN_IF_ERROR(stage == v1::Offboarding::SANITIZING
                           ? StartTenantCase(*this)
                           : CancelTenantCase(*this));
  }
  if (RestrictionIn(stage) != RestrictionIn(record.stage())) {
    RestrictTenant(writer, account.tenant, "offboarding", RestrictionIn(stage));
  }
  record.set_stage(stage);
  record.set_since(absl::ToUnixMicros(writer.now()));
  record.set_unannounced(stage != v1::Offboarding::SANITIZING);
  record.clear_noticed();
  Succeed();
  if (stage == v1::Offboarding::PENDING_DELETION) {
    KS_RETURN_IF_ERROR(OpenTenantCase(*this));
  }
  return Record("stage");
}

void Edit::Succeed() {
  record.clear_trouble();
  record.clear_failures();
  record.clear_retry_at();
}

absl::Status Edit::SetContacts(const v1::Candidate& candidate) {
  v1::Candidate contacts;
  contacts.set_admin_contact(candidate.admin_contact());
  contacts.set_billing_contact(candidate.billing_contact());
  KS_ASSIGN_OR_RETURN(v1::Candidate merged, ContactsOf(writer, account));
  merged.MergeFrom(contacts);
  if (record.slot() == 0) {
    record.set_slot(ValueOf(writer.AddSlot(crypto::Key::Random())));
  }
  KS_ASSIGN_OR_RETURN(
      *record.mutable_sealed_contacts(),
      keystore::SealUnder(writer, Slot{record.slot()}, kContactsLabel,
                          merged.SerializeAsString()));
  return absl::OkStatus();
}

absl::Status Edit::AskForReview(const std::vector<std::string>& reasons) {
  const int before = record.review_size();
  for (const std::string& reason : reasons) {
    if (!absl::c_linear_search(record.review(), reason))
      record.add_review(reason);
  }
  if (record.review_size() == before) return absl::OkStatus();
  record.clear_approved_by();
  return Record("review", {{"reasons", record.review()}});
}

absl::Status Edit::DropExport() {
  if (!record.has_export_()) return absl::OkStatus();
  writer.ClearSlot(Slot{record.export_().slot()});
  record.clear_export_();
  record.set_litter(true);
  return Record("export_expired");
}

absl::Status Edit::CountFailure(const std::string& kind) {
  stored::OffboardingBreaker before;
  KS_RETURN_IF_ERROR(writer.Get(table::kOffboardingBreaker, before).status());
  if (!before.tripped().empty()) return absl::OkStatus();
  stored::OffboardingBreaker breaker;
  int64_t count = 1;
  for (const auto& failure : before.failures()) {
    const bool same_kind = failure.kind() == kind;
    if ((same_kind && failure.tenant() == ValueOf(account.tenant.id)) ||
        absl::FromUnixMicros(failure.time()) + kBreakerMemory < writer.now()) {
      continue;
    }
    *breaker.add_failures() = failure;
    count += same_kind ? 1 : 0;
  }
  stored::OffboardingBreaker::Failure& added = *breaker.add_failures();
  added.set_kind(kind);
  added.set_tenant(ValueOf(account.tenant.id));
  added.set_time(absl::ToUnixMicros(writer.now()));
  if (count >= rules.breaker.at(kind)) {
    breaker.set_tripped(kind);
    KS_RETURN_IF_ERROR(Record("tripped_breaker", {{"cause", kind}}));
  }
  writer.Put(table::kOffboardingBreaker, breaker);
  return absl::OkStatus();
}

absl::Status Edit::Forget() {
  KS_RETURN_IF_ERROR(DropExport());
  if (record.slot() != 0) writer.ClearSlot(Slot{record.slot()});
  stored::Offboarding fresh;
  fresh.set_cohort(record.cohort());
  fresh.set_unannounced(record.unannounced());
  fresh.set_litter(record.litter());
  record = fresh;
  return absl::OkStatus();
}

absl::Status Edit::Reactivate() {
  if (record.stage() != v1::Offboarding::ACTIVE) {
    KS_RETURN_IF_ERROR(Enter(v1::Offboarding::ACTIVE));
  }
  KS_RETURN_IF_ERROR(Forget());
  record.set_returned(true);
  return absl::OkStatus();
}

absl::Status Edit::Save() {
  const int64_t now = absl::ToUnixMicros(writer.now());
  if (IsStopped(record) && record.stopped() == 0) record.set_stopped(now);
  if (!IsStopped(record) && record.stopped() != 0) {
    record.set_since(record.since() + now -
                     std::max(record.since(), record.stopped()));
    record.clear_stopped();
  }
  record.set_format(kOffboardingFormat);
  const absl::string_view ref = account.tenant.ref.bytes();
  writer.Put(absl::StrCat(table::kOffboardings, ref), record);
  const std::string index = absl::StrCat(table::kOpenOffboardings, ref);
  if (IsOnItsWay(record) || record.unannounced() || record.litter() ||
      record.stage() == v1::Offboarding::SANITIZING ||
      record.stage() == v1::Offboarding::RECOVERING) {
    writer.Put(index, stored::Tally());
  } else {
    writer.Delete(index);
  }
  return record.stage() == v1::Offboarding::PENDING_DELETION
             ? ShowWaitInTenantCase(*this)
             : absl::OkStatus();
}

absl::Status EditAccount(Coordinator& coordinator, keystore::Writer& writer,
                         absl::string_view actor, const Ref& ref,
                         EditBody body) {
  KS_ASSIGN_OR_RETURN(const Rules rules, LoadRules(writer));
  KS_ASSIGN_OR_RETURN(Account account, LoadAccount(writer, ref));
  Edit edit{coordinator, writer, actor, rules, account};
  KS_RETURN_IF_ERROR(body(edit));
  return edit.Save();
}

absl::Status EditAccount(Coordinator& coordinator, absl::string_view actor,
                         const Ref& ref, EditBody body) {
  return coordinator.Change([&](keystore::Writer& writer) {
    return EditAccount(coordinator, writer, actor, ref, body);
  });
}

}  // namespace keyshred::shredder::tenants
