#include <unistd.h>

#include "base/proto_time.h"
#include "crypto/secret.h"
#include "keyshred/v1/admin.pb.h"
#include "keystore/cluster/membership.h"
#include "keystore/health.h"
#include "server/cluster/node.h"
#include "server/log.h"
#include "server/router.h"
#include "server/version.h"

namespace keyshred::server {
namespace {

absl::StatusOr<v1::ServerStatus> GetServerStatus(Call& call,
                                                 const v1::GetStatusRequest&) {
  const Backend& backend = call.backend();
  KS_ASSIGN_OR_RETURN(const keystore::VaultHealth health,
                      keystore::ReadHealth(call.vault()));
  v1::ServerStatus status;
  status.set_pid(getpid());
  status.set_version(Version());
  SetTime(backend.started, status.mutable_started());
  status.set_address(backend.address);
  status.set_vault(health.vault.ToHex());
  status.set_verifier_key(health.verifier_key);
  status.set_custody(call.vault().CustodyKind());
  status.set_commit(health.commit);
  status.set_epoch(ValueOf(health.epoch));
  status.set_final_below(ValueOf(health.final_below));
  status.set_ledger_size(health.ledger_size);
  status.set_journal_bytes(health.journal_bytes);
  status.set_leases(health.leases);
  if (Node* const node = backend.node) {
    status.set_role(node->leading() ? "writer" : "follower");
    status.set_writer(node->WriterAddress());
    status.set_term(call.vault().membership()->term());
    if (node->leading()) status.set_followers(node->CountFollowers());
  }
  for (const auto& line : health.recoverable_from) {
    status.add_recoverable_from(line);
  }
  for (const auto& line : health.finality_delays) {
    status.add_finality_delays(line);
  }
  for (const auto& line : health.alerts) status.add_alerts(line);
  for (const auto& line : backend.warnings()) status.add_alerts(line);
  if (!crypto::SecretMemoryIsLocked()) {
    status.add_alerts(
        "some key memory could not be locked and may be swapped out; raise "
        "`ulimit -l`");
  }
  return status;
}

absl::StatusOr<v1::StopResponse> StopServer(Call& call,
                                            const v1::StopRequest&) {
  LogInfo("server.stopping", "asked to stop by " + call.actor());
  call.backend().stop_asked = true;
  return v1::StopResponse();
}

}  // namespace

void AddAdminHandlers(Router& router) {
  router.Add("Admin/GetStatus", GetServerStatus);
  router.Add("Admin/Stop", StopServer);
  router.AddJob({"maintaining the vault", absl::Seconds(1),
                 [](Backend& backend) { return backend.vault.Maintain(); }});
}

}  // namespace keyshred::server
