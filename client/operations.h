// Waiting for the steps of one gRPC call, on the caller's own thread.

#ifndef KEYSHRED_CLIENT_OPERATIONS_H_
#define KEYSHRED_CLIENT_OPERATIONS_H_

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <array>
#include <utility>

#include "absl/time/time.h"

namespace keyshred::client {

inline gpr_timespec DeadlineIn(absl::Duration timeout) {
  if (timeout > absl::Hours(24 * 365)) {
    return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  }
  return gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_nanos(absl::ToInt64Nanoseconds(timeout), GPR_TIMESPAN));
}

// A queue on which each kind of operation is pending at most once.
class Operations {
 public:
  enum Kind { kWrite, kRead, kFinish, kKinds };

  ~Operations() {
    queue_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
    }
  }

  grpc::CompletionQueue* queue() { return &queue_; }

  void* Begin(Kind kind) {
    states_[kind] = {.pending = true};
    return &states_[kind];
  }

  void Interrupt() { alarm_.Set(&queue_, DeadlineIn({}), &alarm_); }

  // False at the timeout. A wait that has one also ends at an interruption.
  bool Await(Kind kind, absl::Duration timeout = absl::InfiniteDuration()) {
    const gpr_timespec deadline = DeadlineIn(timeout);
    while (states_[kind].pending) {
      if (timeout != absl::InfiniteDuration() &&
          std::exchange(interrupted_, false)) {
        return false;
      }
      void* tag = nullptr;
      bool ok = false;
      if (queue_.AsyncNext(&tag, &ok, deadline) !=
          grpc::CompletionQueue::GOT_EVENT) {
        return false;
      }
      if (tag == &alarm_) {
        interrupted_ = true;
      } else {
        *static_cast<State*>(tag) = {.ok = ok};
      }
    }
    return true;
  }

  bool Succeeds(Kind kind) { return Await(kind) && states_[kind].ok; }

 private:
  struct State {
    bool pending = false;
    bool ok = false;
  };

  grpc::CompletionQueue queue_;
  std::array<State, kKinds> states_;
  grpc::Alarm alarm_;
  bool interrupted_ = false;
};

}  // namespace keyshred::client

#endif  // KEYSHRED_CLIENT_OPERATIONS_H_
