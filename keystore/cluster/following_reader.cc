#include "keystore/cluster/following_reader.h"

#include "base/status.h"
#include "keystore/epoch_keys.h"
#include "keystore/recovery.h"
#include "keystore/tables.h"

namespace keyshred::keystore {
namespace {

constexpr size_t kMaxToldCommits = 8192;
constexpr absl::Duration kBriefWait = absl::Milliseconds(20);
constexpr absl::Duration kMarkPoll = absl::Milliseconds(10);

absl::Status StorageWentBack() {
  return absl::UnavailableError(
      "the database lacks a commit that the vault has made; it has gone back "
      "in time, or is not the one that the writer uses");
}

}  // namespace

absl::StatusOr<std::unique_ptr<FollowingReader>> FollowingReader::Start(
    const VaultParts& parts) {
  std::optional<VaultKeys> keys;
  KS_RETURN_IF_ERROR(WithCurrentHead(
      parts, [&](Snapshot& snapshot, const Head& head) -> absl::Status {
        KS_ASSIGN_OR_RETURN(keys, VaultKeys::Load(snapshot, head));
        return absl::OkStatus();
      }));
  return std::unique_ptr<FollowingReader>(
      new FollowingReader(parts, std::move(keys).value()));
}

// A writer that died before its mark leaves every read waiting. They must not
// hold the connections that this node needs to take over.
absl::Status FollowingReader::Read(HeadView view) {
  std::optional<Position> unmarked;
  absl::Status status = TryToRead(view, kBriefWait, unmarked);
  if (!unmarked) return status;
  KS_RETURN_IF_ERROR(AwaitMarked(*unmarked, kMarkPatience));
  return TryToRead(view, kMarkPatience, unmarked);
}

absl::Status FollowingReader::TryToRead(HeadView view, absl::Duration patience,
                                        std::optional<Position>& unmarked) {
  // Before the snapshot, so that a wipe after a later commit covers it.
  NodeCachePool::Loan loan(caches_);
  KS_ASSIGN_OR_RETURN(const Position oldest, OldestToRead());
  KS_ASSIGN_OR_RETURN(const auto snapshot, parts_.storage.Read());
  KS_ASSIGN_OR_RETURN(const auto sealed, snapshot->Get(tables::kHead));
  const absl::StatusOr<Head> head = Open(sealed.value_or(""));
  if (!head.ok()) {
    // Another node may be able to read, so this is no verdict on the call.
    return absl::UnavailableError(absl::StrCat(
        "this node cannot read the vault: ", head.status().message()));
  }
  if (!head->Reaches(oldest)) return StorageWentBack();
  const Position& position = head->label.position;
  if (absl::Status marked = AwaitMarked(position, patience); !marked.ok()) {
    unmarked = position;
    return marked;
  }
  Draft reader(*snapshot, loan.cache(), *head, keys_, parts_.clock.Now());
  return view(*snapshot, *head, reader);
}

absl::StatusOr<Position> FollowingReader::OldestToRead() {
  if (const std::lock_guard lock(mutex_); !told_.empty()) return told_.back();
  // Nothing says which of them lead to destroyed keys.
  caches_.Wipe();
  return parts_.custody.LoadMark();
}

absl::StatusOr<Head> FollowingReader::Open(absl::string_view sealed) {
  KS_ASSIGN_OR_RETURN(const HeadLabel label, ParseHeadLabel(sealed));
  if (const std::lock_guard lock(mutex_);
      epoch_key_ && epoch_key_->first == label.epoch) {
    return OpenHead(sealed, epoch_key_->second);
  }
  KS_ASSIGN_OR_RETURN(const CustodyState custody, parts_.custody.Load());
  KS_ASSIGN_OR_RETURN(crypto::Key key, EpochKey(custody, label.epoch));
  KS_ASSIGN_OR_RETURN(Head head, OpenHead(sealed, key));
  const std::lock_guard lock(mutex_);
  if (told_epoch_ == label.epoch) epoch_key_ = {label.epoch, std::move(key)};
  return head;
}

absl::Status FollowingReader::AwaitMarked(const Position& position,
                                          absl::Duration patience) {
  const absl::Duration end = Clock::System().Uptime() + patience;
  std::unique_lock lock(mutex_);
  do {
    Position known;
    if (told_.empty()) {
      lock.unlock();
      KS_ASSIGN_OR_RETURN(known, parts_.custody.LoadMark());
      lock.lock();
    } else {
      known = told_.back();
      const uint64_t behind = known.number - position.number;
      if (behind < told_.size()) known = told_[told_.size() - 1 - behind];
    }
    if (known.number == position.number && known != position) {
      return StorageWentBack();
    }
    if (known.number >= position.number) return absl::OkStatus();
    changed_.wait_for(lock, absl::ToChronoNanoseconds(kMarkPoll));
  } while (Clock::System().Uptime() < end);
  return absl::UnavailableError(
      "the writer has not finished its last commit; try again shortly");
}

void FollowingReader::Tell(const CommitNotice& notice) {
  {
    const std::lock_guard lock(mutex_);
    if (told_.size() >= kMaxToldCommits) told_.pop_front();
    told_.push_back(notice.position);
    if (std::exchange(told_epoch_, notice.epoch) != notice.epoch) {
      epoch_key_.reset();
    }
  }
  changed_.notify_all();
  if (notice.clears_slots) caches_.Wipe();
}

void FollowingReader::EndOfNotices() {
  {
    const std::lock_guard lock(mutex_);
    told_.clear();
    told_epoch_ = {};
    epoch_key_.reset();
  }
  caches_.Wipe();
}

}  // namespace keyshred::keystore
