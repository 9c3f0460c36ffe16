// The `sqlite` store.

#include <sqlite3.h>

#include <cerrno>
#include <charconv>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "shredder/stores/sql/sql_store.h"

namespace keyshred::shredder {
namespace sql {
namespace {

constexpr int kSqliteBusyMilliseconds = 5000;
constexpr int kSqliteCheckpointMilliseconds = 250;

// A virtual table's columns cannot be read without its module.
constexpr SchemaQueries kSqliteSchema = {.tables = R"(
      SELECT 'main', t.name, 1,
             CASE WHEN t.type = 'view' THEN 1
                  WHEN t.type = 'virtual' AND m.sql NOT LIKE '%USING fts%'
                  THEN 5 ELSE 0 END,
             EXISTS (SELECT 1 FROM sqlite_schema g WHERE g.type = 'trigger'
                     AND g.tbl_name = t.name COLLATE NOCASE
                     AND g.sql NOT LIKE '% INSERT ON %'),
             NULL, NULL
      FROM sqlite_schema m JOIN pragma_table_list t ON t.name = m.name
      WHERE m.type IN ('table', 'view') AND t.schema = 'main'
        AND t.type <> 'shadow' AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\'
      ORDER BY t.name)",
                                         .columns = R"(
      SELECT 'main', m.name, c.name, c.type, 5, NOT c."notnull" AND c.pk = 0,
             CASE WHEN c.type LIKE '%CHAR%(%'
                  THEN CAST(substr(c.type, instr(c.type, '(') + 1) AS INT) END,
             NULL
      FROM (SELECT name FROM sqlite_schema WHERE type = 'table'
            AND (rootpage > 0 OR sql LIKE '%USING fts%') LIMIT -1) m,
           pragma_table_xinfo(m.name) c
      WHERE c.hidden <> 1 ORDER BY m.name, c.cid)",
                                         .indexes = R"(
      WITH m AS MATERIALIZED (SELECT name FROM sqlite_schema
                              WHERE type = 'table' AND rootpage > 0)
      SELECT 'main', m.name, '', 2, c.name, c.pk
      FROM m, pragma_table_info(m.name) c WHERE c.pk > 0
      UNION ALL
      SELECT 'main', m.name, i.name, i."unique", c.name, c.seqno
      FROM m, pragma_index_list(m.name) i, pragma_index_info(i.name) c
      WHERE i.origin <> 'pk' AND NOT i.partial
      ORDER BY 2, 3, 6)",
                                         .keys = R"(
      SELECT 'main', m.name, k.id, k."from", 'main', p.name, k."to"
      FROM sqlite_schema m, pragma_foreign_key_list(m.name) k, sqlite_schema p
      WHERE m.type = 'table' AND p.type = 'table'
        AND p.name = k."table" COLLATE NOCASE
      ORDER BY m.name, k.id, k.seq)"};

absl::Status SqliteError(int code) {
  const auto words = [&](absl::string_view what) {
    return absl::StrCat(what, " (SQLite error ", code, ")");
  };
  switch (code & 0xFF) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_IOERR:
    case SQLITE_FULL:
    case SQLITE_NOMEM:
    case SQLITE_INTERRUPT:
    case SQLITE_PROTOCOL:
      return absl::UnavailableError(words(sqlite3_errstr(code)));
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
      return RowError(words("a constraint or a trigger refused the change"));
    case SQLITE_READONLY:
    case SQLITE_PERM:
      return absl::PermissionDeniedError(words(sqlite3_errstr(code)));
    default:
      return absl::FailedPreconditionError(words(sqlite3_errstr(code)));
  }
}

absl::string_view SqliteBytes(const void* data, int size) {
  return {static_cast<const char*>(data), static_cast<size_t>(size)};
}

// keyshred_canonical(value, normalize)
void SqliteCanonical(sqlite3_context* context, int, sqlite3_value** arguments) {
  const void* text = sqlite3_value_text(arguments[0]);
  const std::optional<std::string> value =
      Canonical(static_cast<Normalize>(sqlite3_value_int(arguments[1])),
                SqliteBytes(text, sqlite3_value_bytes(arguments[0])));
  if (!value) return;
  sqlite3_result_text(context, value->data(), static_cast<int>(value->size()),
                      SQLITE_TRANSIENT);
}

