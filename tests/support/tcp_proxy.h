// A network that fails, between two ports of loopback.

#ifndef KEYSHRED_TESTS_SUPPORT_TCP_PROXY_H_
#define KEYSHRED_TESTS_SUPPORT_TCP_PROXY_H_

#include <atomic>
#include <thread>

#include "base/descriptor.h"

namespace keyshred::test {

// Set and Cut return once they have taken effect.
class TcpProxy {
 public:
  enum Mode {
    kPass,
    kDropReplies,  // What the target sends is thrown away.
    kFreeze,  // Nothing passes until the mode changes, and nothing is lost.
  };

  explicit TcpProxy(int target_port);
  ~TcpProxy();

  int port() const { return port_; }

  void Set(Mode mode);
  // Closes the connections that are open.
  void Cut();

 private:
  void Run(int target_port);
  void AwaitTurn();

  Descriptor listener_;
  const int port_;
  std::atomic<Mode> mode_ = kPass;
  std::atomic<bool> cut_ = false;
  std::atomic<bool> stop_ = false;
  std::atomic<unsigned> turns_ = 0;
  std::thread thread_;
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_SUPPORT_TCP_PROXY_H_
