#include "tests/harness/test_server.h"

#include <csignal>

#include "absl/strings/str_join.h"
#include "tests/support/matchers.h"
#include "tests/support/postgres_servers.h"
#include "tests/support/server_process.h"

namespace keyshred::test {

TestMachine::TestMachine()
    : environment_{{"HOME", folder_ / "home"},
                   {"KEYSHRED_DIR", folder_ / "vault"},
                   {"KEYSHRED_UNSEAL_KEY", kUnsealKey}} {}

std::unique_ptr<Program> TestMachine::Spawn(const Words& args,
                                            const RunOptions& options) const {
  Words words = {KeyshredProgram()};
  words.insert(words.end(), args.begin(), args.end());
  Environment all = options.environment;
  all.insert(environment_.begin(), environment_.end());
  return std::make_unique<Program>(words, all, folder_.path(), options.input);
}

Outcome TestMachine::Run(const Words& args, const RunOptions& options) const {
  return Spawn(args, options)->Wait();
}

nlohmann::json TestMachine::Json(Words args, const RunOptions& options) const {
  args.insert(args.begin(), "--json");
  const Outcome outcome = Run(args, options);
  EXPECT_THAT(outcome, Succeeds()) << testing::PrintToString(args);
  return outcome.Json();
}

Outcome TestMachine::Init(const std::string& settings, Words args) const {
  std::string all = "argon2_passes: 1\nargon2_kibibytes: 8\n" + settings;
  const std::string given = all + absl::StrJoin(args, " ");
  const auto names = [&](auto... texts) {
    return (absl::StrContains(given, texts) || ...);
  };
  if (!names("storage:", "--storage", "journal:", "--journal")) {
    database_ = DatabaseForVault();
    if (database_) {
      all += "\naccept_unsafe_replication: true\nstorage: " +
             database_->location();
    }
  }
  WriteFile(folder_ / "first-settings.yaml", all);
  args.insert(args.begin(),
              {"init", "--json", "--settings", "first-settings.yaml"});
  return Run(args);
}

TestServer::TestServer(const std::string& settings, const Environment& more,
                       const Words& init_args) {
  for (const auto& [name, value] : more) environment()[name] = value;
  const Outcome init = Init(settings, init_args);
  if (init.exit_code != 0) Must(absl::InternalError(init.err));
  made_ = init.Json();
  Must(Start());
}

TestServer::~TestServer() {
  if (server_ && testing::Test::HasFailure()) {
    std::cerr << "The server's log:\n" << server_->Peek().err;
  }
}

absl::Status TestServer::Start() {
  server_ = Spawn({"serve", "--json"});
  const auto ready = [&] { return server_->Peek().out.ends_with('\n'); };
  Eventually([&] { return !server_->IsRunning() || ready(); });
  if (!ready()) return absl::InternalError(server_->Peek().err);
  address_ = server_->Peek().Json().at("address");
  return absl::OkStatus();
}

void TestServer::Stop() {
  server_->Signal(SIGTERM);
  EXPECT_THAT(server_->Wait(), Succeeds());
}

void TestServer::Kill() {
  server_->Signal(SIGKILL);
  server_->Wait();
}

std::string TestServer::Token(const std::string& role,
                              const Words& more) const {
  Words args = {"token", "create", "--name", "test", "--role", role};
  args.insert(args.end(), more.begin(), more.end());
  return Json(args).value("token", "none was made");
}

Endpoint TestServer::endpoint(const std::string& token) const {
  return {.dir = data_dir(), .token = token};
}

std::unique_ptr<client::Connection> TestServer::Connect(
    const std::string& token) const {
  return Must(client::Connection::Create(endpoint(token)));
}

}  // namespace keyshred::test
