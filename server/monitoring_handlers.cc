// The Monitoring service.

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "crypto/hash.h"
#include "server/case_access.h"
#include "server/metrics.h"
#include "server/router.h"
#include "server/status_link.h"
#include "shredder/cases/records.h"
#include "shredder/cases/views.h"

namespace keyshred::server {
namespace {

std::string StatusPathOf(const Backend& backend, absl::string_view id) {
  const Digest mac = crypto::Mac(
      crypto::DeriveKey(backend.vault.naming_key(), "keyshred status link 1"),
      {id});
  return absl::StrCat(kStatusPath, id, absl::WebSafeBase64Escape(mac.bytes()));
}

absl::StatusOr<v1::StatusLink> GetStatusLink(Call& call,
                                             const v1::CaseRequest& request) {
  KS_ASSIGN_OR_RETURN(const v1::Case view, ViewCaseFor(call, request.case_()));
  v1::StatusLink link;
  link.set_path(StatusPathOf(call.backend(), view.case_()));
  return link;
}

}  // namespace

absl::StatusOr<v1::CaseStatus> FollowStatusLink(Backend& backend,
                                                absl::string_view path) {
  const absl::string_view id =
      absl::StripPrefix(path, kStatusPath).substr(0, 2 * CaseId::kSize);
  if (!crypto::SecretsEqual(path, StatusPathOf(backend, id))) {
    return shredder::NoSuchCase();
  }
  // The link is the right to this one case.
  const Call call(backend, std::make_shared<Caller>(), "",
                  absl::InfiniteFuture());
  KS_ASSIGN_OR_RETURN(const v1::Case view, ViewCaseFor(call, id));
  return shredder::StatusForSubject(view);
}

void AddMonitoringHandlers(Router& router) {
  router.Add("Monitoring/GetMetrics", ReadMetrics, Lane::kLong);
  router.Add("Monitoring/GetStatusLink", GetStatusLink);
}

}  // namespace keyshred::server
