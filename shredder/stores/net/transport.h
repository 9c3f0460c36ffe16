// How a store is reached: TLS, time limits and concurrency, on libcurl.

#ifndef KEYSHRED_SHREDDER_STORES_NET_TRANSPORT_H_
#define KEYSHRED_SHREDDER_STORES_NET_TRANSPORT_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "shredder/stores/net/url.h"
#include "shredder/stores/store.h"

struct curl_slist;

namespace keyshred::shredder {

// The most that is read of one reply.
inline constexpr size_t kMaxReplyBytes = size_t{64} << 20;

struct CurlCloser {
  void operator()(void* handle) const;
};
using CurlHandle = std::unique_ptr<void, CurlCloser>;

// Headers or recipients, as libcurl takes them.
class CurlList {
 public:
  CurlList();
  void Add(const std::string& line);
  curl_slist* get() const { return list_.get(); }

 private:
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> list_;
};

struct Transport {
  // `others`, and the keys of a store that Read knows.
  static std::vector<std::string> Keys(std::vector<std::string> others);
  static absl::StatusOr<Transport> Read(const Catalog& catalog,
                                        const StoreSpec& spec);

  // A handle for `url` that verifies the peer, follows no redirect, and
  // ignores proxies named in the environment.
  CurlHandle Open(const std::string& url) const;

  std::string ca_file;  // Replaces the system's authorities.
  std::string cert_file;
  std::string key_file;
  std::string proxy;
  absl::Duration timeout = absl::Seconds(30);  // Of one request.
  size_t concurrency = 8;                      // Requests in flight.
};

// The status for a CURLcode.
absl::Status TransportError(int code);
absl::Status ReplyTooLargeError();

// " (code)" if `code` is one word such as "NoSuchBucket", or else nothing. The
// rest of a store's error can quote identifiers.
std::string CodeInBrackets(absl::string_view code);

// Sleeps, unless the call ends first.
absl::Status Pause(const Call& call, absl::Duration duration);

// Adds a warning if `url` is exposed.
void CheckTls(const StoreSpec& spec, const Url& url,
              std::vector<Finding>& findings);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_STORES_NET_TRANSPORT_H_
