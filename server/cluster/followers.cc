#include "server/cluster/followers.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "keyshred/v1/cluster.pb.h"
#include "keystore/cluster/membership.h"
#include "server/lease_conversation.h"

namespace keyshred::server {
namespace {

constexpr size_t kRecentTokenChanges = 1024;
constexpr absl::Duration kTokenSharingPatience = absl::Seconds(2);

}  // namespace

class Followers::Follower final : public Conversation {
 public:
  Follower(Followers& all, Call& call, Peer peer)
      : all_(all),
        peer_(std::move(peer)),
        commits_(call.vault().membership()->feed().Subscribe(
            [this](const keystore::CommitNotice& notice) { Tell(notice); })),
        lease_(NewLeaseConversation(
            call,
            {[this](const Message& event) { SendLease(event); }, peer_.end})) {
    const std::lock_guard lock(all_.mutex_);
    all_.peers_[&peer_] = 0;
    for (size_t back = all_.recent_.size(); back > 0; --back) {
      all_.Send(peer_, all_.changes_ + 1 - back);
    }
  }

  ~Follower() override {
    const std::lock_guard lock(all_.mutex_);
    all_.peers_.erase(&peer_);
    all_.applied_.notify_all();
  }

  absl::Status Receive(const Message& message) override {
    const auto& request = static_cast<const v1::FollowRequest&>(message);
    if (request.has_lease()) return lease_->Receive(request.lease());
    const std::lock_guard lock(all_.mutex_);
    all_.peers_[&peer_] = request.tokens_applied();
    all_.applied_.notify_all();
    return absl::OkStatus();
  }

 private:
  void Tell(const keystore::CommitNotice& notice) const {
    v1::FollowResponse event;
    auto& commit = *event.mutable_commit();
    commit.set_number(notice.position.number);
    commit.set_hash(notice.position.hash.ToBytes());
    commit.set_epoch(ValueOf(notice.epoch));
    commit.set_clears_slots(notice.clears_slots);
    peer_.send(event);
  }

  void SendLease(const Message& lease) const {
    v1::FollowResponse event;
    *event.mutable_lease() = static_cast<const v1::LeaseResponse&>(lease);
    peer_.send(event);
  }

  Followers& all_;
  const Peer peer_;
  const keystore::CommitFeed::Subscription commits_;
  const std::unique_ptr<Conversation> lease_;
};

void Followers::AddHandlers(Router& router) {
  router.AddConversation<v1::FollowRequest, v1::FollowResponse>(
      "Cluster/Follow", [this](Call& call, Conversation::Peer peer) {
        return std::make_unique<Follower>(*this, call, std::move(peer));
      });
}

void Followers::ShareToken(std::string record) {
  std::unique_lock lock(mutex_);
  if (recent_.size() >= kRecentTokenChanges) recent_.pop_front();
  recent_.push_back(std::move(record));
  const uint64_t change = ++changes_;
  for (const auto& [peer, applied] : peers_) Send(*peer, change);
  applied_.wait_for(
      lock, absl::ToChronoNanoseconds(kTokenSharingPatience), [&] {
        return absl::c_all_of(
            peers_, [&](const auto& peer) { return peer.second >= change; });
      });
}

void Followers::Send(const Conversation::Peer& peer, uint64_t change) {
  v1::FollowResponse event;
  event.mutable_token()->set_number(change);
  event.mutable_token()->set_record(
      recent_[recent_.size() - 1 - (changes_ - change)]);
  peer.send(event);
}

size_t Followers::Count() {
  const std::lock_guard lock(mutex_);
  return peers_.size();
}

}  // namespace keyshred::server
