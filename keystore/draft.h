// One commit in the making: changes in memory over a snapshot of storage. With
// no changes it is the vault's Reader.

#ifndef KEYSHRED_KEYSTORE_DRAFT_H_
#define KEYSHRED_KEYSTORE_DRAFT_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "keystore/head.h"
#include "keystore/key_tree.h"
#include "keystore/transaction.h"

namespace keyshred::keystore {

// The keys that nearly every transaction needs.
struct VaultKeys {
  static absl::StatusOr<VaultKeys> Load(Snapshot& snapshot, const Head& head);

  crypto::Key record_key;
  crypto::Key naming_key;
  crypto::Key key_id_key;
};

// A sealed commit, ready for the journal and storage.
struct Commit {
  Batch batch;
  Head head;
  // Set if the commit begins an epoch.
  std::optional<crypto::Key> new_epoch_key;
  std::vector<KeyId> revoked;
  bool revokes_everything = false;
  bool clears_slots = false;
};

// For one thread. The arguments must outlive it.
class Draft final : public Writer {
 public:
  Draft(Snapshot& snapshot, NodeCache& cache, const Head& head,
        const VaultKeys& keys, absl::Time now);

  absl::Time now() const override { return now_; }
  Epoch epoch() const override { return state_.epoch; }
  absl::StatusOr<bool> Get(absl::string_view key, Record& record) override;
  absl::Status Scan(absl::string_view prefix, absl::string_view after,
                    Visitor visit) override;
  void Prefetch(KeyLister list) override { snapshot_.Prefetch(list); }
  void PrefetchSlots(absl::FunctionRef<std::vector<Slot>()> list) override;
  absl::StatusOr<std::optional<crypto::Key>> ReadSlot(Slot slot) override;
  uint64_t ledger_size() const override { return state_.ledger_size; }
  const crypto::Key& naming_key() const override { return keys_.naming_key; }
  const crypto::Key& key_id_key() const override { return keys_.key_id_key; }

  void Put(absl::string_view key, const Record& record) override;
  void Delete(absl::string_view key) override;
  Slot AddSlot(crypto::Key key) override;
  void ClearSlot(Slot slot) override;
  uint64_t ReserveLedgerEntry() override { return state_.ledger_size++; }
  void Revoke(const KeyId& id) override { revoked_.push_back(id); }
  void RevokeEverything() override { state_.revokes_everything = true; }

  // The epoch must be reserved in custody.
  void BeginEpoch(Epoch epoch, crypto::Key key);

  uint64_t slots() const { return state_.slots; }

  // Makes later reads come from storage, not from nodes opened earlier.
  void ForgetNodes() { cache_.Clear(); }

  // Runs `body`, and takes back its changes if it fails.
  absl::Status Try(absl::FunctionRef<absl::Status(Draft&)> body);

  bool HasChanges() const;

  // `epoch_key` is that of the head that the draft started from.
  // Without `always_marked`, only a commit that writes the ledger needs the
  // mark.
  absl::StatusOr<Commit> Seal(const crypto::Key& epoch_key,
                              bool always_marked = false) &&;

 private:
  struct State {
    Epoch epoch;
    uint64_t slots;
    uint64_t ledger_size;
    bool revokes_everything = false;
  };

  template <typename Map>
  void Change(Map& map, const typename Map::key_type& key,
              typename Map::mapped_type value);
  absl::StatusOr<std::string> OpenRecord(absl::string_view key,
                                         absl::string_view sealed) const;

  Snapshot& snapshot_;
  NodeCache& cache_;
  const Head& head_;
  const VaultKeys& keys_;
  const absl::Time now_;
  KeyTree tree_;

  State state_;
  Batch records_;  // Not yet sealed.
  SlotChanges slot_changes_;
  std::map<Epoch, crypto::Key> epoch_keys_;
  std::vector<KeyId> revoked_;
  std::vector<std::function<void()>> undo_;
};

// A read that also sees the commit itself.
using HeadView =
    absl::FunctionRef<absl::Status(Snapshot&, const Head&, Draft& reader)>;

// How long a read of shared storage waits for the commit that it sees to be
// marked.
inline constexpr absl::Duration kMarkPatience = absl::Seconds(2);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_DRAFT_H_
