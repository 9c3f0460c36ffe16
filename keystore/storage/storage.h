// The vault's own database: ordered keys, atomic batches, consistent reads.
// It sees only sealed bytes, and is assumed never to forget any of them.

#ifndef KEYSHRED_KEYSTORE_STORAGE_STORAGE_H_
#define KEYSHRED_KEYSTORE_STORAGE_STORAGE_H_

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace keyshred::keystore {

// New values by key. No value deletes the key. Keys are 1 to 255 bytes.
using Batch = std::map<std::string, std::optional<std::string>, std::less<>>;

// Returns whether to go on. The views last only for the call.
using Visitor = absl::FunctionRef<absl::StatusOr<bool>(
    absl::string_view key, absl::string_view value)>;

using KeyLister = absl::FunctionRef<std::vector<std::string>()>;

// Storage as of one commit. For one thread at a time.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  // The view lasts as long as the snapshot, or until Get and Prefetch have
  // fetched this much more.
  static constexpr size_t kViewLastsForBytes = size_t{32} << 20;
  virtual absl::StatusOr<std::optional<absl::string_view>> Get(
      absl::string_view key) = 0;

  // Visits keys from `first` on, in byte order. `visit` may call Get and Scan.
  virtual absl::Status Scan(absl::string_view first, Visitor visit) = 0;

  // Says that Get will ask for the keys that `list` makes, so that distant
  // storage can fetch them together. Other storage does not call `list`.
  virtual void Prefetch(KeyLister /*list*/) {}
};

// Any number of threads may read while one commits. The thread that commits
// must hold no snapshot, and no thread may hold two.
class Storage {
 public:
  virtual ~Storage() = default;

  virtual absl::StatusOr<std::unique_ptr<Snapshot>> Read() = 0;

  // All or nothing, and may be repeated after an error. A power loss may undo
  // the newest commit, which the journal still has, but never corrupts.
  virtual absl::Status Commit(const Batch& batch) = 0;

  // Makes every commit so far survive a power loss.
  virtual absl::Status Sync() = 0;

  // Removes every key, all or nothing.
  virtual absl::Status Clear() = 0;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_STORAGE_STORAGE_H_
