// Credentials, and the rights that each one gives.

#ifndef KEYSHRED_SERVER_TOKENS_H_
#define KEYSHRED_SERVER_TOKENS_H_

#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "keyshred/stored/server.pb.h"
#include "keystore/vault.h"
#include "server/caller.h"

namespace keyshred::server {

using TokenId = FixedBytes<struct TokenIdTag, 8>;

absl::StatusOr<std::vector<stored::Token>> ReadTokens(keystore::Vault& vault);

// Safe from any thread. Look-ups never wait for the disk.
class Tokens {
 public:
  explicit Tokens(keystore::Vault& vault);

  // Reads the stored tokens. Call it first.
  absl::Status Load();
  // Takes in a token that another node has made or revoked.
  void Remember(const stored::Token& token);
  // `share` hears of each that this node makes or revokes. Set it before use.
  void OnChange(std::function<void(const stored::Token&)> share) {
    share_ = std::move(share);
  }
  // Lets in the other nodes of a cluster, which present `secret`.
  void AdmitNodes(absl::string_view secret);

  // Whoever can open the socket in the data directory.
  const std::shared_ptr<const Caller>& owner() const { return owner_; }
  // Null if there is none. The result may be revoked or expired.
  std::shared_ptr<const Caller> FindBySecret(absl::string_view secret);
  std::shared_ptr<const Caller> FindByCertificate(absl::string_view name);
  std::shared_ptr<const Caller> FindByActor(absl::string_view actor);

  // Gives `token` its id and digest, and stores it. Returns its secret, which
  // is empty if it names a certificate.
  absl::StatusOr<std::string> Create(absl::string_view actor,
                                     stored::Token& token);
  absl::StatusOr<stored::Token> Revoke(absl::string_view actor,
                                       const TokenId& id);

 private:
  Digest SecretDigest(absl::string_view secret) const;
  Digest CertificateDigest(absl::string_view name) const;
  std::shared_ptr<Caller> Find(const Digest& digest);
  bool IsLive(const Caller* caller) const;

  keystore::Vault& vault_;
  const crypto::Key digest_key_;
  std::shared_ptr<const Caller> owner_;
  // Held for a whole change, so that storage and memory agree.
  std::mutex changing_;
  std::shared_mutex mutex_;
  absl::flat_hash_map<Digest, std::shared_ptr<Caller>> by_digest_;
  absl::flat_hash_map<std::string, std::shared_ptr<Caller>> by_actor_;
  std::function<void(const stored::Token&)> share_;
};

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_TOKENS_H_
