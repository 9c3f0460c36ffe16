#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/status.h"
#include "client/evidence_json.h"
#include "crypto/hash.h"
#include "crypto/merkle.h"
#include "crypto/note.h"
#include "keyshred/verify.h"

namespace keyshred {
namespace {

constexpr size_t kMaxLedgerLineBytes = size_t{16} << 20;

// The root of a growing Merkle tree, from one hash for each bit of its size.
class RunningRoot {
 public:
  uint64_t size() const { return size_; }

  void Add(Digest hash) {
    for (uint64_t bits = size_++; (bits & 1) != 0; bits >>= 1) {
      hash = crypto::NodeHash(subtrees_.back(), hash);
      subtrees_.pop_back();
    }
    subtrees_.push_back(hash);
  }

  Digest Root() const {
    if (subtrees_.empty()) return crypto::Sha256({});
    Digest root = subtrees_.back();
    for (size_t i = subtrees_.size() - 1; i-- > 0;) {
      root = crypto::NodeHash(subtrees_[i], root);
    }
    return root;
  }

 private:
  uint64_t size_ = 0;
  std::vector<Digest> subtrees_;
};

}  // namespace

class LedgerVerifier::State {
 public:
  State(std::string_view key, std::optional<crypto::Checkpoint> earlier)
      : key_(key), earlier_(std::move(earlier)) {}

  absl::Status Add(absl::string_view piece) {
    if (status_.ok()) {
      status_ = lines_.Add(
          piece, [this](absl::string_view line) { return AddLine(line); });
    }
    return status_;
  }

  absl::StatusOr<LedgerSummary> Finish() {
    KS_RETURN_IF_ERROR(Add("\n"));
    if (!checkpoint_) {
      return absl::InvalidArgumentError("the ledger export is empty");
    }
    if (tree_.size() != checkpoint_->size) {
      return evidence::Tampered(absl::StrCat("the export has ", tree_.size(),
                                             " entries, and its checkpoint ",
                                             checkpoint_->size));
    }
    if (tree_.Root() != checkpoint_->root) {
      return evidence::Tampered("the entries are not those that were signed");
    }
    if (hashes_below_ > pruned_below_) {
      return evidence::Tampered(
          absl::StrCat("entry ", hashes_below_ - 1,
                       " is left out, and the ledger records no such pruning"));
    }
    if (earlier_ && earlier_->size > 0 && earlier_root_ != earlier_->root) {
      return evidence::Tampered(
          "the ledger has forked: it does not extend the earlier checkpoint");
    }
    return summary_;
  }

 private:
  absl::Status AddLine(absl::string_view text) {
    if (absl::StripAsciiWhitespace(text).empty()) return absl::OkStatus();
    absl::StatusOr<evidence::Json> line = evidence::ParseObject(text);
    if (!checkpoint_) {
      return line.ok() ? Begin(*line)
                       : Annotate(line.status(), "not a ledger export");
    }
    if (!line.ok()) return evidence::Tampered(line.status().message());
    if (evidence::NumberOf(*line, "index") != tree_.size()) {
      return evidence::Tampered(absl::StrCat("expected entry ", tree_.size()));
    }
    KS_ASSIGN_OR_RETURN(const Digest hash, line->contains("hash")
                                               ? ReadPruned(*line)
                                               : ReadWhole(*line));
    tree_.Add(hash);
    if (earlier_ && earlier_->size == tree_.size())
      earlier_root_ = tree_.Root();
    return absl::OkStatus();
  }

  absl::Status Begin(const evidence::Json& line) {
    if (evidence::NumberOf(line, "keyshred_ledger") != 1) {
      return absl::InvalidArgumentError("not a ledger export of version 1");
    }
    KS_RETURN_IF_ERROR(
        evidence::CheckFields(line, {"keyshred_ledger", "checkpoint"}));
    summary_.checkpoint = evidence::TextOf(line, "checkpoint");
    KS_ASSIGN_OR_RETURN(checkpoint_,
                        crypto::OpenCheckpoint(summary_.checkpoint, key_));
    summary_.origin = checkpoint_->origin;
    summary_.size = checkpoint_->size;
    return earlier_ ? crypto::CheckMayExtend(*earlier_, *checkpoint_)
                    : absl::OkStatus();
  }

  absl::StatusOr<Digest> ReadPruned(const evidence::Json& line) {
    KS_RETURN_IF_ERROR(evidence::CheckFields(line, {"index", "hash"}));
    ++summary_.pruned;
    hashes_below_ = tree_.size() + 1;
    return evidence::DecodeHash(line["hash"]);
  }

  absl::StatusOr<Digest> ReadWhole(const evidence::Json& line) {
    KS_RETURN_IF_ERROR(evidence::CheckFields(line, {"index", "leaf"}));
    KS_ASSIGN_OR_RETURN(const std::string leaf,
                        evidence::DecodeBytes(line["leaf"]));
    if (leaf.find("ledger.pruned") != std::string::npos) {
      const absl::StatusOr<evidence::Json> entry = evidence::ParseObject(leaf);
      if (entry.ok() && evidence::TextOf(*entry, "type") == "ledger.pruned") {
        pruned_below_ = std::max(
            pruned_below_, evidence::NumberOf(*entry, "below").value_or(0));
      }
    }
    return crypto::LeafHash(leaf);
  }

  const std::string key_;
  const std::optional<crypto::Checkpoint> earlier_;
  LineSplitter lines_{kMaxLedgerLineBytes};
  absl::Status status_;
  std::optional<crypto::Checkpoint> checkpoint_;
  RunningRoot tree_;
  std::optional<Digest> earlier_root_;
  uint64_t hashes_below_ = 0;
  uint64_t pruned_below_ = 0;
  LedgerSummary summary_;
};

absl::StatusOr<LedgerVerifier> LedgerVerifier::Create(
    std::string_view verifier_key,
    std::optional<std::string_view> earlier_checkpoint) {
  std::optional<crypto::Checkpoint> earlier;
  if (earlier_checkpoint) {
    absl::StatusOr<crypto::Checkpoint> opened = crypto::OpenCheckpoint(
        evidence::View(*earlier_checkpoint), evidence::View(verifier_key));
    if (!opened.ok()) {
      return Annotate(opened.status(), "the earlier checkpoint");
    }
    earlier = *std::move(opened);
  }
  return LedgerVerifier(
      std::make_unique<State>(verifier_key, std::move(earlier)));
}

LedgerVerifier::LedgerVerifier(std::unique_ptr<State> state)
    : state_(std::move(state)) {}
LedgerVerifier::LedgerVerifier(LedgerVerifier&&) noexcept = default;
LedgerVerifier& LedgerVerifier::operator=(LedgerVerifier&&) noexcept = default;
LedgerVerifier::~LedgerVerifier() = default;

absl::Status LedgerVerifier::Add(std::string_view piece) {
  return state_->Add(evidence::View(piece));
}

absl::StatusOr<LedgerSummary> LedgerVerifier::Finish() {
  return state_->Finish();
}

}  // namespace keyshred
