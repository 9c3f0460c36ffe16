#include "keystore/cluster/cached_search.h"

#include <utility>

namespace keyshred::keystore {

CachedSearch::CachedSearch(KeyCache& cache, const Scope& scope,
                           const KeyRequest& request, absl::Time now)
    : cache_(cache),
      stamp_(cache.stamp()),
      for_data_keys_(request.for_data_keys) {
  const auto look_up = [&](const auto& wanted, Hits& hits, auto& missing) {
    hits.reserve(wanted.size());
    for (const auto& one : wanted) {
      std::optional<IssuedKey>& key = hits.emplace_back(cache.Find(one));
      if (key && scope.AllowsTenant(key->tenant_ref) &&
          scope.AllowsCategory(key->category) && now < key->expires &&
          (key->data_keys_released || !for_data_keys_)) {
        continue;
      }
      key.reset();
      missing.push_back(one);
    }
  };
  look_up(request.current, current_, names_);
  look_up(request.by_id, by_id_, ids_);
}

IssuedKeys CachedSearch::Finish(IssuedKeys rest) && {
  using Results = std::vector<absl::StatusOr<IssuedKey>>;
  const auto merge = [&](Hits& hits, Results& read, bool named) {
    Results all;
    all.reserve(hits.size());
    size_t next = 0;
    for (std::optional<IssuedKey>& hit : hits) {
      if (hit) {
        all.emplace_back(*std::move(hit));
        continue;
      }
      const auto& key = all.emplace_back(std::move(read[next]));
      if (key.ok()) cache_.Add(stamp_, *key, named ? &names_[next] : nullptr);
      ++next;
    }
    return all;
  };
  return {std::move(rest.pin), merge(current_, rest.current, true),
          merge(by_id_, rest.by_id, false)};
}

}  // namespace keyshred::keystore
