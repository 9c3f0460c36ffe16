#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "tests/server/requests.h"

namespace keyshred::test {
namespace {

TEST(ServiceManager, HearsOfAServerOnlyOnceItIsReady) {
  TestServer vault;
  vault.Stop();
  const std::string path = vault.folder() / "notify";
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Descriptor manager(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ASSERT_EQ(bind(manager.get(), reinterpret_cast<const sockaddr*>(&address),
                 sizeof address),
            0);
  vault.environment()["NOTIFY_SOCKET"] = path;
  std::array<char, 32> heard{};
  const auto hear = [&] {
    return recv(manager.get(), heard.data(), heard.size() - 1, MSG_DONTWAIT);
  };

  EXPECT_THAT(
      vault.Run({"serve"}, {.environment = {{"KEYSHRED_UNSEAL_KEY", "wrong"}}}),
      ExitsWith(4, "unseal key"));
  EXPECT_EQ(hear(), -1);

  ASSERT_THAT(vault.Run({"serve", "--detach"}), Succeeds());
  hear();
  EXPECT_STREQ(heard.data(), "READY=1");
  EXPECT_THAT(vault.Run({"stop"}), Succeeds());
}

}  // namespace
}  // namespace keyshred::test
