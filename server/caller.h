// Who is calling, and the rule that says what they may call.

#ifndef KEYSHRED_SERVER_CALLER_H_
#define KEYSHRED_SERVER_CALLER_H_

#include <atomic>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "keyshred/v1/common.pb.h"
#include "keystore/keyring.h"

namespace keyshred::server {

// The actor of the other nodes of a cluster, and the header in which they name
// the actor whose call they pass on.
inline constexpr absl::string_view kNodeActor = "node";
inline constexpr absl::string_view kCallerHeader = "x-keyshred-caller";

struct Caller {
  std::vector<v1::Role> roles;
  keystore::Scope scope;
  // For the ledger and the access log: "owner", or "token:" and the token's id.
  // It names no person, and differs between any two credentials.
  std::string actor;
  absl::Time expires = absl::InfiniteFuture();
  std::atomic<bool> revoked = false;

  // Admin does not imply the other roles here.
  bool HasRole(v1::Role role) const;
  bool IsLimited() const {
    return !scope.tenants.empty() || !scope.categories.empty();
  }
};

// UNAUTHENTICATED once the credential is revoked or has expired.
absl::Status CheckLive(const Caller& caller, absl::Time now);

// `access` is null for a method that has no such option: only nodes may call
// it.
absl::Status Authorize(const Caller& caller, const v1::Access* access);

// "service", "operator" and so on.
std::string RoleText(v1::Role role);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_CALLER_H_
