// Clients that write what they see in a history.

#ifndef KEYSHRED_TESTS_CLUSTER_CALLERS_H_
#define KEYSHRED_TESTS_CLUSTER_CALLERS_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "client/connection.h"
#include "keyshred/client.h"
#include "tests/cluster/history.h"

namespace keyshred::test {

// Safe from any thread.
class Recorder {
 public:
  template <typename Function>
  auto With(Function function) {
    const std::lock_guard lock(mutex_);
    return function(history_);
  }

 private:
  std::mutex mutex_;
  History history_;
};

// A subject's name, encrypted under that subject's key.
struct SealedName {
  std::string subject;
  std::string key;
  std::string ciphertext;
};

// Safe from any thread.
class Caller {
 public:
  // Uses the library and its cache.
  Caller(Recorder& recorder, std::string name, Client library,
         bool warm = false);
  // Calls the Crypto service.
  Caller(Recorder& recorder, std::string name, const Endpoint& endpoint,
         absl::Duration timeout);

  std::optional<SealedName> Encrypt(const std::string& subject) const;
  // In one batch. Returns the keys that worked.
  std::vector<std::string> Decrypt(const std::vector<SealedName>& items) const;

 private:
  absl::StatusOr<std::string> Seal(const std::string& subject) const;
  Client::Results Open(const std::vector<SealedName>& items) const;
  void Record(History::Use use) const;

  Recorder* recorder_;
  std::string name_;
  std::optional<Client> library_;
  bool warm_ = false;
  std::shared_ptr<client::Connection> connection_;
  absl::Duration timeout_;
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_CLUSTER_CALLERS_H_
