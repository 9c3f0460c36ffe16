#include "client/lease_keeper.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/backoff.h"

namespace keyshred::client {
namespace {

constexpr absl::Duration kHandBackTimeout = absl::Seconds(1);
// Waits do not count the time that the machine is suspended, and leases do.
constexpr absl::Duration kLongestWait = absl::Seconds(1);
// With several nodes, complaints and leases to hand back need attention too.
constexpr absl::Duration kLongestWaitInCluster = absl::Milliseconds(250);
constexpr absl::Duration kProbeTimeout = absl::Seconds(1);
// When the database fails, nodes say so within this time of one another.
constexpr absl::Duration kSpreadOfBadNews = absl::Seconds(2);

absl::Status VaultIsSilent() {
  return Error(Reason::kUnreachable, "the vault does not answer");
}

}  // namespace

bool IsRefusal(const absl::Status& status) {
  return absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
}

LeaseKeeper::~LeaseKeeper() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (stream_ != nullptr) stream_->Interrupt();
    changed_.notify_all();
  }
  if (thread_.joinable()) thread_.join();
}

LeaseKeeper::News LeaseKeeper::Latest() {
  const std::lock_guard lock(mutex_);
  if (!thread_.joinable()) thread_ = std::thread([this] { Run(); });
  return news_;
}

void LeaseKeeper::AwaitNews(const News& seen, absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, absl::ToChronoNanoseconds(timeout),
                    [&] { return news_.number != seen.number; });
}

void LeaseKeeper::Doubt(const Node& node, bool insist) {
  const std::lock_guard lock(mutex_);
  if (&node == granter_)
    complaint_ = {&node,
                  insist || (complaint_.node == &node && complaint_.insists)};
}

void LeaseKeeper::Report(const absl::Status& failure) {
  const std::lock_guard lock(mutex_);
  news_ = {news_.number + 1, failure};
  changed_.notify_all();
}

void LeaseKeeper::Run() {
  Backoff backoff;
  while (!stopping_) {
    granted_ = false;
    const absl::Status failure = HoldLease();
    // A revoked token does not get to use up its lease.
    if (IsRefusal(failure)) cache_.Release();
    Report(failure);
    if (granted_) backoff = {};
    Pause(backoff.Next());
  }
  cache_.Release();
  returns_.Add(held_);
  returns_.Advance(kHandBackTimeout);
}

void LeaseKeeper::Pause(absl::Duration pause) {
  const absl::Duration end = Clock::System().Uptime() + pause;
  while (!stopping_ && pause > absl::ZeroDuration()) {
    // The dead stream's ask is overdue, so Tick may say "at once".
    pause = std::min(pause, std::max(cache_.Tick(), absl::Milliseconds(100)));
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, absl::ToChronoNanoseconds(pause),
                      [&] { return stopping_.load(); });
    pause = end - Clock::System().Uptime();
  }
}

absl::Status LeaseKeeper::HoldLease() {
  const Connection::Choice choice = connection_.Choose(node_);
  // The keys in hand are worth more than a lease from a node that has none.
  if (!choice.state.ok() && cache_.IsLive()) return choice.state;
  node_ = choice.node;
  refusing_since_ = absl::InfiniteDuration();
  KS_ASSIGN_OR_RETURN(const auto stream,
                      node_->Open("Leases/Lease", absl::InfiniteDuration()));
  const auto publish = [this](Stream* current) {
    const std::lock_guard lock(mutex_);
    stream_ = current;
  };
  publish(stream.get());
  const absl::Cleanup withdraw = [&] { publish(nullptr); };
  KS_RETURN_IF_ERROR(Converse(*stream));
  HandBack(*stream);
  return absl::OkStatus();
}

// OK only when stopping.
absl::Status LeaseKeeper::Converse(Stream& stream) {
  std::optional<v1::LeaseRequest> first = cache_.OpenStream();
  const bool alone = node_ == &connection_;
  while (!stopping_) {
    const absl::Duration wait =
        std::min(cache_.Tick(), alone ? kLongestWait : kLongestWaitInCluster);
    if (first ? !stream.AwaitConnection(wait) : !stream.AwaitReply(wait)) {
      if (cache_.StreamIsSilent()) {
        node_->Reconnect();
        return VaultIsSilent();
      }
      if (!alone && !granted_ && !stopping_ &&
          !node_->Probe(kProbeTimeout).ok() && AnotherNodeServes())
        return VaultIsSilent();
    } else if (first) {
      stream.Send(*std::exchange(first, std::nullopt));
    } else {
      KS_RETURN_IF_ERROR(Receive(stream));
    }
    if (const auto renewal = cache_.Renewal()) stream.Send(*renewal);
    returns_.Advance(absl::ZeroDuration());
    if (!alone && ShouldLeaveNode()) {
      return absl::AbortedError("the lease is moving to another node");
    }
  }
  return absl::OkStatus();
}

absl::Status LeaseKeeper::Receive(Stream& stream) {
  v1::LeaseResponse reply;
  KS_ASSIGN_OR_RETURN(const bool received, stream.Receive(reply));
  if (!received) return VaultIsSilent();
  // First, so that no fetch under the new lease goes to the old node.
  if (reply.has_grant()) granter_ = node_;
  KS_ASSIGN_OR_RETURN(const auto answer, cache_.Receive(reply));
  if (answer) stream.Send(*answer);
  if (!reply.has_grant()) return absl::OkStatus();
  // `answer` hands an earlier lease back only if this node granted it.
  if (held_.node != node_) returns_.Add(held_);
  held_ = {node_, reply.grant().lease(),
           absl::Milliseconds(reply.grant().duration_ms())};
  granted_ = true;
  Report(absl::OkStatus());
  return absl::OkStatus();
}

bool LeaseKeeper::ShouldLeaveNode() {
  std::unique_lock lock(mutex_);
  const Complaint complaint = std::exchange(complaint_, {});
  lock.unlock();
  if (complaint.node != node_ || !granted_ || stopping_) return false;
  if (complaint.insists) return AnotherNodeServes();
  const Health health = HealthOf(node_->Probe(kProbeTimeout));
  const absl::Duration now = Clock::System().Uptime();
  refusing_since_ = health == Health::kRefusing ? std::min(refusing_since_, now)
                                                : absl::InfiniteDuration();
  return (health >= Health::kSilent ||
          now >= refusing_since_ + kSpreadOfBadNews) &&
         AnotherNodeServes();
}

bool LeaseKeeper::AnotherNodeServes() {
  const Connection::Choice choice = connection_.Choose(node_);
  return choice.node != node_ && choice.state.ok();
}

void LeaseKeeper::HandBack(Stream& stream) {
  const v1::LeaseRequest release = cache_.Release();
  if (!stream.AwaitConnection(absl::ZeroDuration())) return;
  stream.Send(release);
  if (held_.node == node_) held_ = {};
  const absl::Duration end = Clock::System().Uptime() + kHandBackTimeout;
  v1::LeaseResponse ignored;
  while (Clock::System().Uptime() < end) {
    if (stream.AwaitReply(end - Clock::System().Uptime()) &&
        !stream.Receive(ignored).value_or(false)) {
      return;
    }
  }
}

}  // namespace keyshred::client
