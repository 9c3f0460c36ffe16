// Group commit, and the order that makes a commit safe: journal, mark, storage,
// revocations, and only then the answer. In a cluster, storage takes the
// journal's turn.

#ifndef KEYSHRED_KEYSTORE_ENGINE_H_
#define KEYSHRED_KEYSTORE_ENGINE_H_

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "keystore/draft.h"
#include "keystore/group_queue.h"
#include "keystore/vault.h"

namespace keyshred::keystore {

class WriterTerm;

// A vault serves for at most this long after it last saw that it owns custody.
inline constexpr absl::Duration kOwnerTerm = absl::Seconds(5);

// Safe from any thread, and has none of its own: one of the waiting writers
// commits for all.
class Engine {
 public:
  using Body = absl::FunctionRef<absl::Status(Draft&)>;

  // `head` is the one in storage. The first write must begin an epoch. Reads
  // go on for `owner_term` after custody was last seen to be ours or, in a
  // cluster, while `term` holds.
  static absl::StatusOr<std::unique_ptr<Engine>> Start(
      const VaultParts& parts, Head head, absl::Duration owner_term,
      WriterTerm* term);

  // Before any other thread uses the engine. `published` hears of each commit
  // once it is visible, and before `leases` do.
  void ReportTo(Leases& leases, std::function<void(const Commit&)> published) {
    leases_ = &leases;
    published_ = std::move(published);
  }

  absl::Status Read(HeadView view);
  absl::Status Write(Body body);

  // OK if this instance owned custody less than `max_age` ago.
  absl::Status CheckOwner(absl::Duration max_age);

  // Why the last commit failed. It is tried again before any other.
  absl::Status WriteProblem();

  const VaultParts& parts() const { return parts_; }
  const VaultKeys& keys() const { return keys_; }
  const InstanceId& instance() const { return instance_; }

 private:
  struct Waiter {
    Body body;
    absl::Status status;
  };
  struct Version {
    std::string sealed;
    Head head;
  };
  using VersionPtr = std::shared_ptr<const Version>;

  Engine(const VaultParts& parts, VersionPtr version, VaultKeys keys,
         absl::Duration owner_term, WriterTerm* term);

  absl::Status AwaitCurrent(const Version& version);
  absl::Status CommitGroup(const std::vector<Waiter*>& group);
  absl::Status FinishPending();
  absl::Status Publish(Commit& commit);
  absl::Status MakeDurable(const Commit& commit);
  absl::Status CommitShared(const Commit& commit);

  const VaultParts parts_;
  const InstanceId instance_;
  const VaultKeys keys_;
  const absl::Duration owner_term_;
  WriterTerm* const term_;
  Leases* leases_ = nullptr;
  std::function<void(const Commit&)> published_;
  NodeCachePool caches_;

  GroupQueue<Waiter> queue_;
  // These two belong to the writer that commits.
  crypto::Key epoch_key_ = crypto::Key::Random();
  std::optional<Commit> pending_;

  std::mutex mutex_;
  std::condition_variable advanced_;
  VersionPtr current_;
  VersionPtr next_;  // Storage may already show it.
  absl::Duration owner_seen_ = -absl::InfiniteDuration();
  absl::Status write_problem_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_ENGINE_H_
