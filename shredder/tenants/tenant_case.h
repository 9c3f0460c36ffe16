// A tenant's case. It is an ordinary case of the kind "tenant", with the same
// ledger entries and receipt, but the coordinator never runs it: sanitizer.h
// opens a case for each subject, and sums them up.

#ifndef KEYSHRED_SHREDDER_TENANTS_TENANT_CASE_H_
#define KEYSHRED_SHREDDER_TENANTS_TENANT_CASE_H_

#include "shredder/tenants/account.h"
#include "shredder/tenants/edit.h"

namespace keyshred::shredder::tenants {

// What the tenant's case and its line in the erasure log are filed under.
inline keystore::SubjectId WholeTenant(const Account& account) {
  return account.tenant.Subject(kTenantIdentity, account.name);
}

absl::Status OpenTenantCase(Edit& edit);

// Gives the case the state and the obstacle of its offboarding.
absl::Status ShowWaitInTenantCase(Edit& edit);

absl::Status CancelTenantCase(Edit& edit);

// The point of no return.
absl::Status StartTenantCase(Edit& edit);

}  // namespace keyshred::shredder::tenants

#endif  // KEYSHRED_SHREDDER_TENANTS_TENANT_CASE_H_
