// An attack on the vault's own copies: what can still be recovered from their
// raw bytes with today's custody and today's key tree.

#ifndef KEYSHRED_KEYSTORE_SCAN_H_
#define KEYSHRED_KEYSTORE_SCAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "keystore/custody/custody.h"
#include "keystore/draft.h"

namespace keyshred::keystore {

struct RecoveredKey {
  Slot slot{};
  // None for a key that is no subject's, such as a case's or a backup's.
  std::optional<KeyId> id;
  // The vault has reported its destruction final, which must never happen.
  bool reported_final = false;
};

struct ScanReport {
  uint64_t heads_found = 0;
  uint64_t heads_opened = 0;
  // For each copy.
  std::vector<uint64_t> nodes_found;
  uint64_t nodes_opened = 0;
  // The keys that the vault has destroyed and the copies give back.
  std::vector<RecoveredKey> recovered;
};

// Visits the sealed head and the sealed nodes, by their storage keys.
absl::Status ScanTree(
    Snapshot& snapshot,
    absl::FunctionRef<void(absl::string_view key, absl::string_view value)>
        visit);

// `copies` are files of any layout: storage, journals, backups, disk images.
// `snapshot` and `today` are the same, newest state of the vault.
absl::StatusOr<ScanReport> ScanCopies(
    absl::Span<const absl::string_view> copies, const CustodyState& custody,
    Snapshot& snapshot, Draft& today);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_SCAN_H_
