#include "keystore/storage/postgres_link.h"

#include <poll.h>

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/status.h"

namespace keyshred::keystore::postgres {

std::string ByteaArray(absl::Span<const absl::string_view> items) {
  constexpr uint64_t kByteaType = 17;
  // One dimension, no nulls, the type, the size and the first index.
  std::string array =
      absl::StrCat(BigEndian(1, 4), BigEndian(0, 4), BigEndian(kByteaType, 4),
                   BigEndian(items.size(), 4), BigEndian(1, 4));
  for (const absl::string_view item : items) {
    absl::StrAppend(&array, BigEndian(item.size(), 4), item);
  }
  return array;
}

bool Rows::IsNull(int row, int column) const {
  return PQgetisnull(result_.get(), row, column) != 0;
}

absl::string_view Rows::At(int row, int column) const {
  return {PQgetvalue(result_.get(), row, column),
          static_cast<size_t>(PQgetlength(result_.get(), row, column))};
}

absl::StatusOr<std::unique_ptr<Link>> Link::Open(
    const libpq::Options& options) {
  KS_ASSIGN_OR_RETURN(libpq::Handle handle, libpq::Connect(options));
  PGconn* const db = handle.get();
  std::unique_ptr<Link> link(new Link(std::move(handle)));
  // When its wait for a standby is cancelled, a commit succeeds with a warning.
  PQsetNoticeReceiver(
      db,
      [](void* self, const PGresult* notice) {
        if (libpq::FieldOf(notice, PG_DIAG_SOURCE_FUNCTION) ==
            "SyncRepWaitForLSN") {
          static_cast<Link*>(self)->unreplicated_ = true;
        }
      },
      link.get());
  if (PQsetnonblocking(db, 1) != 0 || PQenterPipelineMode(db) != 1) {
    return link->Lost();
  }
  return link;
}

absl::StatusOr<Rows> Link::Run(absl::Span<const Statement> statements,
                               absl::Duration limit) {
  const Deadline deadline =
      std::chrono::steady_clock::now() + absl::ToChronoMilliseconds(limit);
  // A pooler may move on to another server session once the answer is out.
  if (std::exchange(ending_, false)) {
    KS_RETURN_IF_ERROR(Receive(deadline).status());
  }
  KS_RETURN_IF_ERROR(Send(statements, deadline));
  return Receive(deadline);
}

void Link::EndTransaction() {
  ending_ = Send({{"COMMIT"}}, std::chrono::steady_clock::now()).ok();
}

absl::Status Link::Send(absl::Span<const Statement> statements,
                        Deadline deadline) {
  constexpr int kBinary = 1;
  PGconn* const db = handle_.get();
  for (const Statement& statement : statements) {
    std::vector<const char*> values;
    std::vector<int> sizes;
    for (const absl::string_view value : statement.values) {
      values.push_back(value.empty() ? "" : value.data());
      sizes.push_back(static_cast<int>(value.size()));
    }
    const std::vector<int> formats(values.size(), kBinary);
    if (PQsendQueryParams(db, statement.text, static_cast<int>(values.size()),
                          nullptr, values.data(), sizes.data(), formats.data(),
                          kBinary) != 1) {
      return Lost();
    }
  }
  if (PQpipelineSync(db) != 1) return Lost();
  while (const int left = PQflush(db)) {
    if (left < 0) return Lost();
    KS_RETURN_IF_ERROR(Await(POLLIN | POLLOUT, deadline));
  }
  return absl::OkStatus();
}

// The commit comes after the last statement's rows, and may still fail.
absl::StatusOr<Rows> Link::Receive(Deadline deadline) {
  PGconn* const db = handle_.get();
  libpq::Result last;
  while (PQstatus(db) == CONNECTION_OK) {
    if (PQisBusy(db) != 0) {
      KS_RETURN_IF_ERROR(Await(POLLIN, deadline));
      continue;
    }
    libpq::Result result(PQgetResult(db));
    if (result == nullptr) continue;  // Between statements.
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK) {
      last = std::move(result);
    } else if (status != PGRES_PIPELINE_SYNC) {
      return Refusal(result.get());
    } else if (unreplicated_) {
      fault_ = Fault::kRefused;
      return absl::UnavailableError(
          "PostgreSQL's wait for its synchronous standby was cancelled");
    } else {
      return Rows(std::move(last));
    }
  }
  return Lost();
}

absl::Status Link::Await(short events, Deadline deadline) {
  // In slices, since poll does not see what the TLS library has buffered.
  constexpr int kSliceMilliseconds = 100;
  const bool late = std::chrono::steady_clock::now() >= deadline;
  pollfd socket{.fd = PQsocket(handle_.get()), .events = events};
  // What came while this process was paused still counts.
  if (poll(&socket, 1, late ? 0 : kSliceMilliseconds) == 0 && late) {
    fault_ = Fault::kSilent;
    return absl::UnavailableError(
        "PostgreSQL, or its synchronous standby, does not answer in time");
  }
  return PQconsumeInput(handle_.get()) == 1 ? absl::OkStatus() : Lost();
}

absl::Status Link::Lost() {
  fault_ = Fault::kGone;
  return absl::UnavailableError("the connection to PostgreSQL was lost");
}

absl::Status Link::Refusal(const PGresult* error) {
  const absl::string_view state = libpq::FieldOf(error, PG_DIAG_SQLSTATE);
  const auto is = [&](auto... starts) {
    return (absl::StartsWith(state, starts) || ...);
  };
  if (state.empty() || is("08", "57P", "25P03")) return Lost();
  const auto words = [&](absl::string_view what) {
    return absl::StrCat(what, " (SQLSTATE ", state, ")");
  };
  if (is("25006", "0A000", "55000")) {
    fault_ = Fault::kGone;
    return absl::UnavailableError(
        words("PostgreSQL is a standby or read-only"));
  }
  fault_ = Fault::kRefused;
  if (is("42501")) {
    return absl::FailedPreconditionError(
        words("the role lacks a privilege; it should own the database, or the "
              "schema keyshred_vault"));
  }
  return absl::UnavailableError(
      words(is("53100")   ? "PostgreSQL's disk is full"
            : is("57014") ? "PostgreSQL cancelled a statement that waited"
            : is("42P01", "3F000") ? "the vault's tables are missing"
                                   : "PostgreSQL refused a statement"));
}

}  // namespace keyshred::keystore::postgres
