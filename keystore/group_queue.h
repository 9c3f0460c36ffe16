// Work that is cheaper done for many callers at once.

#ifndef KEYSHRED_KEYSTORE_GROUP_QUEUE_H_
#define KEYSHRED_KEYSTORE_GROUP_QUEUE_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace keyshred::keystore {

// Safe from any thread, and has none of its own: the caller that has waited
// longest works for all, one group at a time.
template <typename Job>
class GroupQueue {
 public:
  using Work = absl::FunctionRef<absl::Status(const std::vector<Job*>&)>;

  // Returns the result of some caller's `work`, which began after this call and
  // included `job`.
  absl::Status Run(Job& job, Work work) {
    Waiter self{job};
    std::unique_lock lock(mutex_);
    queue_.push_back(&self);
    self.wake.wait(lock, [&] { return self.done || queue_.front() == &self; });
    if (self.done) return self.status;

    std::vector<Job*> group;
    for (size_t i = 0; i < queue_.size() && i < kMaxGroup; ++i) {
      group.push_back(&queue_[i]->job);
    }
    lock.unlock();
    const absl::Status status = work(group);
    lock.lock();
    for (size_t i = 0; i < group.size(); ++i) {
      Waiter& waiter = *queue_.front();
      waiter.status = status;
      waiter.done = true;
      waiter.wake.notify_one();
      queue_.pop_front();
    }
    if (!queue_.empty()) queue_.front()->wake.notify_one();
    return self.status;
  }

 private:
  static constexpr size_t kMaxGroup = 256;

  struct Waiter {
    Job& job;
    absl::Status status;
    bool done = false;
    std::condition_variable wake;
  };

  std::mutex mutex_;
  std::deque<Waiter*> queue_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_GROUP_QUEUE_H_
