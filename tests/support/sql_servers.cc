#include "tests/support/sql_servers.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

// Debian keeps PostgreSQL's programs off the PATH.
std::string PostgresProgram(const std::string& name) {
  std::string newest;
  std::error_code none;
  for (const auto& version :
       std::filesystem::directory_iterator("/usr/lib/postgresql", none)) {
    if (std::filesystem::exists(version.path() / "bin/postgres")) {
      newest = std::max<std::string>(newest, version.path() / "bin" / name);
    }
  }
  return newest.empty() ? FindServerProgram(name) : newest;
}

CommandLine MysqlCommand(const std::string& program, const TempDir& folder,
                         const std::vector<std::string>& more) {
  CommandLine command{
      {FindServerProgram(program), "--no-defaults",
       "--datadir=" + folder / "data", "--tmpdir=" + folder.path(),
       "--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=0",
       "--innodb-flush-method=nosync", "--innodb-doublewrite=0",
       "--innodb-use-native-aio=0", "--innodb-file-per-table=0", "--sync-frm=0",
       "--debug-no-sync", "--skip-name-resolve"}};
  command.words.insert(command.words.end(), more.begin(), more.end());
  return command;
}

}  // namespace

bool SqlServer::IsInstalled(const std::string& kind) {
  return !(kind == "postgres" ? PostgresProgram("initdb")
           : kind == "mysql"  ? FindServerProgram("mariadbd")
                              : FindServerProgram("sqlite3"))
              .empty();
}

SqlServer& SqlServer::Shared(const std::string& kind) {
  static std::map<std::string, SqlServer> servers;
  return servers.try_emplace(kind, kind).first->second;
}

SqlServer::SqlServer(std::string kind, const SqlServer* primary)
    : kind_(std::move(kind)), port_(absl::StrCat(FreePort())) {
  if (kind_ == "postgres") CreatePostgres(primary);
  if (kind_ == "mysql") CreateMysql();
  Start();
  if (kind_ == "mysql" && primary != nullptr) FollowMysql(*primary);
}

// PostgreSQL must free its shared memory.
SqlServer::~SqlServer() {
  process_.Stop(kind_ == "postgres" ? SIGQUIT : SIGKILL);
}

void SqlServer::CreatePostgres(const SqlServer* primary) {
  if (primary != nullptr) {
    Must(process_.Run(
        {{PostgresProgram("pg_basebackup"), "--pgdata=data", "--no-sync",
          "--checkpoint=fast", "--no-manifest", "--write-recovery-conf",
          "--dbname=" + primary->Location("postgres")}}));
    // Or it would sync every file as it starts.
    const std::string settings =
        process_.folder() / "data/postgresql.auto.conf";
    WriteFile(settings, ReadFile(settings) + "fsync = off\n");
    return;
  }
  Must(
      process_.Run({{PostgresProgram("initdb"), "--pgdata=data", "--no-sync",
                     "--username=postgres", "--encoding=UTF8", "--locale=C"}}));
  WriteFile(process_.folder() / "data/pg_hba.conf",
            "host all,replication postgres 127.0.0.1/32 trust\n"
            "host all all 127.0.0.1/32 scram-sha-256\n");
  WriteFile(process_.folder() / "data/postgresql.auto.conf", "fsync = off\n");
}

void SqlServer::CreateMysql() {
  Must(process_.Run(MysqlCommand(
      "mariadb-install-db", process_.folder(),
      {"--auth-root-authentication-method=normal", "--skip-test-db"})));
}

void SqlServer::FollowMysql(const SqlServer& primary) {
  const std::string position =
      Must(primary.Run("mysql", "SELECT @@gtid_binlog_pos;"));
  const std::string dump = Must(client_.Run(
      {{FindServerProgram("mariadb-dump"), "--no-defaults", "--host=127.0.0.1",
        "--port=" + primary.port_, "--user=root", "--all-databases",
        "--ignore-database=mysql"}}));
  Must(
      Run("mysql", absl::StrCat(dump, "SET GLOBAL gtid_slave_pos = '", position,
                                "'; CHANGE MASTER TO master_host = "
                                "'127.0.0.1', master_user = 'root', "
                                "master_use_gtid = slave_pos, master_port = ",
                                primary.port_, "; START SLAVE;")));
}

