// The whole server: the vault, its cases, its jobs and its API.

#ifndef KEYSHRED_SERVER_SERVER_H_
#define KEYSHRED_SERVER_SERVER_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "server/call.h"
#include "server/data_dir.h"

namespace keyshred::server {

// The program around a server.
struct Host {
  // Called once, when the server answers calls.
  absl::FunctionRef<absl::Status(const Backend&)> ready;
  // Waits a moment. False if it is time to stop.
  absl::FunctionRef<absl::StatusOr<bool>()> go_on;
};

// Opens the vault in `parts`, serves until it is told to stop, and stops
// cleanly. A node that loses the writer's term starts again as a follower.
absl::Status Serve(const Settings& settings, const keystore::VaultParts& parts,
                   const Host& host);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_SERVER_H_
