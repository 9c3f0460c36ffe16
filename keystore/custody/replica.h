// One copy of custody. It writes its medium's slots in an order in which an
// interruption loses nothing.

#ifndef KEYSHRED_KEYSTORE_CUSTODY_REPLICA_H_
#define KEYSHRED_KEYSTORE_CUSTODY_REPLICA_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "keystore/custody/medium.h"
#include "keystore/custody/records.h"

namespace keyshred::keystore {

// For one thread at a time.
class Replica {
 public:
  explicit Replica(std::unique_ptr<Medium> medium)
      : medium_(std::move(medium)) {}

  const Medium& medium() const { return *medium_; }

  // Reads the medium. What follows describes it as of then.
  void Open(Medium::Access access);
  void Close() { medium_->Close(); }

  const absl::Status& reached() const { return reached_; }
  // Whether no state was ever written whole, as opposed to a damaged one.
  bool blank() const { return !label_ && slots_[kFirstStateSlot + 1].empty(); }
  // Of the newest whole slot.
  const std::optional<StateLabel>& label() const { return label_; }
  const std::string& sealed_state() const { return slots_[newest_state_]; }
  std::optional<Position> mark() const;
  bool HoldsOnly(const std::string& sealed_state) const;

  // Makes `mark` the newest mark, and `sealed_state` the only state. Writes
  // nothing that is known to be durable. At most once after each Open.
  absl::Status Save(const std::string& sealed_state, const Position& mark);
  // The same for the mark alone.
  absl::Status SaveMarkOnly(const Position& mark);
  // The result of the last of these.
  const absl::Status& saved() const { return saved_; }

 private:
  absl::Status Parse();
  absl::Status SaveMark(const Position& mark);
  absl::Status SaveState(const std::string& sealed_state);
  absl::Status Put(size_t slot, const std::string& bytes);

  std::unique_ptr<Medium> medium_;
  absl::Status reached_;
  absl::Status saved_;
  CustodySlots slots_;
  // What this process wrote and synced. Anything else that is read may be in
  // the page cache only.
  CustodySlots durable_;
  std::optional<StateLabel> label_;
  std::optional<MarkRecord> mark_;
  size_t newest_state_ = kFirstStateSlot;
  size_t newest_mark_ = kFirstMarkSlot;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CUSTODY_REPLICA_H_
