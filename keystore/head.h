// The record that every commit rewrites: the key tree's root key and the
// vault's counters, sealed under the epoch key.

#ifndef KEYSHRED_KEYSTORE_HEAD_H_
#define KEYSHRED_KEYSTORE_HEAD_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "crypto/aead.h"
#include "keystore/storage/position.h"
#include "keystore/storage/storage.h"

namespace keyshred::keystore {

inline constexpr absl::string_view kHeadMagic = "KSH\x01";
inline constexpr size_t kSealedHeadSize = 36 + 137 + crypto::kSealOverhead;

// What a head shows without its key. Unauthenticated until it is opened.
struct HeadLabel {
  VaultId vault;
  Epoch epoch{};
  Position position;  // The hash is that of the sealed head.

  // Every start takes a new epoch, so this also orders two histories.
  bool IsNewerThan(const HeadLabel& other) const;
};

struct HeadFields {
  InstanceId instance;
  Digest previous;
  // The last commit before this one that needed the mark.
  Position earlier_mark;
  bool needs_mark = false;
  uint64_t slots = 0;
  uint64_t ledger_size = 0;
};

struct Head {
  HeadLabel label;
  HeadFields fields;
  crypto::Key root_key;

  Head Clone() const { return {label, fields, root_key.Clone()}; }
  // What custody's mark is once this commit has been acknowledged.
  const Position& Mark() const {
    return fields.needs_mark ? label.position : fields.earlier_mark;
  }
  // Whether everything that was marked up to `mark` is in this history.
  bool Reaches(const Position& mark) const;
};

// Ignores the hash in the label.
std::string SealHead(const Head& head, const crypto::Key& key);

absl::StatusOr<HeadLabel> ParseHeadLabel(absl::string_view sealed);
absl::StatusOr<Head> OpenHead(absl::string_view sealed, const crypto::Key& key);

// The sealed head in `storage`. None if it is empty.
absl::StatusOr<std::optional<std::string>> ReadSealedHead(Storage& storage);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_HEAD_H_
