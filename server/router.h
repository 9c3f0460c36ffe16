// The table from the API's methods to the functions that answer them.
//
//   absl::StatusOr<v1::Case> GetCase(Call&, const v1::GetCaseRequest&);
//   void AddCaseHandlers(Router& router) {
//     router.Add("Cases/GetCase", GetCase);
//   }
//
// A method is named "Service/Method" within keyshred.v1. Its `access` option
// decides who gets as far as the handler.

#ifndef KEYSHRED_SERVER_ROUTER_H_
#define KEYSHRED_SERVER_ROUTER_H_

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/status.h"
#include "server/call.h"

namespace keyshred::server {

using Message = google::protobuf::Message;

// The threads that a handler runs on. Each lane is bounded, and a full one
// refuses calls without holding up the other.
enum class Lane {
  kShort,  // Waits for the vault's own disk at most.
  kLong,   // Waits for a case, for leases or for a user's store, or scans.
};

using SendMessage = std::function<absl::Status(const Message&)>;

using ReceiveMessage = std::function<absl::StatusOr<bool>(Message&)>;

// The requests of a client-streaming method.
template <typename Request>
class Requests {
 public:
  explicit Requests(const ReceiveMessage& receive) : receive_(receive) {}

  // Waits for the next one. False at the end of the stream. A caller that fails
  // midway can look the same, so the last message should say that it is last.
  absl::StatusOr<bool> Receive(Request& request) { return receive_(request); }

 private:
  const ReceiveMessage& receive_;
};

// The replies of a server-streaming method.
template <typename Response>
class Replies {
 public:
  explicit Replies(const SendMessage& send) : send_(send) {}

  // Waits until the caller has room, so never call it inside a transaction.
  // Fails once the call is over.
  absl::Status Send(const Response& response) { return send_(response); }

 private:
  const SendMessage& send_;
};

// The server's side of a stream that runs both ways. It runs on the transport's
// threads, ahead of all queued work, so it never waits.
class Conversation {
 public:
  // Safe from any thread until the conversation is destroyed. Both only queue.
  struct Peer {
    std::function<void(const Message&)> send;
    std::function<void(absl::Status)> end;
  };

  virtual ~Conversation() = default;

  // An error ends the stream.
  virtual absl::Status Receive(const Message& request) = 0;
};

// One method, with its types erased. `unary`, `stream` or `converse` is set.
struct Route {
  using Reply = absl::StatusOr<std::unique_ptr<Message>>;

  std::string name;  // "Service/Method".
  const google::protobuf::MethodDescriptor* method = nullptr;
  const Message* request_type = nullptr;
  const Message* response_type = nullptr;
  const v1::Access* access = nullptr;
  Lane lane = Lane::kShort;
  std::function<Reply(Call&, const Message&)> unary;
  // Null instead of a message means that `unary` must answer.
  std::function<Reply(Call&, const Message&)> at_once;
  std::function<absl::Status(Call&, const ReceiveMessage&, const SendMessage&)>
      stream;
  std::function<std::unique_ptr<Conversation>(Call&, Conversation::Peer)>
      converse;
};

// Work that the server repeats on a thread of its own. An error goes to the
// log and shows in the status until a later run succeeds.
struct Job {
  std::string name;
  absl::Duration pause;
  // Long work returns soon after Backend::stopping is set.
  std::function<absl::Status(Backend&)> run;
};

// Lines for the status: what an operator should look at.
using WarningSource =
    std::function<absl::StatusOr<std::vector<std::string>>(Backend&)>;

// Calls `read` in a transaction.
WarningSource WarningsFromVault(
    absl::StatusOr<std::vector<std::string>> (*read)(keystore::Reader&));

class Router {
 public:
  template <typename Request, typename Response>
  void Add(absl::string_view name,
           absl::StatusOr<Response> (*handler)(Call&, const Request&),
           Lane lane = Lane::kShort) {
    Route& route = NewRoute<Request, Response>(name, lane);
    route.unary = [handler](Call& call, const Message& in) -> Route::Reply {
      KS_ASSIGN_OR_RETURN(Response out,
                          handler(call, static_cast<const Request&>(in)));
      return std::make_unique<Response>(std::move(out));
    };
  }

  // `at_once` is tried first for small requests, on the transport's thread. It
  // returns nothing rather than wait, and `handler` then answers.
  template <typename Request, typename Response>
  void Add(absl::string_view name,
           absl::StatusOr<Response> (*handler)(Call&, const Request&),
           absl::StatusOr<std::optional<Response>> (*at_once)(Call&,
                                                              const Request&)) {
    Add(name, handler);
    routes_.back().at_once = [at_once](Call& call,
                                       const Message& in) -> Route::Reply {
      KS_ASSIGN_OR_RETURN(std::optional<Response> out,
                          at_once(call, static_cast<const Request&>(in)));
      if (!out) return nullptr;
      return std::make_unique<Response>(*std::move(out));
    };
  }

  // A server-streaming method. Every stream runs in the long lane.
  template <typename Request, typename Response>
  void Add(absl::string_view name,
           absl::Status (*handler)(Call&, const Request&, Replies<Response>&)) {
    NewRoute<Request, Response>(name, Lane::kLong).stream =
        [handler](Call& call, const ReceiveMessage& receive,
                  const SendMessage& send) {
          Request request;
          KS_ASSIGN_OR_RETURN(const bool received, receive(request));
          if (!received) return absl::InvalidArgumentError("no request came");
          Replies<Response> replies(send);
          return handler(call, request, replies);
        };
  }

  // A client-streaming method, which sends one reply, or one that streams both
  // ways.
  template <typename Request, typename Response>
  void Add(absl::string_view name,
           absl::Status (*handler)(Call&, Requests<Request>&,
                                   Replies<Response>&)) {
    NewRoute<Request, Response>(name, Lane::kLong).stream =
        [handler](Call& call, const ReceiveMessage& receive,
                  const SendMessage& send) {
          Requests<Request> requests(receive);
          Replies<Response> replies(send);
          return handler(call, requests, replies);
        };
  }

  template <typename Request, typename Response>
  void AddConversation(absl::string_view name,
                       decltype(Route::converse) start) {  // NOLINT: moved
    NewRoute<Request, Response>(name, Lane::kShort).converse = std::move(start);
  }

  void AddJob(Job job) { jobs_.push_back(std::move(job)); }
  void AddWarnings(WarningSource source) {
    warnings_.push_back(std::move(source));
  }

  // Fails if a name, a type or a kind of method does not match the API.
  absl::Status Check() const;

  std::vector<Route>& routes() { return routes_; }
  const std::vector<Route>& routes() const { return routes_; }
  const std::vector<Job>& jobs() const { return jobs_; }
  const std::vector<WarningSource>& warnings() const { return warnings_; }

 private:
  template <typename Request, typename Response>
  Route& NewRoute(absl::string_view name, Lane lane) {
    return NewRoute(name, lane, Request::default_instance(),
                    Response::default_instance());
  }
  Route& NewRoute(absl::string_view name, Lane lane, const Message& request,
                  const Message& response);

  std::vector<Route> routes_;
  std::vector<Job> jobs_;
  std::vector<WarningSource> warnings_;
  absl::Status mismatch_;
};

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_ROUTER_H_
