// Sends a process's connections to other ports of the same address, through
// LD_PRELOAD. REROUTE is like "5432:6001 7443:6002". Every follower dials the
// same address of the writer, and only this gives each a proxy of its own.

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace {

const char* const kRoutes = std::getenv("REROUTE");

in_port_t Rerouted(in_port_t port) {
  for (const char* rest = kRoutes; rest != nullptr && *rest != '\0';) {
    char* end = nullptr;
    const auto from = static_cast<in_port_t>(std::strtol(rest, &end, 10));
    if (*end != ':') break;
    const auto to = static_cast<in_port_t>(std::strtol(end + 1, &end, 10));
    if (htons(from) == port) return htons(to);
    rest = end;
  }
  return port;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int connect(int fd, const sockaddr* address, socklen_t size) {
  sockaddr_in6 copy{};  // The port is at the same place in both families.
  if ((address->sa_family == AF_INET || address->sa_family == AF_INET6) &&
      size <= sizeof copy) {
    std::memcpy(&copy, address, size);
    copy.sin6_port = Rerouted(copy.sin6_port);
    address = reinterpret_cast<const sockaddr*>(&copy);
  }
  return static_cast<int>(syscall(SYS_connect, fd, address, size));
}
