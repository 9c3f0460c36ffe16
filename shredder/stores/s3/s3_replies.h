// What the S3 API's replies and errors say.

#ifndef KEYSHRED_SHREDDER_STORES_S3_S3_REPLIES_H_
#define KEYSHRED_SHREDDER_STORES_S3_S3_REPLIES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "shredder/stores/net/http.h"

namespace pugi {
class xml_document;
}  // namespace pugi

namespace keyshred::shredder {

struct S3Entry {
  enum Kind { kVersion, kDeleteMarker, kUpload };

  Kind kind = kVersion;
  std::string key;
  std::string id;  // Of the version or the upload.
  uint64_t size = 0;
  bool latest = false;
};

struct S3Page {
  std::vector<S3Entry> entries;
  // The key that the next page may go on with. Empty on the last page.
  std::string next_key;
  std::string next_id;
};

// The code in an error's body, such as "NoSuchKey". Empty if there is none.
std::string S3ErrorCode(const HttpResponse& reply);
absl::Status S3Failure(const HttpResponse& reply);

// For one object, by its error's code. OK if it is gone already.
absl::Status FailureToDelete(const std::string& code);

// Whether the bucket has no such configuration, or the store no such feature.
bool LacksConfiguration(const absl::StatusOr<HttpResponse>& reply);

// Fails unless `root` names its root: a reply of 200 can be cut short, or hold
// an error.
absl::StatusOr<pugi::xml_document> ParseS3Reply(
    const absl::StatusOr<HttpResponse>& reply, absl::string_view root);

absl::StatusOr<S3Page> ParseS3Page(const absl::StatusOr<HttpResponse>& reply,
                                   bool uploads);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_STORES_S3_S3_REPLIES_H_
