#include "tests/support/test_vault.h"

#include <filesystem>
#include <limits>

#include "crypto/random.h"
#include "keystore/custody/open_custody.h"
#include "keystore/finality.h"
#include "keystore/storage/lmdb_storage.h"
#include "keystore/storage/postgres_storage.h"
#include "tests/support/matchers.h"
#include "tests/support/postgres_servers.h"

namespace keyshred::test {

TestVault::TestVault(const Clock& clock, keystore::VaultOptions options)
    : clock_(clock), options_(options), database_(DatabaseForVault()) {
  verifier_key_ =
      Must(keystore::Vault::Create(Parts(), crypto::RandomId<VaultId>()));
  Must(Start());
}

TestVault::~TestVault() = default;

keystore::VaultParts TestVault::Parts() {
  if (!storage_) {
    FileSystem& files = FileSystem::System();
    if (database_) {
      storage_ = Must(keystore::OpenPostgresStorage(database_->location()));
    } else {
      std::filesystem::create_directories(dir_ / "data");
      storage_ = Must(keystore::OpenLmdbStorage(dir_ / "data"));
      journal_ = Must(keystore::Journal::Open(files, dir_ / "journal"));
    }
    custody_ = Must(keystore::OpenCustody(
        files,
        {{dir_ / "custody"},
         {.passes = 1, .kibibytes = 8},
         database_ != nullptr},
        crypto::Secret::CopyOf("the unseal key of a test")));
  }
  return {*storage_, journal_.get(), *custody_, clock_,
          dynamic_cast<keystore::SharedStorage*>(storage_.get())};
}

absl::Status TestVault::Start() {
  KS_ASSIGN_OR_RETURN(vault_, keystore::Vault::Open(Parts(), options_));
  return absl::OkStatus();
}

void TestVault::Crash() {
  vault_.reset();
  custody_.reset();
  journal_.reset();
  storage_.reset();
}

void TestVault::Stop() {
  Must(vault_->Close());
  Crash();
}

std::string TestVault::FilesOf(const std::string& part) const {
  if (!database_) return dir_ / part;
  return database_->Run(
      "CHECKPOINT; SELECT current_setting('data_directory') || '/base/' || oid "
      "FROM pg_database WHERE datname = current_database();");
}

absl::Status TestVault::Finalize() {
  return keystore::Finalize(*vault_, "test",
                            Epoch{std::numeric_limits<uint64_t>::max()});
}

}  // namespace keyshred::test
