// What operators do about offboarding.

#ifndef KEYSHRED_SHREDDER_TENANTS_ACTIONS_H_
#define KEYSHRED_SHREDDER_TENANTS_ACTIONS_H_

#include "shredder/tenants/account.h"

namespace keyshred::shredder::tenants {

absl::StatusOr<v1::Offboarding> EraseTenant(
    Coordinator& coordinator, absl::string_view actor,
    const v1::EraseTenantRequest& request);

absl::StatusOr<v1::Offboarding> Steer(
    Coordinator& coordinator, absl::string_view actor,
    const v1::SteerOffboardingRequest& request);

// The same through a tenant's case that has not begun, within a transaction.
absl::Status SteerByCase(Coordinator& coordinator, keystore::Writer& writer,
                         absl::string_view actor, const stored::Case& erasure,
                         v1::SteerOffboardingRequest::Action action);

// For a subject's case that is cancelled. Its tenant's export may have left the
// subject out, so it is dropped, and the offboarding waits for a new one.
absl::Status RedoExportAfter(Coordinator& coordinator, keystore::Writer& writer,
                             absl::string_view actor,
                             const stored::Case& cancelled);

absl::StatusOr<v1::Offboarding> ViewTenant(keystore::Reader& reader,
                                           absl::string_view name);

}  // namespace keyshred::shredder::tenants

#endif  // KEYSHRED_SHREDDER_TENANTS_ACTIONS_H_
