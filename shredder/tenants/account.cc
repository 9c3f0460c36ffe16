#include "shredder/tenants/account.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "keystore/forgettable.h"
#include "keystore/ledger.h"
#include "shredder/cases/records.h"
#include "shredder/tables.h"

namespace keyshred::shredder::tenants {

absl::StatusOr<Account> LoadAccount(keystore::Reader& reader, const Ref& ref) {
  KS_ASSIGN_OR_RETURN(auto tenant, keystore::FindTenant(reader, ref));
  if (!tenant) return absl::NotFoundError("the vault has no such tenant");
  Account account{*std::move(tenant)};
  KS_ASSIGN_OR_RETURN(account.name, keystore::TenantName(account.tenant));
  KS_RETURN_IF_ERROR(
      reader
          .Get(absl::StrCat(table::kOffboardings, ref.bytes()), account.record)
          .status());
  if (account.record.format() > kOffboardingFormat) {
    return absl::FailedPreconditionError(
        "the offboarding was written by a newer version of keyshred");
  }
  return account;
}

Ref RefAtEndOf(absl::string_view key) {
  key.remove_prefix(key.size() - std::min(key.size(), Ref::kSize));
  return Ref::FromBytes(key).value_or(Ref());
}

absl::StatusOr<stored::Case> CaseOf(keystore::Reader& reader,
                                    const Account& account) {
  return LoadCase(reader, CaseIdAtEndOf(account.record.case_id()));
}

absl::StatusOr<v1::Candidate> ContactsOf(keystore::Reader& reader,
                                         const Account& account) {
  v1::Candidate contacts;
  if (account.record.slot() == 0) return contacts;
  KS_ASSIGN_OR_RETURN(
      const auto bytes,
      keystore::OpenUnder(reader, Slot{account.record.slot()}, kContactsLabel,
                          account.record.sealed_contacts()));
  KS_RETURN_IF_ERROR(keystore::ParseRecord(bytes.value_or(""), contacts));
  return contacts;
}

absl::StatusOr<std::string> BreakerReason(keystore::Reader& reader) {
  stored::OffboardingBreaker breaker;
  KS_RETURN_IF_ERROR(reader.Get(table::kOffboardingBreaker, breaker).status());
  return breaker.tripped();
}

absl::Status ResetBreaker(keystore::Writer& writer, absl::string_view actor) {
  writer.Delete(table::kOffboardingBreaker);
  return AppendToLedger(writer, "offboarding.breaker_reset", actor,
                        nlohmann::json::object())
      .status();
}

std::string DailyCapKey(absl::Time now, Stage stage) {
  if (stage != v1::Offboarding::ACTIVE &&
      stage != v1::Offboarding::PENDING_DELETION) {
    return "";
  }
  return absl::StrCat(table::kDailyOffboardings,
                      BigEndian((now - absl::UnixEpoch()) / kDay),
                      BigEndian(stage, 1));
}

absl::StatusOr<std::string> Awaited(keystore::Reader& reader,
                                    const Rules& rules,
                                    const stored::Offboarding& record) {
  if (std::string unmet = Unmet(record, rules); !unmet.empty()) return unmet;
  KS_ASSIGN_OR_RETURN(const std::string tripped, BreakerReason(reader));
  if (!tripped.empty()) return "a reset of the breaker (" + tripped + ")";
  KS_ASSIGN_OR_RETURN(const bool paused, AreErasuresPaused(reader));
  if (paused) return "the end of the pause of all erasures";
  const std::string key = DailyCapKey(reader.now(), record.stage());
  if (key.empty() || rules.max_per_day == 0) return "";
  KS_ASSIGN_OR_RETURN(const uint64_t today, LoadTally(reader, key));
  return today < static_cast<uint64_t>(rules.max_per_day)
             ? ""
             : "another day (max_per_day)";
}

absl::StatusOr<v1::Offboarding> View(keystore::Reader& reader,
                                     const Rules& rules,
                                     const Account& account) {
  const stored::Offboarding& record = account.record;
  v1::Offboarding view;
  view.set_tenant(account.name);
  view.set_stage(record.stage());
  view.set_generation(account.tenant.record.generation());
  view.set_cohort(record.cohort());
  *view.mutable_review() = record.review();
  view.set_paused(record.paused());
  view.set_awaits_approval(AwaitsApproval(record, rules));
  view.set_requested_by(record.requested_by());
  view.set_approved_by(record.approved_by());
  view.set_notices_delivered(record.notices());
  view.set_trouble(record.trouble());
  if (account.tenant.record.erased() && record.trouble().empty() &&
      record.stage() != v1::Offboarding::SANITIZING &&
      record.stage() != v1::Offboarding::SANITIZED) {
    view.set_trouble(
        "a manifest erased the tenant in this restored vault; its erasure "
        "must be asked for and approved again to finish");
  }
  if (record.has_export_())
    *view.mutable_export_() = record.export_().progress();
  if (!record.case_id().empty()) {
    KS_ASSIGN_OR_RETURN(const stored::Case erasure, CaseOf(reader, account));
    view.set_case_(absl::BytesToHexString(erasure.id()));
    view.set_state(erasure.state());
    view.set_next(erasure.obstacle().detail());
    if (erasure.started() != 0) {
      SetTime(absl::FromUnixMicros(erasure.started()),
              view.mutable_point_of_no_return());
    }
  }
  if (record.stage() == v1::Offboarding::RECOVERING) {
    view.set_next("active, once the checks pass");
  }
  if (!IsOnItsWay(record)) return view;
  KS_ASSIGN_OR_RETURN(const std::string awaited,
                      Awaited(reader, rules, record));
  view.set_next(absl::StrCat(StageWord(StageAfter(record.stage())),
                             awaited.empty() ? "" : ", after ", awaited));
  SetTime(EndOfStage(record, rules, reader.now()), view.mutable_next_date());
  SetTime(PointOfNoReturn(record, rules, reader.now()),
          view.mutable_point_of_no_return());
  if (record.has_export_()) {
    *view.mutable_export_()->mutable_expires() = view.point_of_no_return();
  }
  return view;
}

}  // namespace keyshred::shredder::tenants
