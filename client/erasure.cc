#include "keyshred/erasure.h"

#include <algorithm>

#include "base/fork.h"
#include "base/proto_time.h"
#include "client/case_wait.h"
#include "client/connection.h"
#include "keyshred/v1/erasure.pb.h"
#include "keyshred/v1/evidence.pb.h"

namespace keyshred {
namespace {

// Small enough for the vault's limits on a request, with the longest names.
constexpr size_t kSubjectsPerErasureCall = 1000;

void FillSubject(const SubjectName& name, v1::Subject& subject) {
  subject.set_id(name.id);
  subject.set_tenant(name.tenant);
  subject.set_kind(name.kind);
}

ErasureCase ErasureCaseOf(const v1::Case& view) {
  using State = ErasureCase::State;
  static_assert(static_cast<int>(State::kCancelled) == v1::Case::State_MAX);
  return {.id = view.case_(),
          .state = v1::Case::State_IsValid(view.state())
                       ? static_cast<State>(view.state())
                       : State::kUnknown,
          .final = view.final(),
          .overdue = view.overdue(),
          .cause = view.has_obstacle()
                       ? v1::Obstacle::Cause_Name(view.obstacle().cause())
                       : "",
          .detail = view.obstacle().detail()};
}

std::optional<absl::Time> TimeIfSet(const google::protobuf::Timestamp& time) {
  if (time.seconds() == 0) return std::nullopt;
  return TimeOf(time);
}

v1::CaseRequest RequestForCase(std::string_view case_id) {
  v1::CaseRequest request;
  request.set_case_(std::string(case_id));
  return request;
}

absl::Status CheckAnswerCount(int got, int wanted) {
  return got == wanted
             ? absl::OkStatus()
             : absl::InternalError("the vault's reply lacks some results");
}

}  // namespace

class Erasures::Link {
 public:
  Link(std::unique_ptr<client::Connection> connection, absl::Duration timeout)
      : connection_(std::move(connection)), timeout_(timeout) {}

  ~Link() {
    // A parent's connection may have locks held by threads that are not here.
    if (generation_ != ForkGeneration()) std::ignore = connection_.release();
  }

  template <typename Response>
  absl::StatusOr<Response> Call(absl::string_view method,
                                const client::Message& request,
                                absl::Duration wait = absl::ZeroDuration()) {
    if (generation_ != ForkGeneration()) {
      return absl::FailedPreconditionError(
          "this Erasures was created before a fork; create another");
    }
    return connection_->Call<Response>(method, request, timeout_ + wait);
  }

