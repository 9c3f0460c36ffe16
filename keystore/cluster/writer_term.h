// The right to write to shared storage. Storage itself refuses the commits of
// an earlier term, so the timing here decides only who gets a turn, and how
// long a former writer may still hand out keys.

#ifndef KEYSHRED_KEYSTORE_CLUSTER_WRITER_TERM_H_
#define KEYSHRED_KEYSTORE_CLUSTER_WRITER_TERM_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "absl/synchronization/notification.h"
#include "keystore/storage/shared_storage.h"
#include "keystore/vault.h"

namespace keyshred::keystore {

// Tells when a term may be taken. It compares no clocks: a term has lapsed once
// this node has seen it unchanged for its whole length. For one thread.
class TermWatch {
 public:
  // `node` is the same each time that this node starts.
  TermWatch(absl::string_view node, absl::Duration length);

  // What this process writes in a term.
  const std::string& holder() const { return holder_; }

  // `term` was read just before `now`.
  bool IsOpen(const Term& term, absl::Duration now);

 private:
  const std::string node_;
  const std::string holder_;
  const absl::Duration length_;
  std::optional<Term> seen_;
  absl::Duration seen_since_;
};

// A term that this node has taken. A thread renews it until it is lost or
// given up. Safe from any thread.
class WriterTerm {
 public:
  // Null if the term is no longer as `seen`.
  static absl::StatusOr<std::unique_ptr<WriterTerm>> Take(
      const VaultParts& parts, const Term& seen, const std::string& holder,
      absl::Duration length);

  ~WriterTerm();

  uint64_t number() const { return number_; }

  // From here on, a renewal also needs custody to belong to `instance`.
  void DependOnCustody(const InstanceId& instance);

  // UNAVAILABLE unless the term was renewed within its length. Never waits.
  absl::Status Check();

  // Why the term has ended for good. OK while it may still be renewed.
  absl::Status Lost();
  // Ends it for good, and returns what Check now says.
  absl::Status Lose(const absl::Status& cause);

  // No node reads past a commit that is not marked. So a writer that has failed
  // to mark for a whole term loses it.
  void NoteMark(const absl::Status& stored);

  // Lets another node take it at once. This one must have stopped serving.
  absl::Status GiveUp();

 private:
  WriterTerm(const VaultParts& parts, uint64_t number, std::string holder,
             absl::Duration length, absl::Duration asked);

  absl::Status Renew();
  void KeepRenewing();
  void StopRenewing();

  const VaultParts parts_;
  const uint64_t number_;
  const std::string holder_;
  const absl::Duration length_;

  std::mutex mutex_;
  absl::Duration ends_;
  std::optional<InstanceId> instance_;
  absl::Status last_renewal_;
  absl::Duration failing_since_ = absl::InfiniteDuration();
  absl::Status lost_;

  absl::Notification stopped_;
  std::thread renewer_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CLUSTER_WRITER_TERM_H_
