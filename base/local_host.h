// Which connections need no TLS by default.

#ifndef KEYSHRED_BASE_LOCAL_HOST_H_
#define KEYSHRED_BASE_LOCAL_HOST_H_

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace keyshred {

// Whether traffic to `host`, a name, an address or a socket's path, stays on
// this machine.
inline bool IsLocalHost(absl::string_view host) {
  return host.empty() || host == "localhost" || host == "127.0.0.1" ||
         host == "::1" || absl::StartsWith(host, "/");
}

}  // namespace keyshred

#endif  // KEYSHRED_BASE_LOCAL_HOST_H_
