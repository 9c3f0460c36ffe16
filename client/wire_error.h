// Errors as the API carries them. The server uses these too.

#ifndef KEYSHRED_CLIENT_WIRE_ERROR_H_
#define KEYSHRED_CLIENT_WIRE_ERROR_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "keyshred/v1/common.pb.h"

namespace keyshred::client {

// Bytes that are not UTF-8 become U+FFFD. Protobuf refuses a whole message over
// one string that has any.
std::string ValidUtf8(absl::string_view text);

// For one item of a batch.
v1::Error ToProto(const absl::Status& status);
// Never OK.
absl::Status FromProto(const v1::Error& error);

// Marks the error of a call that was refused before any of it ran, so that the
// client may send it to another node. It travels as a google.rpc.RetryInfo.
absl::Status NotRun(absl::Status status);
bool WasNotRun(const absl::Status& status);

// For a whole call: the `error_details` of a grpc::Status, which hold a
// google.rpc.Status with an ErrorInfo.
std::string ToErrorDetails(const absl::Status& status);
// Empty if the error is not the vault's, and so the transport's.
std::optional<absl::Status> FromErrorDetails(const std::string& details);

}  // namespace keyshred::client

#endif  // KEYSHRED_CLIENT_WIRE_ERROR_H_
