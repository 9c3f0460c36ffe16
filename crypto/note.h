// Signed notes (c2sp.org/signed-note) with Ed25519, and the checkpoints
// (c2sp.org/tlog-checkpoint) that they carry.

#ifndef KEYSHRED_CRYPTO_NOTE_H_
#define KEYSHRED_CRYPTO_NOTE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/ids.h"
#include "crypto/secret.h"

namespace keyshred::crypto {

// The public half of `seed`, as "name+id+key".
std::string VerifierKey(absl::string_view name, const Key& seed);

// `text` must end with a newline.
absl::StatusOr<std::string> SignNote(absl::string_view text,
                                     absl::string_view name, const Key& seed);

// The text that `verifier_key` signed. A malformed key is INVALID_ARGUMENT; a
// note without its valid signature is Reason::kTampered.
absl::StatusOr<std::string> OpenNote(absl::string_view note,
                                     absl::string_view verifier_key);

struct Checkpoint {
  std::string origin;
  uint64_t size = 0;
  Digest root;
  std::vector<std::string> extensions;  // Further lines, none of them empty.
};

std::string FormatCheckpoint(const Checkpoint& checkpoint);

// Opens a signed checkpoint. Its origin must be the key's name, a slash, and
// the name of one history.
absl::StatusOr<Checkpoint> OpenCheckpoint(absl::string_view note,
                                          absl::string_view verifier_key);

// Reason::kTampered unless `later` is of the same history and no shorter.
absl::Status CheckMayExtend(const Checkpoint& earlier, const Checkpoint& later);

}  // namespace keyshred::crypto

#endif  // KEYSHRED_CRYPTO_NOTE_H_
