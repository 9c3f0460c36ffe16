// A bounded set of connections to one database.

#ifndef KEYSHRED_KEYSTORE_STORAGE_POSTGRES_POOL_H_
#define KEYSHRED_KEYSTORE_STORAGE_POSTGRES_POOL_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "keystore/storage/postgres_link.h"

namespace keyshred::keystore::postgres {

// What the pools of one database share.
struct Database {
  // libpq would stop at a host that accepts a connection and then closes it,
  // and always begin with the first, so each is tried by itself.
  explicit Database(const libpq::Options& options);

  std::vector<libpq::Options> hosts;
  // The one to try first: the last that served, or the next if it fell silent.
  std::atomic<size_t> first_host = 0;
  // Rises when a link finds the server gone or silent. Older links are then
  // closed unused, so that each does not cost another wait.
  std::atomic<uint64_t> failures = 0;
};

// Safe from any thread. It must outlive its loans.
class Pool {
 public:
  class Loan;

  Pool(Database& database, size_t size) : database_(database), free_(size) {}

 private:
  struct Entry {
    std::unique_ptr<Link> link;
    size_t host = 0;
    uint64_t failures_before = 0;
  };

  Database& database_;
  std::mutex mutex_;
  std::condition_variable returned_;
  size_t free_;
  std::deque<Entry> idle_;
};

// One link, from the first Run on. For one thread at a time.
class Pool::Loan {
 public:
  explicit Loan(Pool& pool) : pool_(pool) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  // As Link::Run. If the first finds a pooled link gone, it is repeated once on
  // a new one. After an error, every later Run gives the same.
  absl::StatusOr<Rows> Run(absl::Span<const Statement> statements,
                           absl::Duration limit);

  void EndTransaction();

  // Whether statements were sent twice, and so may have run twice.
  bool repeated() const { return repeated_; }

 private:
  absl::Status Borrow(absl::Duration limit);
  absl::Status Connect();
  absl::StatusOr<Rows> RunOnce(absl::Span<const Statement> statements,
                               absl::Duration limit);

  Pool& pool_;
  Entry entry_;
  bool borrowed_ = false;
  bool repeated_ = false;
  absl::Status status_;
};

}  // namespace keyshred::keystore::postgres

#endif  // KEYSHRED_KEYSTORE_STORAGE_POSTGRES_POOL_H_
