#include "server/caller.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace keyshred::server {

bool Caller::HasRole(v1::Role role) const {
  return std::find(roles.begin(), roles.end(), role) != roles.end();
}

absl::Status CheckLive(const Caller& caller, absl::Time now) {
  if (caller.revoked) {
    return absl::UnauthenticatedError("the token was revoked");
  }
  if (now >= caller.expires) {
    return absl::UnauthenticatedError("the token has expired");
  }
  return absl::OkStatus();
}

absl::Status Authorize(const Caller& caller, const v1::Access* access) {
  if (access == nullptr) {
    return caller.actor == kNodeActor
               ? absl::OkStatus()
               : absl::PermissionDeniedError(
                     "only the vault's nodes may call this method");
  }
  const auto& roles = access->roles();
  if (!caller.HasRole(v1::ROLE_ADMIN) &&
      std::none_of(roles.begin(), roles.end(), [&](int role) {
        return caller.HasRole(static_cast<v1::Role>(role));
      })) {
    std::string message = "this needs a token with the role ";
    for (const int role : roles) {
      absl::StrAppend(&message, RoleText(static_cast<v1::Role>(role)), " or ");
    }
    return absl::PermissionDeniedError(message + "admin");
  }
  if (access->whole_vault() && caller.IsLimited()) {
    return absl::PermissionDeniedError(
        "this concerns the whole vault, and the token is limited to some "
        "tenants or categories");
  }
  return absl::OkStatus();
}

std::string RoleText(v1::Role role) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Role_Name(role), "ROLE_"));
}

}  // namespace keyshred::server
