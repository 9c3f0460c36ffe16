// Resuming and cancelling a case of any kind. A tenant's case is steered
// through its offboarding.

#ifndef KEYSHRED_SHREDDER_TENANTS_ANY_CASE_H_
#define KEYSHRED_SHREDDER_TENANTS_ANY_CASE_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "keyshred/v1/erasure.pb.h"

namespace keyshred::shredder {

class Coordinator;

absl::Status ResumeCase(Coordinator& coordinator, absl::string_view actor,
                        const v1::ResumeCaseRequest& request);

// Leaves the subject as if the case had never been. May be repeated.
absl::Status CancelCase(Coordinator& coordinator, absl::string_view actor,
                        const v1::CaseRequest& request);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_TENANTS_ANY_CASE_H_
