// The running vault: transactions over the key tree and the sealed records.

#ifndef KEYSHRED_KEYSTORE_VAULT_H_
#define KEYSHRED_KEYSTORE_VAULT_H_

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "base/clock.h"
#include "keystore/leases.h"
#include "keystore/transaction.h"

namespace keyshred::keystore {

class Custody;
class Journal;
class Engine;
class Epochs;
class SharedStorage;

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
};

// Safe from any thread. Neither Read nor Write may be called inside the other,
// or inside itself.
class Vault {
 public:
  // Makes a vault in empty parts, and returns its verifier key.
  static absl::StatusOr<std::string> Create(const VaultParts& parts,
                                            const VaultId& id);

  // Rolls forward from the journal, checks the mark, and starts a new epoch.
  static absl::StatusOr<std::unique_ptr<Vault>> Open(const VaultParts& parts,
                                                     VaultOptions options);

  ~Vault();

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
  const Clock& clock() const;
  const VaultOptions& options() const { return options_; }
  std::string CustodyKind() const;

  // For the keystore's own files.
  Engine& engine() { return *engine_; }
  Epochs& epochs() { return *epochs_; }

 private:
  Vault(std::unique_ptr<Engine> engine, std::unique_ptr<Epochs> epochs,
        VaultOptions options, absl::Duration inherited_leases);

  const VaultOptions options_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Epochs> epochs_;
  std::unique_ptr<Leases> leases_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_VAULT_H_
