#include "tests/support/postgres_servers.h"

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

void AwaitAnswer(const SqlServer& server, const std::string& query,
                 const std::string& answer) {
  if (!Eventually(
          [&] { return Must(server.Run("postgres", query)) == answer; })) {
    Must(absl::DeadlineExceededError(query + " never gave " + answer));
  }
}

}  // namespace

std::unique_ptr<TestDatabase> DatabaseForVault() {
  if (absl::NullSafeStringView(std::getenv("KEYSHRED_TEST_STORAGE")) !=
      "postgres") {
    return nullptr;
  }
  // As keyshred_test_on_postgres tells CTest.
  constexpr int kSkipped = 77;
  if (!SqlServer::IsInstalled("postgres")) std::_Exit(kSkipped);
  static SqlServer server("postgres");
  return std::make_unique<TestDatabase>(server);
}

std::unique_ptr<SqlServer> StartDurablePostgres() {
  auto server = std::make_unique<SqlServer>("postgres");
  Configure(*server, "fsync", "on");
  return server;
}

void Configure(const SqlServer& server, const std::string& name,
               const std::string& value) {
  Must(server.Run("postgres",
                  absl::StrCat("ALTER SYSTEM SET ", name, " = '", value,
                               "'; SELECT pg_reload_conf();")));
  AwaitAnswer(server, "SHOW " + name + ";", value);
}

std::unique_ptr<SqlServer> StartStandby(const SqlServer& primary,
                                        Replication replication) {
  auto standby = std::make_unique<SqlServer>("postgres", &primary);
  const bool synchronous = replication == Replication::kSynchronous;
  if (synchronous) Configure(primary, "synchronous_standby_names", "*");
  AwaitAnswer(primary,
              absl::StrCat("SELECT count(*) > 0 FROM pg_stat_replication WHERE "
                           "state = 'streaming' AND sync_state = '",
                           synchronous ? "sync" : "async", "';"),
              "t");
  return standby;
}

std::unique_ptr<SqlServer> StartCopyOf(const SqlServer& primary) {
  auto copy = std::make_unique<SqlServer>("postgres", &primary);
  Promote(*copy);
  return copy;
}

void Crash(SqlServer& server) { server.process().Stop(SIGQUIT); }

void Promote(const SqlServer& standby) {
  Configure(standby, "fsync", "on");
  Configure(standby, "synchronous_standby_names", "");
  Must(standby.Run("postgres", "SELECT pg_promote(false);"));
  AwaitAnswer(standby, "SELECT pg_is_in_recovery();", "f");
}

std::string PostgresUrl(const std::vector<const SqlServer*>& servers,
                        const std::string& database) {
  const auto address = [](std::string* out, const SqlServer* server) {
    absl::StrAppend(out, "127.0.0.1:", server->port());
  };
  return absl::StrCat("postgresql://postgres@",
                      absl::StrJoin(servers, ",", address), "/", database);
}

std::string PostgresUrlAt(int port, const std::string& database) {
  return absl::StrCat("postgresql://postgres@127.0.0.1:", port, "/", database);
}

PgBouncer::PgBouncer(const SqlServer& server) {
  WriteFile(process_.folder() / "pgbouncer.ini",
            absl::StrCat("[databases]\n* = host=127.0.0.1 user=postgres port=",
                         server.port(), "\n[pgbouncer]\nlisten_port = ", port_,
                         R"(
listen_addr = 127.0.0.1
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
server_reset_query_always = 1
)"));
  Must(process_.Start({{FindServerProgram("pgbouncer"), "pgbouncer.ini"}}, [&] {
    return absl::StrContains(process_.Log(), "process up");
  }));
}

}  // namespace keyshred::test
