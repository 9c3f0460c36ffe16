#include "server/cluster/forwarding.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "client/wire_error.h"
#include "server/cluster/node.h"
#include "server/wipe.h"

namespace keyshred::server {
namespace {

constexpr absl::Duration kForwardingStep = absl::Milliseconds(100);
// A reply that holds keys is no larger, unless its handler has said so.
constexpr size_t kLargestReplyTakenAsSecret = size_t{1} << 20;

bool IsAboutThisNode(absl::string_view name) {
  return name == "Admin/GetStatus" || name == "Admin/Stop" ||
         name == "Monitoring/GetMetrics" || name == "Leases/Lease";
}

// These need the writer only to make or mark a key, and are safe to repeat.
bool UsesKeys(absl::string_view name) {
  return absl::StartsWith(name, "Crypto/") || name == "Leases/FetchKeys";
}

// One call, made again to the writer in its caller's name.
class Relay {
 public:
  Relay(Call& call, const Route& route) : call_(call), route_(route) {}

  absl::Status Open(WriterLink& link) {
    KS_ASSIGN_OR_RETURN(
        stream_, link.Open(route_.name,
                           {{std::string(kCallerHeader), call_.actor()},
                            {"x-request-id", call_.request_id()}},
                           call_.deadline() - call_.vault().clock().Now()));
    return absl::OkStatus();
  }

  Route::Reply Ask(const Message& request) {
    stream_->Send(request);
    stream_->CloseSend();
    std::unique_ptr<Message> reply(route_.response_type->New());
    KS_ASSIGN_OR_RETURN(const bool received, Receive(*reply));
    if (!received) return absl::InternalError("the writer sent no reply");
    if (reply->ByteSizeLong() <= kLargestReplyTakenAsSecret) call_.MarkSecret();
    return reply;
  }

  // No method waits for a reply before its last request.
  absl::Status Pass(const ReceiveMessage& receive, const SendMessage& send) {
    const std::unique_ptr<Message> request(route_.request_type->New());
    for (bool more = true; more;) {
      KS_ASSIGN_OR_RETURN(more, receive(*request));
      more =
          more && stream_->Send(*request) && route_.method->client_streaming();
    }
    stream_->CloseSend();
    for (const std::unique_ptr<Message> reply(route_.response_type->New());;) {
      KS_ASSIGN_OR_RETURN(const bool received, Receive(*reply));
      if (!received) return absl::OkStatus();
      const absl::Status sent = send(*reply);
      WipeStrings(*reply);
      KS_RETURN_IF_ERROR(sent);
    }
  }

 private:
  absl::StatusOr<bool> Receive(Message& reply) {
    while (!stream_->AwaitReply(kForwardingStep)) {
      // A node that stops lets short calls end, as it does its own.
      KS_RETURN_IF_ERROR(route_.lane == Lane::kShort ? call_.CheckCaller()
                                                     : call_.CheckAlive());
    }
    return stream_->Receive(reply);
  }

  Call& call_;
  const Route& route_;
  std::shared_ptr<client::Stream> stream_;
};

// A node that was paused during `answer` has kept nobody waiting for its keys.
Route::Reply WhileStanding(Call& call,
                           absl::FunctionRef<Route::Reply()> answer) {
  keystore::Vault& vault = call.vault();
  const uint64_t before = vault.CountLapses();
  Route::Reply reply = answer();
  if (!reply.ok() || *reply == nullptr ||
      (vault.CheckStanding().ok() && vault.CountLapses() == before)) {
    return reply;
  }
  WipeStrings(**reply);
  return absl::UnavailableError(
      "this node lost its right to keys during the call");
}

decltype(Route::unary) OnlyWhileStanding(decltype(Route::unary) handler) {
  return [handler = std::move(handler)](Call& call, const Message& request) {
    return WhileStanding(call, [&] { return handler(call, request); });
  };
}

Route::Reply AnswerAnywhere(Node& node, const Route& local, Call& call,
                            const Message& request) {
  const bool uses_keys = UsesKeys(local.name);
  const Clock& clock = call.vault().clock();
  const absl::Duration end = clock.Uptime() + 2 * call.vault().options().term;
  for (;; absl::SleepFor(kForwardingStep)) {
    if (uses_keys) {
      Route::Reply reply = local.unary(call, request);
      if (!keystore::IsForTheWriter(reply.status())) return reply;
    }
    KS_ASSIGN_OR_RETURN(const auto link, node.AwaitWriter(call));
    if (!link) return local.unary(call, request);
    const auto ask = [&]() -> Route::Reply {
      Relay relay(call, local);
      KS_RETURN_IF_ERROR(relay.Open(*link));
      return relay.Ask(request);
    };
    // The writer lets go of the keys when its reply has reached this node.
    if (uses_keys) call.Keep(call.vault().leases().PinKeys());
    Route::Reply reply = uses_keys ? WhileStanding(call, ask) : ask();
    const bool may_repeat = client::WasNotRun(reply.status()) ||
                            (uses_keys && absl::IsUnavailable(reply.status()));
    if (!may_repeat || clock.Uptime() >= end) return reply;
    call.TakePin();
  }
}

absl::Status StreamAnywhere(Node& node, const Route& local, Call& call,
                            const ReceiveMessage& receive,
                            const SendMessage& send) {
  KS_ASSIGN_OR_RETURN(const auto link, node.AwaitWriter(call));
  if (!link) return local.stream(call, receive, send);
  Relay relay(call, local);
  KS_RETURN_IF_ERROR(relay.Open(*link));
  return relay.Pass(receive, send);
}

}  // namespace

void ForwardToWriter(Node& node, Router& router) {
  for (Route& route : router.routes()) {
    if (IsAboutThisNode(route.name)) continue;
    if (UsesKeys(route.name)) {
      route.unary = OnlyWhileStanding(route.unary);
      if (route.at_once) route.at_once = OnlyWhileStanding(route.at_once);
    } else {
      route.at_once = nullptr;
    }
    const auto local = std::make_shared<const Route>(route);
    if (route.unary) {
      route.unary = [&node, local](Call& call, const Message& request) {
        return node.leading() ? local->unary(call, request)
                              : AnswerAnywhere(node, *local, call, request);
      };
    } else {
      route.stream = [&node, local](Call& call, const ReceiveMessage& receive,
                                    const SendMessage& send) {
        return StreamAnywhere(node, *local, call, receive, send);
      };
    }
  }
}

}  // namespace keyshred::server
