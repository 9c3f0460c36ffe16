// The `mysql` store, for MariaDB too.

#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>

#include <map>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/local_host.h"
#include "base/status.h"
#include "shredder/stores/net/url.h"
#include "shredder/stores/sql/mysql_schema.h"
#include "shredder/stores/sql/sql_store.h"
#include "shredder/stores/sql/values.h"

namespace keyshred::shredder {
namespace sql {
namespace {

constexpr unsigned kBinaryCharset = 63;

// A server's own defaults could cut a result short, or truncate a value.
constexpr char kMysqlSettings[] = R"(
  SET SESSION sql_mode = 'STRICT_ALL_TABLES', time_zone = '+00:00',
    sql_select_limit = 18446744073709551615, sql_safe_updates = 0,
    foreign_key_checks = 1, autocommit = 1, completion_type = 0,
    innodb_lock_wait_timeout = 10, lock_wait_timeout = 10)";

absl::Status MysqlError(MYSQL* db) {
  const unsigned code = mysql_errno(db);
  const absl::string_view state = mysql_sqlstate(db);
  const auto words = [&](absl::string_view what) {
    return absl::StrCat(what, " (MySQL error ", code, ")");
  };
  switch (code) {
    case ER_ACCESS_DENIED_ERROR:
    case ER_ACCESS_DENIED_NO_PASSWORD_ERROR:
      return absl::FailedPreconditionError(
          words("the user or the password is wrong"));
    case ER_BAD_DB_ERROR:
      return absl::FailedPreconditionError(words("there is no such database"));
    case CR_SSL_CONNECTION_ERROR:
      return absl::FailedPreconditionError(
          words("TLS failed; see ssl-ca and ssl-mode"));
    case ER_DBACCESS_DENIED_ERROR:
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR:
      return absl::PermissionDeniedError(
          words("the account lacks a privilege"));
    case ER_OPTION_PREVENTS_STATEMENT:
      return absl::PermissionDeniedError(words("the database is read-only"));
    case ER_NO_SUCH_TABLE:
    case ER_BAD_FIELD_ERROR:
      return absl::FailedPreconditionError(
          words("a table or column is missing"));
    case ER_BINLOG_STMT_MODE_AND_ROW_ENGINE:
      return absl::FailedPreconditionError(
          words("binlog_format must be ROW or MIXED"));
    case ER_LOCK_DEADLOCK:
    case ER_CHECKREAD:
      return absl::AbortedError(words("another transaction interfered"));
    case ER_LOCK_WAIT_TIMEOUT:
      return absl::UnavailableError(words("rows are locked"));
    case ER_SIGNAL_EXCEPTION:
      return RowError(words("a trigger refused the change"));
    case ER_TOO_MANY_USER_CONNECTIONS:
    case ER_USER_LIMIT_REACHED:
    case ER_RECORD_FILE_FULL:
      return absl::UnavailableError(words("the server is at a limit"));
    default:
      break;
  }
  if (absl::StartsWith(state, "23")) {
    return RowError(words("a constraint refused the change"));
  }
  if (absl::StartsWith(state, "22") || absl::StartsWith(state, "01")) {
    return RowError(words("a value does not fit its column"));
  }
  if ((code >= CR_MIN_ERROR && code <= CR_MAX_ERROR) ||
      absl::StartsWith(state, "08") || absl::StartsWith(state, "70")) {
    return absl::UnavailableError(words("the server does not answer"));
  }
  return absl::FailedPreconditionError(words("MySQL refused the statement"));
}

// Only digits reach the statement. An integer must be typed as one, since MySQL
// compares a number and a text as two floats.
std::string MysqlLiteral(size_t, const Value& value) {
  if (value.type == ValueType::kNull) return "NULL";
  if (value.type == ValueType::kInteger && IsPrintedInteger(value.data)) {
    return value.data;
  }
  return absl::StrCat(value.type == ValueType::kBytes ? "" : "_utf8mb4 ", "X'",
                      absl::BytesToHexString(value.data), "'");
}

ValueType TypeOfField(const MYSQL_FIELD& field) {
  switch (field.type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_LONGLONG:
    case MYSQL_TYPE_YEAR:
      return ValueType::kInteger;
    case MYSQL_TYPE_BIT:
      return ValueType::kBytes;
    default:
      return field.type >= MYSQL_TYPE_TINY_BLOB &&
                     field.charsetnr == kBinaryCharset
                 ? ValueType::kBytes
                 : ValueType::kText;
  }
}

struct MysqlAddress {
  std::string host;
  unsigned port = 0;
  std::string database;
  std::map<std::string, std::string> options;
};

absl::StatusOr<MysqlAddress> MysqlAddressOf(const Url& url) {
  MysqlAddress address{absl::StrReplaceAll(url.host, {{"[", ""}, {"]", ""}}), 0,
                       PercentDecode(url.path.substr(1))};
  if (address.database.empty() ||
      !absl::SimpleAtoi(url.port.empty() ? "3306" : url.port, &address.port)) {
    return absl::InvalidArgumentError(
        "the location is not like mysql://USER@HOST:PORT/DATABASE");
  }
  address.options = {
      {"socket", ""},
      {"ssl-ca", ""},
      {"ssl-cert", ""},
      {"ssl-key", ""},
      {"ssl-mode", IsLocalHost(address.host) ? "disabled" : "verify_identity"}};
  for (const absl::string_view pair :
       absl::StrSplit(url.query, '&', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> option =
        absl::StrSplit(pair, absl::MaxSplits('=', 1));
    if (!address.options.contains(option.first)) {
      return absl::InvalidArgumentError(
          "a mysql location takes only the options socket, ssl-ca, ssl-cert, "
          "ssl-key and ssl-mode");
    }
    address.options[option.first] = PercentDecode(option.second);
  }
  const std::string& mode = address.options["ssl-mode"];
  if (mode != "disabled" && mode != "verify_identity") {
    return absl::InvalidArgumentError(
        "ssl-mode is disabled or verify_identity");
  }
  return address;
}

class MysqlConnection final : public Connection {
 public:
  ~MysqlConnection() override { mysql_close(db_); }

  absl::Status Open(const Endpoint& endpoint) {
    KS_ASSIGN_OR_RETURN(const Url url, Url::Parse(endpoint.location));
    KS_ASSIGN_OR_RETURN(MysqlAddress address, MysqlAddressOf(url));
    const auto option = [&](const char* name) {
      const std::string& value = address.options[name];
      return value.empty() ? nullptr : value.c_str();
    };
    db_ = mysql_init(nullptr);
    if (db_ == nullptr) return absl::ResourceExhaustedError("out of memory");
    const unsigned timeout = 10;
    const unsigned no = 0;
    const unsigned protocol = option("socket") != nullptr
                                  ? MYSQL_PROTOCOL_SOCKET
                                  : MYSQL_PROTOCOL_TCP;
    mysql_options(db_, MYSQL_OPT_CONNECT_TIMEOUT, &timeout);
    mysql_options(db_, MYSQL_OPT_LOCAL_INFILE, &no);
    mysql_options(db_, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(db_, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    if (address.options["ssl-mode"] != "disabled") {
      const my_bool yes = 1;
      mysql_ssl_set(db_, option("ssl-key"), option("ssl-cert"),
                    option("ssl-ca"), nullptr, nullptr);
      mysql_options(db_, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &yes);
    }
    const std::string& password =
        endpoint.password.empty() ? url.password : endpoint.password;
    if (mysql_real_connect(db_, address.host.c_str(), url.user.c_str(),
                           password.c_str(), address.database.c_str(),
                           address.port, option("socket"),
                           CLIENT_FOUND_ROWS) == nullptr) {
      return MysqlError(db_);
    }
    socket_.Watch(mysql_get_socket(db_));
    return absl::OkStatus();
  }

  absl::Status Configure() override { return Execute(kMysqlSettings); }

  absl::StatusOr<uint64_t> Run(const Sql& sql, RowVisitor visit) override {
    const std::string text = sql.Text(MysqlLiteral);
    if (mysql_real_query(db_, text.data(), text.size()) != 0) {
      return MysqlError(db_);
    }
    KS_RETURN_IF_ERROR(ReadResult(visit));
    const uint64_t touched = mysql_affected_rows(db_);
    // A procedure sends several results.
    while (mysql_more_results(db_) != 0) {
      if (mysql_next_result(db_) > 0) return MysqlError(db_);
      KS_RETURN_IF_ERROR(ReadResult(visit));
    }
    return touched;
  }

  void Interrupt() override { socket_.Cut(); }

  absl::StatusOr<Schema> ReadSchema() override {
    return ReadMysqlSchema(*this);
  }

  // Once a row is locked, its children must be read as they are then, and not
  // from an earlier snapshot.
  absl::Status Begin(Access access) override {
    KS_RETURN_IF_ERROR(Execute(
        access == Access::kWrite
            ? "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
            : "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"));
    return Execute("START TRANSACTION");
  }
  absl::string_view LockClause() const override { return " FOR UPDATE"; }

  // InnoDB checks row by row, which no order satisfies in a cycle. The rows are
  // locked, and every reference to them is known to go too.
  absl::StatusOr<uint64_t> DeleteTogether(
      const std::vector<Sql>& deletes) override {
    KS_RETURN_IF_ERROR(Execute("SET SESSION foreign_key_checks = 0"));
    absl::StatusOr<uint64_t> deleted = ChangeAll(deletes);
    KS_RETURN_IF_ERROR(Execute("SET SESSION foreign_key_checks = 1"));
    return deleted;
  }

  std::string Quote(absl::string_view name) const override {
    return absl::StrCat("`", absl::StrReplaceAll(name, {{"`", "``"}}), "`");
  }

  Sql In(const Column& column, absl::Span<const Value> values) const override {
    if (column.type == Column::kDecimal) {
      return InList(column.sql, values, "CAST(", " AS DECIMAL(65, 30))");
    }
    if (column.collation.empty()) return InList(column.sql, values);
    // A character that the column cannot hold would fail the whole statement.
    const std::string charset =
        column.collation.substr(0, column.collation.find('_'));
    return InList(column.sql, values, "CONVERT(",
                  absl::StrCat(" USING ", Quote(charset), ") COLLATE ",
                               Quote(column.collation)));
  }

  // Any value that is not plain ASCII is a candidate.
  Sql InCanonical(const Column& column, Normalize normalize,
                  absl::Span<const Value> values) const override {
    const std::string text =
        "CONVERT(" + column.sql + " USING utf8mb4) COLLATE utf8mb4_bin";
    if (normalize == Normalize::kPhone) {
      return InList("REGEXP_REPLACE(" + text + ", '[^0-9]', '')", values);
    }
    return InList("LOWER(" + text + ")", values)
        .Add(" OR ", text, " REGEXP '[^!-~]'");
  }

  absl::string_view Now() const override { return "UTC_TIMESTAMP(6)"; }

  absl::StatusOr<std::string> Position() override {
    return First(Sql::Of(IsMariaDb() ? "SELECT @@global.gtid_binlog_pos"
                                     : "SELECT @@global.gtid_executed"));
  }

  absl::StatusOr<bool> HasReplayed(const std::string& position) override {
    if (position.empty()) return true;
    KS_ASSIGN_OR_RETURN(
        const std::string passed,
        First(IsMariaDb() ? Sql::Of("SELECT @@global.gtid_slave_pos = '' OR "
                                    "MASTER_GTID_WAIT(",
                                    TextValue(position), ", 0) = 0")
                          : Sql::Of("SELECT GTID_SUBSET(", TextValue(position),
                                    ", @@global.gtid_executed)")));
    return passed == "1";
  }

 private:
  bool IsMariaDb() const { return mariadb_connection(db_) != 0; }

  absl::Status ReadResult(RowVisitor visit) {
    // Freeing it reads the rest.
    const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result(
        mysql_use_result(db_), mysql_free_result);
    if (result == nullptr) {
      return mysql_field_count(db_) == 0 ? absl::OkStatus() : MysqlError(db_);
    }
    const MYSQL_FIELD* fields = mysql_fetch_fields(result.get());
    std::vector<Cell> row(mysql_num_fields(result.get()));
    while (char** values = mysql_fetch_row(result.get())) {
      const auto* sizes = mysql_fetch_lengths(result.get());
      for (size_t i = 0; i < row.size(); ++i) {
        row[i] = values[i] == nullptr
                     ? Cell()
                     : Cell{TypeOfField(fields[i]), {values[i], sizes[i]}};
      }
      absl::Status status = visit(row);
      if (!status.ok() && !IsRowError(status)) Interrupt();
      KS_RETURN_IF_ERROR(status);
    }
    return mysql_errno(db_) == 0 ? absl::OkStatus() : MysqlError(db_);
  }

  MYSQL* db_ = nullptr;
  SocketCutter socket_;
};

absl::StatusOr<std::unique_ptr<Connection>> ConnectMysql(
    const Endpoint& endpoint) {
  auto connection = std::make_unique<MysqlConnection>();
  KS_RETURN_IF_ERROR(connection->Open(endpoint));
  return connection;
}

}  // namespace
}  // namespace sql

StoreKind MysqlKind() {
  StoreKind kind = sql::SqlKind<sql::ConnectMysql>("mysql");
  kind.schemes = {"mysql", "mariadb"};
  return kind;
}

}  // namespace keyshred::shredder