int BindSqliteValue(sqlite3_stmt* statement, int place, const Value& value) {
  const int size = static_cast<int>(value.data.size());
  if (value.type == ValueType::kNull)
    return sqlite3_bind_null(statement, place);
  if (value.type == ValueType::kBytes) {
    return sqlite3_bind_blob(statement, place, value.data.data(), size,
                             nullptr);
  }
  if (int64_t number = 0; value.type == ValueType::kInteger &&
                          absl::SimpleAtoi(value.data, &number)) {
    return sqlite3_bind_int64(statement, place, number);
  }
  if (double number = 0;
      value.type == ValueType::kReal && absl::SimpleAtod(value.data, &number)) {
    return sqlite3_bind_double(statement, place, number);
  }
  return sqlite3_bind_text(statement, place, value.data.data(), size, nullptr);
}

Cell ReadSqliteCell(sqlite3_stmt* statement, int place, std::string& buffer) {
  const int type = sqlite3_column_type(statement, place);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) {
    // Scans read millions, and SQLite's own conversion is slow.
    buffer.resize(20);
    const char* end =
        std::to_chars(buffer.data(), buffer.data() + buffer.size(),
                      sqlite3_column_int64(statement, place))
            .ptr;
    return {ValueType::kInteger,
            {buffer.data(), static_cast<size_t>(end - buffer.data())}};
  }
  if (type == SQLITE_FLOAT) {
    // Tools that export nullable ids store 5 as 5.0.
    const double number = sqlite3_column_double(statement, place);
    const bool whole =
        std::abs(number) < 0x1p53 && std::trunc(number) == number;
    buffer = absl::StrFormat("%.15g", number);
    if (double back = 0;
        whole || !absl::SimpleAtod(buffer, &back) || back != number) {
      buffer = absl::StrFormat("%.17g", number);
    }
    return {whole ? ValueType::kInteger : ValueType::kReal, buffer};
  }
  const void* data = type == SQLITE_BLOB
                         ? sqlite3_column_blob(statement, place)
                         : sqlite3_column_text(statement, place);
  return {type == SQLITE_BLOB ? ValueType::kBytes : ValueType::kText,
          SqliteBytes(data, sqlite3_column_bytes(statement, place))};
}

class SqliteConnection final : public Connection {
 public:
  ~SqliteConnection() override { sqlite3_close(db_); }

  absl::Status Open(const std::string& path) {
    int code = sqlite3_open_v2(
        path.c_str(), &db_,
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE,
        nullptr);
    if (code == SQLITE_OK) {
      code = sqlite3_create_function(
          db_, "keyshred_canonical", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
          nullptr, SqliteCanonical, nullptr, nullptr);
    }
    if (code != SQLITE_OK && sqlite3_system_errno(db_) == ENOENT) {
      return absl::FailedPreconditionError("there is no file " + path);
    }
    if (code != SQLITE_OK) return Annotate(SqliteError(code), path);
    sqlite3_busy_timeout(db_, kSqliteBusyMilliseconds);
    return absl::OkStatus();
  }

