#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "tests/server/requests.h"

namespace keyshred::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

TEST(Init, NeverOverwritesAVaultOrItsCustody) {
  TestServer vault;
  const std::string sealed = Must(Seal(vault, EncryptFor("5")));
  vault.Stop();
  const std::string custody = vault.made()["custody"][0];
  const std::string before = ReadFile(custody);
  EXPECT_THAT(vault.Init(), ExitsWith(1, "already holds a vault"));
  EXPECT_THAT(vault.Init("", {"--dir", "second", "--custody", custody}),
              ExitsWith(1, "custody"));
  EXPECT_THAT(
      vault.Init("", {"--dir", "second", "--journal", vault.made()["journal"]}),
      ExitsWith(1, "journal"));
  EXPECT_TRUE(ReadFile(custody) == before);

  // The refusals left room for another try, which gets paths of its own.
  const auto second = vault.Init("", {"--dir", "second"}).Json();
  EXPECT_NE(second["custody"], vault.made()["custody"]);
  EXPECT_NE(second["journal"], vault.made()["journal"]);
  ASSERT_OK(vault.Start());
  EXPECT_EQ(Must(Unseal(vault, sealed)), "secret");
}

TEST(Init, KeepsCustodyAndTheJournalOutOfTheDataDirectory) {
  TestMachine machine;
  EXPECT_THAT(machine.Init("", {"--custody", "vault/custody"}),
              ExitsWith(2, "outside the data directory"));
  EXPECT_THAT(machine.Init("", {"--journal", "other/../vault"}),
              ExitsWith(2, "outside the data directory"));
  EXPECT_THAT(machine.Init("", {"--custody", "vault2", "--journal", "vault3"}),
              Succeeds());
}

TEST(UnsealKey, AWrongOrMissingOneGetsAClearError) {
  TestMachine machine;
  ASSERT_THAT(machine.Init(), Succeeds());
  const auto serve_with = [&](const Environment& environment) {
    return machine.Run({"serve", "--detach"}, {.environment = environment});
  };
  EXPECT_THAT(serve_with({{"KEYSHRED_UNSEAL_KEY", "not the key"}}),
              ExitsWith(4, "wrong unseal key"));
  EXPECT_THAT(serve_with({{"KEYSHRED_UNSEAL_COMMAND", "echo other"}}),
              ExitsWith(2, "different unseal keys"));
  machine.environment().erase("KEYSHRED_UNSEAL_KEY");
  EXPECT_THAT(serve_with({}), ExitsWith(2, "set KEYSHRED_UNSEAL_KEY"));
  EXPECT_THAT(serve_with({{"KEYSHRED_UNSEAL_FILE", "absent"}}),
              ExitsWith(2, "absent"));
  EXPECT_THAT(serve_with({{"KEYSHRED_UNSEAL_FILE", "/dev/zero"}}),
              ExitsWith(2, "at most"));
  EXPECT_THAT(serve_with({{"KEYSHRED_UNSEAL_COMMAND", "echo part; exit 3"}}),
              ExitsWith(1, "exited with 3"));
}

TEST(UnsealKey, IsTheSameFromAFileOrACommand) {
  TestServer vault;
  WriteFile(vault.folder() / "key",
            std::string("\xef\xbb\xbf") + TestServer::kUnsealKey + "\r\n");
  vault.environment().erase("KEYSHRED_UNSEAL_KEY");
  for (const auto& [name, value] : {std::pair{"KEYSHRED_UNSEAL_FILE", "key"},
                                    {"KEYSHRED_UNSEAL_COMMAND", "cat key"}}) {
    vault.Stop();
    vault.environment()[name] = value;
    ASSERT_OK(vault.Start());
    vault.environment().erase(name);
  }
}

TEST(Serve, DetachesOnceReadyAndStopWaitsForItsEnd) {
  TestMachine machine;
  // Longer than a socket's address can be.
  machine.environment()["KEYSHRED_DIR"] =
      machine.folder() / (std::string(150, 'd') + " ?#%/");
  ASSERT_THAT(machine.Init(), Succeeds());
  const absl::Cleanup stop = [&] { machine.Run({"stop"}); };
  for (int round = 0; round < 2; ++round) {
    const auto served = machine.Json({"serve", "--detach"});
    EXPECT_EQ(machine.Json({"status"})["pid"], served["pid"]);
    EXPECT_THAT(machine.Run({"serve", "--detach"}), ExitsWith(1, "in use"));
    EXPECT_THAT(machine.Run({"stop"}), Succeeds());
  }
  EXPECT_THAT(machine.Run({"status"}), ExitsWith(6, "keyshred serve"));
}

TEST(Serve, KeepsItsSocketAndItsMemoryToItself) {
  const mode_t usual = umask(0);
  TestServer vault;
  umask(usual);
  namespace fs = std::filesystem;
  for (const auto& entry : fs::recursive_directory_iterator(vault.data_dir())) {
    EXPECT_EQ(entry.status().permissions() & ~fs::perms::owner_all,
              fs::perms::none)
        << entry.path();
  }
  const std::string process = "/proc/" + std::to_string(vault.process().pid());
  EXPECT_THAT(ReadFile(process + "/limits"),
              ContainsRegex("core file size +0 +0"));
  if (geteuid() == 0) {
    EXPECT_THAT(ReadFile(process + "/environ"),
                testing::Not(HasSubstr(TestServer::kUnsealKey)));
  } else {
    EXPECT_NE(access((process + "/environ").c_str(), R_OK), 0);
  }
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  // The sanitizers turn mlock into nothing.
  EXPECT_THAT(ReadFile(process + "/status"), ContainsRegex("VmLck:\\s+[1-9]"));
#endif
}

TEST(Status, SaysWhatTheVaultCanBeRecoveredFromAndWhatDelaysFinality) {
  TestServer vault("safety_window: 3d\n");
  const auto status = vault.Json({"status"});
  EXPECT_EQ(status["pid"], vault.process().pid());
  EXPECT_EQ(status["verifier_key"], vault.verifier_key());
  EXPECT_THAT(status["recoverable_from"].dump(), HasSubstr("no vault backup"));
  EXPECT_THAT(status["finality_delays"].dump(), HasSubstr("window of 3d"));
}

TEST(CommandLine, BadUsageExitsWithTwoAndPointsToTheHelp) {
  TestMachine machine;
  EXPECT_THAT(machine.Run({}), ExitsWith(2, "name a command: init, serve"));
  EXPECT_THAT(machine.Run({"token"}), ExitsWith(2, "create, list, revoke"));
  EXPECT_THAT(machine.Run({"serve", "--detatch"}),
              ExitsWith(2, "`keyshred serve --help`"));
  EXPECT_THAT(machine.Run({"token", "create"}),
              ExitsWith(2, "--name is required"));
  EXPECT_THAT(machine.Run({"status"}, {.environment = {{"KEYSHRED_DIR", ""}}}),
              ExitsWith(2, "KEYSHRED_DIR"));
  EXPECT_THAT(machine.Run({"serve", "--help"}).out, HasSubstr("--detach"));
}

TEST(CommandLine, TextStaysText) {
  TestServer vault;
  for (const std::string name : {"[a,b]", "-5", "status", "a=", "\x1b[2J"}) {
    EXPECT_EQ(vault.Json({"token", "create", "--role", "service", "--name",
                          name})["name"],
              name);
    const Outcome revoked = vault.Run({"token", "revoke", "--", name});
    EXPECT_THAT(revoked, Succeeds()) << name;
    EXPECT_THAT(revoked.out, testing::Not(HasSubstr("\x1b")));
  }
}

}  // namespace
}  // namespace keyshred::test
