// The server as a systemd service of Type=notify.

#ifndef KEYSHRED_CLI_SERVICE_MANAGER_H_
#define KEYSHRED_CLI_SERVICE_MANAGER_H_

#include "absl/status/status.h"

namespace keyshred::cli {

// Reports READY=1 to the socket that NOTIFY_SOCKET names, if it is set.
absl::Status NotifyServiceManager();

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_SERVICE_MANAGER_H_
