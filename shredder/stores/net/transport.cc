#include "shredder/stores/net/transport.h"

#include <curl/curl.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"

namespace keyshred::shredder {
namespace {

constexpr int64_t kMaxRequestsInFlight = 64;
constexpr absl::Duration kConnectTimeout = absl::Seconds(10);

absl::StatusOr<std::string> ReadTlsPath(const Catalog& catalog,
                                        const StoreSpec& spec,
                                        absl::string_view key) {
  KS_ASSIGN_OR_RETURN(const std::string path, spec.settings.Text(key, ""));
  return path.empty() ? path : catalog.Path(path);
}

}  // namespace

void CurlCloser::operator()(void* handle) const { curl_easy_cleanup(handle); }

CurlList::CurlList() : list_(nullptr, curl_slist_free_all) {}

void CurlList::Add(const std::string& line) {
  list_.reset(curl_slist_append(list_.release(), line.c_str()));
}

std::vector<std::string> Transport::Keys(std::vector<std::string> others) {
  others.insert(others.end(), {"ca_file", "cert_file", "key_file", "timeout"});
  return others;
}

absl::StatusOr<Transport> Transport::Read(const Catalog& catalog,
                                          const StoreSpec& spec) {
  const Setting& settings = spec.settings;
  Transport transport;
  KS_ASSIGN_OR_RETURN(transport.ca_file, ReadTlsPath(catalog, spec, "ca_file"));
  KS_ASSIGN_OR_RETURN(transport.cert_file,
                      ReadTlsPath(catalog, spec, "cert_file"));
  KS_ASSIGN_OR_RETURN(transport.key_file,
                      ReadTlsPath(catalog, spec, "key_file"));
  KS_ASSIGN_OR_RETURN(transport.proxy, settings.Text("proxy", ""));
  KS_ASSIGN_OR_RETURN(transport.timeout,
                      settings.Duration("timeout", transport.timeout));
  if (transport.timeout < absl::Milliseconds(1)) {
    return settings.Error("'timeout' must be more than zero");
  }
  KS_ASSIGN_OR_RETURN(const int64_t concurrency,
                      settings.Count("concurrency", transport.concurrency));
  if (concurrency > kMaxRequestsInFlight) {
    return settings.Error(
        absl::StrCat("'concurrency' must be from 1 to ", kMaxRequestsInFlight));
  }
  transport.concurrency = concurrency;
  return transport;
}

CurlHandle Transport::Open(const std::string& url) const {
  [[maybe_unused]] static const CURLcode started =
      curl_global_init(CURL_GLOBAL_DEFAULT);
  CurlHandle handle(curl_easy_init());
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_PROXY, proxy.c_str());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                   absl::ToInt64Milliseconds(timeout));
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
                   absl::ToInt64Milliseconds(kConnectTimeout));
  if (!ca_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  }
  if (!cert_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_SSLCERT, cert_file.c_str());
  }
  if (!key_file.empty()) {
    curl_easy_setopt(curl, CURLOPT_SSLKEY, key_file.c_str());
  }
  return handle;
}

absl::Status TransportError(int code) {
  const char* cause = curl_easy_strerror(static_cast<CURLcode>(code));
  switch (code) {
    case CURLE_OK:
      return absl::OkStatus();
    case CURLE_OPERATION_TIMEDOUT:
      return absl::DeadlineExceededError("the store did not answer in time");
    case CURLE_PEER_FAILED_VERIFICATION:
      return absl::FailedPreconditionError(
          "the store's certificate is not trusted, or is for another host; "
          "name its authority in 'ca_file'");
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
      return absl::FailedPreconditionError(cause);
    default:
      return absl::UnavailableError(
          absl::StrCat("cannot reach the store: ", cause));
  }
}

absl::Status ReplyTooLargeError() {
  return absl::OutOfRangeError("the store's reply is too large");
}

std::string CodeInBrackets(absl::string_view code) {
  const bool word = std::all_of(code.begin(), code.end(), [](char c) {
    return absl::ascii_isalpha(c) || c == '_';
  });
  return word && !code.empty() && code.size() <= 64
             ? absl::StrCat(" (", code, ")")
             : "";
}

absl::Status Pause(const Call& call, absl::Duration duration) {
  constexpr absl::Duration kStep = absl::Milliseconds(100);
  for (; duration > absl::ZeroDuration(); duration -= kStep) {
    KS_RETURN_IF_ERROR(call.Continue());
    absl::SleepFor(std::min(duration, kStep));
  }
  return call.Continue();
}

void CheckTls(const StoreSpec& spec, const Url& url,
              std::vector<Finding>& findings) {
  if (!url.IsExposed()) return;
  findings.push_back(
      {Finding::kWarning, spec.settings.where, "plaintext",
       absl::StrCat("store '", spec.name,
                    "' is reached without TLS, so identifiers and credentials "
                    "cross the network in the clear")});
}

}  // namespace keyshred::shredder
