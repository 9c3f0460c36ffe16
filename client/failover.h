// One connection to the nodes of a cluster.
//
// Calls take turns among the nodes that serve. A call goes on to another node
// if it surely did not run, or if its method has an `idempotency_level`. It
// fails at its timeout, after kLongestFailover of trying, or as soon as every
// node's connection fails.

#ifndef KEYSHRED_CLIENT_FAILOVER_H_
#define KEYSHRED_CLIENT_FAILOVER_H_

#include <memory>
#include <vector>

#include "client/node.h"

namespace keyshred::client {

inline constexpr absl::Duration kLongestFailover = absl::Seconds(30);

std::unique_ptr<Connection> WithFailover(
    std::vector<std::unique_ptr<Node>> nodes);

}  // namespace keyshred::client

#endif  // KEYSHRED_CLIENT_FAILOVER_H_
