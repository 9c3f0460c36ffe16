// The `webhook` store: a signed request, and a receipt that comes at once, by
// repeating the request, or by a callback.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/stores/net/http.h"
#include "shredder/stores/net/json.h"
#include "shredder/stores/reported/ticket.h"
#include "shredder/stores/reported/webhook.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMaxReceiptBytes = 64 << 10;
constexpr size_t kMaxReceiptReferenceBytes = 1024;

absl::StatusOr<absl::Duration> PollPauseOf(const StoreSpec& spec) {
  const Setting* poll = spec.settings.Find("poll");
  if (poll != nullptr && poll->text == "never") return absl::InfiniteDuration();
  return spec.settings.Duration("poll", absl::Minutes(15));
}

// JSON would change such an identifier, perhaps into another subject's.
absl::Status CheckCriteriaAreText(const Criteria& criteria) {
  for (const auto& entry : criteria) {
    for (const auto& [field, values] : entry) {
      if (std::all_of(values.begin(), values.end(), IsUtf8)) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "a value of '", field, "' is not UTF-8, so JSON cannot carry it"));
    }
  }
  return absl::OkStatus();
}

// Success alone is no receipt: many servers answer 200 to anything.
absl::Status TakeReceipt(const absl::StatusOr<HttpResponse>& reply,
                         absl::Time now, Ticket& ticket) {
  if (absl::IsOutOfRange(reply.status())) {
    return absl::FailedPreconditionError(reply.status().message());
  }
  KS_RETURN_IF_ERROR(reply.status());
  KS_RETURN_IF_ERROR(reply->Status());
  const Json receipt = ParseJsonOrNull(reply->body);
  const std::string status = TextAt(receipt, {"status"});
  if (status == "refused") {
    return absl::FailedPreconditionError("the processor refused to erase");
  }
  if (ticket.stage == Ticket::kUnasked) ticket.first_asked = now;
  ticket.stage = status == "erased"   ? Ticket::kErased
                 : status == "absent" ? Ticket::kAbsent
                                      : Ticket::kAwaited;
  if (ticket.stage != Ticket::kAwaited) {
    ticket.reference =
        TextAt(receipt, {"reference"}).substr(0, kMaxReceiptReferenceBytes);
  }
  return absl::OkStatus();
}

class WebhookStore final : public Store {
 public:
  WebhookStore(const StoreContext& context, Webhook webhook)
      : catalog_(context.catalog),
        spec_(context.spec),
        patience_(*PatienceOf(spec_)),
        poll_pause_(*PollPauseOf(spec_)),
        webhook_(std::move(webhook)) {}

  absl::StatusOr<Outcomes> Find(const Call&, const Target&,
                                Tasks tasks) override {
    return UnreadOutcomes(tasks);
  }

  absl::StatusOr<Outcomes> Erase(const Call& call, const Target& target,
                                 Tasks tasks) override {
    return Follow(call, target, tasks, Ticket::kUnasked);
  }

  absl::StatusOr<Outcomes> Verify(const Call& call, const Target& target,
                                  Tasks tasks) override {
    return Follow(call, target, tasks, Ticket::kAwaited);
  }

  absl::StatusOr<std::vector<Finding>> Check(const Call&) override {
    std::vector<Finding> findings;
    CheckTls(spec_, webhook_.url, findings);
    return findings;
  }

 private:
  struct Sending {
    size_t task;
    Ticket ticket;
    Json body;
  };

