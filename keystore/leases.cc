#include "keystore/leases.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "crypto/random.h"

namespace keyshred::keystore {
namespace {

// Longer lists go out as one order to wipe everything.
constexpr size_t kMaxKeysInRevocation = 20'000;

absl::Status LeaseIsOver() {
  return absl::AbortedError("the lease has ended; ask for a new one");
}

absl::Status VaultIsStopping() {
  return absl::UnavailableError("the vault is stopping");
}

}  // namespace

void Leases::Inherit(absl::Duration inherited) {
  const std::lock_guard lock(mutex_);
  inherited_until_ = clock_.Uptime() + inherited;
}

absl::Duration Leases::WithDrift(absl::Duration duration) {
  return duration + duration / 50 + absl::Milliseconds(50);
}

void Leases::DropLapsed() {
  const absl::Duration now = clock_.Uptime();
  std::erase_if(leases_,
                [&](const auto& entry) { return entry.second.expires <= now; });
}

Leases::Lease* Leases::FindLive(const LeaseId& id) {
  const auto found = leases_.find(id);
  if (found == leases_.end()) return nullptr;
  Lease& lease = found->second;
  const absl::Duration now = clock_.Uptime();
  const bool overdue =
      !lease.unconfirmed.empty() && lease.unconfirmed.front().deadline <= now;
  return lease.expires <= now || overdue ? nullptr : &lease;
}

absl::StatusOr<LeaseId> Leases::Grant(absl::string_view holder, uint64_t ask,
                                      LeaseChannel channel) {
  KS_ASSIGN_OR_RETURN(const absl::Duration longest, limit_());
  const absl::Duration duration = std::min(options_.duration, longest);
  const std::lock_guard lock(mutex_);
  if (closed_) return VaultIsStopping();
  if (leases_.size() >= options_.max_leases) DropLapsed();
  if (leases_.size() >= options_.max_leases) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the vault has its limit of ", options_.max_leases, " leases open"));
  }
  const auto id = crypto::RandomId<LeaseId>();
  channel.grant(id, ask, duration, sequence_);
  leases_[id] = {.holder = std::string(holder),
                 .channel = std::move(channel),
                 .expires = clock_.Uptime() + WithDrift(duration)};
  return id;
}

absl::Status Leases::Renew(const LeaseId& id, uint64_t ask) {
  KS_ASSIGN_OR_RETURN(const absl::Duration longest, limit_());
  const absl::Duration duration = std::min(options_.duration, longest);
  const std::lock_guard lock(mutex_);
  if (closed_) return VaultIsStopping();
  Lease* const lease = FindLive(id);
  if (lease == nullptr || !lease->channel.grant) return LeaseIsOver();
  lease->expires =
      std::max(lease->expires, clock_.Uptime() + WithDrift(duration));
  lease->channel.grant(id, ask, duration, sequence_);
  return absl::OkStatus();
}

void Leases::Confirm(const LeaseId& id, uint64_t applied) {
  const std::lock_guard lock(mutex_);
  const auto found = leases_.find(id);
  if (found == leases_.end()) return;
  std::deque<Unconfirmed>& unconfirmed = found->second.unconfirmed;
  while (!unconfirmed.empty() && unconfirmed.front().sequence <= applied) {
    unconfirmed.pop_front();
  }
  changed_.notify_all();
}

void Leases::Release(const LeaseId& id, absl::string_view holder) {
  const std::lock_guard lock(mutex_);
  const auto found = leases_.find(id);
  if (found == leases_.end() || found->second.holder != holder) return;
  leases_.erase(found);
  changed_.notify_all();
}

void Leases::Detach(const LeaseId& id) {
  const std::lock_guard lock(mutex_);
  const auto found = leases_.find(id);
  if (found != leases_.end()) found->second.channel = {};
}

absl::Status Leases::Check(const LeaseId& id, absl::string_view holder) {
  const std::lock_guard lock(mutex_);
  const Lease* const lease = FindLive(id);
  return lease != nullptr && lease->holder == holder ? absl::OkStatus()
                                                     : LeaseIsOver();
}

void Leases::ExpectRevocation() {
  const std::lock_guard lock(mutex_);
  expecting_ = true;
}

void Leases::Revoke(std::vector<KeyId> keys, bool everything) {
  everything = everything || keys.size() > kMaxKeysInRevocation;
  if (everything) keys.clear();
  const std::lock_guard lock(mutex_);
  expecting_ = false;
  const Revocation revocation{++sequence_, std::move(keys), everything};
  DropLapsed();
  for (auto& [id, lease] : leases_) {
    lease.unconfirmed.push_back({sequence_, lease.expires});
    if (lease.channel.revoke) lease.channel.revoke(revocation);
  }
  changed_.notify_all();
}

Leases::Pin Leases::PinKeys() {
  std::unique_lock lock(mutex_);
  const auto pins = pins_.try_emplace(sequence_).first;
  ++pins->second;
  lock.unlock();
  return {this, [this, pins](const void*) {
            const std::lock_guard release(mutex_);
            if (--pins->second > 0) return;
            const bool awaited = pins->first < sequence_;
            pins_.erase(pins);
            if (awaited) changed_.notify_all();
          }};
}

Leases::Ticket Leases::TakeTicket() {
  const std::lock_guard lock(mutex_);
  return Ticket{sequence_ + (expecting_ ? 1 : 0)};
}

bool Leases::IsSettledLocked(Ticket ticket) {
  const uint64_t sequence = ValueOf(ticket);
  const absl::Duration now = clock_.Uptime();
  if (now < inherited_until_ || sequence > sequence_) return false;
  if (!pins_.empty() && pins_.begin()->first < sequence) return false;
  // A renewal counts for a client only after the revocations before it, so
  // each revocation waits for no more than the term in which it was sent.
  const auto holds_up = [&](const Unconfirmed& revocation) {
    return revocation.sequence <= sequence && now < revocation.deadline;
  };
  return std::none_of(leases_.begin(), leases_.end(), [&](const auto& entry) {
    const std::deque<Unconfirmed>& unconfirmed = entry.second.unconfirmed;
    return std::any_of(unconfirmed.begin(), unconfirmed.end(), holds_up);
  });
}

bool Leases::IsSettled(Ticket ticket) {
  const std::lock_guard lock(mutex_);
  return IsSettledLocked(ticket);
}

bool Leases::AwaitSettled(Ticket ticket, absl::Duration timeout) {
  // Nothing signals that a lease ran out.
  constexpr absl::Duration kRecheck = absl::Milliseconds(50);
  const absl::Duration end = Clock::System().Uptime() + timeout;
  std::unique_lock lock(mutex_);
  while (!IsSettledLocked(ticket)) {
    const absl::Duration left = end - Clock::System().Uptime();
    if (left <= absl::ZeroDuration()) return false;
    changed_.wait_for(lock,
                      absl::ToChronoNanoseconds(std::min(left, kRecheck)));
  }
  return true;
}

size_t Leases::Count() {
  const std::lock_guard lock(mutex_);
  DropLapsed();
  return leases_.size();
}

absl::Duration Leases::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  absl::Duration last = inherited_until_;
  for (const auto& [id, lease] : leases_) last = std::max(last, lease.expires);
  return std::max(last - clock_.Uptime(), absl::ZeroDuration());
}

}  // namespace keyshred::keystore
