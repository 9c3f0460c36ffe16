#include "server/router.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace keyshred::server {

WarningSource WarningsFromVault(
    absl::StatusOr<std::vector<std::string>> (*read)(keystore::Reader&)) {
  return [read](Backend& backend) -> absl::StatusOr<std::vector<std::string>> {
    absl::StatusOr<std::vector<std::string>> warnings;
    KS_RETURN_IF_ERROR(backend.vault.Read([&](keystore::Reader& reader) {
      return (warnings = read(reader)).status();
    }));
    return warnings;
  };
}

Route& Router::NewRoute(absl::string_view name, Lane lane,
                        const Message& request, const Message& response) {
  const auto* method =
      google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(
          "keyshred.v1." + absl::StrReplaceAll(name, {{"/", "."}}));
  Route& route = routes_.emplace_back();
  if (method == nullptr || method->input_type() != request.GetDescriptor() ||
      method->output_type() != response.GetDescriptor()) {
    mismatch_.Update(absl::InternalError(
        absl::StrCat("the API has no method ", name, " of these types")));
    return route;
  }
  route.name = std::string(name);
  route.method = method;
  route.request_type = &request;
  route.response_type = &response;
  route.lane = lane;
  if (method->options().HasExtension(v1::access)) {
    route.access = &method->options().GetExtension(v1::access);
  }
  return route;
}

absl::Status Router::Check() const {
  KS_RETURN_IF_ERROR(mismatch_);
  for (const Route& route : routes_) {
    const bool streams =
        route.method->client_streaming() || route.method->server_streaming();
    if (streams != (route.unary == nullptr)) {
      return absl::InternalError(absl::StrCat(
          route.method->full_name(), " has the wrong kind of handler"));
    }
  }
  return absl::OkStatus();
}

}  // namespace keyshred::server
