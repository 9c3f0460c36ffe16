// The parts of a server around one open vault, and the order in which they
// start and stop.

#ifndef KEYSHRED_SERVER_RUNNING_SERVER_H_
#define KEYSHRED_SERVER_RUNNING_SERVER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/access_log.h"
#include "server/cluster/node.h"
#include "server/handlers.h"
#include "server/http/site.h"
#include "server/jobs.h"
#include "server/tls.h"
#include "server/tokens.h"
#include "server/transport/transport.h"
#include "shredder/cases/coordinator.h"

namespace keyshred::server {

class RunningServer {
 public:
  RunningServer(const Settings& settings, keystore::Vault& vault);
  ~RunningServer();

  // Reads what serving needs from the vault. It may be called again.
  absl::Status Prepare();
  absl::Status Start();
  // Brings gRPC's health service up to date now, not within a second.
  void UpdateHealth() { transport_->Inspect(); }
  // Gives callers the time to move to another node.
  void Drain();

  const Backend& backend() const { return backend_; }

 private:
  void BeginWork();
  std::vector<std::string> Warnings();

  Router router_ = AllHandlers();
  shredder::Coordinator coordinator_;
  Tokens tokens_;
  AccessLog log_;
  Backend backend_;
  Admission admission_{backend_, log_};
  Jobs jobs_{backend_};
  std::optional<Node> node_;
  std::optional<TlsIdentity> tls_;
  absl::Time certificate_end_ = absl::InfiniteFuture();
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<HttpListener> site_;
};

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_RUNNING_SERVER_H_
