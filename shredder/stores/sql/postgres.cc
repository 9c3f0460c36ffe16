// The `postgres` store.

#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/storage/libpq.h"
#include "shredder/stores/sql/postgres_schema.h"
#include "shredder/stores/sql/sql_store.h"

namespace keyshred::shredder {
namespace sql {
namespace {

constexpr Oid kByteaOid = 17;

// With row_security off, a policy that would hide rows is an error instead.
constexpr char kPostgresSettings[] = R"(
  SELECT set_config(name, wanted, false)
  FROM pg_settings JOIN (VALUES
    ('row_security', 'off'), ('TimeZone', 'UTC'), ('DateStyle', 'ISO'),
    ('bytea_output', 'hex'), ('lock_timeout', '10s'), ('jit', 'off'),
    ('max_parallel_workers_per_gather', '0'), ('synchronous_commit', 'local'),
    ('client_connection_check_interval', '1s'),
    ('log_parameter_max_length', '0'), ('log_parameter_max_length_on_error', '0')
  ) v(name, wanted) USING (name)
  WHERE (context = 'user' OR current_setting('is_superuser') = 'on')
    AND (name <> 'synchronous_commit' OR setting = 'off'))";

// The role is refused as a whole, since a view or a trigger could lead there.
constexpr char kReachesVault[] = R"(
  SELECT EXISTS (
    SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = 'keyshred_vault' AND c.relkind = 'r'
      AND (has_table_privilege(c.oid, 'DELETE, TRUNCATE')
           OR has_any_column_privilege(c.oid, 'INSERT, UPDATE'))))";

using libpq::FieldOf;

absl::Status PostgresError(const PGresult* result) {
  const absl::string_view state = FieldOf(result, PG_DIAG_SQLSTATE);
  if (state.empty()) {
    return absl::UnavailableError("the connection to PostgreSQL was lost");
  }
  const auto is = [&](auto... starts) {
    return (absl::StartsWith(state, starts) || ...);
  };
  const auto words = [&](absl::string_view what) {
    return absl::StrCat(what, " (SQLSTATE ", state, ")");
  };
  if (is("40"))
    return absl::AbortedError(words("another transaction interfered"));
  if (is("55P03")) return absl::UnavailableError(words("rows are locked"));
  if (is("08", "53", "57", "58")) {
    return absl::UnavailableError(words("PostgreSQL cannot serve this now"));
  }
  if (is("42501")) {
    return absl::PermissionDeniedError(words(
        FieldOf(result, PG_DIAG_SOURCE_FUNCTION) == "check_enable_rls"
            ? "row-level security could hide rows; the role needs BYPASSRLS"
            : "the role lacks a privilege"));
  }
  if (is("25006")) {
    return absl::PermissionDeniedError(words("the database is read-only"));
  }
  if (is("23")) {
    return RowError(words(absl::StrCat(
        "the constraint '", FieldOf(result, PG_DIAG_CONSTRAINT_NAME),
        FieldOf(result, PG_DIAG_COLUMN_NAME), "' refused the change")));
  }
  if (is("22")) return RowError(words("a value does not fit its column"));
  if (is("P0", "27")) return RowError(words("a trigger refused the change"));
  return absl::FailedPreconditionError(
      words(is("42P01", "42703") ? "a table or column is missing"
                                 : "PostgreSQL refused the statement"));
}

std::string PostgresText(const Value& value) {
  return value.type == ValueType::kBytes
             ? "\\x" + absl::BytesToHexString(value.data)
             : value.data;
}

bool FitsIntegerType(absl::string_view text, absl::string_view type) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(text, &number)) return false;
  if (type == "smallint") return std::in_range<int16_t>(number);
  return type != "integer" || std::in_range<int32_t>(number);
}

// All values as one parameter, but for integers that `type` cannot hold.
Value PostgresArray(absl::Span<const Value> values,
                    absl::string_view type = "") {
  std::string array = "{";
  for (const Value& value : values) {
    if (value.type == ValueType::kInteger &&
        !FitsIntegerType(value.data, type)) {
      continue;
    }
    array += array.size() > 1 ? ",\"" : "\"";
    for (const char c : PostgresText(value)) {
      if (c == '"' || c == '\\') array += '\\';
      array += c;
    }
    array += '"';
  }
  return {ValueType::kText, array + "}"};
}

