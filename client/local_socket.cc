#include "client/local_socket.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace keyshred::client {

absl::StatusOr<LocalSocket> LocalSocket::In(const std::string& dir) {
  // A socket's path is at most 107 bytes, and gRPC reads it as a URI.
  absl::StatusOr<Descriptor> opened =
      Descriptor::Open(dir, O_PATH | O_DIRECTORY);
  if (absl::IsNotFound(opened.status())) {
    return absl::NotFoundError(
        "there is no such directory. `keyshred vault restore` brings back a "
        "vault that was there, and `keyshred init` makes a new one");
  }
  KS_RETURN_IF_ERROR(opened.status());
  if (faccessat(opened->get(), ".", X_OK, AT_EACCESS) != 0 && errno == EACCES) {
    return absl::FailedPreconditionError(
        "this user may not enter the directory. Run as its owner, or set "
        "KEYSHRED_ADDRESS and KEYSHRED_TOKEN");
  }
  std::string target =
      absl::StrCat("unix:/proc/self/fd/", opened->get(), "/", kSocketName);
  return LocalSocket{std::move(target), *std::move(opened)};
}

}  // namespace keyshred::client
