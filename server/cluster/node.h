// This server's part in a cluster. It follows the writer until the term is
// open, and then leads until it stops or loses the term.

#ifndef KEYSHRED_SERVER_CLUSTER_NODE_H_
#define KEYSHRED_SERVER_CLUSTER_NODE_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/cluster/followers.h"
#include "server/cluster/following.h"
#include "server/jobs.h"

namespace keyshred::server {

// Safe from any thread.
class Node {
 public:
  // `begin_work` starts what only the writer does.
  Node(Backend& backend, Router& router, std::function<void()> begin_work);

  // Call it once the server listens.
  void Start();
  // After this, `begin_work` is not called.
  void StopSeekingTerm() { seeker_.Stop(); }
  // Call it when the server has stopped answering.
  void StopFollowing();

  // Whether calls for the writer are answered here.
  bool leading() const { return leading_; }

  // None of these waits. They tell whether this node leads or follows a writer
  // now; whether it may trust its tokens; and whether it can answer calls.
  absl::Status CheckInTouch();
  absl::Status CheckStanding();
  absl::Status CheckServing();

  // Null if this node leads. Waits as long as a change of writer takes.
  absl::StatusOr<std::shared_ptr<WriterLink>> AwaitWriter(const Call& call);

  // The writer's address, as far as this node knows.
  std::string WriterAddress();
  size_t CountFollowers() { return followers_.Count(); }
  void AddWarnings(std::vector<std::string>& lines);

 private:
  absl::Status SeekTerm();
  absl::Status Follow();
  absl::Status Connect();
  absl::Status Probe();
  void SetInTouch(const absl::Status& status);

  Backend& backend_;
  const std::function<void()> begin_work_;
  Followers followers_;
  std::atomic<bool> leading_ = false;

  // These belong to the thread that follows.
  std::shared_ptr<WriterLink> link_;
  std::optional<Following> following_;
  std::string last_lease_;
  absl::Status last_failure_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<WriterLink> writer_;  // Only while in touch.
  absl::Status out_of_touch_ = absl::UnavailableError("it is starting");
  absl::Duration out_of_touch_since_;
  absl::Duration last_read_;

  Jobs seeker_{backend_};
  Jobs follower_{backend_};
};

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_CLUSTER_NODE_H_
