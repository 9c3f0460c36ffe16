// PostgreSQL as a cluster's operator runs it. Failures end the program.
//
//   const auto primary = StartDurablePostgres();
//   const auto standby = StartStandby(*primary);
//   const std::string url =
//       PostgresUrl({primary.get(), standby.get()}, primary->NewDatabase());
//   Crash(*primary);
//   Promote(*standby);

#ifndef KEYSHRED_TESTS_SUPPORT_POSTGRES_SERVERS_H_
#define KEYSHRED_TESTS_SUPPORT_POSTGRES_SERVERS_H_

#include <memory>
#include <string>
#include <vector>

#include "tests/support/sql_servers.h"

namespace keyshred::test {

// With KEYSHRED_TEST_STORAGE=postgres, a database for one vault, on a server
// that no store uses and that has fsync off. Otherwise null.
std::unique_ptr<TestDatabase> DatabaseForVault();

// Unlike other test servers, it has fsync on, as a vault demands.
std::unique_ptr<SqlServer> StartDurablePostgres();

// Returns once new sessions have the value.
void Configure(const SqlServer& server, const std::string& name,
               const std::string& value);

enum class Replication { kSynchronous, kAsynchronous };

// Returns once it streams.
std::unique_ptr<SqlServer> StartStandby(
    const SqlServer& primary,
    Replication replication = Replication::kSynchronous);

// A base backup, restored and running as a primary of its own.
std::unique_ptr<SqlServer> StartCopyOf(const SqlServer& primary);

// Ends every process at once, with no checkpoint. Start may follow.
void Crash(SqlServer& server);

// Makes it a durable primary with no standby.
void Promote(const SqlServer& standby);

// A URL that names all the servers.
std::string PostgresUrl(const std::vector<const SqlServer*>& servers,
                        const std::string& database);

// The administrator's URL for something that stands before a server.
std::string PostgresUrlAt(int port, const std::string& database);

// PgBouncer in transaction mode, before all of a server's databases. Each
// transaction gets the next of its sessions, reset.
class PgBouncer {
 public:
  static bool IsInstalled() { return !FindServerProgram("pgbouncer").empty(); }

  explicit PgBouncer(const SqlServer& server);

  std::string Location(const std::string& database) const {
    return PostgresUrlAt(port_, database);
  }

 private:
  const int port_ = FreePort();
  ServerProcess process_;
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_SUPPORT_POSTGRES_SERVERS_H_
