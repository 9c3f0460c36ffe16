#include "cli/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdlib>

#include "base/descriptor.h"

namespace keyshred::cli {

absl::Status NotifyServiceManager() {
  constexpr absl::string_view kReady = "READY=1";
  const absl::string_view name =
      absl::NullSafeStringView(std::getenv("NOTIFY_SOCKET"));
  if (name.empty()) return absl::OkStatus();
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.size() >= sizeof address.sun_path) {
    return SystemError("write to", "NOTIFY_SOCKET", ENAMETOOLONG);
  }
  name.copy(address.sun_path, name.size());
  if (name.front() == '@') address.sun_path[0] = '\0';  // An abstract name.
  const Descriptor out(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (out.get() == -1 || RetryInterrupted([&] {
                           return sendto(
                               out.get(), kReady.data(), kReady.size(), 0,
                               reinterpret_cast<const sockaddr*>(&address),
                               offsetof(sockaddr_un, sun_path) + name.size());
                         }) == -1) {
    return SystemError("write to", "NOTIFY_SOCKET");
  }
  return absl::OkStatus();
}

}  // namespace keyshred::cli
