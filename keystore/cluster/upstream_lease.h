// The lease that a follower holds from the writer. The follower hands out keys
// and grants leases only within it, and confirms a revocation only after its
// own clients have.

#ifndef KEYSHRED_KEYSTORE_CLUSTER_UPSTREAM_LEASE_H_
#define KEYSHRED_KEYSTORE_CLUSTER_UPSTREAM_LEASE_H_

#include <atomic>
#include <deque>
#include <mutex>
#include <utility>

#include "keystore/cluster/key_cache.h"
#include "keystore/leases.h"

namespace keyshred::keystore {

// Safe from any thread. The writer's messages must be applied in order.
class UpstreamLease {
 public:
  // `leases` and `cache` are this node's own.
  UpstreamLease(const Clock& clock, Leases& leases, KeyCache& cache)
      : clock_(clock), leases_(leases), cache_(cache) {}

  // A new lease, which follows every revocation up to `sequence`. Earlier ones
  // may have been missed, so every key is taken back. `asked` is the uptime at
  // which it was asked for.
  void Begin(absl::Duration asked, absl::Duration duration, uint64_t sequence);
  void Extend(absl::Duration asked, absl::Duration duration);
  void Revoke(Revocation revocation);

  struct Progress {
    // The last revocation whose keys are out of all hands.
    uint64_t applied = 0;
    // No key from an earlier lease is in any hand.
    bool earlier_lease_is_over = false;
    bool waiting = false;
  };
  Progress Advance();

  // UNAVAILABLE, with the cache wiped, unless the lease is live.
  absl::Status Check();

  // How often it has been granted or extended after running out.
  uint64_t lapses() const { return lapses_; }

  // The longest lease that this node may grant now.
  absl::StatusOr<absl::Duration> LongestGrant();

 private:
  const Clock& clock_;
  Leases& leases_;
  KeyCache& cache_;

  std::atomic<uint64_t> lapses_ = 0;
  std::mutex mutex_;
  absl::Duration ends_ = -absl::InfiniteDuration();
  absl::Duration duration_;
  Progress progress_;
  // The writer's sequence, and the ticket that stands for it here.
  std::deque<std::pair<uint64_t, Leases::Ticket>> unsettled_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CLUSTER_UPSTREAM_LEASE_H_
