#include "keystore/vault.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/cord.h"
#include "base/status.h"
#include "crypto/random.h"
#include "keyshred/stored/vault.pb.h"
#include "keystore/cluster/membership.h"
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

constexpr absl::string_view kForTheWriter = "keyshred/for-the-writer";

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

absl::StatusOr<Head> CurrentHead(const VaultParts& parts) {
  absl::StatusOr<Head> current;
  KS_RETURN_IF_ERROR(WithCurrentHead(parts, [&](Snapshot&, const Head& head) {
    current = head.Clone();
    return absl::OkStatus();
  }));
  return current;
}

absl::Status FollowJournal(const VaultParts& parts) {
  KS_ASSIGN_OR_RETURN(const CustodyState custody, parts.custody.Load());
  if (!parts.journal->End()) {
    return absl::FailedPreconditionError(
        "the journal is missing, so storage cannot be shown to be current. "
        "Bring the journal back, or run `keyshred vault restore` to go on "
        "without it");
  }
  return RollForward(parts, custody).status();
}

absl::Status SnapshotJournal(Engine& engine) {
  if (engine.parts().journal == nullptr) return absl::OkStatus();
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
  if (parts.shared == nullptr) {
    KS_RETURN_IF_ERROR(parts.storage.Commit(first.batch));
  } else {
    // Another vault may be in the making there.
    KS_ASSIGN_OR_RETURN(const Term term, parts.shared->ReadTerm());
    KS_RETURN_IF_ERROR(parts.shared->CommitBehind(
        {term.number, tables::kHead, ""}, first.batch));
  }
  KS_RETURN_IF_ERROR(parts.storage.Sync());
  KS_RETURN_IF_ERROR(AlignJournal(parts, position));
  return verifier_key;
}

absl::StatusOr<std::unique_ptr<Vault>> Vault::Open(const VaultParts& parts,
                                                   VaultOptions options) {
  if (parts.shared != nullptr) {
    KS_ASSIGN_OR_RETURN(auto vault, Join(parts, options, ""));
    while (!vault->leads()) {
      KS_RETURN_IF_ERROR(vault->TakeTerm(/*only_if_open=*/false).status());
    }
    return vault;
  }
  KS_RETURN_IF_ERROR(FollowJournal(parts));
  std::unique_ptr<Vault> vault(new Vault(parts, options));
  KS_RETURN_IF_ERROR(vault->Lead(nullptr));
  return vault;
}

absl::StatusOr<std::unique_ptr<Vault>> Vault::Join(const VaultParts& parts,
                                                   VaultOptions options,
                                                   absl::string_view node) {
  KS_ASSIGN_OR_RETURN(auto reader, FollowingReader::Start(parts));
  std::unique_ptr<Vault> vault(new Vault(parts, options));
  vault->membership_ =
      std::make_unique<Membership>(*vault, node, std::move(reader));
  return vault;
}

Vault::Vault(const VaultParts& parts, VaultOptions options)
    : parts_(parts),
      options_(options),
      leases_(std::make_unique<Leases>(parts.clock, options.leases,
                                       [this] { return LongestGrant(); })) {}

Vault::~Vault() = default;

absl::StatusOr<bool> Vault::TryToLead() {
  return leads_ ? true : TakeTerm(/*only_if_open=*/true);
}

absl::StatusOr<bool> Vault::TakeTerm(bool only_if_open) {
  return membership_->TakeTerm(
      only_if_open, [this](WriterTerm& term) { return Lead(&term); });
}

