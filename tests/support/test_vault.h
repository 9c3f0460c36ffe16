#ifndef KEYSHRED_TESTS_SUPPORT_TEST_VAULT_H_
#define KEYSHRED_TESTS_SUPPORT_TEST_VAULT_H_

#include <memory>
#include <string>

#include "keystore/custody/custody.h"
#include "keystore/storage/journal.h"
#include "keystore/vault.h"
#include "tests/support/files.h"

namespace keyshred::test {

class TestDatabase;

// A real vault in a scratch folder, under "data", "journal" and "custody". With
// DatabaseForVault, the database stands for the first two.
class TestVault {
 public:
  explicit TestVault(const Clock& clock, keystore::VaultOptions options = {});
  ~TestVault();

  keystore::Vault& operator*() { return *vault_; }
  keystore::Vault* operator->() { return vault_.get(); }

  // Drops the vault and its parts without Close, as a crash would.
  void Crash();
  // Closes the vault first.
  void Stop();
  absl::Status Start();
  // Opens the parts without the vault.
  keystore::VaultParts Parts();

  // Makes everything destroyed so far final.
  absl::Status Finalize();

  // The folder that has the files of "data" or "journal".
  std::string FilesOf(const std::string& part) const;

  const TempDir& dir() const { return dir_; }
  const std::string& verifier_key() const { return verifier_key_; }

 private:
  const Clock& clock_;
  const keystore::VaultOptions options_;
  TempDir dir_;
  const std::unique_ptr<TestDatabase> database_;
  std::string verifier_key_;
  std::unique_ptr<keystore::Storage> storage_;
  std::unique_ptr<keystore::Journal> journal_;
  std::unique_ptr<keystore::Custody> custody_;
  std::unique_ptr<keystore::Vault> vault_;
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_SUPPORT_TEST_VAULT_H_
