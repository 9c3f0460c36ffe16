#include "server/admission.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/metrics.h"
#include "client/wire_error.h"
#include "server/cluster/node.h"
#include "server/tokens.h"

namespace keyshred::server {
namespace {

constexpr uint64_t kLoggedRefusalsPerSecond = 1000;

}  // namespace

Admission::Admission(Backend& backend, AccessLog& log)
    : backend_(backend),
      log_(log),
      calls_(backend.settings.max_calls_per_second),
      logged_refusals_(kLoggedRefusalsPerSecond) {}

absl::Status Admission::CheckServing() const {
  if (backend_.draining) return ServerIsStopping();
  if (backend_.node != nullptr) return backend_.node->CheckServing();
  return backend_.vault.Read(
      [](keystore::Reader&) { return absl::OkStatus(); });
}

absl::StatusOr<std::shared_ptr<const Caller>> Admission::FromToken(
    absl::string_view token) const {
  if (auto caller = backend_.tokens.FindBySecret(token)) return caller;
  return RefuseStranger("this vault did not issue the token");
}

absl::StatusOr<std::shared_ptr<const Caller>> Admission::FromNode(
    absl::string_view authorization, absl::string_view actor) const {
  const auto node = FromHeader(authorization);
  // The fault is not the caller's, whose own node has checked their token.
  if (!node.ok() || (*node)->actor != kNodeActor) {
    return client::NotRun(
        absl::UnavailableError("this node is not the sender's writer"));
  }
  if (auto caller = backend_.tokens.FindByActor(actor)) return caller;
  return absl::UnauthenticatedError("this vault did not issue the token");
}

absl::Status Admission::RefuseStranger(absl::string_view message) const {
  if (backend_.node != nullptr)
    KS_RETURN_IF_ERROR(backend_.node->CheckInTouch());
  return absl::UnauthenticatedError(message);
}

absl::StatusOr<std::shared_ptr<const Caller>> Admission::FromHeader(
    absl::string_view authorization) const {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "the authorization header must be \"Bearer TOKEN\"");
  }
  return FromToken(authorization.substr(kScheme.size()));
}

absl::Status Admission::Admit(const Caller& caller, const Route& route) {
  if (backend_.stopping) return client::NotRun(ServerIsStopping());
  const Clock& clock = backend_.parts.clock;
  KS_RETURN_IF_ERROR(CheckLive(caller, clock.Now()));
  KS_RETURN_IF_ERROR(Authorize(caller, route.access));
  if (backend_.node != nullptr && &caller != backend_.tokens.owner().get()) {
    KS_RETURN_IF_ERROR(backend_.node->CheckStanding());
  }
  // Leases have a limit of their own, and a busy client must keep its lease.
  if (route.converse || calls_.Admit(caller.actor, clock.Uptime())) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("the caller is over the limit of ",
                   backend_.settings.max_calls_per_second,
                   " calls a second; use batches, or try again shortly"));
}

void Admission::Record(const AccessEntry& entry, bool admitted) {
  metrics::Count("calls_total",
                 {{"method", entry.method},
                  {"code", absl::StatusCodeToString(entry.status.code())}});
  if (admitted ||
      logged_refusals_.Admit(entry.actor, backend_.parts.clock.Uptime())) {
    log_.Append(entry);
  }
}

}  // namespace keyshred::server
