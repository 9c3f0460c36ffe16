// What code sees of the vault inside Vault::Read and Vault::Write.

#ifndef KEYSHRED_KEYSTORE_TRANSACTION_H_
#define KEYSHRED_KEYSTORE_TRANSACTION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "base/ids.h"
#include "crypto/secret.h"
#include "keystore/storage/storage.h"

namespace google::protobuf {
class MessageLite;
}  // namespace google::protobuf

namespace keyshred::keystore {

using Record = google::protobuf::MessageLite;

// A record's key starts with one byte that names its table: a capital letter
// for the shredder, a digit for the server, anything else for the keystore.
// Keys are stored in the clear, so they hold only refs, numbers and random ids.
// Values are sealed, but under a key that lives as long as the vault: what must
// be forgotten is sealed under a slot first (see forgettable.h).
class Reader {
 public:
  virtual ~Reader() = default;

  // The same for the whole transaction.
  virtual absl::Time now() const = 0;

  // What a write destroys is final once this epoch is.
  virtual Epoch epoch() const = 0;

  // False, and `record` is cleared, if there is none.
  virtual absl::StatusOr<bool> Get(absl::string_view key, Record& record) = 0;

  // Visits, in order, the records whose keys start with `prefix` and sort after
  // `after`. Values are serialized records. `visit` may read but not write.
  virtual absl::Status Scan(absl::string_view prefix, absl::string_view after,
                            Visitor visit) = 0;

  // Hints of the records and the slots that will be read next. They save round
  // trips to distant storage; with any other, `list` is not called.
  virtual void Prefetch(KeyLister list) = 0;
  virtual void PrefetchSlots(absl::FunctionRef<std::vector<Slot>()> list) = 0;

  // No key if the slot was cleared.
  virtual absl::StatusOr<std::optional<crypto::Key>> ReadSlot(Slot slot) = 0;

  virtual uint64_t ledger_size() const = 0;

  // The vault-wide keys that make the refs of tenants, and key ids.
  virtual const crypto::Key& naming_key() const = 0;
  virtual const crypto::Key& key_id_key() const = 0;
};

// Reads see the transaction's own writes.
class Writer : public Reader {
 public:
  virtual void Put(absl::string_view key, const Record& record) = 0;
  virtual void Delete(absl::string_view key) = 0;

  // Puts `key` in a slot that was never used.
  virtual Slot AddSlot(crypto::Key key) = 0;
  virtual void ClearSlot(Slot slot) = 0;

  // Returns the index of the next ledger entry, and makes this commit wait for
  // the mark. For ledger.h alone.
  virtual uint64_t ReserveLedgerEntry() = 0;

  // After the commit, tells every client to wipe this key, or all keys.
  virtual void Revoke(const KeyId& id) = 0;
  virtual void RevokeEverything() = 0;
};

// Parses a value that Scan visited.
absl::Status ParseRecord(absl::string_view value, Record& record);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_TRANSACTION_H_
