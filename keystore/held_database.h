// The database of a cluster while a restore holds its writer's term.

#ifndef KEYSHRED_KEYSTORE_HELD_DATABASE_H_
#define KEYSHRED_KEYSTORE_HELD_DATABASE_H_

#include <memory>

#include "keystore/cluster/writer_term.h"

namespace keyshred::keystore {

// No node can write while this lasts, and it can write only while it does.
class HeldDatabase final : public Storage {
 public:
  // Takes the term from whoever holds it. `parts.shared` is the database.
  static absl::StatusOr<std::unique_ptr<HeldDatabase>> Hold(
      const VaultParts& parts, absl::Duration term_length);

  ~HeldDatabase() override;

  absl::StatusOr<std::unique_ptr<Snapshot>> Read() override;
  // The batch's first key must have a value.
  absl::Status Commit(const Batch& batch) override;
  absl::Status Sync() override { return absl::OkStatus(); }
  // Fails unless it is empty: a restore sets entries aside, and deletes none.
  absl::Status Clear() override;

 private:
  HeldDatabase(SharedStorage& database, std::unique_ptr<WriterTerm> term,
               bool was_free)
      : database_(database), term_(std::move(term)), was_free_(was_free) {}

  SharedStorage& database_;
  const std::unique_ptr<WriterTerm> term_;
  const bool was_free_;
};

absl::StatusOr<bool> HasEntries(Storage& storage);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_HELD_DATABASE_H_
