// Which calls a follower answers, and how it passes the rest to the writer.

#ifndef KEYSHRED_SERVER_CLUSTER_FORWARDING_H_
#define KEYSHRED_SERVER_CLUSTER_FORWARDING_H_

#include "server/router.h"

namespace keyshred::server {

class Node;

// Wraps the router's handlers. They run unchanged once `node` leads.
void ForwardToWriter(Node& node, Router& router);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_CLUSTER_FORWARDING_H_
