// Lets calls that each need a few keys from the database share one transaction
// and its round trips, as waiting writes share a commit.

#ifndef KEYSHRED_KEYSTORE_CLUSTER_READ_GROUP_H_
#define KEYSHRED_KEYSTORE_CLUSTER_READ_GROUP_H_

#include "keystore/group_queue.h"
#include "keystore/keyring.h"

namespace keyshred::keystore {

// Safe from any thread.
class ReadGroup {
 public:
  using Body = absl::FunctionRef<void(Reader&)>;

  // A larger request would hold up the others.
  static constexpr size_t kMaxKeys = 8;

  // Runs `body`, perhaps on another thread, in a transaction that begins after
  // this call does and has read ahead for `request`.
  absl::Status Read(Vault& vault, const KeyRequest& request, Body body);

 private:
  struct Wanted {
    const KeyRequest& request;
    Body body;
  };

  GroupQueue<Wanted> queue_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CLUSTER_READ_GROUP_H_
