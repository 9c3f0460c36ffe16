#include "keystore/recovery.h"

#include <utility>

#include "base/status.h"
#include "keystore/epoch_keys.h"
#include "keystore/storage/journal.h"
#include "keystore/tables.h"

namespace keyshred::keystore {

absl::Status ReplaceStorage(
    Storage& storage, absl::FunctionRef<absl::Status(BatchSink)> produce) {
  constexpr size_t kBytesPerCommit = size_t{8} << 20;
  KS_RETURN_IF_ERROR(storage.Clear());
  Batch head;
  Batch waiting;
  size_t bytes = 0;
  KS_RETURN_IF_ERROR(produce([&](const Batch& batch) {
    for (const auto& [key, value] : batch) {
      (key == tables::kHead ? head : waiting)[key] = value;
      bytes += key.size() + (value ? value->size() : 0);
    }
    if (bytes < kBytesPerCommit) return absl::OkStatus();
    bytes = 0;
    return storage.Commit(std::exchange(waiting, {}));
  }));
  waiting.merge(head);
  KS_RETURN_IF_ERROR(storage.Commit(waiting));
  return storage.Sync();
}

absl::StatusOr<bool> RollForward(const VaultParts& parts,
                                 const CustodyState& custody) {
  if (!parts.journal->End()) return false;
  KS_ASSIGN_OR_RETURN(const std::string sealed,
                      parts.journal->ReadBack(tables::kHead));
  KS_ASSIGN_OR_RETURN(const HeadLabel journaled, ParseHeadLabel(sealed));
  if (journaled.vault != custody.vault) {
    return absl::FailedPreconditionError(
        "the journal belongs to another vault than this custody");
  }
  KS_ASSIGN_OR_RETURN(const auto sealed_in_storage,
                      ReadSealedHead(parts.storage));
  std::optional<HeadLabel> stored;
  if (sealed_in_storage) {
    KS_ASSIGN_OR_RETURN(stored, ParseHeadLabel(*sealed_in_storage));
  }
  if (stored &&
      (stored->vault != custody.vault || !journaled.IsNewerThan(*stored))) {
    return false;
  }
  KS_RETURN_IF_ERROR(
      OpenHeadWithCustody(custody, sealed, "the journal").status());
  if (stored) {
    KS_ASSIGN_OR_RETURN(
        const bool followed,
        parts.journal->ReplayAfter(stored->position, [&](const Batch& batch) {
          return parts.storage.Commit(batch);
        }));
    if (followed) return true;
    // Storage is given up only for a journal that reads from end to end.
    KS_RETURN_IF_ERROR(parts.journal->ReplayAll(
        [](const Batch&) { return absl::OkStatus(); }));
  }
  KS_RETURN_IF_ERROR(ReplaceStorage(parts.storage, [&](BatchSink load) {
    return parts.journal->ReplayAll(load);
  }));
  return true;
}

absl::Status AlignJournal(const VaultParts& parts, const Position& position) {
  if (parts.journal == nullptr || parts.journal->End() == position)
    return absl::OkStatus();
  KS_ASSIGN_OR_RETURN(const auto snapshot, parts.storage.Read());
  return parts.journal->Start(*snapshot, position);
}

absl::Status WithCurrentHead(
    const VaultParts& parts,
    absl::FunctionRef<absl::Status(Snapshot&, const Head&)> body) {
  const bool shared = parts.shared != nullptr;
  // First, since another node may be moving it on.
  KS_ASSIGN_OR_RETURN(const Position mark, parts.custody.LoadMark());
  KS_ASSIGN_OR_RETURN(const CustodyState custody, parts.custody.Load());
  KS_ASSIGN_OR_RETURN(const auto snapshot, parts.storage.Read());
  KS_ASSIGN_OR_RETURN(const auto sealed, snapshot->Get(tables::kHead));
  if (shared && !sealed) {
    return absl::FailedPreconditionError(
        "the database holds no vault; `keyshred vault restore` brings one "
        "back");
  }
  KS_ASSIGN_OR_RETURN(const Head head,
                      OpenHeadWithCustody(custody, sealed.value_or(""),
                                          shared ? "the database" : "storage"));
  if (head.fields.instance != custody.owner) {
    return absl::FailedPreconditionError(
        "custody belongs to another instance of this vault, which a restore "
        "made. Use that one, or run `keyshred vault restore` to take over");
  }
  if (head.Reaches(mark)) return body(*snapshot, head);
  return absl::FailedPreconditionError(
      absl::StrCat(shared ? "the database has gone back in time: it"
                          : "the newest copy of the vault",
                   " ends at commit ", head.label.position.number,
                   " and does not reach custody's mark at commit ", mark.number,
                   ", so it may lack erasures and keys. Bring back the newer ",
                   shared ? "database" : "journal",
                   ", or accept the loss with `keyshred vault restore "
                   "--accept-gap --manifest "
                   "FILE`"));
}

}  // namespace keyshred::keystore
