#include "keystore/epochs.h"

#include <algorithm>

#include "base/status.h"
#include "keyshred/stored/vault.pb.h"
#include "keystore/epoch_keys.h"
#include "keystore/storage/journal.h"
#include "keystore/tables.h"

namespace keyshred::keystore {

absl::Status EnterEpoch(Draft& draft, const CustodyState& custody,
                        Epoch epoch) {
  KS_ASSIGN_OR_RETURN(crypto::Key key, EpochKey(custody, epoch));
  draft.BeginEpoch(epoch, std::move(key));
  stored::EpochRecord record;
  record.set_began(absl::ToUnixMicros(draft.now()));
  draft.Put(tables::Key(tables::kEpochs, epoch), record);
  return absl::OkStatus();
}

absl::Status ReserveEpoch(Custody& custody, const CustodyState& state,
                          Epoch current, const InstanceId& as) {
  // Also before, so that a refusal leaves no chain behind for a later epoch.
  const bool enters_chain = state.chains.back().oldest > current;
  if (enters_chain) KS_RETURN_IF_ERROR(custody.Purge(as));
  KS_RETURN_IF_ERROR(custody.Store(state, as));
  return enters_chain ? custody.Purge(state.owner) : absl::OkStatus();
}

absl::StatusOr<Epoch> Epochs::Begin(Key key, Engine::Body body) {
  const std::lock_guard lock(mutex_);
  // An empty write, so that no epoch is reserved while commits are failing.
  Epoch current{};
  KS_RETURN_IF_ERROR(engine_.Write([&](Draft& draft) {
    current = draft.epoch();
    return absl::OkStatus();
  }));
  Custody& custody = engine_.parts().custody;
  KS_ASSIGN_OR_RETURN(CustodyState state, custody.Load());
  const Epoch epoch{ValueOf(std::max(state.reserved, current)) + 1};
  state.reserved = epoch;
  if (key == Key::kFreshChain) {
    if (state.chains.size() >= CustodyState::kMaxChains) {
      return absl::FailedPreconditionError(
          "custody has no room for another chain; run `keyshred vault "
          "finalize` first");
    }
    state.chains.push_back({epoch, crypto::Key::Random()});
  } else if (key == Key::kWithRecoveryKey) {
    auto& keys = state.recovery_keys;
    std::rotate(keys.begin(), keys.end() - 1, keys.end());
    keys.front() = epoch;
  }
  KS_RETURN_IF_ERROR(ReserveEpoch(custody, state, current, engine_.instance()));
  KS_RETURN_IF_ERROR(engine_.Write([&](Draft& draft) {
    KS_RETURN_IF_ERROR(EnterEpoch(draft, state, epoch));
    return body(draft);
  }));
  return epoch;
}

absl::Status Epochs::CheckReadBack(const CustodyState& custody) {
  const VaultParts& parts = engine_.parts();
  KS_RETURN_IF_ERROR(parts.storage.Sync());
  KS_ASSIGN_OR_RETURN(const auto stored, ReadSealedHead(parts.storage));
  KS_RETURN_IF_ERROR(
      OpenHeadWithCustody(custody, stored.value_or(""), "storage").status());
  if (parts.journal == nullptr) return absl::OkStatus();
  KS_ASSIGN_OR_RETURN(const std::string journaled,
                      parts.journal->ReadBack(tables::kHead));
  return OpenHeadWithCustody(custody, journaled, "the journal").status();
}

absl::Status Epochs::Forget(Epoch oldest) {
  const std::lock_guard lock(mutex_);
  Custody& custody = engine_.parts().custody;
  KS_ASSIGN_OR_RETURN(CustodyState state, custody.Load());
  if (state.chains.front().oldest < oldest) {
    KS_RETURN_IF_ERROR(ForgetBefore(state, oldest));
    KS_RETURN_IF_ERROR(Annotate(CheckReadBack(state), "custody was not moved"));
    KS_RETURN_IF_ERROR(engine_.CheckOwner(kOwnerTerm));
    // A write that fails may still have taken effect.
    oldest_ = oldest;
    KS_RETURN_IF_ERROR(custody.Store(state, engine_.instance()));
  }
  return custody.Purge(engine_.instance());
}

}  // namespace keyshred::keystore
