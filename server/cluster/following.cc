#include "server/cluster/following.h"

#include <algorithm>
#include <utility>

#include "keyshred/v1/cluster.pb.h"
#include "keystore/cluster/membership.h"
#include "server/tokens.h"

namespace keyshred::server {
namespace {

constexpr absl::Duration kFollowingStep = absl::Milliseconds(50);
constexpr absl::Duration kLongestRenewalPause = absl::Seconds(1);

absl::Status MalformedEvent() {
  return absl::InternalError("the writer sent a malformed message");
}

}  // namespace

Following::Following(Backend& backend, std::shared_ptr<client::Stream> stream,
                     std::string earlier_lease)
    : backend_(backend),
      member_(*backend.vault.membership()),
      stream_(std::move(stream)),
      earlier_lease_(std::move(earlier_lease)),
      asked_(backend.parts.clock.Uptime()) {}

Following::~Following() { member_.reader().EndOfNotices(); }

absl::Status Following::Step() {
  const absl::Duration now = backend_.parts.clock.Uptime();
  if (asks_ > 0 || stream_->AwaitConnection(kFollowingStep)) {
    SendWhatIsDue(now);
    // Nothing signals that clients have confirmed, and most do at once.
    const absl::Duration wait =
        owed_since_ ? (now - *owed_since_) / 4 + absl::Microseconds(200)
                    : kFollowingStep;
    if (stream_->AwaitReply(std::min(wait, kFollowingStep))) {
      v1::FollowResponse event;
      KS_ASSIGN_OR_RETURN(const bool received, stream_->Receive(event));
      return received ? Apply(event)
                      : absl::UnavailableError("the writer ended the lease");
    }
  }
  const bool answer_is_due =
      asks_ == 0 || next_ask_ == absl::InfiniteDuration();
  return answer_is_due && now > asked_ + backend_.vault.options().term
             ? absl::DeadlineExceededError("the writer does not answer")
             : absl::OkStatus();
}

void Following::SendWhatIsDue(absl::Duration now) {
  v1::FollowRequest request;
  if (now >= next_ask_) {
    request.mutable_lease()->set_ask(++asks_);
    asked_ = now;
    next_ask_ = absl::InfiniteDuration();
  }
  if (!lease_.empty()) {
    const auto progress = member_.upstream().Advance();
    if (std::exchange(confirmed_, progress.applied) != progress.applied) {
      request.mutable_lease()->set_applied(confirmed_);
      owed_since_.reset();
    }
    if (progress.earlier_lease_is_over && !earlier_lease_.empty()) {
      request.mutable_lease()->set_replaces(std::exchange(earlier_lease_, {}));
    }
    owed_since_ = progress.waiting ? std::optional(owed_since_.value_or(now))
                                   : std::nullopt;
  }
  if (request.has_lease()) stream_->Send(request);
}

absl::Status Following::Apply(const v1::FollowResponse& event) {
  if (event.has_lease()) return Apply(event.lease());
  if (event.has_commit()) {
    const auto& commit = event.commit();
    const auto hash = Digest::FromBytes(commit.hash());
    if (!hash) return MalformedEvent();
    member_.reader().Tell({{commit.number(), *hash},
                           Epoch{commit.epoch()},
                           commit.clears_slots()});
  } else if (event.has_token()) {
    stored::Token token;
    if (!token.ParseFromString(event.token().record())) return MalformedEvent();
    backend_.tokens.Remember(token);
    v1::FollowRequest applied;
    applied.set_tokens_applied(event.token().number());
    stream_->Send(applied);
  }
  return absl::OkStatus();
}

absl::Status Following::Apply(const v1::LeaseResponse& event) {
  keystore::UpstreamLease& upstream = member_.upstream();
  if (event.has_revocation()) {
    keystore::Revocation revocation{
        event.revocation().sequence(), {}, event.revocation().everything()};
    for (const std::string& bytes : event.revocation().key_ids()) {
      const auto id = KeyId::FromBytes(bytes);
      if (!id) return MalformedEvent();
      revocation.keys.push_back(*id);
    }
    upstream.Revoke(std::move(revocation));
    return absl::OkStatus();
  }
  const auto& grant = event.grant();
  if (grant.ask() != asks_ || grant.lease().empty()) return MalformedEvent();
  const absl::Duration duration = absl::Milliseconds(grant.duration_ms());
  if (std::exchange(lease_, grant.lease()).empty()) {
    upstream.Begin(asked_, duration, grant.sequence());
  } else {
    upstream.Extend(asked_, duration);
  }
  next_ask_ = asked_ + std::min(duration / 10, kLongestRenewalPause);
  return absl::OkStatus();
}

void Following::HandBack() {
  if (lease_.empty()) return;
  v1::FollowRequest request;
  request.mutable_lease()->set_replaces(earlier_lease_);
  request.mutable_lease()->set_release(true);
  stream_->Send(request);
  v1::FollowResponse ignored;
  while (stream_->AwaitReply(absl::Seconds(1)) &&
         stream_->Receive(ignored).value_or(false)) {
  }
}

}  // namespace keyshred::server
