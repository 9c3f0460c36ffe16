// Custody as a primary and its mirrors.

#include "keystore/custody/open_custody.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/custody/replica.h"

namespace keyshred::keystore {
namespace {

using MediumAccess = Medium::Access;

// The newest of what the replicas hold.
struct HeldCustody {
  StateLabel label;
  std::string sealed;
  CustodyState state;
  std::optional<Position> mark;
};

// Keeps every replica open, and so locked, while it lives.
class OpenReplicas {
 public:
  OpenReplicas(std::vector<Replica>& replicas, MediumAccess access)
      : replicas_(replicas) {
    for (Replica& replica : replicas_) replica.Open(access);
  }
  OpenReplicas(const OpenReplicas&) = delete;
  OpenReplicas& operator=(const OpenReplicas&) = delete;
  ~OpenReplicas() {
    for (Replica& replica : replicas_) replica.Close();
  }

 private:
  std::vector<Replica>& replicas_;
};

bool HoldsAnotherVault(const Replica& replica, const VaultId& vault) {
  const std::optional<StateLabel>& label = replica.label();
  return label && label->vault != vault;
}

// Why `replica` does not hold `held` and nothing else.
absl::Status CheckReplica(const Replica& replica, const HeldCustody& held) {
  const auto problem = [&](absl::string_view what) {
    return absl::FailedPreconditionError(
        absl::StrCat("custody at ", replica.medium().Name(), " ", what));
  };
  if (absl::IsNotFound(replica.reached())) {
    // It is not made again unasked: its disk may only be unmounted, with an old
    // secret on it.
    return problem(
        "is missing. Bring it back or, if it is gone for good, put an empty "
        "file in its place");
  }
  if (!replica.reached().ok()) {
    return problem(
        absl::StrCat("is out of reach: ", replica.reached().message()));
  }
  if (HoldsAnotherVault(replica, held.label.vault)) {
    return problem("belongs to another vault");
  }
  if (!replica.saved().ok()) {
    return problem(absl::StrCat("missed a write: ", replica.saved().message()));
  }
  if (!replica.HoldsOnly(held.sealed) || replica.mark() != held.mark) {
    return problem("is behind");
  }
  return absl::OkStatus();
}

// Whether `next` was made from a state that `held` has replaced.
bool IsStaleState(const CustodyState& next, const CustodyState& held) {
  const bool new_owner = next.owner != held.owner;
  return next.reserved < held.reserved ||
         (new_owner && next.reserved == held.reserved) ||
         (!next.chains.empty() &&
          next.chains.front().oldest < held.chains.front().oldest);
}

class MirroredCustody final : public Custody {
 public:
  MirroredCustody(std::vector<Replica> replicas, StateSealer sealer,
                  bool shared)
      : shared_(shared),
        replicas_(std::move(replicas)),
        sealer_(std::move(sealer)) {}

  // A secret is only as erasable as its weakest copy.
  std::string Kind() const override {
    for (const Replica& replica : replicas_) {
      if (replica.medium().Kind() == "file") return "file";
    }
    return replicas_.front().medium().Kind();
  }

  absl::Status Create(const CustodyState& state,
                      const Position& mark) override {
    const std::lock_guard lock(mutex_);
    {
      const OpenReplicas open(replicas_, MediumAccess::kRead);
      KS_RETURN_IF_ERROR(CheckUnused());
    }
    KS_ASSIGN_OR_RETURN(const std::string derivation, sealer_.Derive());
    KS_ASSIGN_OR_RETURN(const std::string sealed,
                        sealer_.Seal({state.vault, 1, 1, derivation}, state));
    const OpenReplicas open(replicas_, MediumAccess::kCreate);
    for (const Replica& replica : replicas_) {
      KS_RETURN_IF_ERROR(replica.reached());
    }
    KS_RETURN_IF_ERROR(CheckUnused());
    return SaveEverywhere(state.vault, sealed, mark);
  }

  absl::StatusOr<CustodyState> Load() override {
    const std::lock_guard lock(mutex_);
    KS_ASSIGN_OR_RETURN(HeldCustody held, Read());
    return std::move(held.state);
  }

  absl::StatusOr<Position> LoadMark() override {
    const std::lock_guard lock(mutex_);
    KS_ASSIGN_OR_RETURN(const HeldCustody held, Read());
    return MarkOf(held);
  }

  absl::Status CheckOwner(const InstanceId& as) override {
    const std::lock_guard lock(mutex_);
    return CheckStillOwned(as);
  }

  absl::Status BeginRun(const InstanceId& as) override {
    const std::lock_guard lock(mutex_);
    run_.reset();
    return Change(as, [&](HeldCustody& held) {
      run_ = ++held.state.run;
      return Reseal(held, held.state);
    });
  }

