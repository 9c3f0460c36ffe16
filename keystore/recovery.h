// Bringing storage up to the newest state that exists, before a vault opens.

#ifndef KEYSHRED_KEYSTORE_RECOVERY_H_
#define KEYSHRED_KEYSTORE_RECOVERY_H_

#include <optional>
#include <string>

#include "keystore/custody/custody.h"
#include "keystore/draft.h"
#include "keystore/storage/dump.h"
#include "keystore/vault.h"

namespace keyshred::keystore {

// Replaces all of `storage` with the batches that `produce` hands over. The
// head goes in last, so an interrupted load leaves storage that counts as
// empty.
absl::Status ReplaceStorage(Storage& storage,
                            absl::FunctionRef<absl::Status(BatchSink)> produce);

// Follows the journal if it is newer than storage. Storage is left alone if
// either belongs to another vault. Returns whether storage changed.
absl::StatusOr<bool> RollForward(const VaultParts& parts,
                                 const CustodyState& custody);

// Begins the journal again from storage, unless it already ends at `position`.
absl::Status AlignJournal(const VaultParts& parts, const Position& position);

// Runs `body` on the state in storage, if a server may start from it without an
// operator: it belongs to custody's instance, and reaches the mark.
absl::Status WithCurrentHead(
    const VaultParts& parts,
    absl::FunctionRef<absl::Status(Snapshot&, const Head&)> body);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_RECOVERY_H_
