// A follower's side of one Cluster/Follow call.

#ifndef KEYSHRED_SERVER_CLUSTER_FOLLOWING_H_
#define KEYSHRED_SERVER_CLUSTER_FOLLOWING_H_

#include <memory>
#include <optional>
#include <string>

#include "server/call.h"
#include "server/cluster/writer_link.h"

namespace keyshred::v1 {
class FollowResponse;
class LeaseResponse;
}  // namespace keyshred::v1

namespace keyshred::server {

// For one thread.
class Following {
 public:
  // `earlier_lease` is handed back once no key from it is in any hand.
  Following(Backend& backend, std::shared_ptr<client::Stream> stream,
            std::string earlier_lease);
  ~Following();

  // Sends what is due and takes the next message, waiting only briefly. After
  // an error the call is over: DEADLINE_EXCEEDED if the writer fell silent.
  absl::Status Step();

  // Empty until it is granted.
  const std::string& lease() const { return lease_; }

  // Nothing on this node may hold a key or a lease any more.
  void HandBack();

 private:
  void SendWhatIsDue(absl::Duration now);
  absl::Status Apply(const v1::FollowResponse& event);
  absl::Status Apply(const v1::LeaseResponse& event);

  Backend& backend_;
  keystore::Membership& member_;
  const std::shared_ptr<client::Stream> stream_;
  std::string earlier_lease_;
  std::string lease_;

  uint64_t asks_ = 0;
  absl::Duration asked_;
  // Infinite while an ask is open.
  absl::Duration next_ask_ = -absl::InfiniteDuration();
  uint64_t confirmed_ = 0;
  // Since when this node's clients have owed a confirmation.
  std::optional<absl::Duration> owed_since_;
};

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_CLUSTER_FOLLOWING_H_
