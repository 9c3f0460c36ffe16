// Storage that the nodes of a cluster share. Its own replication stands in for
// the journal, and it lets one node at a time write.

#ifndef KEYSHRED_KEYSTORE_STORAGE_SHARED_STORAGE_H_
#define KEYSHRED_KEYSTORE_STORAGE_SHARED_STORAGE_H_

#include <cstdint>
#include <string>

#include "keystore/storage/storage.h"

namespace keyshred::keystore {

// Who may write. It is kept apart from the keys, and no dump holds it.
struct Term {
  uint64_t number = 0;
  // Empty if nobody holds the term.
  std::string holder;
  // Rises with each renewal.
  uint64_t beat = 0;

  friend bool operator==(const Term&, const Term&) = default;
};

// What a commit builds on.
struct Fence {
  uint64_t term = 0;
  // A key that the batch writes, and its value before.
  absl::string_view key;
  absl::string_view value;
};

// A change is durable, on the synchronous replicas too, once it returns OK.
// After UNAVAILABLE its outcome is unknown, and it may still take effect later.
// Every call returns within seconds, a process that is paused in one holds up
// no other, and neither changes nor terms wait for this process's snapshots.
class SharedStorage : public Storage {
 public:
  virtual absl::StatusOr<Term> ReadTerm() = 0;

  // Begins the term after `seen`. False if the term is no longer as seen.
  virtual absl::StatusOr<bool> TakeTerm(const Term& seen,
                                        const std::string& holder) = 0;

  // False if a later term has begun. An empty `holder` gives the term up.
  virtual absl::StatusOr<bool> RenewTerm(uint64_t number,
                                         const std::string& holder) = 0;

  // As Commit, if the term is the fence's, and its key has the value from
  // before or after `batch`. Otherwise ABORTED, and nothing changes. So a
  // repeat is safe, and a late duplicate undoes nothing.
  virtual absl::Status CommitBehind(const Fence& fence, const Batch& batch) = 0;

  // FAILED_PRECONDITION, with the cause, if a failover or a power loss could
  // undo a commit.
  virtual absl::Status CheckDurable() = 0;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_STORAGE_SHARED_STORAGE_H_
