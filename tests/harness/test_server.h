// A vault made and served by the real program, in a scratch folder.
//
//   TestServer vault;
//   const Outcome sealed = vault.Run({"encrypt", "--subject", "5"}, {"hello"});
//   EXPECT_THAT(vault.Run({"decrypt"}, {sealed.out}), Succeeds());

#ifndef KEYSHRED_TESTS_HARNESS_TEST_SERVER_H_
#define KEYSHRED_TESTS_HARNESS_TEST_SERVER_H_

#include <memory>
#include <string>

#include "client/connection.h"
#include "tests/harness/program.h"
#include "tests/support/files.h"

namespace keyshred::test {

class TestDatabase;

struct RunOptions {
  std::string input;
  // Added to the usual variables, such as {{"KEYSHRED_TOKEN", token}}.
  Environment environment;
};

// A user's machine, on which no command has run. Commands run in folder(), with
// KEYSHRED_DIR, the unseal key, and a home below folder().
class TestMachine {
 public:
  static constexpr const char* kUnsealKey = "the unseal key of a test";

  TestMachine();

  const TempDir& folder() const { return folder_; }
  std::string data_dir() const { return environment_.at("KEYSHRED_DIR"); }
  // For every later command, the server included.
  Environment& environment() { return environment_; }

  // `args` follow the program's name.
  std::unique_ptr<Program> Spawn(const Words& args,
                                 const RunOptions& options = {}) const;
  Outcome Run(const Words& args, const RunOptions& options = {}) const;
  // Adds --json, expects success, and returns the one object.
  nlohmann::json Json(Words args, const RunOptions& options = {}) const;

  // Runs `init` with a cheap Argon2 and these further lines of settings. The
  // vault is in DatabaseForVault, if any, unless they or `args` say where.
  Outcome Init(const std::string& settings = "", Words args = {}) const;

 private:
  TempDir folder_;
  Environment environment_;
  mutable std::shared_ptr<TestDatabase> database_;
};

class TestServer : public TestMachine {
 public:
  // Runs Init and Start. `settings` is like "lease: 1s\n".
  explicit TestServer(const std::string& settings = "",
                      const Environment& more = {},
                      const Words& init_args = {});
  ~TestServer();

  // Returns once the server is ready, or with the output of its failure.
  absl::Status Start();
  // With SIGTERM. Expects a clean exit.
  void Stop();
  // With SIGKILL. The next server waits out one lease before it reports any key
  // destroyed, so set a short one.
  void Kill();
  Program& process() { return *server_; }

  // What `init --json` printed: "verifier_key", "custody", "journal", "ca".
  const nlohmann::json& made() const { return made_; }
  std::string verifier_key() const { return made_.at("verifier_key"); }
  // With "listen: 127.0.0.1:0", the address that the server got.
  const std::string& address() const { return address_; }

  // `more` is like {"--tenant", "acme"}.
  std::string Token(const std::string& role, const Words& more = {}) const;

  // Through the socket. Without a token, as the owner.
  Endpoint endpoint(const std::string& token = "") const;
  std::unique_ptr<client::Connection> Connect(
      const std::string& token = "") const;

  template <typename Response>
  absl::StatusOr<Response> Call(absl::string_view method,
                                const client::Message& request,
                                const std::string& token = "") const {
    return Connect(token)->Call<Response>(method, request, absl::Minutes(2));
  }

 private:
  nlohmann::json made_;
  std::string address_;
  std::unique_ptr<Program> server_;
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_HARNESS_TEST_SERVER_H_