void SqlServer::Start() {
  if (kind_ == "sqlite") return;
  const CommandLine command =
      kind_ == "postgres"
          ? CommandLine{{PostgresProgram("postgres"), "-D", "data", "-p", port_,
                         "--listen_addresses=127.0.0.1",
                         "--unix_socket_directories=", "--full_page_writes=off",
                         "--wal_level=logical"}}
          : MysqlCommand(
                "mariadbd", process_.folder(),
                {"--bind-address=127.0.0.1", "--port=" + port_,
                 "--socket=socket", "--log-bin=binlog", "--server-id=" + port_,
                 "--character-set-server=utf8mb4"});
  Must(process_.Start(command, [&] { return Run(kind_, "SELECT 1;").ok(); }));
}

void SqlServer::Stop() {
  process_.Stop(kind_ == "postgres" ? SIGINT : SIGTERM);
}

std::string SqlServer::Location(const std::string& database,
                                const std::string& user) const {
  if (kind_ == "sqlite") return client_.folder() / (database + ".sqlite");
  const char* administrator = kind_ == "postgres" ? "postgres" : "root";
  return absl::StrCat(kind_, "://", user.empty() ? administrator : user,
                      "@127.0.0.1:", port_, "/", database);
}

absl::StatusOr<std::string> SqlServer::Run(const std::string& database,
                                           const std::string& script) const {
  WriteFile(client_.folder() / "script.sql", script + "\n");
  CommandLine command;
  if (kind_ == "postgres") {
    command = {
        {PostgresProgram("psql"), "-XqAt", "-F\t", "-Pnull=NULL",
         "-vON_ERROR_STOP=1", "-fscript.sql", Location(database)},
        {"PGOPTIONS=--client-min-messages=error", "PGCLIENTENCODING=UTF8"}};
  } else if (kind_ == "mysql") {
    command = {{"/bin/sh", "-c", "exec \"$0\" \"$@\" <script.sql",
                FindServerProgram("mariadb"), "--no-defaults", "-BNr",
                "--host=127.0.0.1", "--port=" + port_, "--user=root",
                "--default-character-set=utf8mb4",
                ("--init-command=SET sql_mode = "
                 "'STRICT_ALL_TABLES,ANSI_QUOTES,NO_BACKSLASH_ESCAPES'"),
                database}};
  } else {
    command = {{FindServerProgram("sqlite3"), "-bail", "-tabs", "-nullvalue",
                "NULL", Location(database), "PRAGMA synchronous = OFF",
                ".read script.sql"}};
  }
  KS_ASSIGN_OR_RETURN(const std::string output, client_.Run(command));
  return std::string(absl::StripSuffix(output, "\n"));
}

std::string SqlServer::NewDatabase() {
  std::string name = absl::StrCat("db", ++databases_);
  if (kind_ == "sqlite") {
    WriteFile(Location(name), "");
  } else {
    Must(Run(kind_, "CREATE DATABASE " + name + ";"));
  }
  return name;
}

TestDatabase::TestDatabase(const std::string& kind)
    : TestDatabase(SqlServer::Shared(kind)) {}

TestDatabase::TestDatabase(SqlServer& server)
    : server_(server), name_(server_.NewDatabase()) {}

TestDatabase::~TestDatabase() {
  if (kind() == "sqlite") return;
  server_
      .Run(kind(), absl::StrCat("DROP DATABASE ", name_,
                                kind() == "postgres" ? " WITH (FORCE);" : ";"))
      .IgnoreError();
}

std::string TestDatabase::Run(const std::string& script) const {
  return Must(server_.Run(name_, script));
}

void TestDatabase::LoadChinook() const {
  if (kind() == "sqlite") {
    WriteFile(location(), ReadFile(TestData("chinook/Chinook_Sqlite.sqlite")));
    return;
  }
  const std::string script =
      ReadFile(TestData(kind() == "mysql" ? "chinook/Chinook_MySql.sql"
                                          : "chinook/Chinook_PostgreSql.sql"));
  // It starts by making a database of its own.
  Run(script.substr(script.find("CREATE TABLE")));
}

void TestDatabase::LoadPagila() const {
  Run(ReadFile(TestData("pagila/pagila-schema.sql")) +
      ReadFile(TestData("pagila/pagila-data.sql")));
}

}  // namespace keyshred::test
