#include "tests/cluster/callers.h"

#include <utility>

#include "base/clock.h"
#include "client/ciphertext.h"
#include "client/wire_error.h"
#include "keyshred/v1/crypto.pb.h"
#include "tests/support/matchers.h"

namespace keyshred::test {

Caller::Caller(Recorder& recorder, std::string name, Client library, bool warm)
    : recorder_(&recorder),
      name_(std::move(name)),
      library_(std::move(library)),
      warm_(warm) {}

Caller::Caller(Recorder& recorder, std::string name, const Endpoint& endpoint,
               absl::Duration timeout)
    : recorder_(&recorder),
      name_(std::move(name)),
      connection_(Must(client::Connection::Create(endpoint))),
      timeout_(timeout) {}

std::optional<SealedName> Caller::Encrypt(const std::string& subject) const {
  const absl::Duration begin = Clock::System().Uptime();
  const absl::StatusOr<std::string> sealed = Seal(subject);
  const absl::Duration end = Clock::System().Uptime();
  const std::string key =
      sealed.ok()
          ? Must(client::Ciphertext::Parse(*sealed)).header().key_id.ToHex()
          : "";
  Record({name_, subject, key, begin, end, sealed.status(), warm_});
  if (!sealed.ok()) return std::nullopt;
  return SealedName{subject, key, *sealed};
}

std::vector<std::string> Caller::Decrypt(
    const std::vector<SealedName>& items) const {
  if (items.empty()) return {};
  const absl::Duration begin = Clock::System().Uptime();
  const Client::Results results = Open(items);
  const absl::Duration end = Clock::System().Uptime();
  std::vector<std::string> keys;
  for (size_t i = 0; i < items.size(); ++i) {
    const SealedName& item = items[i];
    absl::Status status = results.at(i).status();
    if (status.ok() && *results[i] != item.subject) {
      status = absl::DataLossError("another plaintext");
    }
    if (status.ok()) keys.push_back(item.key);
    Record({name_, item.subject, item.key, begin, end, status, warm_});
  }
  return keys;
}

absl::StatusOr<std::string> Caller::Seal(const std::string& subject) const {
  if (library_) return library_->Encrypt({subject}, subject);
  v1::EncryptRequest request;
  request.mutable_subject()->set_id(subject);
  request.set_plaintext(subject);
  KS_ASSIGN_OR_RETURN(const auto reply,
                      connection_->Call<v1::EncryptResponse>(
                          "Crypto/Encrypt", request, timeout_));
  return reply.ciphertext();
}

Client::Results Caller::Open(const std::vector<SealedName>& items) const {
  if (library_) {
    std::vector<CiphertextItem> batch;
    batch.reserve(items.size());
    for (const SealedName& item : items) batch.push_back({item.ciphertext});
    return library_->DecryptBatch(batch);
  }
  v1::BatchDecryptRequest request;
  for (const SealedName& item : items) {
    request.add_items()->set_ciphertext(item.ciphertext);
  }
  const auto reply = connection_->Call<v1::BatchDecryptResponse>(
      "Crypto/BatchDecrypt", request, timeout_);
  Client::Results results;
  if (!reply.ok()) {
    results.assign(items.size(), reply.status());
    return results;
  }
  for (const auto& result : reply->results()) {
    if (result.has_error()) {
      results.emplace_back(client::FromProto(result.error()));
    } else {
      results.emplace_back(result.ok().plaintext());
    }
  }
  return results;
}

void Caller::Record(History::Use use) const {
  recorder_->With(
      [&](History& history) { history.uses.push_back(std::move(use)); });
}

}  // namespace keyshred::test
