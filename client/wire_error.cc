#include "client/wire_error.h"

#include <nlohmann/json.hpp>

#include "absl/strings/cord.h"
#include "keyshred/errors.h"
#include "keyshred/wire/rpc_status.pb.h"

namespace keyshred::client {
namespace {

constexpr const char* kErrorDomain = "keyshred";
constexpr const char* kErrorInfoType =
    "type.googleapis.com/google.rpc.ErrorInfo";
constexpr const char* kRetryInfoType =
    "type.googleapis.com/google.rpc.RetryInfo";

absl::Status ErrorFromParts(int code, absl::string_view reason_name,
                            absl::string_view message) {
  const Reason reason = ReasonFromName(reason_name);
  if (reason != Reason::kNone) return Error(reason, message);
  if (code == 0) return absl::UnknownError(message);
  return {static_cast<absl::StatusCode>(code), message};
}

}  // namespace

std::string ValidUtf8(absl::string_view text) {
  using nlohmann::json;
  return json::parse(json(std::string(text))
                         .dump(-1, ' ', false, json::error_handler_t::replace));
}

v1::Error ToProto(const absl::Status& status) {
  v1::Error error;
  error.set_code(status.raw_code());
  error.set_reason(std::string(ReasonName(ReasonOf(status))));
  error.set_message(ValidUtf8(status.message()));
  return error;
}

absl::Status FromProto(const v1::Error& error) {
  return ErrorFromParts(error.code(), error.reason(), error.message());
}

absl::Status NotRun(absl::Status status) {
  status.SetPayload(kRetryInfoType, absl::Cord());
  return status;
}

bool WasNotRun(const absl::Status& status) {
  return status.GetPayload(kRetryInfoType).has_value();
}

std::string ToErrorDetails(const absl::Status& status) {
  const v1::Error error = ToProto(status);
  wire::ErrorInfo info;
  info.set_reason(error.reason());
  info.set_domain(kErrorDomain);
  wire::RpcStatus details;
  details.set_code(error.code());
  details.set_message(error.message());
  wire::RpcStatus::Detail& detail = *details.add_details();
  detail.set_type_url(kErrorInfoType);
  detail.set_value(info.SerializeAsString());
  if (WasNotRun(status)) details.add_details()->set_type_url(kRetryInfoType);
  return details.SerializeAsString();
}

std::optional<absl::Status> FromErrorDetails(const std::string& details) {
  wire::RpcStatus status;
  if (!status.ParseFromString(details)) return std::nullopt;
  std::optional<absl::Status> error;
  bool not_run = false;
  for (const wire::RpcStatus::Detail& detail : status.details()) {
    wire::ErrorInfo info;
    if (detail.type_url() == kErrorInfoType &&
        info.ParseFromString(detail.value()) && info.domain() == kErrorDomain) {
      error = ErrorFromParts(status.code(), info.reason(), status.message());
    }
    not_run = not_run || detail.type_url() == kRetryInfoType;
  }
  return error && not_run ? NotRun(*error) : error;
}

}  // namespace keyshred::client
