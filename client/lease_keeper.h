// The thread that holds a cache's lease: it renews it, passes revocations on,
// reconnects, and moves it to another node when its own does not serve.

#ifndef KEYSHRED_CLIENT_LEASE_KEEPER_H_
#define KEYSHRED_CLIENT_LEASE_KEEPER_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "client/lease_returns.h"
#include "client/leased_cache.h"

namespace keyshred::client {

// Safe from any thread.
class LeaseKeeper {
 public:
  struct News {
    // Counts the grants and the failures to get one.
    uint64_t number = 0;
    // Why the latest stream ended. OK before that, and after the next grant.
    absl::Status failure;
  };

  LeaseKeeper(Connection& connection, LeasedCache& cache)
      : connection_(connection), cache_(cache) {}
  // Wipes the cache and hands the lease back.
  ~LeaseKeeper();

  // The first call starts the thread.
  News Latest();
  // Waits at most `timeout` for news after `seen`.
  void AwaitNews(const News& seen, absl::Duration timeout);

  // The node that granted the cache's lease. Not null once there has been one.
  Node* granter() const { return granter_; }
  // Says that a fetch from `node` is slow or has failed. A new lease wipes the
  // cache, so it moves only if the node fails its probes, or the caller
  // insists, and only to a node that serves.
  void Doubt(const Node& node, bool insist);

 private:
  struct Complaint {
    const Node* node = nullptr;
    bool insists = false;
  };

  void Run();
  absl::Status HoldLease();
  absl::Status Converse(Stream& stream);
  absl::Status Receive(Stream& stream);
  bool ShouldLeaveNode();
  bool AnotherNodeServes();
  void HandBack(Stream& stream);
  void Pause(absl::Duration pause);
  void Report(const absl::Status& failure);

  Connection& connection_;
  LeasedCache& cache_;
  std::atomic<bool> stopping_ = false;
  std::atomic<Node*> granter_ = nullptr;

  // Only the thread uses these.
  Node* node_ = nullptr;  // Of the latest stream.
  bool granted_ = false;  // On the latest stream.
  // Since when `node_` has said that it does not serve.
  absl::Duration refusing_since_ = absl::InfiniteDuration();
  HeldLease held_;
  LeaseReturns returns_;

  std::mutex mutex_;
  std::condition_variable changed_;
  News news_;
  Complaint complaint_;
  Stream* stream_ = nullptr;
  std::thread thread_;
};

// Whether the vault has refused the caller, so that trying again is no use.
bool IsRefusal(const absl::Status& status);

}  // namespace keyshred::client

#endif  // KEYSHRED_CLIENT_LEASE_KEEPER_H_
