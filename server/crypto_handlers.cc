// The Crypto service. Each operation is written for a list of items, and a
// single call is a list of one.

#include "client/ciphertext.h"
#include "client/wire_error.h"
#include "crypto/payload.h"
#include "keyshred/v1/crypto.pb.h"
#include "server/key_access.h"
#include "server/router.h"

namespace keyshred::server {
namespace {

using keystore::IssuedKey;

template <typename Request>
using Items = absl::Span<const Request* const>;

// One result for each item. Nothing if that would need a wait.
template <typename Response>
using ItemResults = std::vector<absl::StatusOr<Response>>;
template <typename Response>
using Answers = absl::StatusOr<std::optional<ItemResults<Response>>>;

struct GivenCiphertexts {
  std::vector<absl::StatusOr<client::Ciphertext>> items;
  // One for each item that parsed.
  std::vector<KeyId> ids;

  void Add(absl::string_view given) {
    const auto& item = items.emplace_back(client::Ciphertext::Parse(given));
    if (item.ok()) ids.push_back(item->header().key_id);
  }
};

std::string InForm(std::string ciphertext, bool text) {
  return text ? crypto::ToText(ciphertext) : std::move(ciphertext);
}

// Calls `use(item, key)` with the current key of each item's subject.
template <typename Response, typename Request, typename Use>
Answers<Response> WithCurrentKeys(Call& call, Items<Request> items,
                                  bool for_data_keys, Wait wait, Use use) {
  std::vector<keystore::KeyName> names;
  names.reserve(items.size());
  for (const Request* item : items) {
    names.push_back(NameOf(item->subject(), item->category()));
  }
  KS_ASSIGN_OR_RETURN(
      const auto keys,
      IssueKeysTo(call, {.current = names, .for_data_keys = for_data_keys},
                  wait));
  if (!keys) return std::nullopt;
  ItemResults<Response> results;
  results.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const absl::StatusOr<IssuedKey>& key = keys->current[i];
    results.push_back(key.ok() ? absl::StatusOr<Response>(use(*items[i], *key))
                               : key.status());
  }
  return results;
}

// Calls `use(item's index, ciphertext, key's index)` where both are good.
template <typename Response, typename Use>
ItemResults<Response> ForEachCiphertext(const GivenCiphertexts& given,
                                        const keystore::IssuedKeys& keys,
                                        Use use) {
  ItemResults<Response> results;
  results.reserve(given.items.size());
  size_t next = 0;
  for (const auto& item : given.items) {
    if (!item.ok()) {
      results.push_back(item.status());
      continue;
    }
    const absl::Status& status = keys.by_id[next].status();
    results.push_back(status.ok() ? use(results.size(), *item, next) : status);
    ++next;
  }
  return results;
}

// Calls `use(ciphertext, key, context)` with the key that each item names.
template <typename Response, typename Request, typename Use>
Answers<Response> WithNamedKeys(Call& call, Items<Request> items,
                                const std::string& (Request::*field)() const,
                                bool for_data_keys, Wait wait, Use use) {
  GivenCiphertexts given;
  for (const Request* item : items) given.Add((item->*field)());
  KS_ASSIGN_OR_RETURN(const auto keys,
                      IssueKeysTo(call,
                                  {.by_id = given.ids,
                                   .for_data_keys = for_data_keys,
                                   .during_erasure = true},
                                  wait));
  if (!keys) return std::nullopt;
  return ForEachCiphertext<Response>(
      given, *keys,
      [&](size_t item, const client::Ciphertext& text, size_t key) {
        return use(text, keys->by_id[key]->key, items[item]->context());
      });
}

Answers<v1::EncryptResponse> EncryptItems(Call& call,
                                          Items<v1::EncryptRequest> items,
                                          Wait wait) {
  return WithCurrentKeys<v1::EncryptResponse>(
      call, items, false, wait,
      [](const v1::EncryptRequest& item, const IssuedKey& key) {
        v1::EncryptResponse response;
        response.set_ciphertext(
            InForm(crypto::EncryptPayload(key.key, key.id, item.plaintext(),
                                          item.context()),
                   item.text()));
        return response;
      });
}

Answers<v1::DecryptResponse> DecryptItems(Call& call,
                                          Items<v1::DecryptRequest> items,
                                          Wait wait) {
  return WithNamedKeys<v1::DecryptResponse>(
      call, items, &v1::DecryptRequest::ciphertext, false, wait,
      [](const client::Ciphertext& given, const crypto::Key& key,
         absl::string_view context) -> absl::StatusOr<v1::DecryptResponse> {
        v1::DecryptResponse response;
        KS_ASSIGN_OR_RETURN(
            *response.mutable_plaintext(),
            crypto::DecryptPayload(key, given.bytes(), context));
        return response;
      });
}

v1::GenerateDataKeyResponse NewDataKey(const v1::GenerateDataKeyRequest& item,
                                       const IssuedKey& key) {
  const crypto::Key data_key = crypto::Key::Random();
  v1::GenerateDataKeyResponse response;
  response.set_wrapped_key(InForm(
      crypto::WrapKey(key.key, key.id, data_key, item.context()), item.text()));
  if (!item.wrapped_only()) {
    response.set_data_key(data_key.Reveal().data(), crypto::Key::kSize);
  }
  return response;
}

// Evidence tells whose data keys were released, so the two kinds go apart.
Answers<v1::GenerateDataKeyResponse> GenerateItems(
    Call& call, Items<v1::GenerateDataKeyRequest> items, Wait wait) {
  using Request = v1::GenerateDataKeyRequest;
  call.MarkSecret();
  ItemResults<v1::GenerateDataKeyResponse> results(items.size());
  for (const bool released : {true, false}) {
    std::vector<const Request*> some;
    for (const Request* item : items) {
      if (item->wrapped_only() != released) some.push_back(item);
    }
    if (some.empty()) continue;
    KS_ASSIGN_OR_RETURN(
        auto made, WithCurrentKeys<v1::GenerateDataKeyResponse>(
                       call, Items<Request>(some), released, wait, NewDataKey));
    if (!made) return std::nullopt;
    auto next = made->begin();
    for (size_t i = 0; i < items.size(); ++i) {
      if (items[i]->wrapped_only() != released) results[i] = std::move(*next++);
    }
  }
  return results;
}

Answers<v1::UnwrapDataKeyResponse> UnwrapItems(
    Call& call, Items<v1::UnwrapDataKeyRequest> items, Wait wait) {
  call.MarkSecret();
  return WithNamedKeys<v1::UnwrapDataKeyResponse>(
      call, items, &v1::UnwrapDataKeyRequest::wrapped_key, true, wait,
      [](const client::Ciphertext& given, const crypto::Key& key,
         absl::string_view context)
          -> absl::StatusOr<v1::UnwrapDataKeyResponse> {
        KS_ASSIGN_OR_RETURN(
            const crypto::Key data_key,
            given.header().purpose == crypto::Purpose::kStream
                ? crypto::UnwrapStreamKey(
                      key, given.bytes().substr(0, crypto::kWrappedKeySize),
                      context)
                : crypto::UnwrapKey(key, given.bytes(), context));
        v1::UnwrapDataKeyResponse response;
        response.set_data_key(data_key.Reveal().data(), crypto::Key::kSize);
        return response;
      });
}

Answers<v1::RewrapResponse> RewrapItems(Call& call,
                                        Items<v1::RewrapRequest> items,
                                        Wait wait) {
  if (wait == Wait::kNever) return std::nullopt;
  GivenCiphertexts given;
  for (const v1::RewrapRequest* item : items) given.Add(item->ciphertext());
  KS_ASSIGN_OR_RETURN(
      keystore::IssuedKeys keys,
      keystore::IssueKeysForRewrap(call.vault(), call.scope(), given.ids));
  NoteIssued(call, keys);
  return ForEachCiphertext<v1::RewrapResponse>(
      given, keys,
      [&](size_t item, const client::Ciphertext& text,
          size_t key) -> absl::StatusOr<v1::RewrapResponse> {
        KS_RETURN_IF_ERROR(keys.current[key].status());
        const IssuedKey& old = *keys.by_id[key];
        const IssuedKey& newest = *keys.current[key];
        // Also under the same key, so that damage is never passed on as good.
        KS_ASSIGN_OR_RETURN(
            std::string moved,
            crypto::Rewrap(old.key, newest.key, newest.id, text.bytes(),
                           items[item]->context()));
        v1::RewrapResponse response;
        response.set_changed(old.id != newest.id);
        response.set_ciphertext(response.changed()
                                    ? InForm(std::move(moved), text.is_text())
                                    : items[item]->ciphertext());
        return response;
      });
}

// The handlers of one operation.
template <typename Request, typename Response,
          Answers<Response> (*Operate)(Call&, Items<Request>, Wait)>
struct CryptoOperation {
  static absl::StatusOr<std::optional<Response>> AtOnce(
      Call& call, const Request& request) {
    KS_ASSIGN_OR_RETURN(auto results, Operate(call, {&request}, Wait::kNever));
    if (!results) return std::nullopt;
    KS_ASSIGN_OR_RETURN(Response response, std::move(results->front()));
    return response;
  }

