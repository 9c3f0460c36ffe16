// How the writer tells the other nodes of each commit, once it is marked.

#ifndef KEYSHRED_KEYSTORE_CLUSTER_COMMIT_FEED_H_
#define KEYSHRED_KEYSTORE_CLUSTER_COMMIT_FEED_H_

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include "keystore/head.h"

namespace keyshred::keystore {

struct CommitNotice {
  Position position;
  Epoch epoch{};
  // Tree nodes from before it lead to keys that must be forgotten.
  bool clears_slots = false;
};

// Safe from any thread.
class CommitFeed {
 public:
  // It runs under the feed's lock, so it only queues.
  using Listener = std::function<void(const CommitNotice&)>;
  using Subscription = std::shared_ptr<const void>;

  // Tells of the newest commit, and of each later one until the result is
  // dropped.
  Subscription Subscribe(Listener listener) {
    const std::lock_guard lock(mutex_);
    listener(newest_);
    const auto place = listeners_.insert(listeners_.end(), std::move(listener));
    return {this, [this, place](const void*) {
              const std::lock_guard release(mutex_);
              listeners_.erase(place);
            }};
  }

  void Publish(const CommitNotice& notice) {
    const std::lock_guard lock(mutex_);
    newest_ = notice;
    for (const Listener& listener : listeners_) listener(notice);
  }

 private:
  std::mutex mutex_;
  CommitNotice newest_;
  std::list<Listener> listeners_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CLUSTER_COMMIT_FEED_H_
