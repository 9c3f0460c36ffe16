// What an operator can set, and its file.

#ifndef KEYSHRED_SERVER_SETTINGS_H_
#define KEYSHRED_SERVER_SETTINGS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "keystore/custody/open_custody.h"
#include "keystore/vault.h"

namespace keyshred::server {

// Every path is absolute.
struct Settings {
  // The data directory. It is not in the file.
  std::string dir;

  keystore::CustodyOptions custody;
  // A cluster has the URL of its database, and no journal.
  std::string journal;
  std::string storage;
  bool accept_unsafe_replication = false;
  keystore::VaultOptions vault;
  // The operator's word that custody, or a mirror, outlives this machine.
  bool custody_survives = false;

  // Zero means never.
  absl::Duration sweep_every;
  bool sweep_erase = false;
  // Empty means that no checkpoints are written.
  std::string checkpoint_dir;
  absl::Duration checkpoint_every = absl::Hours(1);
  // Zero means for ever.
  absl::Duration ledger_retention;

  // HOST:PORT. Empty for the socket alone.
  std::string listen;
  // HOST:PORT. Empty for no HTTP.
  std::string http_listen;
  // HOST:PORT, where other nodes reach this one. Empty for `listen`.
  std::string advertise;
  // How long a node that is told to stop goes on serving, while not ready.
  absl::Duration drain;
  std::vector<std::string> tls_names;
  // Both empty for a certificate from the vault's own authority.
  std::string tls_certificate;
  std::string tls_key;
  std::string tls_client_ca;

  // Empty for the one in the data directory.
  std::string access_log;
  uint64_t access_log_bytes = uint64_t{128} << 20;
  uint64_t access_log_files = 8;

  uint64_t max_batch_items = 10'000;
  uint64_t max_message_bytes = uint64_t{32} << 20;
  uint64_t max_calls_per_second = 100'000;
};

// Relative paths start at `folder`. Errors are INVALID_ARGUMENT.
absl::StatusOr<Settings> ParseSettings(const std::string& yaml,
                                       const std::string& folder);

// Explains each setting. Those at their default are commented out.
std::string FormatSettings(const Settings& settings);

// What must hold between settings, and with `dir`.
absl::Status CheckSettings(const Settings& settings);

// The host of HOST:PORT or [HOST]:PORT.
absl::StatusOr<std::string> HostOf(const std::string& address);

// Made absolute from `folder`, unless it is a "pkcs11:" URI.
std::string ResolveLocation(const std::string& location,
                            const std::string& folder);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_SETTINGS_H_
