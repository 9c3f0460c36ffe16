// What every call passes on its way to a handler, over gRPC or HTTP.

#ifndef KEYSHRED_SERVER_ADMISSION_H_
#define KEYSHRED_SERVER_ADMISSION_H_

#include <memory>

#include "server/access_log.h"
#include "server/router.h"
#include "server/transport/rate_limit.h"

namespace keyshred::server {

// Safe from any thread.
class Admission {
 public:
  Admission(Backend& backend, AccessLog& log);

  Backend& backend() const { return backend_; }

  // Whether the vault can answer calls.
  absl::Status CheckServing() const;

  // The callers may be revoked or expired.
  absl::StatusOr<std::shared_ptr<const Caller>> FromToken(
      absl::string_view token) const;
  absl::StatusOr<std::shared_ptr<const Caller>> FromHeader(
      absl::string_view authorization) const;
  // `actor` is whose call the node passes on.
  absl::StatusOr<std::shared_ptr<const Caller>> FromNode(
      absl::string_view authorization, absl::string_view actor) const;

  // UNAUTHENTICATED, unless this node may have missed the making of a token.
  absl::Status RefuseStranger(absl::string_view message) const;

  // Checks the caller's credential, role and rate.
  absl::Status Admit(const Caller& caller, const Route& route);

  // Counts a call that has ended, and puts it in the access log.
  void Record(const AccessEntry& entry, bool admitted);

 private:
  Backend& backend_;
  AccessLog& log_;
  RateLimit calls_;
  // So that a flood of refused calls cannot push the rest out of the log.
  RateLimit logged_refusals_;
};

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_ADMISSION_H_
