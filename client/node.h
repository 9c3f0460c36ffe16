// The connection to one server, and what its answers say of its health.

#ifndef KEYSHRED_CLIENT_NODE_H_
#define KEYSHRED_CLIENT_NODE_H_

#include <memory>

#include "client/connection.h"

namespace keyshred::client {

// From best to worst.
enum class Health {
  kServing,
  kRefusing,  // It answers UNAVAILABLE.
  kSilent,    // It is paused, cut off or slow.
  kGone,      // The connection failed or broke.
};

// Of the node on which a call ended with `status`.
Health HealthOf(const absl::Status& status);
// Reason::kUnreachable, for which HealthOf gives `health`.
absl::Status NodeError(Health health, absl::string_view message);

class Node : public Connection {
 public:
  // As Connection::Create, for at most one address.
  static absl::StatusOr<std::unique_ptr<Node>> Create(
      const Endpoint& endpoint, absl::string_view tls_name);

  // Asks gRPC's health service. OK unless the node is known not to serve.
  virtual absl::Status Probe(absl::Duration timeout) = 0;

  // As Call, but asks `go_on` after each `interval` without a reply. An error
  // from it cancels the call, and is the result.
  virtual absl::Status CallWhile(absl::string_view method,
                                 const Message& request, Message& response,
                                 absl::Duration timeout,
                                 absl::Duration interval,
                                 absl::FunctionRef<absl::Status()> go_on) = 0;

  Choice Choose(const Node* /*last*/) final { return {this}; }
};

}  // namespace keyshred::client

#endif  // KEYSHRED_CLIENT_NODE_H_
