// All that differs between SQLite, PostgreSQL and MySQL.

#ifndef KEYSHRED_SHREDDER_STORES_SQL_CONNECTION_H_
#define KEYSHRED_SHREDDER_STORES_SQL_CONNECTION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/descriptor.h"
#include "shredder/stores/registry.h"
#include "shredder/stores/sql/schema.h"
#include "shredder/stores/sql/statement.h"

namespace keyshred::shredder::sql {

using RowVisitor = absl::FunctionRef<absl::Status(Cells)>;

enum class Access { kRead, kWrite };

// A failure that some rows cause, such as a constraint's. The other subjects of
// the batch can go on without them.
absl::Status RowError(absl::string_view message);
bool IsRowError(const absl::Status& status);

// Errors never repeat the server's own words, which may quote a value. After
// any failure but a RowError or ABORTED, the connection is good for nothing.
class Connection {
 public:
  virtual ~Connection() = default;

  // Sets the session up, before anything else is run.
  virtual absl::Status Configure() = 0;

  // Streams the result, and returns how many rows a change touched. `visit`
  // must not use the connection.
  virtual absl::StatusOr<uint64_t> Run(const Sql& sql, RowVisitor visit) = 0;

  // Makes the running statement fail soon. Safe from any thread.
  virtual void Interrupt() = 0;

  // Whether it may serve another call.
  virtual bool IsReusable() const { return true; }

  // Whether a second connection, at work on other rows, seldom waits for this.
  virtual bool IsConcurrent() const { return false; }

  virtual absl::StatusOr<Schema> ReadSchema() = 0;

  // In a kWrite transaction, no row that was selected with LockClause can be
  // changed, or gain a reference, unnoticed.
  virtual absl::Status Begin(Access access) = 0;
  virtual absl::string_view LockClause() const { return ""; }

  // Runs DELETE statements whose rows refer to each other, and returns at most
  // the number of rows that went.
  virtual absl::StatusOr<uint64_t> DeleteTogether(
      const std::vector<Sql>& deletes) = 0;

  virtual std::string Quote(absl::string_view name) const;

  // Holds at least where `column` is one of `values`, of which there are some.
  virtual Sql In(const Column& column,
                 absl::Span<const Value> values) const = 0;

  // The same, for the canonical forms of the column's values.
  virtual Sql InCanonical(const Column& column, Normalize normalize,
                          absl::Span<const Value> values) const = 0;

  // Whether `column` holds what writing `value` to it would leave.
  virtual Sql Holds(const Column& column, const Value& value) const;

  // An expression for the server's time, in UTC.
  virtual absl::string_view Now() const = 0;

  // The end of the log that replicas follow. Empty if there is none.
  virtual absl::StatusOr<std::string> Position() { return ""; }

  // On a replica. True if it does not follow that log, so cannot tell.
  virtual absl::StatusOr<bool> HasReplayed(const std::string& /*position*/) {
    return true;
  }

  // Whether the consumer of a replication slot has confirmed `position`.
  virtual absl::StatusOr<bool> SlotHasPassed(const std::string& /*slot*/,
                                             const std::string& /*position*/) {
    return true;
  }

  // The replication slots, and "" for each replica that streams without one.
  virtual absl::StatusOr<std::vector<std::string>> Followers() {
    return std::vector<std::string>();
  }

  // Drops old copies of changed pages. False if a reader still needs them.
  virtual absl::StatusOr<bool> DropOldPages() { return true; }

  absl::Status Query(const Sql& sql, RowVisitor visit) {
    return Run(sql, visit).status();
  }
  absl::StatusOr<uint64_t> Change(const Sql& sql);
  absl::StatusOr<uint64_t> ChangeAll(const std::vector<Sql>& statements);
  absl::Status Execute(absl::string_view text) {
    return Change(Sql::Of(text)).status();
  }
  // The first value of each row. Null is empty.
  absl::StatusOr<std::vector<std::string>> List(const Sql& sql);
  // The first value. Empty if it is null or there is no row.
  absl::StatusOr<std::string> First(const Sql& sql);

  // Commits if `body` succeeds, and rolls back otherwise.
  absl::Status Transact(Access access, absl::FunctionRef<absl::Status()> body);
};

using Connector =
    absl::StatusOr<std::unique_ptr<Connection>> (*)(const Endpoint& endpoint);

// Ends a client library's wait on its socket. It has its own descriptor, since
// the library may close its one at any time.
class SocketCutter {
 public:
  void Watch(int socket);
  void Cut() const;

 private:
  Descriptor socket_;
};

// "expression IN (?, ?)". Each value stands between `before` and `after`.
Sql InList(absl::string_view expression, absl::Span<const Value> values,
           absl::string_view before = "", absl::string_view after = "");

}  // namespace keyshred::shredder::sql

#endif  // KEYSHRED_SHREDDER_STORES_SQL_CONNECTION_H_