  // Sends the requests that are at `stage`.
  Outcomes Follow(const Call& call, const Target& target, Tasks tasks,
                  Ticket::Stage stage) {
    Outcomes outcomes = UnreadOutcomes(tasks);
    std::vector<Sending> sendings;
    for (size_t i = 0; i < tasks.size(); ++i) {
      Outcome& outcome = outcomes[i];
      const Criteria criteria = CriteriaOf(catalog_, target, tasks[i], outcome);
      outcome.status = CheckCriteriaAreText(criteria);
      if (criteria.empty()) outcome.evidence = Evidence::kNotAsked;
      if (criteria.empty() || !outcome.status.ok()) continue;
      Json body = {{"type", "erasure.requested"},  {"version", 1},
                   {"tenant", TenantOf(tasks[i])}, {"target", target.name},
                   {"category", target.category},  {"match", criteria}};
      Ticket ticket = Ticket::Of(
          tasks[i].state,
          webhook_.signer.RequestId(tasks[i].idempotency_key, JsonText(body)));
      if (ticket.stage != stage ||
          (stage == Ticket::kAwaited &&
           call.now < ticket.last_asked + poll_pause_)) {
        Report(call, ticket, outcome);
        continue;
      }
      body["id"] = ticket.id;
      if (const auto id = CaseId::FromHex(
              tasks[i].idempotency_key.substr(0, 2 * CaseId::kSize))) {
        body["callback"] =
            webhook_.signer.CallbackFor(*id, target, ticket.id).Text();
      }
      sendings.push_back({i, std::move(ticket), std::move(body)});
    }
    // Signed a few at a time, so that no timestamp is old when it arrives.
    constexpr size_t kSignedTogether = 64;
    absl::Status unreachable;
    for (size_t start = 0; start < sendings.size(); start += kSignedTogether) {
      Send(call, absl::MakeSpan(sendings).subspan(start, kSignedTogether),
           unreachable, outcomes);
    }
    return outcomes;
  }

  // Sends nothing once the processor has proved `unreachable`.
  void Send(const Call& call, absl::Span<Sending> sendings,
            absl::Status& unreachable, Outcomes& outcomes) {
    std::vector<HttpRequest> requests;
    for (const Sending& sending : sendings) {
      requests.push_back(
          webhook_.Request(sending.ticket.id, JsonText(sending.body)));
      requests.back().max_reply = kMaxReceiptBytes;
    }
    const auto replies = unreachable.ok()
                             ? webhook_.http.SendAll(call, requests)
                             : std::vector<absl::StatusOr<HttpResponse>>(
                                   requests.size(), unreachable);
    for (size_t i = 0; i < sendings.size(); ++i) {
      if (IsRetryable(replies[i].status())) unreachable = replies[i].status();
      Ticket& ticket = sendings[i].ticket;
      Outcome& outcome = outcomes[sendings[i].task];
      ticket.last_asked = call.now;
      const absl::Status status = TakeReceipt(replies[i], call.now, ticket);
      // They have the request, so a poll that does not get through only waits.
      if (!status.ok() &&
          (ticket.stage == Ticket::kUnasked || !IsRetryable(status))) {
        outcome.status = status;
        ticket.stage = Ticket::kUnasked;
      }
      if (ticket.stage == Ticket::kErased) outcome.deleted = 1;
      Report(call, ticket, outcome);
    }
  }

  void Report(const Call& call, Ticket& ticket, Outcome& outcome) const {
    ticket.Report(call.now, patience_, "the processor's receipt", outcome);
  }

  const Catalog& catalog_;
  const StoreSpec& spec_;

  const absl::Duration patience_;
  const absl::Duration poll_pause_;
  Webhook webhook_;
};

absl::Status ValidateWebhook(const Catalog& catalog, const StoreSpec& spec) {
  KS_RETURN_IF_ERROR(Transport::Read(catalog, spec).status());
  KS_RETURN_IF_ERROR(PollPauseOf(spec).status());
  if ((spec.settings.Find("secret_env") == nullptr) ==
      (spec.settings.Find("secret_file") == nullptr)) {
    return spec.settings.Error(
        "requests are signed, so give one of 'secret_env' and 'secret_file'");
  }
  return ValidateReported(spec);
}

absl::StatusOr<std::unique_ptr<Store>> OpenWebhook(
    const StoreContext& context) {
  if (context.is_copy) {
    return absl::InvalidArgumentError("a webhook has no restored copy");
  }
  KS_ASSIGN_OR_RETURN(Webhook webhook, Webhook::Open(context));
  return std::make_unique<WebhookStore>(context, std::move(webhook));
}

}  // namespace

StoreKind WebhookKind() {
  return {.name = "webhook",
          .witness = StoreKind::kProcessor,
          .store_keys = Transport::Keys(
              {"secret_env", "secret_file", "token_env", "token_file", "poll",
               "reply_within", "concurrency", "proxy"}),
          .target_keys = {"match"},
          .validate = ValidateWebhook,
          .open = OpenWebhook};
}

}  // namespace keyshred::shredder