  static absl::StatusOr<Response> Single(Call& call, const Request& request) {
    KS_ASSIGN_OR_RETURN(auto results,
                        Operate(call, {&request}, Wait::kIfNeeded));
    return std::move(results.value().front());
  }

  template <typename BatchRequest, typename BatchResponse>
  static absl::StatusOr<BatchResponse> Batch(Call& call,
                                             const BatchRequest& request) {
    const Items<Request> items(request.items().data(), request.items().size());
    KS_RETURN_IF_ERROR(call.CheckBatch(items.size()));
    KS_ASSIGN_OR_RETURN(auto results, Operate(call, items, Wait::kIfNeeded));
    BatchResponse response;
    for (absl::StatusOr<Response>& result : results.value()) {
      auto& out = *response.add_results();
      if (result.ok()) {
        *out.mutable_ok() = *std::move(result);
      } else {
        *out.mutable_error() = client::ToProto(result.status());
      }
    }
    return response;
  }

  template <typename BatchRequest, typename BatchResponse>
  static void AddTo(Router& router, const std::string& name) {
    router.Add("Crypto/" + name, Single, AtOnce);
    router.Add<BatchRequest, BatchResponse>("Crypto/Batch" + name,
                                            Batch<BatchRequest, BatchResponse>);
  }
};

absl::StatusOr<v1::BlindIndexResponse> MakeBlindIndex(
    Call& call, const v1::BlindIndexRequest& request) {
  KS_RETURN_IF_ERROR(call.CheckBatch(request.values_size()));
  const std::vector<absl::string_view> values(request.values().begin(),
                                              request.values().end());
  KS_ASSIGN_OR_RETURN(
      const std::vector<Ref> tokens,
      keystore::BlindIndex(call.vault(), call.scope(), request.tenant(),
                           request.category(), request.index(), values));
  v1::BlindIndexResponse response;
  for (const Ref& token : tokens) response.add_tokens(token.ToBytes());
  return response;
}

}  // namespace

