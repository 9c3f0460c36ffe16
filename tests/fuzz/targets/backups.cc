// Parts: edits to a vault backup's header; to its entries; to the whole file;
// to the custody file; to its slots; entries to add. Checksums are made anew
// after the edits to entries and slots.

#include "keystore/backup.h"

#include "absl/strings/str_cat.h"
#include "base/byte_cursor.h"
#include "base/files.h"
#include "base/status.h"
#include "keystore/custody/open_custody.h"
#include "keystore/custody/records.h"
#include "keystore/names.h"
#include "keystore/rebuild.h"
#include "keystore/scan.h"
#include "keystore/storage/checksum.h"
#include "keystore/storage/entries.h"
#include "keystore/subject_keys.h"
#include "keystore/vault.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/fuzz/targets/tools.h"
#include "tests/support/fake_clock.h"
#include "tests/support/sim_storage.h"

namespace keyshred::fuzz {
namespace {

constexpr const char* kCustodyFolder = "/custody";
constexpr const char* kCustodyFile = "/custody/file";

absl::StatusOr<std::unique_ptr<keystore::Custody>> CustodyOn(
    test::SimDisk& disk) {
  return keystore::OpenCustody(
      disk, {{kCustodyFile}, {.passes = 1, .kibibytes = 8}},
      crypto::Secret::CopyOf("the unseal key of a test"));
}

// A vault with two subjects, and its backup in two pieces.
struct BackedUpVault {
  BackedUpVault() {
    const auto journal = Sure(keystore::Journal::Open(disk, "/journal"));
    const keystore::VaultParts parts{storage, journal.get(), *custody, clock};
    Sure(keystore::Vault::Create(parts, VaultId()));
    const auto vault = Sure(keystore::Vault::Open(parts, {}));
    Sure(vault->Write([](keystore::Writer& writer) {
      const auto tenant = Sure(keystore::EnsureTenant(writer, "default"));
      for (const char* name : {"ada", "bob"}) {
        const auto subject = tenant.Subject(keystore::kDefaultKind, name);
        stored::Subject record;
        Sure(AddKey(writer, subject, record, keystore::kDefaultCategory));
        SaveSubject(writer, subject, record);
      }
      return absl::OkStatus();
    }));
    number = Sure(keystore::WriteVaultBackup(*vault, "fuzz", &FixedKey(),
                                             SinkToString(header)))
                 .number;
    header.resize(header.rfind("KSD\x01"));
    for (const auto& [key, value] : storage.contents()) {
      keystore::AppendEntry(entries, key, value);
    }
  }

  test::FakeClock clock;
  test::SimDisk disk{1};
  test::SimStorage storage{disk};
  std::unique_ptr<keystore::Custody> custody = Sure(CustodyOn(disk));
  Epoch number{};
  std::string header;
  std::string entries;
};

std::string DumpOf(const std::string& entries) {
  std::string dump = "KSD\x01";
  Digest chain;
  for (const std::string& block : {entries, std::string()}) {
    chain = crypto::Sha256({chain.bytes(), block});
    absl::StrAppend(&dump, BigEndian(block.size(), 4), block, chain.bytes());
  }
  return dump;
}

// Whatever is restored was in the vault, and no key is missing.
void CheckRestore(BackedUpVault& vault, const std::string& file,
                  const crypto::Key* recovery_key, bool is_whole) {
  test::SimStorage into(vault.disk);
  const auto rebuilt =
      keystore::Rebuild({.custody = *vault.custody,
                         .backup = [&] { return SourceFromBytes(file); },
                         .recovery_key = recovery_key},
                        into);
  FUZZ_CHECK(rebuilt.ok() || !is_whole);
  if (!rebuilt.ok()) return;
  FUZZ_CHECK(rebuilt->contents.live_keys == 2);
  FUZZ_CHECK(rebuilt->backup == vault.number);
  for (const auto& [key, value] : vault.storage.contents()) {
    const auto restored = into.contents().find(key);
    FUZZ_CHECK(restored == into.contents().end() || restored->second == value);
  }
  const absl::string_view copy = file;
  Sure(WithDraft(into, rebuilt->head, vault.clock.Now(),
                 [&](keystore::Snapshot& snapshot, keystore::Draft& today) {
                   const auto report =
                       Sure(ScanCopies({&copy, 1}, Sure(vault.custody->Load()),
                                       snapshot, today));
                   FUZZ_CHECK(report.recovered.empty());
                   return absl::OkStatus();
                 }));
}

// A changed epoch or cost makes up to seconds of work, by design.
bool IsCostlyBackup(const std::string& file) {
  const auto header = keystore::BackupHeader::Read(SourceFromBytes(file));
  return header.ok() &&
         Sure(keystore::ParseHeadLabel(header->head)).epoch > Epoch{100};
}
bool IsCostlySlot(absl::string_view slot) {
  const auto label = keystore::ParseStateLabel(slot).value_or(std::nullopt);
  return label && FromBigEndian(label->derivation.substr(20)) > 64;
}

void CheckCustody(BackedUpVault& vault, absl::string_view file_edits,
                  absl::string_view slot_edits) {
  constexpr size_t kBlock = 4096;
  std::string file = vault.disk.Copy(kCustodyFolder).at(kCustodyFile);
  for (size_t at = kBlock; at < file.size(); at += kBlock) {
    ByteCursor block(absl::string_view(file).substr(at));
    absl::string_view old = block.Take(block.Number(2));
    old.remove_suffix(std::min(old.size(), keystore::kChecksumSize));
    const std::string slot = keystore::WithChecksum(
        Edited(std::string(old), slot_edits.substr(0, 10)));
    slot_edits.remove_prefix(std::min<size_t>(slot_edits.size(), 10));
    if (IsCostlySlot(slot)) return;
    file.replace(at, 2 + slot.size(), BigEndian(slot.size(), 2) + slot);
  }
  test::SimDisk disk(1);
  disk.Replace(kCustodyFolder, {{kCustodyFile, Edited(file, file_edits)}});
  const auto custody = CustodyOn(disk);
  if (!custody.ok()) return;
  (*custody)->LoadMark().IgnoreError();
  const auto state = (*custody)->Load();
  FUZZ_CHECK(!state.ok() ||
             state->chains.at(0).key.Reveal() ==
                 Sure(vault.custody->Load()).chains[0].key.Reveal());
}

}  // namespace

void FuzzBackups(absl::string_view input) {
  static auto* const kVault = new BackedUpVault;
  BackedUpVault& vault = *kVault;
  const auto parts = PartsOf(input, 6);
  const std::string file = Edited(
      Edited(vault.header, parts[0]) +
          DumpOf(absl::StrCat(Edited(vault.entries, parts[1]), parts[5])),
      parts[2]);
  if (!IsCostlyBackup(file)) {
    CheckRestore(vault, file, input.size() % 2 == 0 ? &FixedKey() : nullptr,
                 file == vault.header + DumpOf(vault.entries));
  }
  if (!parts[3].empty() || !parts[4].empty()) {
    CheckCustody(vault, parts[3], parts[4]);
  }
}

}  // namespace keyshred::fuzz
