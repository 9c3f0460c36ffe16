#include "client/wire_error.h"
#include "keyshred/v1/leases.pb.h"
#include "server/key_access.h"
#include "server/lease_conversation.h"
#include "server/router.h"

namespace keyshred::server {
namespace {

constexpr int kMaxKeysFetchedAtOnce = 8;

void SetFetched(const absl::StatusOr<keystore::IssuedKey>& key,
                v1::FetchKeysResponse::Result& result) {
  if (!key.ok()) {
    *result.mutable_error() = client::ToProto(key.status());
    return;
  }
  result.set_key_id(key->id.ToBytes());
  result.set_key(key->key.Reveal().data(), crypto::Key::kSize);
}

absl::StatusOr<std::optional<v1::FetchKeysResponse>> FetchKeysOrWait(
    Call& call, const v1::FetchKeysRequest& request, Wait wait) {
  KS_RETURN_IF_ERROR(
      call.CheckBatch(request.current_size() + request.key_ids_size()));
  const auto lease = LeaseId::FromBytes(request.lease());
  if (!lease) return absl::InvalidArgumentError("a lease's id is 16 bytes");
  // A lease that is live before the read hears of every later revocation. A
  // follower has checked its own, and passes them on.
  if (!call.is_forwarded()) {
    KS_RETURN_IF_ERROR(call.vault().leases().Check(*lease, call.actor()));
  }
  call.MarkSecret();
  std::vector<keystore::KeyName> names;
  for (const auto& current : request.current()) {
    names.push_back(NameOf(current.subject(), current.category()));
  }
  std::vector<KeyId> ids;
  for (const std::string& bytes : request.key_ids()) {
    const auto id = KeyId::FromBytes(bytes);
    if (!id) return absl::InvalidArgumentError("a key's id is 16 bytes");
    ids.push_back(*id);
  }
  KS_ASSIGN_OR_RETURN(
      const auto keys,
      IssueKeysTo(call, {names, ids, request.for_data_keys()}, wait));
  if (!keys) return std::nullopt;
  v1::FetchKeysResponse response;
  for (const auto& key : keys->current)
    SetFetched(key, *response.add_current());
  for (const auto& key : keys->by_id) SetFetched(key, *response.add_by_id());
  return response;
}

absl::StatusOr<v1::FetchKeysResponse> FetchKeys(
    Call& call, const v1::FetchKeysRequest& request) {
  KS_ASSIGN_OR_RETURN(auto response,
                      FetchKeysOrWait(call, request, Wait::kIfNeeded));
  return std::move(response).value();
}

absl::StatusOr<std::optional<v1::FetchKeysResponse>> FetchKeysAtOnce(
    Call& call, const v1::FetchKeysRequest& request) {
  if (request.current_size() + request.key_ids_size() > kMaxKeysFetchedAtOnce) {
    return std::nullopt;
  }
  return FetchKeysOrWait(call, request, Wait::kNever);
}

}  // namespace

void AddLeaseHandlers(Router& router) {
  router.AddConversation<v1::LeaseRequest, v1::LeaseResponse>(
      "Leases/Lease", NewLeaseConversation);
  router.Add("Leases/FetchKeys", FetchKeys, FetchKeysAtOnce);
}

}  // namespace keyshred::server
