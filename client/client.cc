// Payloads, singly and in batches, and data keys.

#include "keyshred/client.h"

#include "base/files.h"
#include "client/ciphertext.h"
#include "client/client_state.h"
#include "client/sources.h"

namespace keyshred {
namespace {

using client::Ciphertext;
using client::View;

std::string InForm(std::string ciphertext, Form form) {
  if (form == Form::kText) return crypto::ToText(ciphertext);
  return ciphertext;
}

absl::Status CheckPayloadSize(std::string_view plaintext) {
  if (plaintext.size() <= kMaxPayloadBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a payload is at most 64 MiB; encrypt more as a stream");
}

// The items of a batch that get as far as needing a key.
class KeyedItems {
 public:
  using Transform = absl::FunctionRef<absl::StatusOr<std::string>(
      size_t item, const KeyId&, const crypto::Key&)>;

  explicit KeyedItems(size_t count) : results_(count, std::string()) {}

  void Fail(size_t item, const absl::Status& status) {
    results_[item] = status;
  }
  void Add(size_t item, const client::KeyQuery& query) {
    items_.push_back(item);
    queries_.push_back(query);
  }

  Client::Results Run(const absl::StatusOr<client::KeySource*>& keys,
                      client::Patience patience, Transform transform) && {
    const auto use = [&](size_t i, const KeyId& id, const crypto::Key& key) {
      return (results_[items_[i]] = transform(items_[i], id, key)).status();
    };
    const std::vector<absl::Status> statuses =
        keys.ok() ? (*keys)->WithEach(queries_, patience, use)
                  : std::vector(items_.size(), keys.status());
    for (size_t i = 0; i < items_.size(); ++i) {
      if (!statuses[i].ok()) Fail(items_[i], statuses[i]);
    }
    return std::move(results_);
  }

 private:
  Client::Results results_;
  std::vector<size_t> items_;
  std::vector<client::KeyQuery> queries_;
};

}  // namespace

absl::StatusOr<Client> Client::Create(const ClientOptions& options) {
  if (options.max_cached_keys == 0) {
    return absl::InvalidArgumentError("the cache needs room for a key");
  }
  auto state = std::make_shared<State>(options);
  KS_RETURN_IF_ERROR(state->Keys().status());
  return Client(std::move(state), options.timeout);
}

Client Client::WithTimeout(absl::Duration timeout) const {
  return {state_, timeout};
}

absl::Status Client::Connect() const {
  KS_ASSIGN_OR_RETURN(client::KeySource* const keys, state_->Keys());
  return keys->AwaitLease(state_->PatienceFor(timeout_));
}

absl::StatusOr<std::string> Client::Encrypt(const KeyName& key,
                                            std::string_view plaintext,
                                            std::string_view context,
                                            Form form) const {
  KS_RETURN_IF_ERROR(CheckPayloadSize(plaintext));
  std::string ciphertext;
  KS_RETURN_IF_ERROR(state_->With(
      {.name = key}, timeout_, [&](const KeyId& id, const crypto::Key& secret) {
        ciphertext = InForm(
            crypto::EncryptPayload(secret, id, View(plaintext), View(context)),
            form);
        return absl::OkStatus();
      }));
  return ciphertext;
}

absl::StatusOr<std::string> Client::Decrypt(std::string_view ciphertext,
                                            std::string_view context) const {
  KS_ASSIGN_OR_RETURN(const auto parsed, Ciphertext::Parse(View(ciphertext)));
  std::string plaintext;
  if (parsed.header().purpose == crypto::Purpose::kStream) {
    // Growing would leave copies that the caller cannot wipe.
    plaintext.reserve(parsed.bytes().size());
    // It may be long, so it borrows the key a little at a time.
    KS_RETURN_IF_ERROR(
        DecryptStream(client::ToSource(SourceFromBytes(parsed.bytes())),
                      client::ToSink(SinkToString(plaintext)), context));
    return plaintext;
  }
  KS_RETURN_IF_ERROR(state_->With(
      {.id = parsed.header().key_id}, timeout_,
      [&](const KeyId&, const crypto::Key& key) -> absl::Status {
        KS_ASSIGN_OR_RETURN(plaintext, parsed.Decrypt(key, View(context)));
        return absl::OkStatus();
      }));
  return plaintext;
}

Client::Results Client::EncryptBatch(std::span<const PlaintextItem> items,
                                     Form form) const {
  KeyedItems batch(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const absl::Status size = CheckPayloadSize(items[i].plaintext);
    size.ok() ? batch.Add(i, {.name = items[i].key}) : batch.Fail(i, size);
  }
  return std::move(batch).Run(
      state_->Keys(), state_->PatienceFor(timeout_),
      [&](size_t i, const KeyId& id, const crypto::Key& key) {
        return InForm(crypto::EncryptPayload(key, id, View(items[i].plaintext),
                                             View(items[i].context)),
                      form);
      });
}

Client::Results Client::DecryptBatch(
    std::span<const CiphertextItem> items) const {
  KeyedItems batch(items.size());
  std::vector<absl::StatusOr<Ciphertext>> parsed;
  parsed.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    const auto& item =
        parsed.emplace_back(Ciphertext::Parse(View(items[i].ciphertext)));
    item.ok() ? batch.Add(i, {.id = item->header().key_id})
              : batch.Fail(i, item.status());
  }
  return std::move(batch).Run(
      state_->Keys(), state_->PatienceFor(timeout_),
      [&](size_t i, const KeyId&, const crypto::Key& key) {
        return parsed[i]->Decrypt(key, View(items[i].context));
      });
}

std::string_view DataKey::Reveal() const {
  return client::StdView(key_->Reveal());
}

absl::StatusOr<DataKey> Client::GenerateDataKey(const KeyName& key,
                                                std::string_view context,
                                                Form form) const {
  DataKey result;
  result.key_ = std::make_shared<crypto::Key>(crypto::Key::Random());
  KS_RETURN_IF_ERROR(state_->With(
      {.name = key, .for_data_keys = true}, timeout_,
      [&](const KeyId& id, const crypto::Key& secret) {
        result.wrapped_ = InForm(
            crypto::WrapKey(secret, id, *result.key_, View(context)), form);
        return absl::OkStatus();
      }));
  return result;
}

absl::StatusOr<DataKey> Client::UnwrapDataKey(std::string_view wrapped,
                                              std::string_view context) const {
  KS_ASSIGN_OR_RETURN(const auto parsed, Ciphertext::Parse(View(wrapped)));
  if (parsed.header().purpose != crypto::Purpose::kWrappedKey) {
    return absl::InvalidArgumentError("the ciphertext is not a wrapped key");
  }
  DataKey result;
  result.wrapped_ = wrapped;
  KS_RETURN_IF_ERROR(state_->With(
      {.id = parsed.header().key_id, .for_data_keys = true}, timeout_,
      [&](const KeyId&, const crypto::Key& key) -> absl::Status {
        KS_ASSIGN_OR_RETURN(
            crypto::Key data_key,
            crypto::UnwrapKey(key, parsed.bytes(), View(context)));
        result.key_ = std::make_shared<crypto::Key>(std::move(data_key));
        return absl::OkStatus();
      }));
  return result;
}

}  // namespace keyshred
