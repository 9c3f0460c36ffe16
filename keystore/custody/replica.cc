#include "keystore/custody/replica.h"

#include "base/status.h"

namespace keyshred::keystore {
namespace {

size_t TwinSlot(size_t slot) { return slot ^ 1; }

}  // namespace

void Replica::Open(Medium::Access access) {
  absl::StatusOr<CustodySlots> slots = medium_->Open(access);
  label_.reset();
  mark_.reset();
  reached_ = slots.status();
  slots_ = std::move(slots).value_or(CustodySlots());
  reached_.Update(Annotate(Parse(), medium_->Name()));
}

absl::Status Replica::Parse() {
  for (const size_t slot : {kFirstMarkSlot, kFirstMarkSlot + 1}) {
    const std::optional<MarkRecord> record = ParseMarkRecord(slots_[slot]);
    if (record && (!mark_ || record->sequence > mark_->sequence)) {
      mark_ = record;
      newest_mark_ = slot;
    }
  }
  std::optional<StateLabel> newest;
  for (const size_t slot : {kFirstStateSlot, kFirstStateSlot + 1}) {
    KS_ASSIGN_OR_RETURN(auto label, ParseStateLabel(slots_[slot]));
    if (label && (!newest || label->IsNewerThan(*newest))) {
      newest = std::move(label);
      newest_state_ = slot;
    }
  }
  label_ = std::move(newest);
  return absl::OkStatus();
}

std::optional<Position> Replica::mark() const {
  return mark_ ? std::optional(mark_->mark) : std::nullopt;
}

bool Replica::HoldsOnly(const std::string& sealed_state) const {
  return slots_[kFirstStateSlot] == sealed_state &&
         slots_[kFirstStateSlot + 1] == sealed_state;
}

absl::Status Replica::Save(const std::string& sealed_state,
                           const Position& mark) {
  // The mark first: no state is ever seen with a mark that is too old for it.
  if (SaveMarkOnly(mark).ok()) saved_ = SaveState(sealed_state);
  return saved_;
}

absl::Status Replica::SaveMarkOnly(const Position& mark) {
  return saved_ = reached_.ok() ? SaveMark(mark) : reached_;
}

// Each of these makes sure of the newest slot before it risks the other.
absl::Status Replica::SaveMark(const Position& mark) {
  if (!mark_) {
    const std::string first = EncodeMarkRecord({1, mark});
    KS_RETURN_IF_ERROR(Put(kFirstMarkSlot, first));
    return Put(kFirstMarkSlot + 1, first);
  }
  const MarkRecord newest = *mark_;
  KS_RETURN_IF_ERROR(Put(newest_mark_, slots_[newest_mark_]));
  if (newest.mark == mark) return absl::OkStatus();
  return Put(TwinSlot(newest_mark_),
             EncodeMarkRecord({newest.sequence + 1, mark}));
}

absl::Status Replica::SaveState(const std::string& sealed_state) {
  size_t first = kFirstStateSlot;
  if (label_) {
    KS_RETURN_IF_ERROR(Put(newest_state_, slots_[newest_state_]));
    first = TwinSlot(newest_state_);
  }
  KS_RETURN_IF_ERROR(Put(first, sealed_state));
  return Put(TwinSlot(first), sealed_state);
}

absl::Status Replica::Put(size_t slot, const std::string& bytes) {
  if (slots_[slot] == bytes && durable_[slot] == bytes) return absl::OkStatus();
  durable_[slot].clear();
  KS_RETURN_IF_ERROR(medium_->Write(slot, bytes));
  durable_[slot] = slots_[slot] = bytes;
  return absl::OkStatus();
}

}  // namespace keyshred::keystore
