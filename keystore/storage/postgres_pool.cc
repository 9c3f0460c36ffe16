#include "keystore/storage/postgres_pool.h"

#include <string>
#include <utility>

#include "absl/strings/str_split.h"
#include "base/status.h"

namespace keyshred::keystore::postgres {

Database::Database(const libpq::Options& options) : hosts{options} {
  for (const char* key : {"host", "hostaddr", "port"}) {
    const auto found = options.find(key);
    if (found == options.end()) continue;
    const std::vector<std::string> items = absl::StrSplit(found->second, ',');
    if (hosts.size() == 1) hosts.resize(items.size(), options);
    // One port serves all hosts, and libpq refuses any other mismatch.
    if (items.size() != hosts.size()) continue;
    for (size_t i = 0; i < items.size(); ++i) hosts[i][key] = items[i];
  }
}

Pool::Loan::~Loan() {
  if (!borrowed_) return;
  const std::lock_guard lock(pool_.mutex_);
  if (entry_.link != nullptr && entry_.link->fault() == Link::Fault::kNone) {
    pool_.idle_.push_back(std::move(entry_));
  }
  ++pool_.free_;
  pool_.returned_.notify_one();
}

absl::StatusOr<Rows> Pool::Loan::Run(absl::Span<const Statement> statements,
                                     absl::Duration limit) {
  const bool first = !borrowed_;
  if (first && status_.ok()) status_ = Borrow(limit);
  KS_RETURN_IF_ERROR(status_);
  const bool pooled = first && entry_.link != nullptr;
  absl::StatusOr<Rows> rows = RunOnce(statements, limit);
  if (pooled && entry_.link->fault() == Link::Fault::kGone) {
    repeated_ = true;
    entry_ = {};
    rows = RunOnce(statements, limit);
  }
  status_ = rows.status();
  return rows;
}

void Pool::Loan::EndTransaction() {
  if (entry_.link != nullptr && status_.ok()) entry_.link->EndTransaction();
}

absl::Status Pool::Loan::Borrow(absl::Duration limit) {
  std::unique_lock lock(pool_.mutex_);
  if (!pool_.returned_.wait_for(lock, absl::ToChronoMilliseconds(limit),
                                [&] { return pool_.free_ > 0; })) {
    return absl::UnavailableError("every connection to PostgreSQL is busy");
  }
  --pool_.free_;
  borrowed_ = true;
  std::erase_if(pool_.idle_, [&](const Entry& entry) {
    return entry.failures_before != pool_.database_.failures;
  });
  // The oldest is the most likely to have heard the end of its transaction.
  if (!pool_.idle_.empty()) {
    entry_ = std::move(pool_.idle_.front());
    pool_.idle_.pop_front();
  }
  return absl::OkStatus();
}

absl::Status Pool::Loan::Connect() {
  Database& database = pool_.database_;
  entry_.failures_before = database.failures;
  const size_t first = database.first_host;
  absl::Status failure;
  for (size_t tried = 0; tried < database.hosts.size(); ++tried) {
    entry_.host = (first + tried) % database.hosts.size();
    auto link = Link::Open(database.hosts[entry_.host]);
    if (link.ok()) {
      entry_.link = *std::move(link);
      database.first_host = entry_.host;
      return absl::OkStatus();
    }
    // What an operator must mend comes first.
    if (!absl::IsFailedPrecondition(failure)) failure = link.status();
  }
  return failure;
}

absl::StatusOr<Rows> Pool::Loan::RunOnce(absl::Span<const Statement> statements,
                                         absl::Duration limit) {
  Database& database = pool_.database_;
  if (entry_.link == nullptr) KS_RETURN_IF_ERROR(Connect());
  absl::StatusOr<Rows> rows = entry_.link->Run(statements, limit);
  const Link::Fault fault = entry_.link->fault();
  if (fault == Link::Fault::kGone || fault == Link::Fault::kSilent) {
    ++database.failures;
  }
  // A primary that was replaced still takes connections, and never commits.
  if (fault == Link::Fault::kSilent) database.first_host = entry_.host + 1;
  return rows;
}

}  // namespace keyshred::keystore::postgres
