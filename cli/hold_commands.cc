// `keyshred hold ...`: legal holds.

#include "base/proto_time.h"
#include "cli/command.h"
#include "cli/subject_flags.h"
#include "keyshred/v1/holds.pb.h"

namespace keyshred::cli {
namespace {

class HoldPlace : public Command {
  void Declare(Flags& flags) override {
    DeclareSubject(flags, *request_.mutable_subject()).Required();

    flags.Add("--category NAME", *request_.mutable_category(),
              "Hold only this category, not everything");
    flags.Add("--basis TEXT", *request_.mutable_basis(), "Why it is held")
        .Required();
    flags.Add("--owner TEXT", *request_.mutable_owner(), "Who answers for it")
        .Required();
    flags.Add("--review DATE", review_, "When `status` asks for a review")
        .Required();
  }
  absl::Status Run(Context& context) override {
    SetTime(review_, request_.mutable_review());
    KS_ASSIGN_OR_RETURN(const auto hold,
                        context.Call<v1::Hold>("Holds/PlaceHold", request_,
                                               Context::kNoTimeout));
    context.Print(hold);
    if (hold.erasure_had_begun()) {
      context.Note(
          "An erasure of this subject had already begun, so some of what the "
          "hold covers may be gone.");
    }
    return absl::OkStatus();
  }
  v1::PlaceHoldRequest request_;
  absl::Time review_;
};

class HoldRelease : public Command {
  void Declare(Flags& flags) override {
    flags.Add("ID", *request_.mutable_hold(), "The hold").Required();
  }
  absl::Status Run(Context& context) override {
    KS_RETURN_IF_ERROR(context.Confirm(
        "If the subject's erasure was asked for, this erases what was held."));
    return context.CallAndPrint<v1::Hold>("Holds/ReleaseHold", request_);
  }
  v1::ReleaseHoldRequest request_;
};

class HoldList : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--tenant NAME", *request_.mutable_tenant(),
              "Only this tenant's holds");
  }
  absl::Status Run(Context& context) override {
    return context.PrintList<v1::ListHoldsResponse>("Holds/ListHolds",
                                                    request_);
  }
  v1::ListHoldsRequest request_;
};

}  // namespace

void AddHoldCommands(Commands& commands) {
  commands.Group("hold", "Keep data from being erased");
  commands.Add<HoldPlace>("hold place", "Place a legal hold on a subject");
  commands.Add<HoldRelease>("hold release",
                            "End a hold; a case that it stopped goes on");
  commands.Add<HoldList>("hold list", "List the holds that stand");
}

}  // namespace keyshred::cli
