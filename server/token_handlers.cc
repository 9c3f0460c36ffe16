#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/proto_time.h"
#include "base/time_text.h"
#include "keyshred/v1/admin.pb.h"
#include "keystore/names.h"
#include "keystore/tenants.h"
#include "server/paging.h"
#include "server/router.h"
#include "server/settings.h"
#include "server/tables.h"
#include "server/tokens.h"

namespace keyshred::server {
namespace {

constexpr absl::Duration kDefaultTokenLife = absl::Hours(90 * 24);
constexpr absl::Duration kLongestTokenLife = absl::Hours(3650 * 24);
constexpr absl::Duration kTokenExpiryNotice = absl::Hours(7 * 24);
constexpr int kMaxTokenScopeItems = 1000;

absl::StatusOr<v1::Token> DescribeToken(keystore::Reader& reader,
                                        const stored::Token& token) {
  v1::Token view;
  view.set_id(absl::BytesToHexString(token.id()));
  view.set_name(token.name());
  const absl::Time expires = absl::FromUnixMicros(token.expires());
  view.set_state(token.revoked()           ? v1::Token::STATE_REVOKED
                 : reader.now() >= expires ? v1::Token::STATE_EXPIRED
                                           : v1::Token::STATE_ACTIVE);
  *view.mutable_roles() = token.roles();
  for (const std::string& bytes : token.tenants()) {
    const Ref ref = Ref::FromBytes(bytes).value_or(Ref());
    KS_ASSIGN_OR_RETURN(const auto tenant, keystore::FindTenant(reader, ref));
    KS_ASSIGN_OR_RETURN(*view.add_tenants(),
                        tenant ? keystore::TenantName(*tenant) : ref.ToHex());
  }
  *view.mutable_categories() = token.categories();
  SetTime(absl::FromUnixMicros(token.created()), view.mutable_created());
  SetTime(expires, view.mutable_expires());
  if (!token.certificate_name().empty()) {
    view.set_certificate_name(token.certificate_name());
  }
  return view;
}

absl::StatusOr<v1::Token> DescribeToken(Call& call,
                                        const stored::Token& token) {
  absl::StatusOr<v1::Token> view;
  KS_RETURN_IF_ERROR(call.vault().Read([&](keystore::Reader& reader) {
    return (view = DescribeToken(reader, token)).status();
  }));
  return view;
}

absl::StatusOr<stored::Token> DraftToken(
    const Call& call, const v1::CreateTokenRequest& request) {
  stored::Token token;
  KS_RETURN_IF_ERROR(keystore::CheckIdentifier("name", request.name()));
  token.set_name(request.name());
  if (request.roles().empty()) {
    return absl::InvalidArgumentError("a token needs a role");
  }
  for (const int role :
       std::set(request.roles().begin(), request.roles().end())) {
    if (role == v1::ROLE_UNSPECIFIED || !v1::Role_IsValid(role)) {
      return absl::InvalidArgumentError("there is no such role");
    }
    token.add_roles(role);
  }
  if (request.tenants_size() + request.categories_size() >
      kMaxTokenScopeItems) {
    return absl::InvalidArgumentError(absl::StrCat("a token names at most ",
                                                   kMaxTokenScopeItems,
                                                   " tenants and categories"));
  }
  for (const std::string& tenant : request.tenants()) {
    KS_RETURN_IF_ERROR(keystore::CheckIdentifier("tenant", tenant));
    token.add_tenants(call.TenantRef(tenant).ToBytes());
  }
  for (const std::string& category : request.categories()) {
    KS_RETURN_IF_ERROR(keystore::CheckLabel("category", category));
    token.add_categories(category);
  }
  const absl::Duration life =
      request.has_ttl() ? DurationOf(request.ttl()) : kDefaultTokenLife;
  if (life <= absl::ZeroDuration() || life > kLongestTokenLife) {
    return absl::InvalidArgumentError("ttl must be above zero and at most 10y");
  }
  const absl::Time now = call.vault().clock().Now();
  token.set_created(absl::ToUnixMicros(now));
  token.set_expires(absl::ToUnixMicros(now + life));
  if (!request.certificate_name().empty()) {
    KS_RETURN_IF_ERROR(keystore::CheckIdentifier("certificate name",
                                                 request.certificate_name()));
    if (call.settings().tls_client_ca.empty()) {
      return absl::FailedPreconditionError(
          "the server asks for no certificates; set tls_client_ca first");
    }
    token.set_certificate_name(request.certificate_name());
  }
  return token;
}

absl::StatusOr<v1::Token> CreateToken(Call& call,
                                      const v1::CreateTokenRequest& request) {
  KS_ASSIGN_OR_RETURN(stored::Token token, DraftToken(call, request));
  // A token holds refs. Only the tenant's own record knows its name.
  KS_RETURN_IF_ERROR(call.vault().Write([&](keystore::Writer& writer) {
    for (const std::string& tenant : request.tenants()) {
      KS_RETURN_IF_ERROR(keystore::EnsureTenant(writer, tenant).status());
    }
    return absl::OkStatus();
  }));
  KS_ASSIGN_OR_RETURN(std::string secret,
                      call.backend().tokens.Create(call.actor(), token));
  KS_ASSIGN_OR_RETURN(v1::Token view, DescribeToken(call, token));
  if (!secret.empty()) view.set_token(std::move(secret));
  call.MarkSecret();
  return view;
}

absl::StatusOr<v1::ListTokensResponse> ListTokens(
    Call& call, const v1::ListTokensRequest& request) {
  v1::ListTokensResponse page;
  KS_RETURN_IF_ERROR(call.vault().Read([&](keystore::Reader& reader) {
    const auto add = [&](absl::string_view,
                         absl::string_view value) -> absl::StatusOr<bool> {
      stored::Token token;
      KS_RETURN_IF_ERROR(keystore::ParseRecord(value, token));
      KS_ASSIGN_OR_RETURN(*page.add_tokens(), DescribeToken(reader, token));
      return true;
    };
    auto next = ScanPage(call, reader, tables::kTokens, request.page_size(),
                         request.page_token(), add);
    page.set_next_page_token(next.value_or(""));
    return next.status();
  }));
  return page;
}

absl::StatusOr<v1::Token> RevokeToken(Call& call,
                                      const v1::RevokeTokenRequest& request) {
  const auto id = TokenId::FromHex(request.id());
  if (!id) {
    return absl::InvalidArgumentError(
        "a token's id is 16 hex digits; `keyshred token list` shows them");
  }
  KS_ASSIGN_OR_RETURN(const stored::Token token,
                      call.backend().tokens.Revoke(call.actor(), *id));
  return DescribeToken(call, token);
}

// Tokens that were made to be brief are left out.
absl::StatusOr<std::vector<std::string>> ExpiringTokens(Backend& backend) {
  std::vector<std::string> lines;
  KS_ASSIGN_OR_RETURN(const auto tokens, ReadTokens(backend.vault));
  const absl::Time now = backend.parts.clock.Now();
  for (const stored::Token& token : tokens) {
    const absl::Time expires = absl::FromUnixMicros(token.expires());
    if (!token.revoked() && now < expires &&
        expires - now < kTokenExpiryNotice &&
        absl::Microseconds(token.expires() - token.created()) >
            2 * kTokenExpiryNotice) {
      lines.push_back(absl::StrCat("token ", absl::BytesToHexString(token.id()),
                                   " expires at ", Rfc3339(expires)));
    }
  }
  return lines;
}

}  // namespace

void AddTokenHandlers(Router& router) {
  router.Add("Admin/CreateToken", CreateToken);
  router.Add("Admin/ListTokens", ListTokens);
  router.Add("Admin/RevokeToken", RevokeToken);
  router.AddWarnings(ExpiringTokens);
}

}  // namespace keyshred::server
