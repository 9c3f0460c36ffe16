// Taking tenants that may be leaving into offboarding.

#ifndef KEYSHRED_SHREDDER_TENANTS_CANDIDATES_H_
#define KEYSHRED_SHREDDER_TENANTS_CANDIDATES_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "keyshred/v1/tenants.pb.h"
#include "shredder/cases/coordinator.h"

namespace keyshred::shredder::tenants {

inline constexpr int kMaxCandidates = 10'000;

absl::StatusOr<v1::OffboardingList> SubmitCandidates(
    Coordinator& coordinator, absl::string_view actor,
    const v1::SubmitCandidatesRequest& request);

}  // namespace keyshred::shredder::tenants

#endif  // KEYSHRED_SHREDDER_TENANTS_CANDIDATES_H_