void AddCryptoHandlers(Router& router) {
  CryptoOperation<v1::EncryptRequest, v1::EncryptResponse, EncryptItems>::AddTo<
      v1::BatchEncryptRequest, v1::BatchEncryptResponse>(router, "Encrypt");
  CryptoOperation<v1::DecryptRequest, v1::DecryptResponse, DecryptItems>::AddTo<
      v1::BatchDecryptRequest, v1::BatchDecryptResponse>(router, "Decrypt");
  CryptoOperation<v1::GenerateDataKeyRequest, v1::GenerateDataKeyResponse,
                  GenerateItems>::AddTo<v1::BatchGenerateDataKeyRequest,
                                        v1::BatchGenerateDataKeyResponse>(
      router, "GenerateDataKey");
  CryptoOperation<v1::UnwrapDataKeyRequest, v1::UnwrapDataKeyResponse,
                  UnwrapItems>::AddTo<v1::BatchUnwrapDataKeyRequest,
                                      v1::BatchUnwrapDataKeyResponse>(
      router, "UnwrapDataKey");
  CryptoOperation<v1::RewrapRequest, v1::RewrapResponse, RewrapItems>::AddTo<
      v1::BatchRewrapRequest, v1::BatchRewrapResponse>(router, "Rewrap");
  router.Add("Crypto/BlindIndex", MakeBlindIndex);
}

}  // namespace keyshred::server