  absl::Status Store(const CustodyState& state, const InstanceId& as) override {
    const std::lock_guard lock(mutex_);
    return Change(as, [&](HeldCustody& held) -> absl::Status {
      if (state.vault != held.label.vault) {
        return absl::InvalidArgumentError("custody belongs to another vault");
      }
      if (IsStaleState(state, held.state)) {
        return absl::AbortedError(
            "a running vault changed custody meanwhile; try again");
      }
      if (state.owner != as) ++held.label.term;
      held.state.owner = state.owner;
      return Reseal(held, state);
    });
  }

  absl::Status StoreMark(const Position& mark, const InstanceId& as) override {
    const std::lock_guard lock(mutex_);
    if (shared_) {
      KS_ASSIGN_OR_RETURN(const bool stored, StoreMarkUnlocked(mark, as));
      if (stored) return CheckStillOwned(as);
    }
    return Change(as, [&](HeldCustody& held) {
      held.mark = mark;
      return absl::OkStatus();
    });
  }

  absl::Status Purge(const InstanceId& as) override {
    const std::lock_guard lock(mutex_);
    KS_RETURN_IF_ERROR(
        Change(as, [](HeldCustody&) { return absl::OkStatus(); }));
    KS_ASSIGN_OR_RETURN(const HeldCustody held, Read());
    for (const Replica& replica : replicas_) {
      KS_RETURN_IF_ERROR(CheckReplica(replica, held));
    }
    return absl::OkStatus();
  }

  absl::Status ChangeUnsealKey(const crypto::Secret& unseal_key,
                               const InstanceId& as) override {
    const std::lock_guard lock(mutex_);
    KS_ASSIGN_OR_RETURN(const std::string derivation,
                        sealer_.Derive(unseal_key));
    KS_RETURN_IF_ERROR(Change(as, [&](HeldCustody& held) {
      held.label.derivation = derivation;
      return Reseal(held, held.state);
    }));
    sealer_.KeepOnly(unseal_key, derivation);
    return absl::OkStatus();
  }

  std::vector<std::string> Problems() override {
    const std::lock_guard lock(mutex_);
    const absl::StatusOr<HeldCustody> held = Read();
    if (!held.ok()) return {std::string(held.status().message())};
    std::vector<std::string> problems;
    for (const Replica& replica : replicas_) {
      const absl::Status status = CheckReplica(replica, *held);
      if (!status.ok()) problems.emplace_back(status.message());
    }
    return problems;
  }

 private:
  absl::Status CheckOwned(const HeldCustody& held, const InstanceId& as) const {
    if (held.state.owner != as) {
      return absl::AbortedError(
          "custody now belongs to another instance of this vault");
    }
    if (run_ && held.state.run > *run_) {
      if (shared_)
        return absl::AbortedError("another server has become the writer");
      return absl::AbortedError(
          "another server has started from a copy of this vault, with the same "
          "custody. Stop one of them, and restart the other");
    }
    return absl::OkStatus();
  }

  static absl::StatusOr<Position> MarkOf(const HeldCustody& held) {
    if (held.mark) return *held.mark;
    return Error(Reason::kTampered, "custody's mark is damaged in every slot");
  }

