// A follower's connection to the writer of one term.

#ifndef KEYSHRED_SERVER_CLUSTER_WRITER_LINK_H_
#define KEYSHRED_SERVER_CLUSTER_WRITER_LINK_H_

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "client/connection.h"
#include "server/cluster/announcement.h"

namespace keyshred::server {

// Safe from any thread.
class WriterLink : public std::enable_shared_from_this<WriterLink> {
 public:
  // `dir` is this node's data directory.
  static absl::StatusOr<std::shared_ptr<WriterLink>> To(
      const Announcement& writer, const std::string& dir);

  uint64_t term() const { return term_; }
  const std::string& address() const { return address_; }

  // The stream keeps the link alive.
  absl::StatusOr<std::shared_ptr<client::Stream>> Open(
      absl::string_view method, const client::Headers& headers,
      absl::Duration timeout);

  // Ends every stream, and refuses new ones.
  void Cut();

 private:
  WriterLink(const Announcement& writer,
             std::unique_ptr<client::Connection> connection);

  const uint64_t term_;
  const std::string address_;
  const std::unique_ptr<client::Connection> connection_;
  std::mutex mutex_;
  bool cut_ = false;
  std::set<client::Stream*> streams_;
};

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_CLUSTER_WRITER_LINK_H_
