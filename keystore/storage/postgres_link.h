// One connection of the vault's to PostgreSQL. It keeps no state on the server
// between transactions, and no wait on it outlasts its limit.

#ifndef KEYSHRED_KEYSTORE_STORAGE_POSTGRES_LINK_H_
#define KEYSHRED_KEYSTORE_STORAGE_POSTGRES_LINK_H_

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "keystore/storage/libpq.h"

namespace keyshred::keystore::postgres {

// Values, like results, are in PostgreSQL's binary format.
struct Statement {
  const char* text;
  std::vector<absl::string_view> values;
};

// A value of the type bytea[].
std::string ByteaArray(absl::Span<const absl::string_view> items);

class Rows {
 public:
  explicit Rows(libpq::Result result) : result_(std::move(result)) {}

  int size() const { return PQntuples(result_.get()); }
  // False for a statement that never gives rows.
  bool is_query() const {
    return PQresultStatus(result_.get()) == PGRES_TUPLES_OK;
  }
  bool IsNull(int row, int column) const;
  absl::string_view At(int row, int column) const;
  bool IsTrue(int row, int column) const { return At(row, column) == "\1"; }

 private:
  libpq::Result result_;
};

// After an error, a link is of no more use.
class Link {
 public:
  enum class Fault {
    kNone,
    kRefused,  // The server is well, but the statement failed.
    kGone,     // It was closed, or the server is no longer the primary.
    kSilent,   // The limit passed.
  };

  static absl::StatusOr<std::unique_ptr<Link>> Open(
      const libpq::Options& options);

  // Sends `statements` together, and returns the rows of the last. Unless they
  // begin a transaction they are one, which has committed when this succeeds.
  absl::StatusOr<Rows> Run(absl::Span<const Statement> statements,
                           absl::Duration limit);

  // Ends a read-only transaction. The next Run waits for the answer.
  void EndTransaction();

  Fault fault() const { return fault_; }

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  explicit Link(libpq::Handle handle) : handle_(std::move(handle)) {}

  absl::Status Send(absl::Span<const Statement> statements, Deadline deadline);
  absl::StatusOr<Rows> Receive(Deadline deadline);
  absl::Status Await(short events, Deadline deadline);
  absl::Status Lost();
  absl::Status Refusal(const PGresult* error);

  const libpq::Handle handle_;
  Fault fault_ = Fault::kNone;
  bool ending_ = false;
  bool unreplicated_ = false;
};

}  // namespace keyshred::keystore::postgres

#endif  // KEYSHRED_KEYSTORE_STORAGE_POSTGRES_LINK_H_
