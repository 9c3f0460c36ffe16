// Calls to the vault, by a method's name: "Service/Method" within keyshred.v1.
//
// The vault's errors keep their code and reason. No answer, by the timeout or
// at all, is Reason::kUnreachable; the call may have taken effect all the same.
// With one address nothing is retried, but the next call connects afresh. With
// several, see client/failover.h.

#ifndef KEYSHRED_CLIENT_CONNECTION_H_
#define KEYSHRED_CLIENT_CONNECTION_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "base/status.h"
#include "keyshred/endpoint.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace keyshred::client {

using Message = google::protobuf::Message;

// One call of any kind. For one thread at a time. Destroying it
// cancels the call. It must not outlive its Connection.
class Stream {
 public:
  virtual ~Stream() = default;

  // Waits for room. False if the call is over; Receive then tells why.
  virtual bool Send(const Message& request) = 0;
  // Says that no request follows.
  virtual void CloseSend() = 0;

  // Waits for the next reply. False once the call has ended without an error.
  virtual absl::StatusOr<bool> Receive(Message& response) = 0;

  // These wait at most `timeout`: for the connection, and for Receive to have
  // something to say.
  virtual bool AwaitConnection(absl::Duration timeout) = 0;
  virtual bool AwaitReply(absl::Duration timeout) = 0;
  // From any thread, once: ends one such wait, now or when it comes.
  virtual void Interrupt() = 0;
  // From any thread: ends the call, and so every wait.
  virtual void Cancel() = 0;
};

using Headers = std::vector<std::pair<std::string, std::string>>;

// The nodes that `endpoint` names. None if it names a socket.
std::vector<std::string> AddressesOf(const Endpoint& endpoint);

class Node;

// Safe from any thread. A timeout may be absl::InfiniteDuration().
class Connection {
 public:
  // Checks `endpoint` and reads its files. The first call connects. With
  // `tls_name`, the server's certificate must have that name, not its host's.
  static absl::StatusOr<std::unique_ptr<Connection>> Create(
      const Endpoint& endpoint, absl::string_view tls_name = "");

  virtual ~Connection() = default;

  virtual absl::Status Call(absl::string_view method, const Message& request,
                            Message& response, absl::Duration timeout) = 0;

  template <typename Response>
  absl::StatusOr<Response> Call(absl::string_view method,
                                const Message& request,
                                absl::Duration timeout) {
    Response response;
    KS_RETURN_IF_ERROR(Call(method, request, response, timeout));
    return response;
  }

  // For a server-streaming method. Calls `each` with every reply in `response`.
  virtual absl::Status ForEachReply(absl::string_view method,
                                    const Message& request, Message& response,
                                    absl::FunctionRef<absl::Status()> each,
                                    absl::Duration timeout);

  // `timeout` is for the whole call.
  virtual absl::StatusOr<std::unique_ptr<Stream>> OpenWith(
      absl::string_view method, const Headers& headers,
      absl::Duration timeout) = 0;
  absl::StatusOr<std::unique_ptr<Stream>> Open(absl::string_view method,
                                               absl::Duration timeout) {
    return OpenWith(method, {}, timeout);
  }

  // The node for calls that must all reach the same one: `last` only if no
  // other serves. `state` is why even that one does not. A lone node is not
  // asked.
  struct Choice {
    Node* node = nullptr;
    absl::Status state;
  };
  virtual Choice Choose(const Node* last) = 0;

  // Gives up a connection that has gone silent. Open calls stay on it.
  virtual void Reconnect() = 0;
};

}  // namespace keyshred::client

#endif  // KEYSHRED_CLIENT_CONNECTION_H_
