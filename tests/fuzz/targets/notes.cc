// Parts: a text to sign, which is also read as a note; more
// signature lines; edits; a tree's size, a leaf and a claimed place for it.

#include "crypto/note.h"

#include "absl/strings/str_cat.h"
#include "base/byte_cursor.h"
#include "crypto/merkle.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/fuzz/targets/tools.h"

namespace keyshred::fuzz {
namespace {

absl::StatusOr<Digest> NumberedSubtree(int level, uint64_t index) {
  if (level == 0) return crypto::LeafHash(BigEndian(index));
  return crypto::NodeHash(*NumberedSubtree(level - 1, 2 * index),
                          *NumberedSubtree(level - 1, 2 * index + 1));
}

// A proof holds for its own place alone.
void CheckProofs(ByteCursor numbers) {
  const uint64_t size = numbers.Number(1) % 12 + 1;
  const uint64_t index = numbers.Number(1) % size;
  const uint64_t claimed = index ^ numbers.Number();
  const uint64_t claimed_size = size ^ numbers.Number();
  const Digest root = Sure(crypto::MerkleRoot(size, NumberedSubtree));
  const auto inclusion =
      Sure(crypto::InclusionProof(index, size, NumberedSubtree));
  const bool included =
      crypto::VerifyInclusion(claimed, claimed_size, *NumberedSubtree(0, index),
                              inclusion, root)
          .ok();
  FUZZ_CHECK(claimed_size != size || included == (claimed == index));
  const bool consistent =
      crypto::VerifyConsistency(
          claimed + 1, claimed_size,
          Sure(crypto::ConsistencyProof(index + 1, size, NumberedSubtree)),
          Sure(crypto::MerkleRoot(index + 1, NumberedSubtree)), root)
          .ok();
  FUZZ_CHECK(consistent || claimed_size != size || claimed != index);
}

}  // namespace

void FuzzNotes(absl::string_view input) {
  const auto parts = PartsOf(input, 4);
  const absl::string_view text = parts[0];
  FUZZ_CHECK(!crypto::OpenNote(text, SignerKey()).ok());
  if (!parts[3].empty()) CheckProofs(ByteCursor(parts[3]));

  const absl::StatusOr<std::string> note = Signed(text);
  if (!note.ok()) return;
  FUZZ_CHECK(Sure(crypto::OpenNote(*note, SignerKey())) == text);
  const std::string key = Edited(SignerKey(), parts[2]);
  FUZZ_CHECK(key == SignerKey() || !crypto::OpenNote(*note, key).ok());

  const std::string edited = Edited(absl::StrCat(*note, parts[1]), parts[2]);
  const auto opened = crypto::OpenNote(edited, SignerKey());
  FUZZ_CHECK(!opened.ok() || *opened == text);
  const auto checkpoint = crypto::OpenCheckpoint(edited, SignerKey());
  FUZZ_CHECK(!checkpoint.ok() || crypto::FormatCheckpoint(*checkpoint) == text);
}

}  // namespace keyshred::fuzz
