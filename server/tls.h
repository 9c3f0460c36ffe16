// Certificates for the TCP listener. The vault's own authority lives sealed in
// storage and signs a fresh certificate at every start, so no private key lies
// on the disk, and a restore keeps what clients trust.

#ifndef KEYSHRED_SERVER_TLS_H_
#define KEYSHRED_SERVER_TLS_H_

#include <optional>
#include <string>

#include "server/certificates.h"
#include "server/settings.h"

namespace keyshred::server {

// What a node asks of the writer's certificate, whatever its address.
inline constexpr absl::string_view kNodeTlsName = "node.keyshred.invalid";

// All in PEM.
struct TlsIdentity {
  std::string chain;
  crypto::Secret key;
  // Empty if clients show no certificates.
  std::string client_ca;
  absl::Time expires;
  // In a cluster: from the vault's own authority, for kNodeTlsName.
  std::optional<Certified> for_nodes;
};

std::string MachineName();

// Makes the authority if the vault has none, and writes its certificate to
// AuthorityPath(dir).
absl::Status PublishAuthority(keystore::Vault& vault, const std::string& dir);

// The operator's certificate, or else a new one from the authority.
absl::StatusOr<TlsIdentity> LoadTlsIdentity(keystore::Vault& vault,
                                            const Settings& settings);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_TLS_H_
