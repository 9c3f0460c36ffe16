#include "shredder/stores/net/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <deque>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/bytes.h"
#include "base/metrics.h"
#include "base/status.h"
#include "crypto/random.h"

namespace keyshred::shredder {
namespace {

constexpr int kThrottledAttempts = 5;
constexpr absl::Duration kLongestWaitInCall = absl::Seconds(10);
constexpr absl::Duration kLongestRetryAfter = absl::Hours(1);

// One request on its way.
class HttpTransfer {
 public:
  HttpTransfer(const Transport& transport, const HttpCredentials& credentials,
               const HttpRequest& request, size_t index)
      : index_(index),
        max_reply_(request.max_reply),
        handle_(transport.Open(request.url)) {
    Describe(request);
    Authenticate(credentials);
    curl_easy_setopt(curl(), CURLOPT_HTTPHEADER, headers_.get());
    curl_easy_setopt(curl(), CURLOPT_WRITEFUNCTION, &Receive);
    curl_easy_setopt(curl(), CURLOPT_WRITEDATA, this);
  }

  CURL* curl() const { return handle_.get(); }
  size_t index() const { return index_; }

  absl::Duration RetryAfter() const {
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl(), CURLINFO_RETRY_AFTER, &seconds);
    return std::min(absl::Seconds(seconds), kLongestRetryAfter);
  }

  absl::StatusOr<HttpResponse> Finish(CURLcode result) {
    if (result == CURLE_WRITE_ERROR) return ReplyTooLargeError();
    KS_RETURN_IF_ERROR(TransportError(result));
    long code = 0;
    curl_easy_getinfo(curl(), CURLINFO_RESPONSE_CODE, &code);
    HttpResponse response{.code = static_cast<int>(code),
                          .body = std::move(body_)};
    curl_header* header = nullptr;
    while ((header = curl_easy_nextheader(curl(), CURLH_HEADER, -1, header))) {
      response.headers[absl::AsciiStrToLower(header->name)] = header->value;
    }
    return response;
  }

 private:
  static size_t Receive(char* bytes, size_t, size_t size, void* self) {
    auto& transfer = *static_cast<HttpTransfer*>(self);
    if (transfer.body_.size() + size > transfer.max_reply_) return 0;
    transfer.body_.append(bytes, size);
    return size;
  }

  void Describe(const HttpRequest& request) {
    curl_easy_setopt(curl(), CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl(), CURLOPT_USERAGENT, "keyshred");
    curl_easy_setopt(curl(), CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "HEAD") curl_easy_setopt(curl(), CURLOPT_NOBODY, 1L);
    if (!request.body.empty() || request.method == "POST" ||
        request.method == "PUT") {
      curl_easy_setopt(curl(), CURLOPT_POSTFIELDSIZE_LARGE,
                       static_cast<curl_off_t>(request.body.size()));
      curl_easy_setopt(curl(), CURLOPT_POSTFIELDS, request.body.data());
    }
    for (const auto& [name, value] : request.headers) AddHeader(name, value);
  }

  void Authenticate(const HttpCredentials& credentials) {
    if (!credentials.header.empty()) {
      AddHeader(credentials.header, credentials.token.Reveal());
    }
    if (credentials.user.empty()) return;
    std::string password(credentials.password.Reveal());
    curl_easy_setopt(curl(), CURLOPT_USERNAME, credentials.user.c_str());
    curl_easy_setopt(curl(), CURLOPT_PASSWORD, password.c_str());
    crypto::Wipe(password);
    if (!credentials.sigv4.empty()) {
      curl_easy_setopt(curl(), CURLOPT_AWS_SIGV4, credentials.sigv4.c_str());
    }
  }

  // A value ends at a line break, so that it cannot add a header.
  void AddHeader(absl::string_view name, absl::string_view value) {
    std::string line =
        absl::StrCat(name, ": ", value.substr(0, value.find_first_of("\r\n")));
    headers_.Add(line);
    crypto::Wipe(line);
  }

  const size_t index_;
  const size_t max_reply_;
  CurlList headers_;
  CurlHandle handle_;
  std::string body_;
};

// From half to all of 200 ms, 400 ms, 800 ms and so on.
absl::Duration ThrottleBackoff(int attempts) {
  const double share =
      0.5 + static_cast<double>(FromBigEndian(crypto::RandomBytes(1))) / 512;
  return absl::Milliseconds(100 << attempts) * share;
}

}  // namespace

// One call of SendAll.
class HttpClient::Batch {
 public:
  Batch(HttpClient& client, absl::Span<const HttpRequest> requests)
      : client_(client),
        requests_(requests),
        results_(requests.size()),
        attempts_(requests.size()),
        width_(client.transport_.concurrency) {
    for (size_t i = 0; i < requests.size(); ++i) queue_.push_back(i);
  }

  std::vector<absl::StatusOr<HttpResponse>> Run(const Call& call) {
    while (!running_.empty() || (!queue_.empty() && failure_.ok())) {
      if (absl::Status status = call.Continue(); !status.ok()) {
        failure_ = std::move(status);
        break;
      }
      StartMore();
      if (!Collect()) curl_multi_poll(multi(), nullptr, 0, 100, nullptr);
    }
    for (const auto& [curl, transfer] : running_) {
      curl_multi_remove_handle(multi(), curl);
      queue_.push_back(transfer->index());
    }
    for (const size_t index : queue_) results_[index] = failure_;
    return std::move(results_);
  }

