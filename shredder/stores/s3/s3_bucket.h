// The calls of the S3 API that erasing needs, for one bucket.

#ifndef KEYSHRED_SHREDDER_STORES_S3_S3_BUCKET_H_
#define KEYSHRED_SHREDDER_STORES_S3_S3_BUCKET_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shredder/stores/net/http.h"
#include "shredder/stores/s3/s3_access.h"
#include "shredder/stores/s3/s3_replies.h"

namespace keyshred::shredder {

// What can keep a version from being deleted now.
struct S3Protection {
  std::optional<absl::Time> locked_until;
  bool legal_hold = false;
  bool replicating = false;
};

class S3Bucket {
 public:
  // It may delete what is on the page.
  using PageVisitor = absl::FunctionRef<absl::Status(S3Page&)>;

  S3Bucket(S3Access access, Transport transport);

  const S3Access& access() const { return access_; }

  // Reads the credentials anew, since session tokens are replaced.
  absl::Status RefreshCredentials();

  // Every version and delete marker at the places, and perhaps others.
  absl::Status ListVersions(const Call& call,
                            absl::Span<const Pattern::Place> places,
                            PageVisitor visit);

  // The unfinished uploads whose keys are `wanted`.
  absl::Status ListUploads(const Call& call,
                           absl::FunctionRef<bool(const std::string&)> wanted,
                           PageVisitor visit);

  absl::StatusOr<bool> HasObjectLock(const Call& call);

  // The names of the buckets that this one replicates to.
  absl::StatusOr<std::set<std::string>> ReplicaBuckets(const Call& call);

  // One for each version.
  absl::StatusOr<std::vector<S3Protection>> Protections(
      const Call& call, const std::vector<S3Entry>& versions);

  // One status for each entry. What is gone already counts as deleted.
  absl::StatusOr<std::vector<absl::Status>> Delete(
      const Call& call, const std::vector<S3Entry>& entries);

  // For objects that fit in memory.
  absl::Status Put(const Call& call, absl::string_view key, std::string bytes);
  absl::StatusOr<std::string> Get(const Call& call, absl::string_view key);

  // Fetches a piece at a time. The arguments must outlive the result.
  ByteSource Content(const Call& call, const S3Entry& version);

 private:
  using Query = std::map<std::string, std::string>;

  HttpRequest Request(std::string method, absl::string_view key,
                      const Query& query, std::string body = "") const;
  HttpRequest RequestFor(std::string method, const S3Entry& entry) const;
  absl::Status FollowPages(const Call& call, Query query, bool exact,
                           const absl::StatusOr<HttpResponse>& first,
                           PageVisitor visit);
  absl::Status DeleteVersions(const Call& call,
                              const std::vector<S3Entry>& entries,
                              absl::Span<const size_t> indexes,
                              std::vector<absl::Status>& statuses);

  const S3Access access_;
  const size_t concurrency_;
  HttpClient http_;
};

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_STORES_S3_S3_BUCKET_H_
