// The server's side of one lease, for a client or for a follower.

#ifndef KEYSHRED_SERVER_LEASE_CONVERSATION_H_
#define KEYSHRED_SERVER_LEASE_CONVERSATION_H_

#include <memory>

#include "server/router.h"

namespace keyshred::server {

// It receives v1::LeaseRequest and sends v1::LeaseResponse.
std::unique_ptr<Conversation> NewLeaseConversation(Call& call,
                                                   Conversation::Peer peer);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_LEASE_CONVERSATION_H_