 private:
  CURLM* multi() {
    if (client_.multi_ == nullptr) client_.multi_.reset(curl_multi_init());
    return client_.multi_.get();
  }

  void StartMore() {
    const absl::Duration wait = client_.quiet_until_ - absl::Now();
    if (wait > kLongestWaitInCall) {
      failure_.Update(absl::ResourceExhaustedError(absl::StrCat(
          "the store asks for no requests for another ",
          absl::FormatDuration(absl::Ceil(wait, absl::Seconds(1))))));
    }
    if (wait > absl::ZeroDuration() || !failure_.ok()) return;
    for (; !queue_.empty() && running_.size() < width_; queue_.pop_front()) {
      auto transfer = std::make_unique<HttpTransfer>(
          client_.transport_, client_.credentials_, requests_[queue_.front()],
          queue_.front());
      CURL* curl = transfer->curl();
      curl_multi_add_handle(multi(), curl);
      running_[curl] = std::move(transfer);
    }
  }

  // Returns whether any transfer ended.
  bool Collect() {
    int count = 0;
    bool ended = false;
    curl_multi_perform(multi(), &count);
    while (const CURLMsg* message = curl_multi_info_read(multi(), &count)) {
      CURL* curl = message->easy_handle;
      Settle(*running_[curl], message->data.result);
      curl_multi_remove_handle(multi(), curl);
      running_.erase(curl);
      ended = true;
    }
    return ended;
  }

  void Settle(HttpTransfer& transfer, CURLcode code) {
    const size_t index = transfer.index();
    absl::StatusOr<HttpResponse>& result = results_[index];
    result = transfer.Finish(code);
    failure_.Update(result.status());
    if (!result.ok() || (result->code != 429 && result->code != 503)) return;
    metrics::Count("store_throttles_total");
    const int attempts = ++attempts_[index];
    width_ = std::max<size_t>(1, width_ / 2);
    client_.quiet_until_ =
        std::max({client_.quiet_until_, absl::Now() + transfer.RetryAfter(),
                  absl::Now() + ThrottleBackoff(attempts)});
    if (attempts < kThrottledAttempts && requests_[index].repeatable) {
      queue_.push_front(index);
    } else {
      failure_.Update(result->Status());
    }
  }

  HttpClient& client_;
  const absl::Span<const HttpRequest> requests_;
  std::vector<absl::StatusOr<HttpResponse>> results_;
  std::vector<int> attempts_;
  std::deque<size_t> queue_;
  std::map<CURL*, std::unique_ptr<HttpTransfer>> running_;
  size_t width_;
  absl::Status failure_;
};

std::string HttpResponse::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

absl::Status HttpResponse::Status(absl::string_view word) const {
  if (ok()) return absl::OkStatus();
  const std::string message =
      absl::StrCat("the store answered HTTP ", code, CodeInBrackets(word));
  if (code >= 300 && code < 400) {
    return absl::FailedPreconditionError(absl::StrCat(
        message, "; redirects are not followed, so correct the location"));
  }
  if (code == 401 || code == 403) return absl::PermissionDeniedError(message);
  if (code == 404) return absl::NotFoundError(message);
  if (code == 409) return absl::AbortedError(message);
  if (code == 429) return absl::ResourceExhaustedError(message);
  if (code == 408 || (code >= 500 && code != 501)) {
    return absl::UnavailableError(message);
  }
  return absl::FailedPreconditionError(message);
}

absl::StatusOr<HttpCredentials> TakeCredentials(const StoreContext& context,
                                                absl::string_view token_name,
                                                absl::string_view scheme,
                                                Url& url) {
  const std::string& password = context.endpoint.password;
  HttpCredentials credentials{.user = url.user,
                              .password = crypto::Secret::CopyOf(
                                  password.empty() ? url.password : password)};
  crypto::Wipe(url.password);
  if (url.user.empty() && !password.empty()) {
    return absl::InvalidArgumentError(
        "a password needs a user in the location, as in https://USER@HOST");
  }
  if (context.is_copy) return credentials;
  KS_ASSIGN_OR_RETURN(
      std::string token,
      ReadSecret(context.catalog, context.spec.settings, token_name));
  if (token.empty()) return credentials;
  std::string value = absl::StrCat(scheme, " ", token);
  credentials.header = "authorization";
  credentials.token = crypto::Secret::CopyOf(value);
  crypto::Wipe(value);
  crypto::Wipe(token);
  return credentials;
}

void HttpClient::MultiCloser::operator()(void* multi) const {
  curl_multi_cleanup(multi);
}

HttpClient::HttpClient(Transport transport)
    : transport_(std::move(transport)) {}

absl::StatusOr<HttpResponse> HttpClient::Send(const Call& call,
                                              HttpRequest request) {
  return std::move(SendAll(call, {std::move(request)}).front());
}

std::vector<absl::StatusOr<HttpResponse>> HttpClient::SendAll(
    const Call& call, absl::Span<const HttpRequest> requests) {
  return Batch(*this, requests).Run(call);
}

}  // namespace keyshred::shredder
