#include "keystore/engine.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/cluster/writer_term.h"
#include "keystore/custody/custody.h"
#include "keystore/storage/journal.h"
#include "keystore/tables.h"

namespace keyshred::keystore {

absl::StatusOr<std::unique_ptr<Engine>> Engine::Start(const VaultParts& parts,
                                                      Head head,
                                                      absl::Duration owner_term,
                                                      WriterTerm* term) {
  KS_ASSIGN_OR_RETURN(const auto snapshot, parts.storage.Read());
  KS_ASSIGN_OR_RETURN(const auto sealed, snapshot->Get(tables::kHead));
  KS_ASSIGN_OR_RETURN(VaultKeys keys, VaultKeys::Load(*snapshot, head));
  auto version = std::make_shared<const Version>(
      Version{std::string(sealed.value_or("")), std::move(head)});
  return std::unique_ptr<Engine>(
      new Engine(parts, std::move(version), std::move(keys), owner_term, term));
}

Engine::Engine(const VaultParts& parts, VersionPtr version, VaultKeys keys,
               absl::Duration owner_term, WriterTerm* term)
    : parts_(parts),
      instance_(version->head.fields.instance),
      keys_(std::move(keys)),
      owner_term_(owner_term),
      term_(term),
      current_(std::move(version)) {}

absl::Status Engine::CheckOwner(absl::Duration max_age) {
  if (term_ != nullptr) return term_->Check();
  const absl::Duration asked = parts_.clock.Uptime();
  if (const std::lock_guard lock(mutex_); asked < owner_seen_ + max_age) {
    return absl::OkStatus();
  }
  if (const absl::Status status = parts_.custody.CheckOwner(instance_);
      !status.ok()) {
    return absl::UnavailableError(absl::StrCat(
        "the vault cannot show that it owns custody: ", status.message()));
  }
  const std::lock_guard lock(mutex_);
  owner_seen_ = std::max(owner_seen_, asked);
  return absl::OkStatus();
}

absl::Status Engine::Read(HeadView view) {
  KS_RETURN_IF_ERROR(CheckOwner(owner_term_));
  // Before the snapshot, so that a wipe after a later commit covers it.
  NodeCachePool::Loan loan(caches_);
  for (;;) {
    std::unique_lock lock(mutex_);
    const VersionPtr before = current_;
    lock.unlock();
    KS_ASSIGN_OR_RETURN(const auto snapshot, parts_.storage.Read());
    KS_ASSIGN_OR_RETURN(const auto sealed, snapshot->Get(tables::kHead));
    lock.lock();
    const bool moved = current_ != before;
    VersionPtr version;
    for (const VersionPtr& known : {before, current_, next_}) {
      if (known && sealed == known->sealed) version = known;
    }
    lock.unlock();
    if (version) {
      if (term_ != nullptr) KS_RETURN_IF_ERROR(AwaitCurrent(*version));
      Draft reader(*snapshot, loan.cache(), version->head, keys_,
                   parts_.clock.Now());
      return view(*snapshot, version->head, reader);
    }
    if (moved) continue;
    if (term_ != nullptr) {
      return term_->Lose(
          absl::AbortedError("the database does not end with its last commit"));
    }
    return Error(Reason::kTampered,
                 "storage was changed beneath the running vault; restart it");
  }
}

// Shared storage shows a commit before it is marked, and perhaps before it is
// on a replica.
absl::Status Engine::AwaitCurrent(const Version& version) {
  std::unique_lock lock(mutex_);
  if (advanced_.wait_for(lock, absl::ToChronoNanoseconds(kMarkPatience), [&] {
        return current_->head.label.position.number >=
               version.head.label.position.number;
      })) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(
      "the vault's last commit is not finished; try again shortly");
}

absl::Status Engine::Write(Body body) {
  Waiter self{body};
  // A body's own error may rest on changes that are now in doubt.
  KS_RETURN_IF_ERROR(
      queue_.Run(self, [this](const std::vector<Waiter*>& group) {
        return CommitGroup(group);
      }));
  return self.status;
}

absl::Status Engine::CommitGroup(const std::vector<Waiter*>& group) {
  KS_RETURN_IF_ERROR(FinishPending());
  KS_RETURN_IF_ERROR(
      Read([&](Snapshot&, const Head&, Draft& draft) -> absl::Status {
        for (Waiter* waiter : group) waiter->status = draft.Try(waiter->body);
        if (!draft.HasChanges()) return absl::OkStatus();
        KS_ASSIGN_OR_RETURN(
            pending_, std::move(draft).Seal(epoch_key_, term_ != nullptr));
        return absl::OkStatus();
      }));
  return FinishPending();
}

// A commit that failed may be in the journal, so it is never given up: no two
// commits get one number, and nothing later builds on a state without it.
absl::Status Engine::FinishPending() {
  if (!pending_) return absl::OkStatus();
  absl::Status status =
      term_ == nullptr ? MakeDurable(*pending_) : term_->Check();
  if (status.ok()) status = Publish(*pending_);
  if (status.ok()) {
    pending_.reset();
  } else {
    status = absl::UnavailableError(
        absl::StrCat("the vault cannot write: ", status.message()));
  }
  const std::lock_guard lock(mutex_);
  write_problem_ = status;
  return status;
}

absl::Status Engine::MakeDurable(const Commit& commit) {
  const Position& position = commit.head.label.position;
  KS_RETURN_IF_ERROR(parts_.journal->Append(position, commit.batch));
  return commit.head.fields.needs_mark
             ? parts_.custody.StoreMark(position, instance_)
             : parts_.custody.CheckOwner(instance_);
}

absl::Status Engine::CommitShared(const Commit& commit) {
  // Only the writer that commits changes `current_`.
  absl::Status status = parts_.shared->CommitBehind(
      {term_->number(), tables::kHead, current_->sealed}, commit.batch);
  if (status.ok()) {
    status = parts_.custody.StoreMark(commit.head.label.position, instance_);
    term_->NoteMark(status);
  }
  return absl::IsAborted(status) ? term_->Lose(status) : status;
}

absl::Status Engine::Publish(Commit& commit) {
  const auto version = std::make_shared<const Version>(
      Version{commit.batch.find(tables::kHead)->second.value_or(""),
              commit.head.Clone()});
  const bool revokes = leases_ != nullptr &&
                       (commit.revokes_everything || !commit.revoked.empty());
  if (revokes) leases_->ExpectRevocation();
  {
    const std::lock_guard lock(mutex_);
    next_ = version;
  }
  KS_RETURN_IF_ERROR(term_ == nullptr ? parts_.storage.Commit(commit.batch)
                                      : CommitShared(commit));
  {
    const std::lock_guard lock(mutex_);
    current_ = version;
  }
  advanced_.notify_all();
  if (commit.clears_slots) caches_.Wipe();
  if (published_) published_(commit);
  if (commit.new_epoch_key) epoch_key_ = *std::move(commit.new_epoch_key);
  if (revokes) {
    leases_->Revoke(std::move(commit.revoked), commit.revokes_everything);
  }
  return absl::OkStatus();
}

absl::Status Engine::WriteProblem() {
  const std::lock_guard lock(mutex_);
  return write_problem_;
}

}  // namespace keyshred::keystore
