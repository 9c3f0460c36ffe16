// `keyshred erasures ...` and `keyshred readmit`.

#include <vector>

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "cli/case_waiting.h"
#include "cli/command.h"
#include "cli/subject_flags.h"
#include "cli/subject_list.h"
#include "keyshred/v1/erasure.pb.h"
#include "keyshred/v1/monitoring.pb.h"
#include "keyshred/v1/tenants.pb.h"

namespace keyshred::cli {
namespace {

class ErasuresPause : public Command {
 public:
  explicit ErasuresPause(bool paused) { request_.set_paused(paused); }

 private:
  absl::Status Run(Context& context) override {
    return context.CallAndPrint<v1::PauseErasuresResponse>(
        "Erasure/PauseErasures", request_, Context::kNoTimeout);
  }
  v1::PauseErasuresRequest request_;
};

class ErasuresCheck : public Command {
  void Declare(Flags& flags) override {
    DeclareSubject(flags, subject_);
    list_.Declare(flags);
    flags.Add("--category NAME", *request_.mutable_category(),
              "Also count an erasure of this category alone");
  }
  absl::Status Run(Context& context) override {
    if (subject_.id().empty() != list_.given()) {
      return absl::InvalidArgumentError("give either --subject or --from");
    }
    std::vector<ListedSubject> all = {{0, subject_.id()}};
    if (list_.given()) {
      KS_ASSIGN_OR_RETURN(
          all, list_.Read(context, subject_.kind().empty() ? "subject"
                                                           : subject_.kind()));
    }
    constexpr int kSubjectsPerCheck = 10'000;
    for (size_t asked = 0, told = 0; asked < all.size();) {
      request_.clear_subjects();
      while (asked < all.size() &&
             request_.subjects_size() < kSubjectsPerCheck) {
        (*request_.add_subjects() = subject_).set_id(all[asked++].value);
      }
      KS_ASSIGN_OR_RETURN(const auto reply,
                          context.Call<v1::CheckErasedResponse>(
                              "Erasure/CheckErased", request_));
      for (const auto& result : reply.results()) {
        Json json = ToJson(result);
        json["subject"] = all.at(told).value;
        context.Print(json,
                      absl::StrCat(result.erased() ? "erased " : "not erased ",
                                   all[told++].value));
      }
    }
    return absl::OkStatus();
  }
  v1::Subject subject_;
  SubjectList list_;
  v1::CheckErasedRequest request_;
};

class ErasuresFeed : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--after CURSOR", *request_.mutable_cursor(),
              "Go on after the event with this cursor");
  }
  absl::Status Run(Context& context) override {
    request_.set_page_size(1000);
    while (true) {
      KS_ASSIGN_OR_RETURN(
          const auto feed,
          context.Call<v1::ErasureFeed>("Erasure/ReadErasureFeed", request_));
      for (const auto& event : feed.events()) context.Print(event);
      if (feed.caught_up()) return absl::OkStatus();
      request_.set_cursor(feed.cursor());
    }
  }
  v1::ReadErasureFeedRequest request_;
};

class ReadmitCommand : public Command {
  void Declare(Flags& flags) override {
    DeclareSubject(flags, *request_.mutable_subject()).Required();
  }
  absl::Status Run(Context& context) override {
    return context.CallAndPrint<v1::ReadmitResponse>(
        "Erasure/Readmit", request_, Context::kNoTimeout);
  }
  v1::ReadmitRequest request_;
};

}  // namespace

void AddErasuresCommands(Commands& commands) {
  commands.Group("erasures", "Pause all erasures, or ask who was erased");
  commands.Add<ErasuresPause>("erasures pause",
                              "Stop all destroying and deleting", true);
  commands.Add<ErasuresPause>("erasures resume", "End a pause", false);
  commands.Add<ErasuresCheck>("erasures check",
                              "Say which subjects were erased");
  commands.Add<ErasuresFeed>("erasures feed",
                             "List erasures and readmissions, in order");
  commands.Add<ReadmitCommand>("readmit",
                               "Let an erased subject have keys again");
}

}  // namespace keyshred::cli
