#include "shredder/stores/sql/connection.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"

namespace keyshred::shredder::sql {
namespace {

constexpr char kRowErrorMark[] = "keyshred/sql-row";

}  // namespace

absl::Status RowError(absl::string_view message) {
  absl::Status status = absl::FailedPreconditionError(message);
  status.SetPayload(kRowErrorMark, absl::Cord());
  return status;
}

bool IsRowError(const absl::Status& status) {
  return status.GetPayload(kRowErrorMark).has_value();
}

std::string Connection::Quote(absl::string_view name) const {
  return absl::StrCat("\"", absl::StrReplaceAll(name, {{"\"", "\"\""}}), "\"");
}

Sql Connection::Holds(const Column& column, const Value& value) const {
  return Sql::Of(column.sql, " = ", value);
}

absl::StatusOr<uint64_t> Connection::Change(const Sql& sql) {
  return Run(sql, [](Cells) { return absl::OkStatus(); });
}

absl::StatusOr<uint64_t> Connection::ChangeAll(
    const std::vector<Sql>& statements) {
  uint64_t total = 0;
  for (const Sql& statement : statements) {
    KS_ASSIGN_OR_RETURN(const uint64_t rows, Change(statement));
    total += rows;
  }
  return total;
}

absl::StatusOr<std::vector<std::string>> Connection::List(const Sql& sql) {
  std::vector<std::string> values;
  KS_RETURN_IF_ERROR(Query(sql, [&](Cells row) {
    values.emplace_back(row.empty() ? "" : row[0].data);
    return absl::OkStatus();
  }));
  return values;
}

absl::StatusOr<std::string> Connection::First(const Sql& sql) {
  KS_ASSIGN_OR_RETURN(const std::vector<std::string> values, List(sql));
  return values.empty() ? "" : values[0];
}

absl::Status Connection::Transact(Access access,
                                  absl::FunctionRef<absl::Status()> body) {
  KS_RETURN_IF_ERROR(Begin(access));
  absl::Status status = body();
  if (status.ok()) status = Execute("COMMIT");
  // The server may have rolled back already.
  if (IsRowError(status) || absl::IsAborted(status)) {
    Execute("ROLLBACK").IgnoreError();
  }
  return status;
}

void SocketCutter::Watch(int socket) {
  socket_ = Descriptor(fcntl(socket, F_DUPFD_CLOEXEC, 0));
}

void SocketCutter::Cut() const { shutdown(socket_.get(), SHUT_RDWR); }

Sql InList(absl::string_view expression, absl::Span<const Value> values,
           absl::string_view before, absl::string_view after) {
  Sql list;
  for (const Value& value : values) list.Join(",", before, value, after);
  return Sql::Of(expression, " IN (", list, ")");
}

}  // namespace keyshred::shredder::sql