  absl::Status Configure() override {
    for (const char* pragma :
         {"PRAGMA foreign_keys = ON", "PRAGMA secure_delete = ON",
          "PRAGMA synchronous = EXTRA", "PRAGMA temp_store = MEMORY",
          "PRAGMA cache_size = -65536"}) {
      KS_RETURN_IF_ERROR(Execute(pragma));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<uint64_t> Run(const Sql& sql, RowVisitor visit) override {
    const std::string text =
        sql.Text([](size_t, const Value&) { return std::string("?"); });
    sqlite3_stmt* statement = nullptr;
    const char* rest = nullptr;
    int code = sqlite3_prepare_v2(db_, text.c_str(), -1, &statement, &rest);
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(
        statement, sqlite3_finalize);
    if (code == SQLITE_ERROR) {
      // No value is bound yet, so these words are about the schema alone.
      return absl::FailedPreconditionError(sqlite3_errmsg(db_));
    }
    if (code == SQLITE_OK &&
        absl::string_view(rest).find_first_not_of("; \t\r\n") != text.npos) {
      return absl::FailedPreconditionError("give one statement at a time");
    }
    for (size_t i = 0; code == SQLITE_OK && i < sql.values().size(); ++i) {
      code =
          BindSqliteValue(statement, static_cast<int>(i + 1), sql.values()[i]);
    }
    if (code != SQLITE_OK) return SqliteError(code);
    std::vector<Cell> row(sqlite3_column_count(statement));
    std::vector<std::string> buffers(row.size());
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
      for (size_t i = 0; i < row.size(); ++i) {
        row[i] = ReadSqliteCell(statement, static_cast<int>(i), buffers[i]);
      }
      KS_RETURN_IF_ERROR(visit(row));
    }
    if (code != SQLITE_DONE) return SqliteError(code);
    return sqlite3_changes64(db_);
  }

  void Interrupt() override { sqlite3_interrupt(db_); }

  // The file may be replaced, as by a restore.
  bool IsReusable() const override { return false; }

  absl::StatusOr<Schema> ReadSchema() override {
    KS_ASSIGN_OR_RETURN(Schema schema, LoadSchema(*this, kSqliteSchema));
    KS_ASSIGN_OR_RETURN(
        const std::vector<std::string> without_rowid,
        List(Sql::Of("SELECT name FROM pragma_table_list WHERE wr")));
    for (Table& table : schema.tables) {
      const bool has_rowid = std::count(without_rowid.begin(),
                                        without_rowid.end(), table.name) == 0;
      // A column may have taken any of these names.
      for (const char* name : {"_rowid_", "rowid", "oid"}) {
        if (has_rowid && table.locator.empty() && table.Find(name) == nullptr) {
          table.locator = {HiddenColumn(name, Column::kInteger)};
        }
      }
      if (!table.locator.empty()) continue;
      for (const Column* column : table.PrimaryKey()) {
        table.locator.push_back(*column);
      }
      if (table.locator.empty()) table.kind = Table::kForeign;
    }
    return schema;
  }

  absl::Status Begin(Access access) override {
    return Execute(access == Access::kWrite ? "BEGIN IMMEDIATE" : "BEGIN");
  }

  absl::StatusOr<uint64_t> DeleteTogether(
      const std::vector<Sql>& deletes) override {
    KS_RETURN_IF_ERROR(Execute("PRAGMA defer_foreign_keys = ON"));
    return ChangeAll(deletes);
  }

  Sql In(const Column& column, absl::Span<const Value> values) const override {
    return InList(column.sql, values);
  }

  Sql InCanonical(const Column& column, Normalize normalize,
                  absl::Span<const Value> values) const override {
    return InList(absl::StrCat("keyshred_canonical(", column.sql, ", ",
                               static_cast<int>(normalize), ")"),
                  values);
  }

  absl::string_view Now() const override {
    return "strftime('%Y-%m-%d %H:%M:%f')";
  }

  absl::StatusOr<bool> DropOldPages() override {
    sqlite3_busy_timeout(db_, kSqliteCheckpointMilliseconds);
    const int code = sqlite3_wal_checkpoint_v2(
        db_, "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
    sqlite3_busy_timeout(db_, kSqliteBusyMilliseconds);
    if (code == SQLITE_OK || (code & 0xFF) == SQLITE_BUSY) {
      return code == SQLITE_OK;
    }
    return SqliteError(code);
  }

 private:
  sqlite3* db_ = nullptr;
};

absl::StatusOr<std::unique_ptr<Connection>> ConnectSqlite(
    const Endpoint& endpoint) {
  auto connection = std::make_unique<SqliteConnection>();
  KS_RETURN_IF_ERROR(connection->Open(endpoint.location));
  return connection;
}

}  // namespace
}  // namespace sql

StoreKind SqliteKind() {
  StoreKind kind = sql::SqlKind<sql::ConnectSqlite>("sqlite");
  kind.location = StoreKind::kPath;
  return kind;
}

}  // namespace keyshred::shredder
