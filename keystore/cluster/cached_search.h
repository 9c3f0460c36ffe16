// One request for keys, answered from a node's cache as far as it can be.

#ifndef KEYSHRED_KEYSTORE_CLUSTER_CACHED_SEARCH_H_
#define KEYSHRED_KEYSTORE_CLUSTER_CACHED_SEARCH_H_

#include <optional>
#include <vector>

#include "keystore/cluster/key_cache.h"

namespace keyshred::keystore {

// The cache only ever says yes. Every refusal comes from storage.
class CachedSearch {
 public:
  CachedSearch(KeyCache& cache, const Scope& scope, const KeyRequest& request,
               absl::Time now);

  bool IsComplete() const { return names_.empty() && ids_.empty(); }
  // What must be read from storage.
  KeyRequest Rest() const { return {names_, ids_, for_data_keys_}; }
  // `rest` answers Rest(). The result answers the whole request.
  IssuedKeys Finish(IssuedKeys rest) &&;

 private:
  using Hits = std::vector<std::optional<IssuedKey>>;

  KeyCache& cache_;
  const KeyCache::Stamp stamp_;
  const bool for_data_keys_;
  Hits current_;
  Hits by_id_;
  std::vector<KeyName> names_;
  std::vector<KeyId> ids_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CLUSTER_CACHED_SEARCH_H_
