// The changes that are made to a tenant's account.

#ifndef KEYSHRED_SHREDDER_TENANTS_EDIT_H_
#define KEYSHRED_SHREDDER_TENANTS_EDIT_H_

#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "absl/functional/function_ref.h"
#include "shredder/tenants/account.h"

namespace keyshred::shredder::tenants {

// One transaction's changes to one account. Call Save last.
struct Edit {
  // Writes the ledger entry "tenant.`event`".
  absl::Status Record(absl::string_view event, nlohmann::json fields);
  absl::Status Record(absl::string_view event);

  // Also restricts the keys, and opens, starts or cancels the case.
  absl::Status Enter(Stage stage);

  // Ends the wait and the report of an earlier failure.
  void Succeed();

  absl::Status SetContacts(const v1::Candidate& candidate);
  // Stops the offboarding for those of `reasons` that are new.
  absl::Status AskForReview(const std::vector<std::string>& reasons);
  // Destroys the export's key, if there is one.
  absl::Status DropExport();
  // Notes a failure for the breaker, which may trip.
  absl::Status CountFailure(const std::string& kind);
  // Forgets all but how to clean the archive.
  absl::Status Forget();
  // Ends the offboarding, or dismisses the candidate.
  absl::Status Reactivate();

  absl::Status Save();

  Coordinator& coordinator;
  keystore::Writer& writer;
  absl::string_view actor;
  const Rules& rules;
  Account& account;
  stored::Offboarding& record = account.record;
};

// Loads, changes and saves within the caller's transaction, or in its own.
using EditBody = absl::FunctionRef<absl::Status(Edit&)>;
absl::Status EditAccount(Coordinator& coordinator, keystore::Writer& writer,
                         absl::string_view actor, const Ref& ref,
                         EditBody body);

absl::Status EditAccount(Coordinator& coordinator, absl::string_view actor,
                         const Ref& ref, EditBody body);

}  // namespace keyshred::shredder::tenants

#endif  // KEYSHRED_SHREDDER_TENANTS_EDIT_H_
