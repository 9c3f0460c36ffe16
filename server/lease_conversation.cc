#include "server/lease_conversation.h"

#include <optional>
#include <utility>

#include "keyshred/v1/leases.pb.h"

namespace keyshred::server {
namespace {

keystore::LeaseChannel ChannelTo(const Conversation::Peer& peer) {
  return {.revoke =
              [&peer](const keystore::Revocation& revocation) {
                v1::LeaseResponse event;
                auto& out = *event.mutable_revocation();
                out.set_sequence(revocation.sequence);
                out.set_everything(revocation.everything);
                for (const KeyId& id : revocation.keys)
                  out.add_key_ids(id.ToBytes());
                peer.send(event);
              },
          .grant =
              [&peer](const LeaseId& id, uint64_t ask, absl::Duration duration,
                      uint64_t sequence) {
                v1::LeaseResponse event;
                auto& out = *event.mutable_grant();
                out.set_lease(id.ToBytes());
                out.set_ask(ask);
                out.set_duration_ms(absl::ToInt64Milliseconds(duration));
                out.set_sequence(sequence);
                peer.send(event);
              }};
}

class LeaseConversation final : public Conversation {
 public:
  LeaseConversation(Call& call, Peer peer)
      : leases_(call.vault().leases()),
        holder_(call.actor()),
        peer_(std::move(peer)) {}

  ~LeaseConversation() override {
    if (lease_) leases_.Detach(*lease_);
  }

  absl::Status Receive(const Message& message) override {
    const auto& request = static_cast<const v1::LeaseRequest&>(message);
    if (const auto earlier = LeaseId::FromBytes(request.replaces())) {
      leases_.Release(*earlier, holder_);
    }
    if (request.release()) {
      if (lease_) leases_.Release(*lease_, holder_);
      peer_.end(absl::OkStatus());
      return absl::OkStatus();
    }
    if (lease_) leases_.Confirm(*lease_, request.applied());
    if (request.ask() == 0) return absl::OkStatus();
    if (lease_) return leases_.Renew(*lease_, request.ask());
    KS_ASSIGN_OR_RETURN(
        lease_, leases_.Grant(holder_, request.ask(), ChannelTo(peer_)));
    return absl::OkStatus();
  }

 private:
  keystore::Leases& leases_;
  const std::string holder_;
  const Peer peer_;
  std::optional<LeaseId> lease_;
};

}  // namespace

std::unique_ptr<Conversation> NewLeaseConversation(Call& call,
                                                   Conversation::Peer peer) {
  return std::make_unique<LeaseConversation>(call, std::move(peer));
}

}  // namespace keyshred::server
