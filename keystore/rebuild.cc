#include "keystore/rebuild.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "base/status.h"
#include "keystore/backup.h"
#include "keystore/epoch_keys.h"
#include "keystore/recovery.h"
#include "keystore/tables.h"

namespace keyshred::keystore {
namespace {

// One way to a state of the vault.
struct Candidate {
  std::string name;
  std::string sealed_head;
  HeadLabel label;
  std::function<absl::Status(BatchSink)> produce;
};

absl::Status ProduceEntries(Snapshot& snapshot, BatchSink load) {
  return snapshot.Scan(
      "",
      [&](absl::string_view key,
          absl::string_view value) -> absl::StatusOr<bool> {
        KS_RETURN_IF_ERROR(load({{std::string(key), std::string(value)}}));
        return true;
      });
}

class Rebuilder {
 public:
  Rebuilder(const RestoreSources& sources, Storage& into)
      : sources_(sources), into_(into) {}

  absl::StatusOr<Rebuilt> Run() {
    KS_RETURN_IF_ERROR(LoadCustody());
    std::optional<Rebuilt> from_backup;
    if (sources_.backup) {
      KS_RETURN_IF_ERROR(AddBackup());
      KS_ASSIGN_OR_RETURN(from_backup, Load(candidates_.front()));
      KS_RETURN_IF_ERROR(WithDraft(
          into_, from_backup->head, absl::UnixEpoch(),
          [&](Snapshot&, Draft& reader) { return header_->CheckIn(reader); }));
    }
    if (sources_.storage != nullptr) {
      KS_RETURN_IF_ERROR(AddStorage("storage", *sources_.storage));
    }
    for (const auto& [name, database] : sources_.databases) {
      KS_RETURN_IF_ERROR(AddDatabase(name, *database));
    }
    KS_RETURN_IF_ERROR(AddJournal());
    std::stable_sort(candidates_.begin(), candidates_.end(),
                     [](const Candidate& a, const Candidate& b) {
                       return a.label.IsNewerThan(b.label);
                     });
    if (from_backup && candidates_.front().name == from_backup->source) {
      return Finish(*std::move(from_backup));
    }
    for (const Candidate& candidate : candidates_) {
      absl::StatusOr<Rebuilt> rebuilt = Load(candidate);
      if (rebuilt.ok()) return Finish(*std::move(rebuilt));
      // A source that is out of reach for now is not damaged.
      if (absl::IsUnavailable(rebuilt.status())) return rebuilt.status();
      problems_.push_back(rebuilt.status());
    }
    if (problems_.empty()) {
      return absl::NotFoundError(
          "there is nothing to restore from: no journal, no storage and no "
          "backup file");
    }
    return problems_.front();
  }

 private:
  absl::Status LoadCustody() {
    absl::StatusOr<CustodyState> custody = sources_.custody.Load();
    if (custody.ok()) {
      custody_ = *std::move(custody);
    } else if (!absl::IsNotFound(custody.status())) {
      return custody.status();
    } else if (sources_.recovery_key == nullptr) {
      return absl::NotFoundError(
          absl::StrCat(custody.status().message(),
                       ". Say where it is with --custody. Without custody, "
                       "only a vault backup and its "
                       "recovery key restore the vault: pass --recovery-key "
                       "and --accept-gap"));
    }
    return absl::OkStatus();
  }

  absl::Status AddBackup() {
    KS_ASSIGN_OR_RETURN(const ByteSource source, sources_.backup());
    KS_ASSIGN_OR_RETURN(header_, BackupHeader::Read(source));
    return Add("the backup", header_->head,
               [this](BatchSink load) -> absl::Status {
                 KS_ASSIGN_OR_RETURN(const ByteSource again, sources_.backup());
                 KS_RETURN_IF_ERROR(BackupHeader::Read(again).status());
                 return ReadDump(again, load);
               });
  }

  absl::Status AddStorage(const std::string& name, Storage& storage) {
    const auto add = [&]() -> absl::Status {
      KS_ASSIGN_OR_RETURN(const std::shared_ptr<Snapshot> snapshot,
                          storage.Read());
      KS_ASSIGN_OR_RETURN(const auto sealed, snapshot->Get(tables::kHead));
      if (!sealed) return absl::OkStatus();
      return Add(name, std::string(*sealed), [snapshot](BatchSink load) {
        return ProduceEntries(*snapshot, load);
      });
    };
    absl::Status added = add();
    if (absl::IsFailedPrecondition(added) || absl::IsUnavailable(added)) {
      return added;
    }
    if (!added.ok()) problems_.push_back(Annotate(added, name));
    return absl::OkStatus();
  }

  absl::Status AddDatabase(const std::string& name, Storage& database) {
    if (custody_) {
      KS_ASSIGN_OR_RETURN(database_marks_[name], sources_.custody.LoadMark());
    }
    return AddStorage(name, database);
  }

  // The journal alone, then each other source with the commits after it, for
  // when the journal's own snapshot is damaged.
  absl::Status AddJournal() {
    Journal* const journal = sources_.journal;
    if (journal == nullptr || !journal->End()) return absl::OkStatus();
    KS_ASSIGN_OR_RETURN(const std::string sealed,
                        journal->ReadBack(tables::kHead));
    const std::vector<Candidate> bases = candidates_;
    KS_RETURN_IF_ERROR(Add("the journal", sealed, [journal](BatchSink load) {
      return journal->ReplayAll(load);
    }));
    // Among equals it goes first, since a restore may build on it.
    std::rotate(candidates_.begin(), candidates_.end() - 1, candidates_.end());
    for (const Candidate& base : bases) {
      KS_RETURN_IF_ERROR(
          Add(absl::StrCat(base.name, " and the journal"), sealed,
              [journal, base](BatchSink load) -> absl::Status {
                KS_RETURN_IF_ERROR(base.produce(load));
                return journal->ReplayAfter(base.label.position, load).status();
              }));
    }
    return absl::OkStatus();
  }

