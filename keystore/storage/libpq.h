// Connecting with libpq, for the vault's storage and for stores. No error
// quotes libpq, whose messages may hold parts of the location.

#ifndef KEYSHRED_KEYSTORE_STORAGE_LIBPQ_H_
#define KEYSHRED_KEYSTORE_STORAGE_LIBPQ_H_

#include <libpq-fe.h>

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace keyshred::libpq {

struct Release {
  void operator()(PGconn* connection) const { PQfinish(connection); }
  void operator()(PGresult* result) const { PQclear(result); }
};
using Handle = std::unique_ptr<PGconn, Release>;
using Result = std::unique_ptr<PGresult, Release>;

// By libpq's keywords.
using Options = std::map<std::string, std::string>;

// What `location` says, and our defaults. Another machine must show a valid
// certificate, unless the location or PGSSLMODE says otherwise.
absl::StatusOr<Options> ParseLocation(const std::string& location);

// FAILED_PRECONDITION where the operator must act, or else UNAVAILABLE.
// Notices are dropped, since a trigger's may quote a row.
absl::StatusOr<Handle> Connect(const Options& options);

// Empty if the error or notice has no such field.
absl::string_view FieldOf(const PGresult* result, int field);

}  // namespace keyshred::libpq

#endif  // KEYSHRED_KEYSTORE_STORAGE_LIBPQ_H_
