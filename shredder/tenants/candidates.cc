#include "shredder/tenants/candidates.h"

#include <set>

#include <nlohmann/json.hpp>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/names.h"
#include "shredder/cases/holds.h"
#include "shredder/cases/records.h"
#include "shredder/stores/net/mail.h"
#include "shredder/tenants/edit.h"

namespace keyshred::shredder::tenants {
namespace {

absl::Status CheckCandidates(const v1::SubmitCandidatesRequest& request) {
  if (request.candidates().empty() ||
      request.candidates_size() > kMaxCandidates) {
    return absl::InvalidArgumentError(
        absl::StrCat("a request takes 1 to ", kMaxCandidates, " candidates"));
  }
  KS_RETURN_IF_ERROR(keystore::CheckLabel(
      "cohort", keystore::OrDefault(request.cohort(), "none")));
  std::set<absl::string_view> names;
  for (const v1::Candidate& candidate : request.candidates()) {
    const std::string place = absl::StrCat("candidate ", names.size() + 1);
    absl::Status status =
        keystore::CheckIdentifier("tenant", candidate.tenant());
    if (!names.insert(candidate.tenant()).second) {
      status = absl::InvalidArgumentError("the tenant is listed twice");
    }
    for (const std::string& contact :
         {candidate.admin_contact(), candidate.billing_contact()}) {
      if (contact.empty() || IsMailAddress(contact)) continue;
      status = absl::InvalidArgumentError(
          "a contact must be one plain e-mail address, in ASCII");
    }
    KS_RETURN_IF_ERROR(Annotate(status, place));
  }
  return absl::OkStatus();
}

// Takes the candidates of one request, within one transaction.
struct Intake {
  absl::StatusOr<v1::Offboarding> Take(const v1::Candidate& candidate) const {
    auto reasons = Assess(candidate, rules, writer.now());
    const Ref ref = keystore::TenantRef(writer, candidate.tenant());
    absl::StatusOr<Account> account = LoadAccount(writer, ref);
    if (absl::IsNotFound(account.status())) {
      v1::Offboarding stays;
      stays.set_tenant(candidate.tenant());
      if (!reasons) return stays;
      reasons->emplace_back("unknown_tenant");
      KS_RETURN_IF_ERROR(EnsureTenant(writer, candidate.tenant()).status());
      account = LoadAccount(writer, ref);
    }
    KS_RETURN_IF_ERROR(account.status());
    const stored::Offboarding& record = account->record;
    const bool begins = reasons && !IsOnItsWay(record) &&
                        record.stage() == v1::Offboarding::ACTIVE;
    if (begins || (IsOnItsWay(record) && !record.direct())) {
      Edit edit{coordinator, writer, actor, rules, *account};
      if (begins) KS_RETURN_IF_ERROR(Begin(edit, *reasons));
      std::vector<std::string> doubts =
          reasons.value_or(std::vector<std::string>{"signals_changed"});
      std::erase_if(doubts, [&](const std::string& reason) {
        return absl::c_linear_search(record.reviewed(), reason);
      });
      KS_RETURN_IF_ERROR(edit.AskForReview(doubts));
      KS_RETURN_IF_ERROR(edit.SetContacts(candidate));
      KS_RETURN_IF_ERROR(edit.Save());
    }
    return View(writer, rules, *account);
  }

  absl::Status Begin(Edit& edit, std::vector<std::string>& reasons) const {
    if (held.contains(ValueOf(edit.account.tenant.id))) {
      reasons.emplace_back("held");
    }
    if (edit.record.returned()) reasons.emplace_back("returned_before");
    edit.record.set_wanted(true);
    edit.record.set_cohort(cohort);
    edit.record.set_requested_by(std::string(actor));
    edit.record.set_recovery_window(
        absl::ToInt64Microseconds(rules.recovery_window));
    return edit.Record("candidate", {{"cohort", cohort}});
  }

  Coordinator& coordinator;
  keystore::Writer& writer;
  absl::string_view actor;
  std::string cohort;
  Rules rules;
  std::set<uint64_t> held;
};

}  // namespace

absl::StatusOr<v1::OffboardingList> SubmitCandidates(
    Coordinator& coordinator, absl::string_view actor,
    const v1::SubmitCandidatesRequest& request) {
  KS_RETURN_IF_ERROR(CheckCandidates(request));
  v1::OffboardingList list;
  bool rehearsed = false;
  const absl::Status status = coordinator.Change([&](keystore::Writer& writer) {
    Intake intake{coordinator, writer, actor, request.cohort()};
    KS_ASSIGN_OR_RETURN(intake.rules, LoadRules(writer));
    if (!request.rehearse() &&
        !(intake.rules.notices && intake.rules.archive)) {
      return absl::FailedPreconditionError(
          "offboarding needs a policy with 'notices' and 'archive'; see "
          "`keyshred tenant policy`");
    }
    KS_RETURN_IF_ERROR(ScanStandingHolds(writer, [&](const stored::Hold& hold) {
      intake.held.insert(hold.tenant());
      return true;
    }));
    for (const v1::Candidate& candidate : request.candidates()) {
      KS_ASSIGN_OR_RETURN(*list.add_offboardings(), intake.Take(candidate));
    }
    // A rehearsal does all of it, and then fails the transaction.
    rehearsed = request.rehearse();
    return rehearsed ? absl::CancelledError("a rehearsal") : absl::OkStatus();
  });
  if (!rehearsed) KS_RETURN_IF_ERROR(status);
  return list;
}

}  // namespace keyshred::shredder::tenants
