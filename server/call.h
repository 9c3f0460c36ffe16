// What a handler sees of the call that it answers, and of the server.

#ifndef KEYSHRED_SERVER_CALL_H_
#define KEYSHRED_SERVER_CALL_H_

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "keystore/vault.h"
#include "server/caller.h"

namespace keyshred::shredder {
class Coordinator;
}  // namespace keyshred::shredder

namespace keyshred::server {

class Node;
class Tokens;
struct Settings;

// The parts of the running server. All outlive every call.
struct Backend {
  const Settings& settings;
  keystore::VaultParts parts;
  keystore::Vault& vault;
  shredder::Coordinator& coordinator;
  Tokens& tokens;
  absl::Time started;
  // Where the server listens on TCP. Empty if it does not.
  std::string address;
  // Collects the lines of every WarningSource and failing Job.
  std::function<std::vector<std::string>()> warnings;
  Node* node = nullptr;  // Null outside a cluster.
  // The steps of a stop. While draining, the server answers calls but says that
  // it is not ready.
  std::atomic<bool> stop_asked = false;
  std::atomic<bool> draining = false;
  std::atomic<bool> ending_leases = false;
  std::atomic<bool> stopping = false;
};

// What a call gets once the server is stopping.
absl::Status ServerIsStopping();

// The caller's role was checked before the handler runs. Tenants and categories
// are the handler's to check.
class Call {
 public:
  Call(Backend& backend, std::shared_ptr<const Caller> caller,
       std::string request_id, absl::Time deadline)
      : backend_(backend),
        caller_(std::move(caller)),
        request_id_(std::move(request_id)),
        deadline_(deadline) {}

  Backend& backend() const { return backend_; }
  keystore::Vault& vault() const { return backend_.vault; }
  shredder::Coordinator& coordinator() const { return backend_.coordinator; }
  const Settings& settings() const { return backend_.settings; }

  const Caller& caller() const { return *caller_; }
  const keystore::Scope& scope() const { return caller_->scope; }
  const std::string& actor() const { return caller_->actor; }
  const std::string& request_id() const { return request_id_; }

  // These fail with PERMISSION_DENIED. An empty name means the default one.
  // For a record that was asked for by its id, test scope() instead and answer
  // NOT_FOUND, as if it did not exist.
  absl::Status CheckTenant(absl::string_view name) const;
  absl::Status CheckCategory(absl::string_view category) const;
  // For a request that covers every category of a subject.
  absl::Status CheckAllCategories() const;

  Ref TenantRef(absl::string_view name) const;

  // INVALID_ARGUMENT if a request has more items than the settings allow.
  absl::Status CheckBatch(size_t items) const;

  // The far future if the caller set none.
  absl::Time deadline() const { return deadline_; }
  // An error once the caller has gone, their deadline has passed, their token
  // has ended, or the server is stopping. A handler that waits or works for
  // long asks at least once a second.
  absl::Status CheckAlive() const;
  // The same, but for the server's stopping.
  absl::Status CheckCaller() const;
  void Cancel() { cancelled_ = true; }

  // It came through another node of the cluster.
  void MarkForwarded() { forwarded_ = true; }
  bool is_forwarded() const { return forwarded_; }

  // Puts a key id on this call's line of the access log.
  void LogKey(const KeyId& id) { keys_.push_back(id); }
  const std::vector<KeyId>& logged_keys() const { return keys_; }

  // Keeps `pin` until the reply has left the server. The first covers the rest.
  void Keep(keystore::Leases::Pin pin) {
    if (!pin_) pin_ = std::move(pin);
  }
  keystore::Leases::Pin TakePin() { return std::move(pin_); }

  // Has the reply of a unary method wiped once it is sent.
  void MarkSecret() { secret_ = true; }
  bool is_secret() const { return secret_; }

 private:
  Backend& backend_;
  const std::shared_ptr<const Caller> caller_;
  const std::string request_id_;
  const absl::Time deadline_;
  std::atomic<bool> cancelled_ = false;
  std::vector<KeyId> keys_;
  keystore::Leases::Pin pin_;
  bool secret_ = false;
  bool forwarded_ = false;
};

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_CALL_H_
