// A webhook's address, and what authenticates the requests to it.

#ifndef KEYSHRED_SHREDDER_STORES_REPORTED_WEBHOOK_H_
#define KEYSHRED_SHREDDER_STORES_REPORTED_WEBHOOK_H_

#include <string>

#include "shredder/stores/net/http.h"
#include "shredder/stores/reported/webhook_signer.h"

namespace keyshred::shredder {

struct Webhook {
  // Does not connect yet.
  static absl::StatusOr<Webhook> Open(const StoreContext& context);

  // Signed as of now, so send it soon.
  HttpRequest Request(const std::string& request_id, std::string body) const;

  Url url;
  WebhookSigner signer;
  HttpClient http;
};

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_STORES_REPORTED_WEBHOOK_H_
