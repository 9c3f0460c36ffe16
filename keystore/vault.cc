#include "keystore/vault.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/status.h"
#include "crypto/random.h"
#include "keyshred/stored/vault.pb.h"
#include "keystore/epoch_keys.h"
#include "keystore/epochs.h"
#include "keystore/finality.h"
#include "keystore/integrity.h"
#include "keystore/key_versions.h"
#include "keystore/last_run.h"
#include "keystore/ledger.h"
#include "keystore/recovery.h"
#include "keystore/storage/journal.h"
#include "keystore/tables.h"

namespace keyshred::keystore {
namespace {

// Returns the verifier key.
absl::StatusOr<std::string> WriteFirstRecords(Draft& draft,
                                              const CustodyState& custody,
                                              const VaultKeys& keys) {
  KS_RETURN_IF_ERROR(EnterEpoch(draft, custody, custody.reserved));
  // In the order of their slots.
  draft.AddSlot(keys.record_key.Clone());
  draft.AddSlot(keys.naming_key.Clone());
  draft.AddSlot(keys.key_id_key.Clone());
  draft.AddSlot(crypto::Key::Random());
  stored::FinalitySummary summary;
  summary.set_final_below(ValueOf(custody.reserved));
  draft.Put(tables::kFinalitySummary, summary);
  KS_RETURN_IF_ERROR(RecordStop(draft, absl::ZeroDuration()));
  KS_ASSIGN_OR_RETURN(const std::string origin,
                      StartLedgerOrigin(draft, custody.vault));
  KS_RETURN_IF_ERROR(
      AppendToLedger(draft, "vault.init", kVaultActor, {{"origin", origin}})
          .status());
  return LedgerVerifierKey(draft);
}

absl::Status CheckMark(Custody& custody, const Head& head) {
  KS_ASSIGN_OR_RETURN(const Position mark, custody.LoadMark());
  return head.Reaches(mark) ? absl::OkStatus() : BehindTheMark(head, mark);
}

// The newest head, if a server may start from it without an operator.
absl::StatusOr<Head> RecoverHead(const VaultParts& parts) {
  KS_ASSIGN_OR_RETURN(const CustodyState custody, parts.custody.Load());
  if (!parts.journal->End()) {
    return absl::FailedPreconditionError(
        "the journal is missing, so storage cannot be shown to be current. "
        "Bring the journal back, or run `keyshred vault restore` to go on "
        "without it");
  }
  KS_RETURN_IF_ERROR(RollForward(parts, custody).status());
  KS_ASSIGN_OR_RETURN(const auto sealed, ReadSealedHead(parts.storage));
  KS_ASSIGN_OR_RETURN(
      Head head, OpenHeadWithCustody(custody, sealed.value_or(""), "storage"));
  if (head.fields.instance != custody.owner) {
    return absl::FailedPreconditionError(
        "custody belongs to another instance of this vault, which a restore "
        "made. Use that one, or run `keyshred vault restore` to take over");
  }
  KS_RETURN_IF_ERROR(CheckMark(parts.custody, head));
  return head;
}

absl::Status SnapshotJournal(Engine& engine) {
  Journal& journal = *engine.parts().journal;
  if (!journal.SnapshotIsDue()) return absl::OkStatus();
  return engine.Read([&](Snapshot& snapshot, const Head& head, Draft& reader) {
    // While a vault only grows, a snapshot would save nothing. It would cost
    // storage too, which reuses no page for as long as it is being read.
    constexpr uint64_t kSnapshotBytesPerKey = 250;
    if (journal.SizeInBytes() < 2 * kSnapshotBytesPerKey * head.fields.slots) {
      return absl::OkStatus();
    }
    // A damaged snapshot must not replace the commits that could mend it.
    KS_RETURN_IF_ERROR(CheckIntegrity(reader).status());
    return journal.TakeSnapshot(snapshot, head.label.position);
  });
}

}  // namespace

absl::StatusOr<std::string> Vault::Create(const VaultParts& parts,
                                          const VaultId& id) {
  KS_ASSIGN_OR_RETURN(const auto existing, ReadSealedHead(parts.storage));
  if (existing || (parts.journal != nullptr && parts.journal->End())) {
    return absl::AlreadyExistsError(absl::StrCat(
        existing ? "storage" : "the journal", " already holds a vault"));
  }
  CustodyState custody{id, crypto::RandomId<InstanceId>(), Epoch{1}};
  custody.chains.push_back({custody.reserved, crypto::Key::Random()});
  const Head blank{{id}, {custody.owner}, crypto::Key::Random()};
  const VaultKeys keys{crypto::Key::Random(), crypto::Key::Random(),
                       crypto::Key::Random()};

  KS_ASSIGN_OR_RETURN(auto snapshot, parts.storage.Read());
  NodeCache cache;
  Draft draft(*snapshot, cache, blank, keys, parts.clock.Now());
  KS_ASSIGN_OR_RETURN(std::string verifier_key,
                      WriteFirstRecords(draft, custody, keys));
  KS_ASSIGN_OR_RETURN(const Commit first,
                      std::move(draft).Seal(custody.chains.front().key));
  snapshot.reset();

  const Position& position = first.head.label.position;
  KS_RETURN_IF_ERROR(parts.custody.Create(custody, position));
  KS_RETURN_IF_ERROR(parts.storage.Commit(first.batch));
  KS_RETURN_IF_ERROR(parts.storage.Sync());
  KS_RETURN_IF_ERROR(AlignJournal(parts, position));
  return verifier_key;
}

absl::StatusOr<std::unique_ptr<Vault>> Vault::Open(const VaultParts& parts,
                                                   VaultOptions options) {
  KS_ASSIGN_OR_RETURN(Head head, RecoverHead(parts));
  // This storage may be a copy, whose original is fenced only from here on.
  KS_RETURN_IF_ERROR(parts.custody.BeginRun(head.fields.instance));
  KS_RETURN_IF_ERROR(CheckMark(parts.custody, head));
  KS_ASSIGN_OR_RETURN(const CustodyState custody, parts.custody.Load());
  KS_RETURN_IF_ERROR(AlignJournal(parts, head.label.position));
  // The last run may have ended between the journal and the mark.
  KS_RETURN_IF_ERROR(
      parts.custody.StoreMark(head.Mark(), head.fields.instance));

  // The next run waits out one lease, and by then this one must have stopped.
  const absl::Duration owner_term =
      std::min(kOwnerTerm, options.leases.duration);
  KS_ASSIGN_OR_RETURN(auto engine,
                      Engine::Start(parts, std::move(head), owner_term));
  absl::Duration inherited;
  KS_RETURN_IF_ERROR(engine->Read([&](Snapshot&, const Head&,
                                      Draft& reader) -> absl::Status {
    KS_ASSIGN_OR_RETURN(inherited, InheritedLeases(reader, custody.reserved,
                                                   options.leases.duration));
    return absl::OkStatus();
  }));
  auto epochs =
      std::make_unique<Epochs>(*engine, custody.chains.front().oldest);
  KS_RETURN_IF_ERROR(epochs
                         ->Begin(Epochs::Key::kNextInChain,
                                 [&](Draft& draft) {
                                   return RecordStart(draft,
                                                      options.leases.duration,
                                                      inherited);
                                 })
                         .status());
  return std::unique_ptr<Vault>(
      new Vault(std::move(engine), std::move(epochs), options, inherited));
}

Vault::Vault(std::unique_ptr<Engine> engine, std::unique_ptr<Epochs> epochs,
             VaultOptions options, absl::Duration inherited_leases)
    : options_(options),
      engine_(std::move(engine)),
      epochs_(std::move(epochs)),
      leases_(std::make_unique<Leases>(
          clock(), options.leases, inherited_leases, [this] {
            // Half of what Leases::WithDrift adds to the next run's wait.
            return engine_->CheckOwner(options_.leases.duration / 100);
          })) {
  engine_->SendRevocationsTo(*leases_);
}

Vault::~Vault() = default;

absl::Status Vault::Read(absl::FunctionRef<absl::Status(Reader&)> body) {
  return engine_->Read(
      [&](Snapshot&, const Head&, Draft& reader) { return body(reader); });
}

absl::Status Vault::Write(absl::FunctionRef<absl::Status(Writer&)> body) {
  return engine_->Write([&](Draft& draft) { return body(draft); });
}

absl::Status Vault::Maintain() {
  absl::Status status;
  if (!engine_->WriteProblem().ok()) {
    status = Write([](Writer&) { return absl::OkStatus(); });
  }
  status.Update(Annotate(ExpireDueKeys(*this), "expiring keys"));
  status.Update(Annotate(AdvanceFinality(*this), "advancing finality"));
  status.Update(Annotate(SnapshotJournal(*engine_), "shortening the journal"));
  return status;
}

absl::Status Vault::Close() {
  const absl::Duration left = leases_->Close();
  KS_RETURN_IF_ERROR(
      Write([&](Writer& writer) { return RecordStop(writer, left); }));
  return engine_->parts().storage.Sync();
}

const Clock& Vault::clock() const { return engine_->parts().clock; }

std::string Vault::CustodyKind() const {
  return engine_->parts().custody.Kind();
}

}  // namespace keyshred::keystore
