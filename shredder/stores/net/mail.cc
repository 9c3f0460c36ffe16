#include "shredder/stores/net/mail.h"

#include <curl/curl.h>

#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "shredder/stores/net/transport.h"

namespace keyshred::shredder {

bool IsMailAddress(absl::string_view text) {
  constexpr size_t kMaxAddressBytes = 254;
  const size_t at = text.find('@');
  return at != text.npos && at > 0 && at + 1 < text.size() &&
         at == text.rfind('@') && text.size() <= kMaxAddressBytes &&
         absl::c_all_of(text, [](char c) {
           return absl::ascii_isgraph(c) &&
                  !absl::StrContains("<>(),;:\\\"", c);
         });
}

absl::Status SendMail(const StoreContext& context,
                      const std::set<std::string>& to,
                      const std::string& subject, const std::string& text) {
  KS_ASSIGN_OR_RETURN(const Url url, Url::Parse(context.endpoint.location));
  KS_ASSIGN_OR_RETURN(const Transport transport,
                      Transport::Read(context.catalog, context.spec));
  KS_ASSIGN_OR_RETURN(const std::string from,
                      context.spec.settings.Text("from"));
  KS_ASSIGN_OR_RETURN(const std::string user,
                      context.spec.settings.Text("user", url.user));
  const CurlHandle handle = transport.Open(url.Origin());
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "smtp,smtps");
  if (url.IsExposed())
    curl_easy_setopt(curl, CURLOPT_USE_SSL, long{CURLUSESSL_ALL});
  if (!user.empty()) {
    const std::string& password =
        url.password.empty() ? context.endpoint.password : url.password;
    curl_easy_setopt(curl, CURLOPT_USERNAME, user.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, password.c_str());
  }
  CurlList recipients;
  for (const std::string& address : to) recipients.Add(address);
  CurlList headers;
  headers.Add("From: " + from);
  headers.Add("To: " + absl::StrJoin(to, ", "));
  headers.Add("Subject: " + subject);
  headers.Add(absl::FormatTime("Date: %a, %d %b %Y %H:%M:%S +0000", absl::Now(),
                               absl::UTCTimeZone()));
  headers.Add("Auto-Submitted: auto-generated");
  const std::unique_ptr<curl_mime, decltype(&curl_mime_free)> mime(
      curl_mime_init(curl), curl_mime_free);
  curl_mimepart* part = curl_mime_addpart(mime.get());
  curl_mime_data(part, text.data(), text.size());
  curl_mime_type(part, "text/plain; charset=utf-8");
  curl_mime_encoder(part, "quoted-printable");
  curl_easy_setopt(curl, CURLOPT_MAIL_FROM, from.c_str());
  curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients.get());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_MIMEPOST, mime.get());
  const CURLcode result = curl_easy_perform(curl);
  long code = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
  return result != CURLE_OK && code >= 400
             ? absl::FailedPreconditionError(
                   absl::StrCat("the mail server refused it with code ", code))
             : TransportError(result);
}

}  // namespace keyshred::shredder