 private:
  const uint64_t generation_ = ForkGeneration();
  std::unique_ptr<client::Connection> connection_;
  const absl::Duration timeout_;
};

absl::StatusOr<Erasures> Erasures::Create(const Endpoint& endpoint,
                                          absl::Duration timeout) {
  KS_ASSIGN_OR_RETURN(auto connection, client::Connection::Create(endpoint));
  return Erasures(std::make_shared<Link>(std::move(connection), timeout));
}

absl::StatusOr<ErasureCase> Erasures::Erase(const ErasureRequest& request,
                                            const EraseOptions& options) const {
  KS_ASSIGN_OR_RETURN(auto cases, EraseBatch({&request, 1}, options));
  return std::move(cases[0]);
}

absl::StatusOr<std::vector<ErasureCase>> Erasures::EraseBatch(
    std::span<const ErasureRequest> requests,
    const EraseOptions& options) const {
  v1::EraseRequest request;
  v1::ErasureScope& scope = *request.mutable_scope();
  for (const auto& name : options.categories) scope.add_categories(name);
  for (const auto& name : options.targets) scope.add_targets(name);
  if (options.not_before) {
    SetTime(*options.not_before, request.mutable_not_before());
  }
  request.set_allow_unknown(options.allow_unknown);
  std::vector<ErasureCase> cases;
  while (!requests.empty()) {
    const size_t count = std::min(requests.size(), kSubjectsPerErasureCall);
    request.clear_requests();
    for (const ErasureRequest& one : requests.first(count)) {
      v1::ErasureRequest& added = *request.add_requests();
      FillSubject(one.subject, *added.mutable_subject());
      for (const auto& [identity, value] : one.identifiers) {
        v1::Identifier& identifier = *added.add_identifiers();
        identifier.set_identity(identity);
        identifier.set_value(value);
      }
    }
    requests = requests.subspan(count);
    KS_ASSIGN_OR_RETURN(const auto list,
                        link_->Call<v1::CaseList>("Erasure/Erase", request));
    KS_RETURN_IF_ERROR(
        CheckAnswerCount(list.cases_size(), request.requests_size()));
    for (const auto& view : list.cases()) cases.push_back(ErasureCaseOf(view));
  }
  return cases;
}

absl::StatusOr<ErasureCase> Erasures::Get(std::string_view case_id) const {
  return Await(case_id, absl::ZeroDuration());
}

absl::StatusOr<ErasureCase> Erasures::Await(std::string_view case_id,
                                            absl::Duration patience) const {
  const auto get = [&](const v1::GetCasesRequest& request) {
    return link_->Call<v1::CaseList>("Erasure/GetCases", request,
                                     absl::Milliseconds(request.wait_millis()));
  };
  KS_ASSIGN_OR_RETURN(
      const auto list,
      client::AwaitCases({std::string(case_id)}, patience, get));
  KS_RETURN_IF_ERROR(CheckAnswerCount(list.cases_size(), 1));
  return ErasureCaseOf(list.cases(0));
}

absl::StatusOr<ErasureCase> Erasures::Cancel(std::string_view case_id) const {
  KS_ASSIGN_OR_RETURN(
      const auto view,
      link_->Call<v1::Case>("Erasure/CancelCase", RequestForCase(case_id)));
  return ErasureCaseOf(view);
}

absl::StatusOr<CaseReceipt> Erasures::GetReceipt(
    std::string_view case_id) const {
  v1::GetReceiptRequest request;
  request.set_id(std::string(case_id));
  KS_ASSIGN_OR_RETURN(const auto reply, link_->Call<v1::GetReceiptResponse>(
                                            "Evidence/GetReceipt", request));
  return CaseReceipt{reply.receipt(), reply.salt()};
}

absl::StatusOr<SubjectStatus> Erasures::StatusOf(
    std::string_view case_id) const {
  KS_ASSIGN_OR_RETURN(const auto view,
                      link_->Call<v1::CaseStatus>("Erasure/GetCaseStatus",
                                                  RequestForCase(case_id)));
  return SubjectStatus{view.status(), TimeOf(view.received()),
                       TimeIfSet(view.due()), TimeIfSet(view.completed()),
                       TimeIfSet(view.some_data_kept_until())};
}

absl::StatusOr<std::vector<Suppression>> Erasures::Check(
    std::span<const SubjectName> subjects, std::string_view category) const {
  v1::CheckErasedRequest request;
  request.set_category(std::string(category));
  std::vector<Suppression> all;
  while (!subjects.empty()) {
    const size_t count = std::min(subjects.size(), kSubjectsPerErasureCall);
    request.clear_subjects();
    for (const SubjectName& name : subjects.first(count)) {
      FillSubject(name, *request.add_subjects());
    }
    subjects = subjects.subspan(count);
    KS_ASSIGN_OR_RETURN(const auto reply, link_->Call<v1::CheckErasedResponse>(
                                              "Erasure/CheckErased", request));
    KS_RETURN_IF_ERROR(
        CheckAnswerCount(reply.results_size(), request.subjects_size()));
    for (const auto& one : reply.results()) {
      all.push_back({one.erased(), one.subject_ref(), one.generation()});
    }
  }
  return all;
}

absl::StatusOr<ErasureFeedPage> Erasures::ReadFeed(
    std::string_view cursor) const {
  v1::ReadErasureFeedRequest request;
  request.set_cursor(std::string(cursor));
  request.set_page_size(kSubjectsPerErasureCall);
  KS_ASSIGN_OR_RETURN(const auto feed, link_->Call<v1::ErasureFeed>(
                                           "Erasure/ReadErasureFeed", request));
  ErasureFeedPage page{.cursor = feed.cursor(), .caught_up = feed.caught_up()};
  for (const v1::ErasureFeed::Event& event : feed.events()) {
    const v1::ErasureScope& scope = event.scope();
    page.events.push_back(
        {.readmitted = event.event() == "readmitted",
         .tenant = event.tenant(),
         .kind = event.kind(),
         .subject_ref = event.subject_ref(),
         .generation = event.generation(),
         .categories = {scope.categories().begin(), scope.categories().end()},
         .targets = {scope.targets().begin(), scope.targets().end()},
         .case_id = event.case_(),
         .time = TimeOf(event.time())});
  }
  return page;
}

}  // namespace keyshred
