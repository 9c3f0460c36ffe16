// Waiting for cases, also through a change of the cluster's writer.

#ifndef KEYSHRED_CLIENT_CASE_WAIT_H_
#define KEYSHRED_CLIENT_CASE_WAIT_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "keyshred/v1/erasure.pb.h"

namespace keyshred::client {

// Calls Erasure/GetCases.
using GetCasesCall =
    absl::FunctionRef<absl::StatusOr<v1::CaseList>(const v1::GetCasesRequest&)>;

// The cases once all are verified, blocked, failed or cancelled, or as they are
// after `patience`.
absl::StatusOr<v1::CaseList> AwaitCases(absl::Span<const std::string> ids,
                                        absl::Duration patience,
                                        GetCasesCall get);

}  // namespace keyshred::client

#endif  // KEYSHRED_CLIENT_CASE_WAIT_H_
