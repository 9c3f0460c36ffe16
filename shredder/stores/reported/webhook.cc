#include "shredder/stores/reported/webhook.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"

namespace keyshred::shredder {

absl::StatusOr<Webhook> Webhook::Open(const StoreContext& context) {
  KS_ASSIGN_OR_RETURN(Transport transport,
                      Transport::Read(context.catalog, context.spec));
  KS_ASSIGN_OR_RETURN(Url url,
                      Url::ParseHttp(context.endpoint.location, "webhook"));
  KS_ASSIGN_OR_RETURN(HttpCredentials credentials,
                      TakeCredentials(context, "token", "Bearer", url));
  KS_ASSIGN_OR_RETURN(WebhookSigner signer,
                      WebhookSigner::Of(context.catalog, context.spec));
  HttpClient http(std::move(transport));
  http.set_credentials(std::move(credentials));
  return Webhook{std::move(url), std::move(signer), std::move(http)};
}

HttpRequest Webhook::Request(const std::string& request_id,
                             std::string body) const {
  auto headers = signer.Headers(request_id, absl::Now(), body);
  return {.method = "POST",
          .url = absl::StrCat(url.Origin(), url.path,
                              url.query.empty() ? "" : "?", url.query),
          .headers = std::move(headers),
          .body = std::move(body)};
}

}  // namespace keyshred::shredder