  absl::Status Add(std::string name, const std::string& sealed_head,
                   std::function<absl::Status(BatchSink)> produce) {
    KS_ASSIGN_OR_RETURN(const HeadLabel label, ParseHeadLabel(sealed_head));
    if (!vault_) vault_ = custody_ ? custody_->vault : label.vault;
    if (label.vault != vault_) {
      return absl::FailedPreconditionError(
          absl::StrCat(name, " belongs to another vault than ",
                       custody_ ? "this custody" : "the backup"));
    }
    candidates_.push_back(
        {std::move(name), sealed_head, label, std::move(produce)});
    return absl::OkStatus();
  }

  absl::StatusOr<Head> Open(const Candidate& candidate) const {
    if (sources_.recovery_key != nullptr && header_ &&
        candidate.sealed_head == header_->head) {
      return header_->OpenWithRecoveryKey(*sources_.recovery_key);
    }
    if (!custody_) {
      return absl::FailedPreconditionError(
          absl::StrCat(candidate.name, " cannot be opened without custody"));
    }
    return OpenHeadWithCustody(*custody_, candidate.sealed_head,
                               candidate.name);
  }

  absl::StatusOr<Rebuilt> Load(const Candidate& candidate) {
    KS_ASSIGN_OR_RETURN(Head head, Open(candidate));
    Rebuilt rebuilt{std::move(head), candidate.name};
    const auto load = [&]() -> absl::Status {
      KS_RETURN_IF_ERROR(ReplaceStorage(into_, candidate.produce));
      KS_ASSIGN_OR_RETURN(const auto loaded, ReadSealedHead(into_));
      if (loaded != candidate.sealed_head) {
        return Error(Reason::kTampered, "it does not end where it says");
      }
      return WithDraft(into_, rebuilt.head, absl::UnixEpoch(),
                       [&](Snapshot&, Draft& reader) -> absl::Status {
                         KS_ASSIGN_OR_RETURN(rebuilt.contents,
                                             CheckIntegrity(reader));
                         return absl::OkStatus();
                       });
    };
    KS_RETURN_IF_ERROR(Annotate(load(), candidate.name));
    return rebuilt;
  }

  absl::StatusOr<Rebuilt> Finish(Rebuilt rebuilt) {
    const HeadLabel& label = rebuilt.head.label;
    if (header_) rebuilt.backup = header_->number;
    rebuilt.ends_with_journal = sources_.journal != nullptr &&
                                sources_.journal->End() == label.position;
    for (const absl::Status& problem : problems_) {
      rebuilt.passed_over.emplace_back(problem.message());
    }
    KS_ASSIGN_OR_RETURN(const auto sealed, ReadSealedHead(into_));
    if (!custody_ ||
        !OpenHeadWithCustody(*custody_, sealed.value_or(""), "").ok()) {
      rebuilt.gap = "only its recovery key vouches for the backup";
      return rebuilt;
    }
    rebuilt.from_database = database_marks_.contains(rebuilt.source);
    KS_ASSIGN_OR_RETURN(const Position mark,
                        rebuilt.from_database ? database_marks_[rebuilt.source]
                                              : sources_.custody.LoadMark());
    if (!rebuilt.head.Reaches(mark)) {
      rebuilt.gap = absl::StrCat(
          rebuilt.source, " ends at commit ", label.position.number,
          " and does not reach custody's mark at commit ", mark.number);
    } else if (candidates_.front().label.IsNewerThan(label)) {
      rebuilt.gap = absl::StrCat(candidates_.front().name, " is newer than ",
                                 rebuilt.source, " but cannot be read");
    }
    return rebuilt;
  }

  const RestoreSources& sources_;
  Storage& into_;
  std::optional<CustodyState> custody_;
  std::optional<VaultId> vault_;
  std::optional<BackupHeader> header_;
  std::vector<Candidate> candidates_;
  std::vector<absl::Status> problems_;
  // Custody's mark from just before each database was read.
  std::map<std::string, Position> database_marks_;
};

}  // namespace

absl::StatusOr<Rebuilt> Rebuild(const RestoreSources& sources, Storage& into) {
  return Rebuilder(sources, into).Run();
}

absl::Status CopyStorage(Storage& from, Storage& into) {
  KS_ASSIGN_OR_RETURN(const auto snapshot, from.Read());
  return ReplaceStorage(
      into, [&](BatchSink load) { return ProduceEntries(*snapshot, load); });
}

absl::Status WithDraft(
    Storage& storage, const Head& head, absl::Time now,
    absl::FunctionRef<absl::Status(Snapshot&, Draft&)> body) {
  KS_ASSIGN_OR_RETURN(const auto snapshot, storage.Read());
  return WithDraft(*snapshot, head, now, body);
}

absl::Status WithDraft(
    Snapshot& snapshot, const Head& head, absl::Time now,
    absl::FunctionRef<absl::Status(Snapshot&, Draft&)> body) {
  KS_ASSIGN_OR_RETURN(const VaultKeys keys, VaultKeys::Load(snapshot, head));
  NodeCache cache;
  Draft draft(snapshot, cache, head, keys, now);
  return body(snapshot, draft);
}

}  // namespace keyshred::keystore
