#include "server/tokens.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/time_text.h"
#include "crypto/hash.h"
#include "crypto/random.h"
#include "keystore/ledger.h"
#include "server/tables.h"

namespace keyshred::server {
namespace {

// Lets scanners for leaked secrets recognize a token.
constexpr absl::string_view kTokenPrefix = "kst1_";
constexpr size_t kTokenSecretBytes = 32;

std::string TokenActor(const stored::Token& token) {
  return "token:" + absl::BytesToHexString(token.id());
}

Digest TokenDigest(const stored::Token& token) {
  return Digest::FromBytes(token.digest()).value_or(Digest());
}

absl::Status SaveToken(keystore::Writer& writer, absl::string_view type,
                       absl::string_view actor, const stored::Token& token) {
  writer.Put(absl::StrCat(tables::kTokens, token.id()), token);
  std::vector<std::string> roles;
  for (const int role : token.roles()) {
    roles.push_back(RoleText(static_cast<v1::Role>(role)));
  }
  std::vector<std::string> tenants;
  for (const std::string& ref : token.tenants()) {
    tenants.push_back(absl::BytesToHexString(ref));
  }
  return keystore::AppendToLedger(
             writer, type, actor,
             {{"token", absl::BytesToHexString(token.id())},
              {"roles", roles},
              {"tenants", tenants},
              {"categories", token.categories()},
              {"expires", Rfc3339(absl::FromUnixMicros(token.expires()))}})
      .status();
}

}  // namespace

absl::StatusOr<std::vector<stored::Token>> ReadTokens(keystore::Vault& vault) {
  std::vector<stored::Token> tokens;
  KS_RETURN_IF_ERROR(vault.Read([&](keystore::Reader& reader) {
    return reader.Scan(tables::kTokens, "",
                       [&](absl::string_view,
                           absl::string_view value) -> absl::StatusOr<bool> {
                         KS_RETURN_IF_ERROR(keystore::ParseRecord(
                             value, tokens.emplace_back()));
                         return true;
                       });
  }));
  return tokens;
}

Tokens::Tokens(keystore::Vault& vault)
    : vault_(vault),
      digest_key_(
          crypto::DeriveKey(vault.naming_key(), "keyshred token digest 1")) {
  auto owner = std::make_shared<Caller>();
  owner->roles = {v1::ROLE_ADMIN};
  owner->actor = "owner";
  owner_ = std::move(owner);
}

absl::Status Tokens::Load() {
  const std::lock_guard lock(changing_);
  KS_ASSIGN_OR_RETURN(const auto tokens, ReadTokens(vault_));
  // A certificate's name passes from a revoked token to a live one.
  for (const bool revoked : {true, false}) {
    for (const stored::Token& token : tokens) {
      if (token.revoked() == revoked) Remember(token);
    }
  }
  return absl::OkStatus();
}

void Tokens::AdmitNodes(absl::string_view secret) {
  auto node = std::make_shared<Caller>();
  node->actor = std::string(kNodeActor);
  const std::lock_guard lock(mutex_);
  by_digest_[SecretDigest(secret)] = std::move(node);
}

Digest Tokens::SecretDigest(absl::string_view secret) const {
  return crypto::Mac(digest_key_, {"secret", secret});
}

Digest Tokens::CertificateDigest(absl::string_view name) const {
  return crypto::Mac(digest_key_, {"certificate", name});
}

std::shared_ptr<Caller> Tokens::Find(const Digest& digest) {
  const std::shared_lock lock(mutex_);
  const auto found = by_digest_.find(digest);
  return found == by_digest_.end() ? nullptr : found->second;
}

std::shared_ptr<const Caller> Tokens::FindBySecret(absl::string_view secret) {
  return Find(SecretDigest(secret));
}

std::shared_ptr<const Caller> Tokens::FindByCertificate(
    absl::string_view name) {
  return Find(CertificateDigest(name));
}

std::shared_ptr<const Caller> Tokens::FindByActor(absl::string_view actor) {
  if (actor == owner_->actor) return owner_;
  const std::shared_lock lock(mutex_);
  const auto found = by_actor_.find(actor);
  return found == by_actor_.end() ? nullptr : found->second;
}

bool Tokens::IsLive(const Caller* caller) const {
  return caller != nullptr && CheckLive(*caller, vault_.clock().Now()).ok();
}

void Tokens::Remember(const stored::Token& token) {
  auto caller = std::make_shared<Caller>();
  for (const int role : token.roles()) {
    caller->roles.push_back(static_cast<v1::Role>(role));
  }
  for (const std::string& ref : token.tenants()) {
    caller->scope.tenants.push_back(Ref::FromBytes(ref).value_or(Ref()));
  }
  caller->scope.categories.assign(token.categories().begin(),
                                  token.categories().end());
  caller->actor = TokenActor(token);
  caller->expires = absl::FromUnixMicros(token.expires());
  const std::lock_guard lock(mutex_);
  caller = by_actor_.try_emplace(TokenActor(token), caller).first->second;
  if (token.revoked()) caller->revoked = true;
  // A certificate's name may have had other tokens, which have ended.
  std::shared_ptr<Caller>& known = by_digest_[TokenDigest(token)];
  if (!IsLive(known.get())) known = std::move(caller);
}

absl::StatusOr<std::string> Tokens::Create(absl::string_view actor,
                                           stored::Token& token) {
  const std::lock_guard lock(changing_);
  std::string secret;
  if (token.certificate_name().empty()) {
    secret = absl::StrCat(
        kTokenPrefix,
        absl::BytesToHexString(crypto::RandomBytes(kTokenSecretBytes)));
    token.set_digest(SecretDigest(secret).ToBytes());
  } else {
    token.set_digest(CertificateDigest(token.certificate_name()).ToBytes());
  }
  if (const auto known = Find(TokenDigest(token)); IsLive(known.get())) {
    return absl::AlreadyExistsError(absl::StrCat(
        "that certificate name has ", known->actor, "; revoke it first"));
  }
  token.set_id(crypto::RandomId<TokenId>().ToBytes());
  KS_RETURN_IF_ERROR(vault_.Write([&](keystore::Writer& writer) {
    return SaveToken(writer, "token.created", actor, token);
  }));
  Remember(token);
  if (share_) share_(token);
  return secret;
}

absl::StatusOr<stored::Token> Tokens::Revoke(absl::string_view actor,
                                             const TokenId& id) {
  const std::lock_guard lock(changing_);
  stored::Token token;
  KS_RETURN_IF_ERROR(vault_.Read([&](keystore::Reader& reader) -> absl::Status {
    KS_ASSIGN_OR_RETURN(
        const bool found,
        reader.Get(absl::StrCat(tables::kTokens, id.bytes()), token));
    return found ? absl::OkStatus() : absl::NotFoundError("no such token");
  }));
  if (token.revoked()) return token;
  // First, so that the token stops working even while the disk is full.
  token.set_revoked(true);
  Remember(token);
  if (share_) share_(token);
  KS_RETURN_IF_ERROR(vault_.Write([&](keystore::Writer& writer) {
    return SaveToken(writer, "token.revoked", actor, token);
  }));
  return token;
}

}  // namespace keyshred::server
