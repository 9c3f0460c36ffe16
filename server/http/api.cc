#include "server/http/api.h"

#include <optional>

#include "absl/strings/escaping.h"
#include "crypto/random.h"

namespace keyshred::server {
namespace {

constexpr absl::Duration kHttpCallTime = absl::Minutes(5);

const Route* FindUnaryRoute(const Router& router, absl::string_view name) {
  for (const Route& route : router.routes()) {
    if (route.unary && route.name == name) return &route;
  }
  return nullptr;
}

}  // namespace

Route::Reply Api::Invoke(absl::string_view method,
                         const std::string& request) const {
  const Route* const route = FindUnaryRoute(router, method);
  if (route == nullptr) return absl::NotFoundError("there is no such method");
  std::optional<Call> call;
  Route::Reply reply = [&]() -> Route::Reply {
    KS_RETURN_IF_ERROR(caller.status());
    KS_RETURN_IF_ERROR(admission.Admit(**caller, *route));
    const std::unique_ptr<Message> parsed(route->request_type->New());
    if (!parsed->ParseFromString(request)) {
      return absl::InvalidArgumentError("the request is not valid");
    }
    Backend& backend = admission.backend();
    call.emplace(backend, *caller,
                 absl::BytesToHexString(crypto::RandomBytes(8)),
                 backend.parts.clock.Now() + kHttpCallTime);
    return route->unary(*call, *parsed);
  }();
  Record(method, reply.status(), call ? &*call : nullptr);
  return reply;
}

bool Api::Allows(absl::string_view method) const {
  const Route* const route = FindUnaryRoute(router, method);
  return route != nullptr && caller.ok() &&
         Authorize(**caller, route->access).ok();
}

void Api::Record(absl::string_view method, const absl::Status& status,
                 const Call* call) const {
  AccessEntry entry{.time = admission.backend().parts.clock.Now(),
                    .peer = peer,
                    .method = method,
                    .status = status};
  if (caller.ok()) entry.actor = (*caller)->actor;
  if (call != nullptr) entry.request_id = call->request_id();
  admission.Record(entry, call != nullptr);
}

}  // namespace keyshred::server
