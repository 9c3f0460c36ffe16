// Real SQLite, PostgreSQL and MariaDB databases. Tests reach them through the
// vendors' own command-line clients, and so independently of the product.
//
//   SKIP_WITHOUT_SQL_SERVER("postgres");
//   TestDatabase db("postgres");
//   db.Run("CREATE TABLE t (id int); INSERT INTO t VALUES (1), (2);");
//   EXPECT_EQ(db.Run("SELECT count(*) FROM t;"), "2");

#ifndef KEYSHRED_TESTS_SUPPORT_SQL_SERVERS_H_
#define KEYSHRED_TESTS_SUPPORT_SQL_SERVERS_H_

#include <memory>
#include <string>

#include "tests/support/server_process.h"

namespace keyshred::test {

// A `kind` is "sqlite", "postgres" or "mysql". Failures end the program.
class SqlServer {
 public:
  static bool IsInstalled(const std::string& kind);

  // Started when first asked for, on the main thread. A test that stops it
  // starts it again.
  static SqlServer& Shared(const std::string& kind);

  // Starts a new one, or a streaming replica of all that `primary` holds.
  explicit SqlServer(std::string kind, const SqlServer* primary = nullptr);
  ~SqlServer();

  // The port stays the same. These do nothing for SQLite.
  void Start();
  void Stop();
  ServerProcess& process() { return process_; }

  const std::string& kind() const { return kind_; }
  int port() const { return std::stoi(port_); }

  // A path or a URL. The default user is the administrator, who needs no
  // password. Any other user does.
  std::string Location(const std::string& database,
                       const std::string& user = "") const;

  // The rows of the results, a line each, with tabs between values and "NULL"
  // for null. There is no last newline.
  absl::StatusOr<std::string> Run(const std::string& database,
                                  const std::string& script) const;

  // Creates an empty database, and returns its name.
  std::string NewDatabase();

 private:
  void CreatePostgres(const SqlServer* primary);
  void CreateMysql();
  void FollowMysql(const SqlServer& primary);

  const std::string kind_;
  const std::string port_;
  ServerProcess process_;
  ServerProcess client_;
  int databases_ = 0;
};

// A new database on the shared server of its kind, or on another.
class TestDatabase {
 public:
  explicit TestDatabase(const std::string& kind);
  explicit TestDatabase(SqlServer& server);
  ~TestDatabase();

  SqlServer& server() const { return server_; }
  const std::string& kind() const { return server_.kind(); }
  const std::string& name() const { return name_; }
  std::string location(const std::string& user = "") const {
    return server_.Location(name_, user);
  }

  // As SqlServer::Run. Names in double quotes work on every kind.
  std::string Run(const std::string& script) const;

  // From the public test data. In PostgreSQL, Chinook's names are like
  // invoice_line and customer_id. Pagila is for PostgreSQL alone.
  void LoadChinook() const;
  void LoadPagila() const;

 private:
  SqlServer& server_;
  const std::string name_;
};

}  // namespace keyshred::test

#define SKIP_WITHOUT_SQL_SERVER(kind)                \
  if (!keyshred::test::SqlServer::IsInstalled(kind)) \
  GTEST_SKIP() << (kind) << " is not installed; see scripts/test --all"

#endif  // KEYSHRED_TESTS_SUPPORT_SQL_SERVERS_H_
