#include "client/lease_returns.h"

#include <utility>

#include "base/clock.h"

namespace keyshred::client {

void LeaseReturns::Add(const HeldLease& lease) {
  if (lease.node == nullptr) return;
  auto stream = lease.node->Open("Leases/Lease", lease.term);
  if (!stream.ok()) return;
  v1::LeaseRequest request;
  request.set_replaces(lease.id);
  request.set_release(true);
  pending_.push_back({*std::move(stream), std::move(request)});
}

void LeaseReturns::Advance(absl::Duration timeout) {
  const Clock& clock = Clock::System();
  const absl::Duration end = clock.Uptime() + timeout;
  pending_.remove_if([&](Return& one) {
    if (one.unsent) {
      if (!one.stream->AwaitConnection(end - clock.Uptime())) return false;
      one.stream->Send(*std::exchange(one.unsent, std::nullopt));
    }
    // The node's only answer is to end the stream.
    return one.stream->AwaitReply(end - clock.Uptime());
  });
}

}  // namespace keyshred::client