class PostgresConnection final : public Connection {
 public:
  absl::Status Open(const Endpoint& endpoint) {
    KS_ASSIGN_OR_RETURN(libpq::Options options,
                        libpq::ParseLocation(endpoint.location));
    options.try_emplace("connect_timeout", "10");
    if (!endpoint.password.empty()) options["password"] = endpoint.password;
    KS_ASSIGN_OR_RETURN(db_, libpq::Connect(options));
    socket_.Watch(PQsocket(db_.get()));
    return absl::OkStatus();
  }

  absl::Status Configure() override {
    KS_RETURN_IF_ERROR(Execute(kPostgresSettings));
    KS_ASSIGN_OR_RETURN(const std::string reaches,
                        First(Sql::Of(kReachesVault)));
    if (reaches == "f") return absl::OkStatus();
    return absl::FailedPreconditionError(
        "this role can change the vault's own tables (schema keyshred_vault), "
        "which no store may use; give the store a role of its own");
  }

  absl::StatusOr<uint64_t> Run(const Sql& sql, RowVisitor visit) override {
    if (!Send(sql)) return PostgresError(nullptr);
    absl::Status status;
    uint64_t touched = 0;
    while (const libpq::Result result{PQgetResult(db_.get())}) {
      switch (PQresultStatus(result.get())) {
        case PGRES_SINGLE_TUPLE:
          if (status.ok()) status = visit(ReadRow(result.get()));
          // Otherwise the rest is read, so that the connection can go on.
          if (!status.ok() && !IsRowError(status)) return status;
          break;
        case PGRES_TUPLES_OK:
        case PGRES_COMMAND_OK:
          std::ignore = absl::SimpleAtoi(PQcmdTuples(result.get()), &touched);
          break;
        case PGRES_FATAL_ERROR:
          status.Update(PostgresError(result.get()));
          break;
        default:
          return absl::FailedPreconditionError("the statement is not a query");
      }
    }
    KS_RETURN_IF_ERROR(status);
    return touched;
  }

  void Interrupt() override { socket_.Cut(); }

  bool IsConcurrent() const override { return true; }

  absl::StatusOr<Schema> ReadSchema() override {
    return ReadPostgresSchema(*this);
  }

  // At this level a ctid keeps its meaning, and a row that another transaction
  // changes or refers to meanwhile makes ours fail, cascades included.
  absl::Status Begin(Access access) override {
    return Execute(absl::StrCat("BEGIN ISOLATION LEVEL REPEATABLE READ",
                                access == Access::kRead ? " READ ONLY" : ""));
  }

  // Foreign keys are checked at the end of a statement.
  absl::StatusOr<uint64_t> DeleteTogether(
      const std::vector<Sql>& deletes) override {
    Sql parts;
    Sql counts;
    for (size_t i = 0; i < deletes.size(); ++i) {
      const std::string name = absl::StrCat("keyshred_", i);
      parts.Join(", ", name, " AS (", deletes[i], " RETURNING 1)");
      counts.Join(" UNION ALL ", "TABLE ", name);
    }
    return Change(Sql::Of("WITH ", parts, " ", counts));
  }

  Sql In(const Column& column, absl::Span<const Value> values) const override {
    // A type of which we know nothing could refuse an identifier as input.
    // The array gets the column's type, or a scan could not hash it.
    return Sql::Of(column.type == Column::kOther ? "concat(" + column.sql + ")"
                                                 : column.sql,
                   " = ANY(", PostgresArray(values, column.declared), ")");
  }

  // Any value that is not plain ASCII is a candidate.
  Sql InCanonical(const Column& column, Normalize normalize,
                  absl::Span<const Value> values) const override {
    const std::string text = column.sql + "::text COLLATE \"C\"";
    if (normalize == Normalize::kPhone) {
      return Sql::Of("regexp_replace(", text, ", '[^0-9]', '', 'g') = ANY(",
                     PostgresArray(values), ")");
    }
    return Sql::Of("lower(", text, ") = ANY(", PostgresArray(values), ") OR ",
                   text, " ~ '[^!-~]'");
  }