absl::Status Vault::Lead(WriterTerm* term) {
  KS_ASSIGN_OR_RETURN(Head head, CurrentHead(parts_));
  const InstanceId instance = head.fields.instance;
  // This storage may be a copy, whose original is fenced only from here on.
  KS_RETURN_IF_ERROR(parts_.custody.BeginRun(instance));
  KS_ASSIGN_OR_RETURN(head, CurrentHead(parts_));
  if (term != nullptr) term->DependOnCustody(instance);
  KS_ASSIGN_OR_RETURN(const CustodyState custody, parts_.custody.Load());
  KS_RETURN_IF_ERROR(AlignJournal(parts_, head.label.position));
  // The last run may have ended between the journal and the mark.
  KS_RETURN_IF_ERROR(parts_.custody.StoreMark(head.Mark(), instance));

  // The next run waits out one lease, and by then this one must have stopped.
  const absl::Duration lease = options_.leases.duration;
  KS_ASSIGN_OR_RETURN(auto engine,
                      Engine::Start(parts_, std::move(head),
                                    std::min(kOwnerTerm, lease), term));
  // A cluster's last writer may grant leases for the rest of its term.
  const absl::Duration overlap =
      term == nullptr ? absl::ZeroDuration() : options_.term;
  absl::Duration inherited;
  KS_RETURN_IF_ERROR(
      engine->Read([&](Snapshot&, const Head&, Draft& reader) -> absl::Status {
        KS_ASSIGN_OR_RETURN(inherited, InheritedLeases(reader, custody.reserved,
                                                       lease, overlap));
        return absl::OkStatus();
      }));
  engine->ReportTo(*leases_, [this](const Commit& commit) {
    if (membership_) membership_->Publish(commit);
  });
  auto epochs =
      std::make_unique<Epochs>(*engine, custody.chains.front().oldest);
  KS_RETURN_IF_ERROR(epochs
                         ->Begin(Epochs::Key::kNextInChain,
                                 [&](Draft& draft) {
                                   // As a follower, this node may have missed
                                   // revocations.
                                   if (term != nullptr)
                                     draft.RevokeEverything();
                                   return RecordStart(draft, lease, inherited);
                                 })
                         .status());
  leases_->Inherit(inherited);
  engine_ = std::move(engine);
  epochs_ = std::move(epochs);
  leads_ = true;
  return absl::OkStatus();
}

absl::Status Vault::CheckStanding() {
  if (!membership_) return absl::OkStatus();
  return leads_ ? engine_->CheckOwner({}) : membership_->upstream().Check();
}

uint64_t Vault::CountLapses() {
  // A term that is renewed late was nobody else's meanwhile.
  return membership_->upstream().lapses() + (leads_ ? 1 : 0);
}

absl::StatusOr<absl::Duration> Vault::LongestGrant() {
  if (!leads_) return membership_->upstream().LongestGrant();
  // Half of what Leases::WithDrift adds to the next run's wait.
  KS_RETURN_IF_ERROR(engine_->CheckOwner(options_.leases.duration / 100));
  return absl::InfiniteDuration();
}

absl::Status Vault::ReadWithHead(HeadView view) {
  return leads_ ? engine_->Read(view) : membership_->reader().Read(view);
}

absl::Status Vault::Read(absl::FunctionRef<absl::Status(Reader&)> body) {
  return ReadWithHead(
      [&](Snapshot&, const Head&, Draft& reader) { return body(reader); });
}

absl::Status Vault::Write(absl::FunctionRef<absl::Status(Writer&)> body) {
  if (leads_) return engine_->Write([&](Draft& draft) { return body(draft); });
  absl::Status refusal = absl::UnavailableError("this node is not the writer");
  refusal.SetPayload(kForTheWriter, {});
  return refusal;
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
  if (!leads_) return absl::OkStatus();
  absl::Status status =
      Write([&](Writer& writer) { return RecordStop(writer, left); });
  status.Update(membership_ ? membership_->GiveUpTerm()
                            : parts_.storage.Sync());
  return status;
}

const crypto::Key& Vault::naming_key() const {
  return (membership_ ? membership_->reader().keys() : engine_->keys())
      .naming_key;
}

std::string Vault::CustodyKind() const { return parts_.custody.Kind(); }

absl::StatusOr<Epoch> Vault::OldestEpoch() {
  if (leads_) return epochs_->oldest();
  KS_ASSIGN_OR_RETURN(const CustodyState custody, parts_.custody.Load());
  return custody.chains.front().oldest;
}

KeyCache* Vault::key_cache() {
  return membership_ ? &membership_->key_cache() : nullptr;
}

bool IsForTheWriter(const absl::Status& status) {
  return status.GetPayload(kForTheWriter).has_value();
}

}  // namespace keyshred::keystore