  absl::Status CheckUnused() const {
    for (const Replica& replica : replicas_) {
      if (absl::IsNotFound(replica.reached())) continue;
      if (!replica.blank() || absl::IsAlreadyExists(replica.reached())) {
        return absl::AlreadyExistsError(absl::StrCat(
            replica.medium().Name(),
            " is already in use, and custody never overwrites anything"));
      }
      KS_RETURN_IF_ERROR(replica.reached());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<HeldCustody> Read() {
    const OpenReplicas open(replicas_, MediumAccess::kRead);
    return FindNewest();
  }

  // A mirror is ahead if a restore elsewhere took it over, or if the primary
  // was replaced by an old copy.
  absl::StatusOr<HeldCustody> FindNewest() {
    const Replica* source = nullptr;
    StateLabel newest;
    for (const Replica& replica : replicas_) {
      const std::optional<StateLabel>& label = replica.label();
      if (label && (source == nullptr || (label->vault == newest.vault &&
                                          label->IsNewerThan(newest)))) {
        source = &replica;
        newest = *label;
      }
    }
    KS_RETURN_IF_ERROR(CheckPrimary(source));
    std::string sealed = source->sealed_state();
    // On a token, a former writer that was paused may put an old state back.
    if (written_ && written_->first.vault == newest.vault &&
        written_->first.IsNewerThan(newest)) {
      std::tie(newest, sealed) = *written_;
    } else if (written_ && written_->second != sealed) {
      written_.reset();
    }
    auto state = sealer_.Open(newest, sealed);
    if (!state.ok()) {
      return absl::Status(
          state.status().code(),
          absl::StrCat("cannot open custody at ", source->medium().Name(), ": ",
                       state.status().message()));
    }
    HeldCustody held{newest, std::move(sealed), *std::move(state)};
    for (const Replica& replica : replicas_) {
      const std::optional<StateLabel>& label = replica.label();
      const std::optional<Position> mark = replica.mark();
      if (label && label->vault == newest.vault && label->term == newest.term &&
          mark && (!held.mark || mark->number > held.mark->number)) {
        held.mark = mark;
      }
    }
    return held;
  }

  // A mirror may have missed writes, so it never stands in for a primary that
  // cannot be seen.
  absl::Status CheckPrimary(const Replica* source) const {
    const Replica& primary = replicas_.front();
    const std::string name = primary.medium().Name();
    const bool missing = absl::IsNotFound(primary.reached());
    if (source != nullptr && missing) {
      return absl::FailedPreconditionError(absl::StrCat(
          "custody at ", name,
          " is missing. Bring it back or, if it is gone for good, put an empty "
          "file in its place, which is then filled from ",
          source->medium().Name()));
    }
    if (absl::IsAlreadyExists(primary.reached())) {
      return absl::FailedPreconditionError(primary.reached().message());
    }
    if (!missing) KS_RETURN_IF_ERROR(primary.reached());
    if (source != nullptr) return absl::OkStatus();
    if (primary.blank()) {
      return absl::NotFoundError(absl::StrCat("there is no custody at ", name));
    }
    return Error(Reason::kTampered, absl::StrCat("custody at ", name,
                                                 " is damaged in both slots"));
  }

  absl::Status Reseal(HeldCustody& held, const CustodyState& state) {
    ++held.label.sequence;
    KS_ASSIGN_OR_RETURN(held.sealed, sealer_.Seal(held.label, state));
    return absl::OkStatus();
  }

  absl::Status Change(const InstanceId& as,
                      absl::FunctionRef<absl::Status(HeldCustody&)> edit) {
    InstanceId owner;
    {
      const OpenReplicas open(replicas_, MediumAccess::kWrite);
      KS_ASSIGN_OR_RETURN(HeldCustody held, FindNewest());
      KS_RETURN_IF_ERROR(CheckOwned(held, as));
      KS_RETURN_IF_ERROR(edit(held));
      KS_ASSIGN_OR_RETURN(const Position mark, MarkOf(held));
      KS_RETURN_IF_ERROR(SaveEverywhere(held.label.vault, held.sealed, mark));
      owner = held.state.owner;
      if (shared_) written_ = {held.label, held.sealed};
    }
    // A token has no locks, so a restore may have taken over meanwhile.
    return CheckStillOwned(owner);
  }

  absl::Status CheckStillOwned(const InstanceId& as) {
    KS_ASSIGN_OR_RETURN(const HeldCustody held, Read());
    return CheckOwned(held, as);
  }

  // A writer that is paused here keeps nobody out, and when it wakes it can at
  // worst put one slot's mark back. False if a state must be written too.
  absl::StatusOr<bool> StoreMarkUnlocked(const Position& mark,
                                         const InstanceId& as) {
    const OpenReplicas open(replicas_, MediumAccess::kWriteUnlocked);
    KS_ASSIGN_OR_RETURN(const HeldCustody held, FindNewest());
    KS_RETURN_IF_ERROR(CheckOwned(held, as));
    for (Replica& replica : replicas_) {
      if (HoldsAnotherVault(replica, held.label.vault)) continue;
      if (replica.reached().ok() && !replica.HoldsOnly(held.sealed))
        return false;
      const absl::Status saved = replica.SaveMarkOnly(mark);
      if (&replica == &replicas_.front()) KS_RETURN_IF_ERROR(saved);
    }
    return true;
  }

  absl::Status SaveEverywhere(const VaultId& vault, const std::string& sealed,
                              const Position& mark) {
    for (Replica& replica : replicas_) {
      if (HoldsAnotherVault(replica, vault)) continue;
      const absl::Status saved = replica.Save(sealed, mark);
      if (&replica == &replicas_.front()) KS_RETURN_IF_ERROR(saved);
    }
    return absl::OkStatus();
  }

  const bool shared_;
  std::mutex mutex_;
  std::vector<Replica> replicas_;  // The primary first.
  StateSealer sealer_;
  std::optional<uint64_t> run_;
  // The state that this process stored, while it is the newest.
  std::optional<std::pair<StateLabel, std::string>> written_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Custody>> OpenCustody(
    FileSystem& files, const CustodyOptions& options,
    const crypto::Secret& unseal_key) {
  if (options.locations.empty()) {
    return absl::InvalidArgumentError("no location is given for custody");
  }
  std::vector<Replica> replicas;
  std::set<std::string> names;
  for (const std::string& location : options.locations) {
    KS_ASSIGN_OR_RETURN(std::unique_ptr<Medium> medium,
                        IsPkcs11Uri(location)
                            ? MakePkcs11Medium(files, location)
                            : MakeFileMedium(files, location));
    if (location.empty() || !names.insert(medium->Name()).second) {
      return absl::InvalidArgumentError(absl::StrCat(
          "custody location \"", medium->Name(), "\" is empty or given twice"));
    }
    replicas.emplace_back(std::move(medium));
  }
  return std::make_unique<MirroredCustody>(
      std::move(replicas), StateSealer(unseal_key, options.cost),
      options.shared);
}

}  // namespace keyshred::keystore
