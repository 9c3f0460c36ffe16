#include "keystore/held_database.h"

#include <string>
#include <utility>

#include "base/status.h"

namespace keyshred::keystore {

absl::StatusOr<std::unique_ptr<HeldDatabase>> HeldDatabase::Hold(
    const VaultParts& parts, absl::Duration term_length) {
  const std::string holder = TermWatch("restore", term_length).holder();
  for (;;) {
    KS_ASSIGN_OR_RETURN(const Term seen, parts.shared->ReadTerm());
    KS_ASSIGN_OR_RETURN(auto term,
                        WriterTerm::Take(parts, seen, holder, term_length));
    if (term == nullptr) continue;  // It was renewed meanwhile.
    return std::unique_ptr<HeldDatabase>(
        new HeldDatabase(*parts.shared, std::move(term), seen.holder.empty()));
  }
}

// A term that is given up says that no writer still runs.
HeldDatabase::~HeldDatabase() {
  if (was_free_) term_->GiveUp().IgnoreError();
}

absl::StatusOr<std::unique_ptr<Snapshot>> HeldDatabase::Read() {
  return database_.Read();
}

absl::Status HeldDatabase::Commit(const Batch& batch) {
  if (batch.empty()) return absl::OkStatus();
  const std::string& key = batch.begin()->first;
  KS_ASSIGN_OR_RETURN(auto snapshot, database_.Read());
  KS_ASSIGN_OR_RETURN(const auto found, snapshot->Get(key));
  const std::string before(found.value_or(""));
  snapshot.reset();
  return database_.CommitBehind({term_->number(), key, before}, batch);
}

absl::Status HeldDatabase::Clear() {
  KS_ASSIGN_OR_RETURN(const bool used, HasEntries(database_));
  return used ? absl::AbortedError("something else has written to the database")
              : absl::OkStatus();
}

absl::StatusOr<bool> HasEntries(Storage& storage) {
  KS_ASSIGN_OR_RETURN(const auto snapshot, storage.Read());
  bool found = false;
  KS_RETURN_IF_ERROR(
      snapshot->Scan("", [&](absl::string_view, absl::string_view) {
        found = true;
        return false;
      }));
  return found;
}

}  // namespace keyshred::keystore
