#include "server/call.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/names.h"
#include "keystore/tenants.h"
#include "server/settings.h"

namespace keyshred::server {

absl::Status ServerIsStopping() {
  return Error(Reason::kUnreachable, "the vault is stopping");
}

Ref Call::TenantRef(absl::string_view name) const {
  return keystore::TenantRef(
      backend_.vault.naming_key(),
      keystore::OrDefault(name, keystore::kDefaultTenant));
}

absl::Status Call::CheckTenant(absl::string_view name) const {
  if (scope().AllowsTenant(TenantRef(name))) return absl::OkStatus();
  return absl::PermissionDeniedError("the token does not cover this tenant");
}

absl::Status Call::CheckCategory(absl::string_view category) const {
  if (scope().AllowsCategory(
          keystore::OrDefault(category, keystore::kDefaultCategory))) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError("the token does not cover this category");
}

absl::Status Call::CheckAllCategories() const {
  if (scope().categories.empty()) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "this concerns every category, and the token is limited to some");
}

absl::Status Call::CheckBatch(size_t items) const {
  if (items <= settings().max_batch_items) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the batch has ", items,
                                                 " items, and the limit is ",
                                                 settings().max_batch_items));
}

absl::Status Call::CheckAlive() const {
  return backend_.stopping ? ServerIsStopping() : CheckCaller();
}

absl::Status Call::CheckCaller() const {
  const absl::Time now = backend_.parts.clock.Now();
  if (now >= deadline_) {
    return absl::DeadlineExceededError("the call's deadline has passed");
  }
  if (cancelled_) return absl::CancelledError("the caller has gone");
  return CheckLive(*caller_, now);
}

}  // namespace keyshred::server
