// Parts: ledger entries, one a line, in which $PREV stands for the hash of the
// one before; edits. The entries are signed as a receipt, a certificate and a
// ledger export, which leaves out those that start with a space.

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "crypto/evidence.h"
#include "crypto/merkle.h"
#include "crypto/note.h"
#include "keyshred/verify.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/fuzz/targets/tools.h"

namespace keyshred::fuzz {
namespace {

class SmallLedger {
 public:
  explicit SmallLedger(absl::string_view lines) {
    for (const absl::string_view line :
         absl::StrSplit(lines, absl::MaxSplits('\n', 11), absl::SkipEmpty())) {
      leaves_.push_back(absl::StrReplaceAll(
          line, {{"$PREV", hashes_.empty() ? "" : hashes_.back().ToHex()}}));
      hashes_.push_back(crypto::LeafHash(leaves_.back()));
    }
  }

  const std::vector<std::string>& leaves() const { return leaves_; }

  absl::StatusOr<Digest> operator()(int level, uint64_t index) const {
    if (level == 0) return hashes_[index];
    return crypto::NodeHash(*(*this)(level - 1, 2 * index),
                            *(*this)(level - 1, 2 * index + 1));
  }

  // Of the first `size` entries, as the receipt of the case or restore "c1".
  std::string Checkpoint(uint64_t size) const {
    return Sure(Signed(
        crypto::FormatCheckpoint({absl::StrCat(kSigner, "/history"),
                                  size,
                                  Sure(crypto::MerkleRoot(size, *this)),
                                  {crypto::ReceiptLine("c1", hashes_)}})));
  }

  std::string AsReceipt() const {
    std::vector<std::string> entries;
    for (size_t i = 0; i < leaves_.size(); ++i) {
      std::vector<std::string> proof;
      for (const Digest& hash :
           Sure(crypto::InclusionProof(i, leaves_.size(), *this))) {
        proof.push_back(Encoded(hash.bytes()));
      }
      entries.push_back(absl::StrCat(R"({"index":)", i, R"(,"leaf":)",
                                     Encoded(leaves_[i]), R"(,"proof":[)",
                                     absl::StrJoin(proof, ","), "]}"));
    }
    return absl::StrCat("{", CheckpointField(), R"(,"entries":[)",
                        absl::StrJoin(entries, ","), "]}");
  }

  std::string AsExport() const {
    std::string text =
        absl::StrCat(R"({"keyshred_ledger":1,)", CheckpointField(), "}\n");
    for (size_t i = 0; i < leaves_.size(); ++i) {
      absl::StrAppend(&text, R"({"index":)", i,
                      IsPruned(leaves_[i])
                          ? R"(,"hash":)" + Encoded(hashes_[i].bytes())
                          : R"(,"leaf":)" + Encoded(leaves_[i]),
                      "}\n");
    }
    return text;
  }

  static bool IsPruned(const std::string& leaf) { return leaf[0] == ' '; }

 private:
  static std::string Encoded(absl::string_view bytes) {
    return absl::StrCat("\"", absl::Base64Escape(bytes), "\"");
  }
  std::string CheckpointField() const {
    return absl::StrCat(
        R"("checkpoint":")",
        absl::StrReplaceAll(Checkpoint(leaves_.size()), {{"\n", "\\n"}}), "\"");
  }

  std::vector<std::string> leaves_;
  std::vector<Digest> hashes_;
};

// Whatever verifies says what was signed, and all of it.
void CheckSays(const absl::StatusOr<Receipt>& receipt,
               const SmallLedger& ledger) {
  if (!receipt.ok()) return;
  std::vector<std::string> leaves;
  for (const Receipt::Entry& entry : receipt->entries) {
    FUZZ_CHECK(entry.index == leaves.size());
    leaves.push_back(entry.leaf);
  }
  if (receipt->finality) leaves.push_back(receipt->finality->leaf);
  FUZZ_CHECK(leaves == ledger.leaves());
  FUZZ_CHECK(!receipt->final || receipt->state == "VERIFIED");
}

void CheckCertificate(const std::string& receipt, const SmallLedger& ledger,
                      absl::string_view edits) {
  const std::string page = Sure(RenderCertificate(receipt, SignerKey()));
  // The page has no such tag of its own, and the corpus is full of them.
  FUZZ_CHECK(!absl::StrContains(page, "<x"));
  const std::string edited = Edited(page, edits);
  const auto verified = VerifyCertificate(edited, SignerKey(), {.state = ""});
  FUZZ_CHECK(verified.ok() || edited != page);
  CheckSays(verified, ledger);
}

absl::StatusOr<LedgerSummary> VerifyExport(std::string_view text,
                                           const std::string& earlier) {
  constexpr size_t kPiece = 61;
  LedgerVerifier verifier = Sure(LedgerVerifier::Create(SignerKey(), earlier));
  for (size_t at = 0; at < text.size(); at += kPiece) {
    KS_RETURN_IF_ERROR(verifier.Add(text.substr(at, kPiece)));
  }
  return verifier.Finish();
}

void CheckExport(const SmallLedger& ledger, absl::string_view edits) {
  const std::vector<std::string>& leaves = ledger.leaves();
  const std::string whole = ledger.AsExport();
  const std::string edited = Edited(whole, edits);
  const auto summary =
      VerifyExport(edited, ledger.Checkpoint(leaves.size() / 2));
  const uint64_t pruned =
      std::count_if(leaves.begin(), leaves.end(), SmallLedger::IsPruned);
  FUZZ_CHECK(summary.ok() || edited != whole || pruned > 0);
  FUZZ_CHECK(!summary.ok() ||
             (summary->size == leaves.size() && summary->pruned == pruned));
}

}  // namespace

void FuzzReceipts(absl::string_view input) {
  const auto parts = PartsOf(input, 2);
  FUZZ_CHECK(!VerifyReceipt(std::string(parts[0]), SignerKey()).ok());
  const SmallLedger ledger(parts[0]);
  const std::string whole = ledger.AsReceipt();
  const auto receipt = VerifyReceipt(whole, SignerKey(), {.state = ""});
  CheckSays(receipt, ledger);
  if (receipt.ok()) CheckCertificate(whole, ledger, parts[1]);
  if (const std::string edited = Edited(whole, parts[1]); edited != whole) {
    CheckSays(VerifyReceipt(edited, SignerKey(), {.final = true}), ledger);
  }
  CheckExport(ledger, parts[1]);
}

}  // namespace keyshred::fuzz
