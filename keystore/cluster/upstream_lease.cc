#include "keystore/cluster/upstream_lease.h"

namespace keyshred::keystore {
namespace {

absl::Status NoLeaseFromWriter() {
  return absl::UnavailableError("this node has lost touch with the writer");
}

}  // namespace

void UpstreamLease::Begin(absl::Duration asked, absl::Duration duration,
                          uint64_t sequence) {
  {
    const std::lock_guard lock(mutex_);
    progress_ = {};
    unsettled_.clear();
  }
  Revoke({.sequence = sequence, .everything = true});
  Extend(asked, duration);
}

void UpstreamLease::Extend(absl::Duration asked, absl::Duration duration) {
  const std::lock_guard lock(mutex_);
  if (clock_.Uptime() >= ends_) ++lapses_;
  ends_ = asked + duration;
  duration_ = duration;
}

void UpstreamLease::Revoke(Revocation revocation) {
  cache_.Drop(revocation.keys, revocation.everything);
  leases_.Revoke(std::move(revocation.keys), revocation.everything);
  const Leases::Ticket ticket = leases_.TakeTicket();
  const std::lock_guard lock(mutex_);
  unsettled_.emplace_back(revocation.sequence, ticket);
}

UpstreamLease::Progress UpstreamLease::Advance() {
  const std::lock_guard lock(mutex_);
  while (!unsettled_.empty() && leases_.IsSettled(unsettled_.front().second)) {
    progress_.applied = unsettled_.front().first;
    progress_.earlier_lease_is_over = true;
    unsettled_.pop_front();
  }
  progress_.waiting = !unsettled_.empty();
  return progress_;
}

absl::Status UpstreamLease::Check() {
  const std::lock_guard lock(mutex_);
  if (clock_.Uptime() < ends_) return absl::OkStatus();
  cache_.Drop({}, true);
  return NoLeaseFromWriter();
}

absl::StatusOr<absl::Duration> UpstreamLease::LongestGrant() {
  const std::lock_guard lock(mutex_);
  const absl::Duration left = ends_ - clock_.Uptime();
  // Refusing early gives clients the time to move to another node.
  if (left < duration_ / 2) return NoLeaseFromWriter();
  return left - (Leases::WithDrift(left) - left);
}

}  // namespace keyshred::keystore
