#include "tests/support/tcp_proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <list>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "tests/support/matchers.h"
#include "tests/support/server_process.h"

namespace keyshred::test {
namespace {

Descriptor NewTcpSocket() {
  Descriptor made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return made;
}

struct ProxiedConnection {
  // Returns false once a side has closed, and what it sent has passed.
  bool Move(TcpProxy::Mode mode) {
    for (const int from : {0, 1}) {
      std::string& waiting = unsent[from];
      if (waiting.empty()) {
        std::array<char, 1 << 16> bytes;
        const ssize_t size =
            recv(ends[from].get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
        if (size == 0 || (size < 0 && errno != EAGAIN)) return false;
        if (size < 0 || (from == 1 && mode == TcpProxy::kDropReplies)) continue;
        waiting.assign(bytes.data(), size);
      }
      const ssize_t sent = send(ends[1 - from].get(), waiting.data(),
                                waiting.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent < 0 && errno != EAGAIN) return false;
      if (sent > 0) waiting.erase(0, sent);
    }
    return true;
  }

  std::array<Descriptor, 2> ends;  // The client's, then the target's.
  std::array<std::string, 2> unsent;
};

}  // namespace

TcpProxy::TcpProxy(int target_port)
    : listener_(NewTcpSocket()), port_(FreePort()) {
  if (!BindToLoopback(listener_.get(), port_) ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    Must(SystemError("listen on", "the proxy's port"));
  }
  thread_ = std::thread([this, target_port] { Run(target_port); });
}

TcpProxy::~TcpProxy() {
  stop_ = true;
  thread_.join();
}

void TcpProxy::Set(Mode mode) {
  mode_ = mode;
  AwaitTurn();
}

void TcpProxy::Cut() {
  cut_ = true;
  AwaitTurn();
}

void TcpProxy::AwaitTurn() {
  for (const unsigned first = turns_; turns_ - first < 2;) {
    absl::SleepFor(absl::Milliseconds(1));
  }
}

void TcpProxy::Run(int target_port) {
  constexpr int kTurnMilliseconds = 20;
  std::list<ProxiedConnection> connections;
  for (; !stop_; ++turns_) {
    if (cut_.exchange(false)) connections.clear();
    const Mode mode = mode_;
    std::vector<pollfd> watched = {{listener_.get(), POLLIN}};
    if (mode != kFreeze) {
      connections.remove_if([&](auto& one) { return !one.Move(mode); });
      for (const ProxiedConnection& one : connections) {
        for (const int from : {0, 1}) {
          watched.push_back(one.unsent[from].empty()
                                ? pollfd{one.ends[from].get(), POLLIN}
                                : pollfd{one.ends[1 - from].get(), POLLOUT});
        }
      }
    }
    poll(watched.data(), watched.size(), kTurnMilliseconds);
    if ((watched[0].revents & POLLIN) == 0) continue;
    Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    Descriptor target = NewTcpSocket();
    if (ConnectToLoopback(target.get(), target_port)) {
      connections.push_back({{std::move(client), std::move(target)}});
    }
  }
}

}  // namespace keyshred::test
