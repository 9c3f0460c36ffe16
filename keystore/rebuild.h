// The first half of a restore, and all of a drill: putting the newest sound
// state that any source has into empty storage. No source is changed.

#ifndef KEYSHRED_KEYSTORE_REBUILD_H_
#define KEYSHRED_KEYSTORE_REBUILD_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/byte_stream.h"
#include "keystore/custody/custody.h"
#include "keystore/head.h"
#include "keystore/integrity.h"
#include "keystore/storage/journal.h"

namespace keyshred::keystore {

struct RestoreSources {
  Custody& custody;  // It need not exist if there is a recovery key.
  // Each of these may be absent.
  Journal* journal = nullptr;
  Storage* storage = nullptr;
  // Opens the backup file from its start, perhaps several times.
  std::function<absl::StatusOr<ByteSource>()> backup;
  const crypto::Key* recovery_key = nullptr;
  // Shared storage, each with a name for reports. It may be in use.
  std::vector<std::pair<std::string, Storage*>> databases;
};

struct Rebuilt {
  Head head;
  // Such as "the journal".
  std::string source;
  VaultContents contents;
  // The number of the backup that was given, which is sound.
  std::optional<Epoch> backup;
  // Without the journal, keys made after this state would go unnoticed.
  bool ends_with_journal = false;
  // There every commit is marked, so whatever it lacks is a gap.
  bool from_database = false;
  // Why this state may lack erasures or keys that were acknowledged. Empty if
  // it reaches custody's mark and no source was newer.
  std::string gap;
  // Why each source that was tried first could not be used.
  std::vector<std::string> passed_over;
};

// A backup that is given must open and be sound, even if it is not the newest.
absl::StatusOr<Rebuilt> Rebuild(const RestoreSources& sources, Storage& into);

// Makes `into` hold what `from` does, and nothing else.
absl::Status CopyStorage(Storage& from, Storage& into);

// Runs `body` on the state that `head` belongs to.
absl::Status WithDraft(Storage& storage, const Head& head, absl::Time now,
                       absl::FunctionRef<absl::Status(Snapshot&, Draft&)> body);
absl::Status WithDraft(Snapshot& snapshot, const Head& head, absl::Time now,
                       absl::FunctionRef<absl::Status(Snapshot&, Draft&)> body);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_REBUILD_H_
