// One call's search of a bucket for its tasks' versions, markers and uploads.

#ifndef KEYSHRED_SHREDDER_STORES_S3_S3_SEARCH_H_
#define KEYSHRED_SHREDDER_STORES_S3_S3_SEARCH_H_

#include <map>
#include <string>
#include <vector>

#include "shredder/stores/s3/s3_bucket.h"
#include "shredder/stores/tally.h"

namespace keyshred::shredder {

// Its arguments must outlive it.
class S3Search {
 public:
  // With `protectable`, each version is asked for its lock and its replication.
  S3Search(const Call& call, const Catalog& catalog, const Target& target,
           Tasks tasks, S3Bucket& bucket, bool protectable);

  absl::Status Count(Outcomes& outcomes);
  absl::Status Remove(Outcomes& outcomes);
  absl::Status Read(ItemVisitor visit);

 private:
  struct Hit {
    S3Entry entry;
    std::vector<Claim> claims;
    S3Protection protection;
  };
  using HitVisitor = absl::FunctionRef<absl::Status(std::vector<Hit>&)>;

  absl::Status Walk(HitVisitor visit);
  absl::Status Protect(const std::string& next_key, std::vector<Hit>& hits);

  const Call& call_;
  const Pattern& pattern_;
  const Tasks tasks_;
  const Claims claims_;
  S3Bucket& bucket_;
  const bool protectable_;
  // Of the key at the end of the last page.
  std::vector<Hit> held_markers_;
  std::map<std::string, S3Protection> protected_keys_;
};

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_STORES_S3_S3_SEARCH_H_
