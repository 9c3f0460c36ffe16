// How a node that is not the writer reads shared storage. It reads only commits
// that are durable and marked, and none older than the last that it knows of.

#ifndef KEYSHRED_KEYSTORE_CLUSTER_FOLLOWING_READER_H_
#define KEYSHRED_KEYSTORE_CLUSTER_FOLLOWING_READER_H_

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "keystore/cluster/commit_feed.h"
#include "keystore/draft.h"
#include "keystore/vault.h"

namespace keyshred::keystore {

// Safe from any thread.
class FollowingReader {
 public:
  // Fails unless storage holds custody's vault, as far as its mark.
  static absl::StatusOr<std::unique_ptr<FollowingReader>> Start(
      const VaultParts& parts);

  absl::Status Read(HeadView view);
  const VaultKeys& keys() const { return keys_; }

  // The writer's commits, in order and with none left out.
  void Tell(const CommitNotice& notice);
  // No more follow. Until others do, each read asks custody for its mark.
  void EndOfNotices();

 private:
  FollowingReader(const VaultParts& parts, VaultKeys keys)
      : parts_(parts), keys_(std::move(keys)) {}

  // Sets `unmarked`, and does not call `view`, if it gave up waiting for one.
  absl::Status TryToRead(HeadView view, absl::Duration patience,
                         std::optional<Position>& unmarked);
  absl::StatusOr<Position> OldestToRead();
  absl::StatusOr<Head> Open(absl::string_view sealed);
  absl::Status AwaitMarked(const Position& position, absl::Duration patience);

  const VaultParts parts_;
  const VaultKeys keys_;
  NodeCachePool caches_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Position> told_;
  // Only while notices come, since they say when to forget it.
  std::optional<std::pair<Epoch, crypto::Key>> epoch_key_;
  Epoch told_epoch_{};
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CLUSTER_FOLLOWING_READER_H_
