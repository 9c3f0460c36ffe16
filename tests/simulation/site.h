// The real keystore on a simulated disk: what callers ask of it, and how its
// answers reach the model.

#ifndef KEYSHRED_TESTS_SIMULATION_SITE_H_
#define KEYSHRED_TESTS_SIMULATION_SITE_H_

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "keystore/custody/custody.h"
#include "keystore/storage/journal.h"
#include "keystore/vault.h"
#include "tests/simulation/attacker.h"
#include "tests/simulation/model.h"
#include "tests/support/fake_clock.h"
#include "tests/support/sim_storage.h"

namespace keyshred::test {

// One process.
struct Instance {
  keystore::VaultParts Parts(const Clock& clock) const {
    return {*storage, journal.get(), *custody, clock};
  }

  std::shared_ptr<SimStorage> storage;
  std::unique_ptr<keystore::Journal> journal;
  std::unique_ptr<keystore::Custody> custody;
  std::unique_ptr<keystore::Vault> vault;
  Epoch epoch{};
};

struct SimBackup {
  Epoch number{};
  std::string bytes;
  std::optional<crypto::Key> recovery_key;
  std::set<KeyId> owed;
};

// What outlives a process.
struct Premises {
  std::shared_ptr<SimStorage> storage;
  std::string journal = "/journal";
  std::vector<std::string> custody = {"/primary/custody"};
  std::vector<SimBackup> backups;
};

class Site {
 public:
  Site(uint64_t seed, Model& model);

  SimDisk& disk() { return disk_; }
  FakeClock& clock() { return clock_; }
  Premises& premises() { return premises_; }
  const keystore::VaultOptions& options() const { return options_; }
  bool running() const { return instance_ != nullptr; }

  // Runs `call`. If it fails and nothing was wrong with the disk, that is a
  // violation. False also if the process did not live to answer.
  bool Attempt(const std::string& what, absl::FunctionRef<absl::Status()> call);
  void ConnectMirror(bool connected);
  bool MirrorIsCurrent() const {
    return premises_.custody.size() > 1 &&
           instance_->custody->Problems().empty();
  }

  // Everything but the vault.
  absl::StatusOr<std::shared_ptr<Instance>> OpenParts();
  absl::Status Start();
  // True if all of storage is then durable.
  bool Stop();
  void Kill(bool lose_power);
  // Leaves the instance running, where only custody can stop it. The premises
  // get a copy of its journal and empty storage.
  void MoveToAnotherMachine();
  // The newest instance or, now and then, one that it replaced.
  std::shared_ptr<Instance> AnyInstance();

  // These need a running vault.
  std::optional<keystore::IssuedKey> Issue(Instance& instance,
                                           const std::string& subject);
  void Issue(const std::string& subject) { Issue(*AnyInstance(), subject); }
  void Erase(const std::string& subject);
  void AddSlots(uint64_t count);
  void Maintain();
  void Finalize();
  void Rekey();
  void Backup();
  // False if none is on record.
  bool DestroyRecoveryKey();

  // Tells the model what the vault now reports as destroyed or final.
  void Report();
  // Asks for every key that was ever handed out.
  void Audit();
  void Attack();
  // As Attack, with the search of `audit scan`.
  void Scan();

  static absl::Status EraseIn(keystore::Writer& writer,
                              const std::string& subject);

 private:
  keystore::Vault& vault() { return *instance_->vault; }
  void NoteEpoch();

  Model& model_;
  SimDisk disk_;
  FakeClock clock_;
  Attacker attacker_;
  keystore::VaultOptions options_;
  Premises premises_;
  bool mirror_connected_ = true;
  size_t unseal_key_ = 0;
  bool unseal_key_in_doubt_ = false;

  std::shared_ptr<Instance> instance_;
  std::shared_ptr<Instance> replaced_;
  std::map<std::string, keystore::Leases::Ticket> tickets_;
  uint64_t ledger_checked_ = 0;
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_SIMULATION_SITE_H_
