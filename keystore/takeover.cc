#include "keystore/takeover.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/status.h"
#include "crypto/random.h"
#include "keyshred/stored/vault.pb.h"
#include "keystore/epochs.h"
#include "keystore/finality_plan.h"
#include "keystore/last_run.h"
#include "keystore/ledger.h"
#include "keystore/recovery.h"
#include "keystore/tables.h"

namespace keyshred::keystore {
namespace {

// Custody under its new owner.
struct Claim {
  CustodyState custody;
  Position mark;
  // The highest epoch that another instance may have used.
  Epoch reserved_before{};
};

void AddFreshChain(CustodyState& custody, Epoch restored) {
  std::vector<Chain>& chains = custody.chains;
  // The chain that opens the restored state stays, for a second try.
  if (chains.size() >= CustodyState::kMaxChains) {
    chains.erase(chains[1].oldest <= restored ? chains.begin()
                                              : chains.end() - 1);
  }
  chains.push_back({custody.reserved, crypto::Key::Random()});
}

absl::StatusOr<Claim> ClaimCustody(Custody& custody, const Rebuilt& rebuilt) {
  const HeadLabel& label = rebuilt.head.label;
  absl::StatusOr<CustodyState> found = custody.Load();
  const bool exists = !absl::IsNotFound(found.status());
  if (exists && !found.ok()) return found.status();

  Claim claim{exists ? *std::move(found) : CustodyState{label.vault}};
  CustodyState& state = claim.custody;
  const InstanceId old_owner =
      std::exchange(state.owner, crypto::RandomId<InstanceId>());
  const Epoch used = std::max(state.reserved, label.epoch);
  state.reserved = Epoch{ValueOf(used) + 1};
  claim.reserved_before = exists ? used : state.reserved;
  // Without the journal, custody may be a mirror that was behind, and a lost
  // history may have used the epochs to come.
  if (!rebuilt.gap.empty() || !rebuilt.ends_with_journal) {
    AddFreshChain(state, label.epoch);
  }

  // No state reaches this mark, so the gap stands until the commit is marked.
  const Position unreached{label.position.number + 1, {}};
  if (exists) {
    KS_RETURN_IF_ERROR(ReserveEpoch(custody, state, label.epoch, old_owner));
  } else {
    KS_RETURN_IF_ERROR(custody.Create(state, unreached));
    KS_RETURN_IF_ERROR(custody.Purge(state.owner));
  }
  KS_ASSIGN_OR_RETURN(claim.mark, custody.LoadMark());
  if (rebuilt.gap.empty() && !rebuilt.head.Reaches(claim.mark)) {
    return absl::AbortedError(
        "another instance was still writing. It is fenced now; restore again "
        "from its journal");
  }
  return claim;
}

// What was lost in a gap may hold keys that the restored state has destroyed,
// so finality waits for its epochs to end and for its recovery keys.
absl::Status DelayFinality(Draft& draft, const CustodyState& custody,
                           Epoch restored) {
  for (const Epoch backup : custody.recovery_keys) {
    if (backup <= restored) continue;
    SaveVaultBackup(
        draft,
        {.number = backup, .taken = draft.now(), .recovery_key_exists = true});
  }
  stored::FinalitySummary summary;
  KS_RETURN_IF_ERROR(draft.Get(tables::kFinalitySummary, summary).status());
  summary.set_after_gap(ValueOf(custody.reserved));
  draft.Put(tables::kFinalitySummary, summary);
  return absl::OkStatus();
}

absl::Status RecordTakeover(Draft& draft, const Rebuilt& rebuilt,
                            const Claim& claim,
                            const TakeoverOptions& options) {
  KS_ASSIGN_OR_RETURN(
      absl::Duration leases,
      InheritedLeases(draft, claim.reserved_before, options.lease));
  // An instance that is still running may grant leases until it next looks.
  if (leases > absl::ZeroDuration()) leases += kOwnerTerm;
  KS_RETURN_IF_ERROR(RecordStop(draft, leases));
  KS_RETURN_IF_ERROR(EnterEpoch(draft, claim.custody, claim.custody.reserved));

  KS_ASSIGN_OR_RETURN(auto backups, ReadVaultBackups(draft));
  for (VaultBackup& backup : backups) {
    if (backup.number != rebuilt.backup) continue;
    backup.complete = true;
    SaveVaultBackup(draft, backup);
  }

  nlohmann::json fields = {{"commit", rebuilt.head.label.position.number},
                           {"gap", !rebuilt.gap.empty()}};
  if (!rebuilt.gap.empty()) {
    KS_RETURN_IF_ERROR(
        DelayFinality(draft, claim.custody, rebuilt.head.label.epoch));
    KS_ASSIGN_OR_RETURN(fields["earlier_origin"], LedgerOrigin(draft));
    KS_ASSIGN_OR_RETURN(fields["origin"],
                        StartLedgerOrigin(draft, claim.custody.vault));
    fields["manifest"] = options.reapply != nullptr;
  }
  KS_RETURN_IF_ERROR(
      AppendToLedger(draft, "vault.restore", options.actor, std::move(fields))
          .status());
  return options.reapply ? options.reapply(draft) : absl::OkStatus();
}

}  // namespace

absl::Status CheckTakeover(Storage& storage, const Clock& clock,
                           const Rebuilt& rebuilt,
                           const TakeoverOptions& options) {
  if (!rebuilt.gap.empty() && !options.accept_gap) {
    return absl::FailedPreconditionError(absl::StrCat(
        rebuilt.gap,
        ", so it may lack erasures and keys. Bring back the newest journal or "
        "database, or "
        "accept the loss with --accept-gap, and --manifest FILE to erase again "
        "whoever was erased since"));
  }
  if (!options.reapply) return absl::OkStatus();
  return WithDraft(
      storage, rebuilt.head, clock.Now(),
      [&](Snapshot&, Draft& draft) { return options.reapply(draft); });
}

absl::Status TakeOver(const VaultParts& parts, const Rebuilt& rebuilt,
                      const TakeoverOptions& options) {
  KS_RETURN_IF_ERROR(
      CheckTakeover(parts.storage, parts.clock, rebuilt, options));
  KS_ASSIGN_OR_RETURN(const Claim claim, ClaimCustody(parts.custody, rebuilt));

  Head base = rebuilt.head.Clone();
  base.fields.instance = claim.custody.owner;
  // Commit numbers only rise, also across a gap.
  base.label.position.number =
      std::max(base.label.position.number, claim.mark.number);
  std::optional<Commit> sealed;
  KS_RETURN_IF_ERROR(WithDraft(
      parts.storage, base, parts.clock.Now(),
      [&](Snapshot&, Draft& draft) -> absl::Status {
        KS_RETURN_IF_ERROR(RecordTakeover(draft, rebuilt, claim, options));
        // The draft begins an epoch, so this key seals nothing.
        KS_ASSIGN_OR_RETURN(sealed,
                            std::move(draft).Seal(crypto::Key::Random()));
        return absl::OkStatus();
      }));
  const Commit& commit = sealed.value();
  const Position& position = commit.head.label.position;

  KS_RETURN_IF_ERROR(parts.storage.Commit(commit.batch));
  KS_RETURN_IF_ERROR(parts.storage.Sync());
  // A journal that had to be passed over is set aside, not built upon.
  const bool journal_goes_on = parts.journal != nullptr &&
                               rebuilt.passed_over.empty() &&
                               parts.journal->End() == base.label.position;
  KS_RETURN_IF_ERROR(journal_goes_on
                         ? parts.journal->Append(position, commit.batch)
                         : AlignJournal(parts, position));
  return parts.custody.StoreMark(position, claim.custody.owner);
}

}  // namespace keyshred::keystore
