// `keyshred case ...`: following and steering cases.

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/proto_time.h"
#include "base/time_text.h"
#include "cli/case_waiting.h"
#include "cli/command.h"
#include "cli/subject_flags.h"
#include "cli/subject_list.h"
#include "keyshred/v1/erasure.pb.h"
#include "keyshred/v1/monitoring.pb.h"
#include "keyshred/v1/tenants.pb.h"

namespace keyshred::cli {
namespace {

// A command on one case, which it then shows.
class OneCaseCommand : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("ID", id_, "The case").Required();
    waiting_.Declare(flags);
  }

 protected:
  absl::StatusOr<v1::Case> Look(Context& context) const {
    KS_ASSIGN_OR_RETURN(const auto cases, CaseWaiting().Fetch(context, {id_}));
    return cases.at(0);
  }

  template <typename Request>
  absl::Status Steer(Context& context, absl::string_view method,
                     Request request) {
    request.set_case_(id_);
    KS_ASSIGN_OR_RETURN(const auto view,
                        context.Call<v1::Case>(method, request));
    return waiting_.Show(context, view);
  }

  std::string id_;
  CaseWaiting waiting_;
};

class CaseShow : public OneCaseCommand {
  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const v1::Case view, Look(context));
    return waiting_.Show(context, view);
  }
};

class CaseResume : public OneCaseCommand {
  void Declare(Flags& flags) override {
    OneCaseCommand::Declare(flags);
    flags.Add("--latest-catalog", latest_catalog_,
              "Move the case to the newest catalog version");
  }
  absl::Status Run(Context& context) override {
    v1::ResumeCaseRequest request;
    request.set_latest_catalog(latest_catalog_);
    return Steer(context, "Erasure/ResumeCase", request);
  }
  bool latest_catalog_ = false;
};

// Overrules only the guard that stands now, and none that may come later.
class CaseApprove : public OneCaseCommand {
  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const v1::Case view, Look(context));
    if (view.kind() == "tenant" && view.cancellable()) {
      return ApproveTenant(context, view);
    }
    const v1::Obstacle::Cause cause = view.obstacle().cause();
    v1::ResumeCaseRequest request;
    request.set_allow_unknown(cause == v1::Obstacle::UNKNOWN_SUBJECT);
    request.set_allow_many_rows(cause == v1::Obstacle::ROW_CAP);
    if (!request.allow_unknown() && !request.allow_many_rows()) {
      return absl::FailedPreconditionError(
          "there is nothing to approve in case " + CaseLine(view));
    }
    KS_RETURN_IF_ERROR(context.Confirm(
        "Approving lets the erasure go on in case " + CaseLine(view)));
    return Steer(context, "Erasure/ResumeCase", request);
  }

  absl::Status ApproveTenant(Context& context, const v1::Case& view) {
    KS_RETURN_IF_ERROR(context.Confirm(absl::StrCat(
        "After the recovery window, this erases all data of the tenant '",
        view.tenant(), "'.")));
    v1::SteerOffboardingRequest request;
    request.set_tenant(view.tenant());
    request.set_action(v1::SteerOffboardingRequest::APPROVE);
    request.set_case_(view.case_());
    KS_RETURN_IF_ERROR(
        context.Call<v1::Offboarding>("Tenants/SteerOffboarding", request)
            .status());
    KS_ASSIGN_OR_RETURN(const v1::Case approved, Look(context));
    return waiting_.Show(context, approved);
  }
};

class CaseCancel : public OneCaseCommand {
  void Declare(Flags& flags) override {
    flags.Add("ID", id_, "The case").Required();
  }
  absl::Status Run(Context& context) override {
    return Steer(context, "Erasure/CancelCase", v1::CaseRequest());
  }
};

class CaseStatusForSubject : public Command {
  void Declare(Flags& flags) override {
    flags.Add("ID", *request_.mutable_case_(), "The case").Required();
  }
  absl::Status Run(Context& context) override {
    return context.CallAndPrint<v1::CaseStatus>("Erasure/GetCaseStatus",
                                                request_);
  }
  v1::CaseRequest request_;
};

class CaseLink : public Command {
  void Declare(Flags& flags) override {
    flags.Add("ID", *request_.mutable_case_(), "The case").Required();
  }
  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(
        const auto link,
        context.Call<v1::StatusLink>("Monitoring/GetStatusLink", request_));
    context.Print(link, link.path());
    return absl::OkStatus();
  }
  v1::CaseRequest request_;
};

class CaseList : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--tenant NAME", *request_.mutable_tenant(),
              "Only this tenant's cases");
    flags.Subject(*request_.mutable_subject()->mutable_id());
    flags.Kind(*request_.mutable_subject()->mutable_kind());
    flags.Add("--state STATE", state_, "Only cases in this state");
    flags.Add("--overdue", overdue_, "Only open cases past their deadline");
  }
  absl::Status Run(Context& context) override {
    v1::Case::State state = v1::Case::STATE_UNSPECIFIED;
    if (!state_.empty() &&
        !v1::Case::State_Parse(absl::AsciiStrToUpper(state_), &state)) {
      return absl::InvalidArgumentError(
          "--state is ACCEPTED, RUNNING, WAITING_RETRY, BLOCKED, VERIFIED, "
          "FAILED or CANCELLED");
    }
    request_.set_state(state);
    request_.set_overdue(overdue_);
    return context.ForEachPage<v1::CaseList>(
        "Erasure/ListCases", request_, [&](const v1::CaseList& page) {
          for (const v1::Case& view : page.cases()) {
            context.Print(view, absl::StrCat(Rfc3339(TimeOf(view.accepted())),
                                             " ", CaseLine(view)));
          }
          return absl::OkStatus();
        });
  }
  v1::ListCasesRequest request_;
  std::string state_;
  bool overdue_ = false;
};

}  // namespace

void AddCaseCommands(Commands& commands) {
  commands.Group("case", "Follow and steer erasures");
  commands.Add<CaseShow>("case show", "Show one case");
  commands.Add<CaseStatusForSubject>("case status",
                                     "Show what the subject may be told");
  commands.Add<CaseLink>("case link",
                         "Print the path of the subject's status page");
  commands.Add<CaseList>("case list", "List cases, oldest first");
  commands.Add<CaseResume>("case resume",
                           "Try again now, with a fresh retry budget");
  commands.Add<CaseApprove>("case approve",
                            "Let a case pass the guard that stops it");
  commands.Add<CaseCancel>("case cancel",
                           "Call off a case that has erased nothing yet");
}

}  // namespace keyshred::cli
