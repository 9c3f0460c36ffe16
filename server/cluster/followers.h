// The writer's side of Cluster/Follow.

#ifndef KEYSHRED_SERVER_CLUSTER_FOLLOWERS_H_
#define KEYSHRED_SERVER_CLUSTER_FOLLOWERS_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "server/router.h"

namespace keyshred::server {

// Safe from any thread.
class Followers {
 public:
  // `this` must outlive the router's calls.
  void AddHandlers(Router& router);

  // Sends a stored token to every follower, and waits briefly until each has
  // applied it.
  void ShareToken(std::string record);

  size_t Count();

 private:
  class Follower;

  void Send(const Conversation::Peer& peer, uint64_t change);

  std::mutex mutex_;
  std::condition_variable applied_;
  // The last token change that each follower has applied.
  std::map<const Conversation::Peer*, uint64_t> peers_;
  uint64_t changes_ = 0;
  // A follower reads all tokens just before it calls. These cover the gap.
  std::deque<std::string> recent_;
};

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_CLUSTER_FOLLOWERS_H_
