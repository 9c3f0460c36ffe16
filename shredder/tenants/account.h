// A tenant with its offboarding record, and how that stands.

#ifndef KEYSHRED_SHREDDER_TENANTS_ACCOUNT_H_
#define KEYSHRED_SHREDDER_TENANTS_ACCOUNT_H_

#include <atomic>
#include <optional>
#include <string>

#include "keyshred/stored/cases.pb.h"
#include "keystore/tenants.h"
#include "shredder/cases/coordinator.h"
#include "shredder/tenants/stages.h"
#include "shredder/tenants/survey.h"

namespace keyshred::shredder::tenants {

inline constexpr uint32_t kOffboardingFormat = 1;
inline constexpr absl::string_view kContactsLabel = "keyshred tenant contacts";

struct Account {
  keystore::Tenant tenant;
  std::string name;
  stored::Offboarding record;  // Empty if it was never a candidate.
};

// NOT_FOUND if the vault has never seen the tenant.
absl::StatusOr<Account> LoadAccount(keystore::Reader& reader, const Ref& ref);

// The tenant's ref at the end of a key in the offboardings' table or its index.
Ref RefAtEndOf(absl::string_view key);

absl::StatusOr<stored::Case> CaseOf(keystore::Reader& reader,
                                    const Account& account);

// Only the contacts are set.
absl::StatusOr<v1::Candidate> ContactsOf(keystore::Reader& reader,
                                         const Account& account);

// Empty unless it has tripped.
absl::StatusOr<std::string> BreakerReason(keystore::Reader& reader);
absl::Status ResetBreaker(keystore::Writer& writer, absl::string_view actor);

// Counts the tenants that left `stage` today. Empty if it has no cap.
std::string DailyCapKey(absl::Time now, Stage stage);

// Unmet, and then what holds up every tenant: the breaker, the day's cap and
// the pause of all erasures.
absl::StatusOr<std::string> Awaited(keystore::Reader& reader,
                                    const Rules& rules,
                                    const stored::Offboarding& record);

absl::StatusOr<v1::Offboarding> View(keystore::Reader& reader,
                                     const Rules& rules,
                                     const Account& account);

// One piece of work on an account, as it was when the work began.
struct Job {
  Coordinator& coordinator;
  const Rules& rules;
  const Account& account;
  const std::atomic<bool>* cancelled = nullptr;
  OpenStores* stores = nullptr;
};

}  // namespace keyshred::shredder::tenants

#endif  // KEYSHRED_SHREDDER_TENANTS_ACCOUNT_H_
