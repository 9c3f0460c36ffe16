// What a vault has only as a node of a cluster.

#ifndef KEYSHRED_KEYSTORE_CLUSTER_MEMBERSHIP_H_
#define KEYSHRED_KEYSTORE_CLUSTER_MEMBERSHIP_H_

#include <atomic>
#include <memory>

#include "keystore/cluster/commit_feed.h"
#include "keystore/cluster/following_reader.h"
#include "keystore/cluster/key_cache.h"
#include "keystore/cluster/read_group.h"
#include "keystore/cluster/upstream_lease.h"
#include "keystore/cluster/writer_term.h"

namespace keyshred::keystore {

class Membership {
 public:
  Membership(Vault& vault, absl::string_view node,
             std::unique_ptr<FollowingReader> reader);

  // Safe from any thread: a follower's two halves, and the writer's.
  FollowingReader& reader() { return *reader_; }
  UpstreamLease& upstream() { return upstream_; }
  CommitFeed& feed() { return feed_; }
  KeyCache& key_cache() { return key_cache_; }
  ReadGroup& read_group() { return read_group_; }

  // The newest term that this node has seen. Safe from any thread.
  uint64_t term() const { return term_number_; }

  // Why this node's term has ended for good; its vault must then be opened
  // again. Only once the vault leads.
  absl::Status LostTerm() { return term_->Lost(); }

  // The rest is for Vault. `lead` runs once the term is taken.
  absl::StatusOr<bool> TakeTerm(
      bool only_if_open, absl::FunctionRef<absl::Status(WriterTerm&)> lead);
  void Publish(const Commit& commit);
  absl::Status GiveUpTerm() { return term_->GiveUp(); }

 private:
  const VaultParts parts_;
  const absl::Duration term_length_;
  const std::unique_ptr<FollowingReader> reader_;
  KeyCache key_cache_;
  UpstreamLease upstream_;
  CommitFeed feed_;
  ReadGroup read_group_;
  TermWatch watch_;
  std::unique_ptr<WriterTerm> term_;
  int failures_to_lead_ = 0;
  absl::Duration resting_until_;
  absl::Status rest_cause_;
  std::atomic<uint64_t> term_number_ = 0;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CLUSTER_MEMBERSHIP_H_