  Sql Holds(const Column& column, const Value& value) const override {
    return Sql::Of(column.sql, "::text = CAST(", value, " AS ", column.declared,
                   ")::text");
  }

  absl::string_view Now() const override { return "clock_timestamp()"; }

  absl::StatusOr<std::string> Position() override {
    return First(Sql::Of("SELECT pg_current_wal_lsn()"));
  }

  absl::StatusOr<bool> HasReplayed(const std::string& position) override {
    KS_ASSIGN_OR_RETURN(const std::string passed,
                        First(Sql::Of("SELECT NOT pg_is_in_recovery() OR "
                                      "pg_last_wal_replay_lsn() >= ",
                                      TextValue(position))));
    return passed == "t";
  }

  absl::StatusOr<bool> SlotHasPassed(const std::string& slot,
                                     const std::string& position) override {
    KS_ASSIGN_OR_RETURN(
        const std::vector<std::string> passed,
        List(Sql::Of(
            "SELECT coalesce(confirmed_flush_lsn, restart_lsn) >= ",
            TextValue(position),
            " FROM pg_replication_slots WHERE slot_name = ", TextValue(slot))));
    if (!passed.empty()) return passed[0] == "t";
    return absl::FailedPreconditionError(
        absl::StrCat("there is no replication slot '", slot, "'"));
  }

  absl::StatusOr<std::vector<std::string>> Followers() override {
    return List(Sql::Of(R"(
      SELECT slot_name FROM pg_replication_slots
      WHERE database = current_database()
      UNION ALL
      SELECT '' FROM pg_stat_replication r WHERE NOT EXISTS (
        SELECT FROM pg_replication_slots
        WHERE active_pid = r.pid AND slot_type = 'logical'))"));
  }

 private:
  bool Send(const Sql& sql) {
    std::vector<std::string> texts;
    texts.reserve(sql.values().size());
    std::vector<const char*> values;
    for (const Value& value : sql.values()) {
      values.push_back(value.type == ValueType::kNull
                           ? nullptr
                           : texts.emplace_back(PostgresText(value)).c_str());
    }
    const std::string text = sql.Text(
        [](size_t number, const Value&) { return absl::StrCat("$", number); });
    return PQsendQueryParams(db_.get(), text.c_str(),
                             static_cast<int>(values.size()), nullptr,
                             values.data(), nullptr, nullptr, 0) == 1 &&
           PQsetSingleRowMode(db_.get()) == 1;
  }

  Cells ReadRow(const PGresult* result) {
    row_.assign(PQnfields(result), {});
    bytes_.resize(row_.size());
    for (int i = 0; i < static_cast<int>(row_.size()); ++i) {
      if (PQgetisnull(result, 0, i) != 0) continue;
      const absl::string_view text(PQgetvalue(result, 0, i),
                                   PQgetlength(result, 0, i));
      row_[i] = {ValueType::kText, text};
      if (PQftype(result, i) != kByteaOid) continue;
      bytes_[i] = absl::HexStringToBytes(text.substr(2));
      row_[i] = {ValueType::kBytes, bytes_[i]};
    }
    return row_;
  }

  libpq::Handle db_;
  SocketCutter socket_;
  std::vector<Cell> row_;
  std::vector<std::string> bytes_;
};

absl::StatusOr<std::unique_ptr<Connection>> ConnectPostgres(
    const Endpoint& endpoint) {
  auto connection = std::make_unique<PostgresConnection>();
  KS_RETURN_IF_ERROR(connection->Open(endpoint));
  return connection;
}

}  // namespace
}  // namespace sql

StoreKind PostgresKind() {
  StoreKind kind = sql::SqlKind<sql::ConnectPostgres>("postgres");
  kind.schemes = {"postgres", "postgresql"};
  kind.store_keys.emplace_back("slots");
  return kind;
}

}  // namespace keyshred::shredder
