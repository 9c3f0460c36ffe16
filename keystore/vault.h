// The running vault: transactions over the key tree and the sealed records.

#ifndef KEYSHRED_KEYSTORE_VAULT_H_
#define KEYSHRED_KEYSTORE_VAULT_H_

#include <atomic>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/clock.h"
#include "keystore/leases.h"
#include "keystore/transaction.h"

namespace keyshred::keystore {

class Custody;
class Draft;
class Engine;
class Epochs;
class Journal;
class KeyCache;
class Membership;
class SharedStorage;
class WriterTerm;
struct Head;

// All must outlive the vault.
struct VaultParts {
  Storage& storage;
  Journal* journal;  // Null in a cluster.
  Custody& custody;
  const Clock& clock;
  SharedStorage* shared = nullptr;  // In a cluster, `storage` again.
};

struct VaultOptions {
  // How long copies of storage stay readable, and so how long finality takes.
  absl::Duration safety_window = absl::Hours(7 * 24);
  absl::Duration epoch_length = absl::Hours(1);
  // The operator's word that the journal outlives this machine. Without it,
  // custody never ends the newest vault backup by itself.
  bool journal_survives = false;
  Leases::Options leases;
  // How many keys a node of a cluster keeps in memory.
  uint64_t cached_keys = 100'000;
  // How long a cluster's writer may be silent before another node takes over.
  absl::Duration term = absl::Seconds(5);
};

// Safe from any thread. Neither Read nor Write may be called inside the other,
// or inside itself.
class Vault {
 public:
  // Makes a vault in empty parts, and returns its verifier key.
  static absl::StatusOr<std::string> Create(const VaultParts& parts,
                                            const VaultId& id);

  // Rolls forward from the journal, checks the mark, and starts a new epoch.
  // With shared storage, takes the writer's term from whoever holds it.
  static absl::StatusOr<std::unique_ptr<Vault>> Open(const VaultParts& parts,
                                                     VaultOptions options);

  // Opens shared storage as a follower. `node` is the same at each start of
  // this node, and differs from the others'.
  static absl::StatusOr<std::unique_ptr<Vault>> Join(const VaultParts& parts,
                                                     VaultOptions options,
                                                     absl::string_view node);

  ~Vault();

  // Makes a follower the writer, for good, if the term is open. Returns whether
  // it is the writer, as a vault outside a cluster always is. For one thread at
  // a time.
  absl::StatusOr<bool> TryToLead();

  // False for a follower, whose writes fail as IsForTheWriter tells.
  bool leads() const { return leads_; }

  // UNAVAILABLE if a node of a cluster may hand out no key now. Never waits.
  absl::Status CheckStanding();
  // In a cluster: rises before standing comes back, if another node may have
  // reported a key destroyed without waiting for this one's pins.
  uint64_t CountLapses();

  // Sees one commit, and only what is durable.
  absl::Status Read(absl::FunctionRef<absl::Status(Reader&)> body);

  // Runs `body` alone, perhaps on another thread, and commits it with other
  // waiting writes. If `body` fails, nothing of it is kept. On OK it is in the
  // journal, and marked if it wrote the ledger. After UNAVAILABLE it may still
  // take effect. Keep it short and free of I/O: every other write waits.
  absl::Status Write(absl::FunctionRef<absl::Status(Writer&)> body);

  // Does what is due: epochs, finality, expiry of keys, journal snapshots. To
  // be called about once a second, from a thread that can wait.
  absl::Status Maintain();

  // Records how long leases may still run, so that the next start need not
  // assume the worst. Call it last.
  absl::Status Close();

  Leases& leases() { return *leases_; }
  const Clock& clock() const { return parts_.clock; }
  const VaultParts& parts() const { return parts_; }
  // As Reader::naming_key, for use outside a transaction too.
  const crypto::Key& naming_key() const;
  // Null outside a cluster.
  Membership* membership() { return membership_.get(); }
  const VaultOptions& options() const { return options_; }
  std::string CustodyKind() const;

  // For the keystore's own files. The last two are the writer's alone.
  absl::Status ReadWithHead(
      absl::FunctionRef<absl::Status(Snapshot&, const Head&, Draft&)> view);
  absl::StatusOr<Epoch> OldestEpoch();
  KeyCache* key_cache();  // Null outside a cluster.
  Engine& engine() { return *engine_; }
  Epochs& epochs() { return *epochs_; }

 private:
  Vault(const VaultParts& parts, VaultOptions options);

  absl::StatusOr<bool> TakeTerm(bool only_if_open);
  absl::Status Lead(WriterTerm* term);
  absl::StatusOr<absl::Duration> LongestGrant();

  const VaultParts parts_;
  const VaultOptions options_;
  std::unique_ptr<Leases> leases_;
  std::unique_ptr<Membership> membership_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Epochs> epochs_;
  std::atomic<bool> leads_ = false;
};

// Whether a write failed only because this node is a follower.
bool IsForTheWriter(const absl::Status& status);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_VAULT_H_
