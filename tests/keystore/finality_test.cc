#include "keystore/finality.h"

#include <filesystem>

#include "base/files.h"
#include "keystore/backup.h"
#include "keystore/custody/open_custody.h"
#include "keystore/engine.h"
#include "keystore/epoch_keys.h"
#include "keystore/health.h"
#include "keystore/scan.h"
#include "tests/keystore/fixture.h"

namespace keyshred::keystore {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr absl::Duration kDay = absl::Hours(24);

class FinalityTest : public KeystoreTest {
 protected:
  std::string BytesOf(const std::string& folder) {
    std::string bytes;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(
             vault_.FilesOf(folder))) {
      if (entry.is_regular_file()) bytes += test::ReadFile(entry.path());
    }
    return bytes;
  }

  std::vector<std::optional<KeyId>> Recovered(const std::string& copy) {
    std::vector<std::optional<KeyId>> ids;
    const CustodyState custody = Must(vault_.Parts().custody.Load());
    Must(vault_->engine().Read(
        [&](Snapshot& snapshot, const Head&, Draft& reader) {
          const ScanReport report =
              Must(ScanCopies({copy}, custody, snapshot, reader));
          EXPECT_GT(report.nodes_found.at(0), 0);
          for (const RecoveredKey& key : report.recovered) {
            EXPECT_FALSE(key.reported_final);
            ids.push_back(key.id);
          }
          return absl::OkStatus();
        }));
    return ids;
  }

  void Jump(absl::Duration time) {
    clock_.Advance(time);
    Must(vault_->Maintain());
  }
};

TEST_F(FinalityTest, EveryKindOfCopyYieldsADestroyedKeyOnlyUntilFinalize) {
  const SeenKey ann = KeyOf("ann");
  const SeenKey bob = KeyOf("bob");
  const std::vector<std::string> copies = {BytesOf("data"), BytesOf("journal"),
                                           BackUp()};
  EXPECT_THAT(Recovered(copies[0]), IsEmpty());
  const Epoch epoch = Erase("ann");
  for (const std::string& copy : copies) {
    EXPECT_THAT(Recovered(copy), ElementsAre(ann.id));
  }
  EXPECT_FALSE(IsFinal(epoch));

  ASSERT_OK(vault_.Finalize());
  EXPECT_TRUE(IsFinal(epoch));
  EXPECT_THAT(Recovered(copies[0] + copies[1] + copies[2] + BytesOf("data") +
                        BytesOf("journal")),
              IsEmpty());
  ExpectAlive(bob);
}

TEST_F(FinalityTest, AnErasureBecomesFinalByItselfAfterTheSafetyWindow) {
  const SeenKey ann = KeyOf("ann");
  const std::string copy = BytesOf("data");
  const Epoch epoch = Erase("ann");
  Jump(absl::Hours(1));
  Jump(7 * kDay - absl::Seconds(1));
  EXPECT_FALSE(IsFinal(epoch));
  EXPECT_THAT(Recovered(copy), ElementsAre(ann.id));
  Jump(absl::Seconds(1));
  EXPECT_TRUE(IsFinal(epoch));
  EXPECT_THAT(Recovered(copy), IsEmpty());
}

TEST_F(FinalityTest, CustodyNeverEndsTheNewestBackupByItself) {
  KeyOf("ann");
  BackUp();
  const Epoch epoch = Erase("ann");
  Jump(kDay);
  Jump(30 * kDay);
  EXPECT_FALSE(IsFinal(epoch));
  EXPECT_THAT(Must(ReadHealth(*vault_)).alerts,
              ElementsAre(HasSubstr("wait for another backup")));

  std::string unconfirmed;
  ASSERT_OK(
      WriteVaultBackup(*vault_, "test", nullptr, SinkToString(unconfirmed)));
  Jump(8 * kDay);
  EXPECT_FALSE(IsFinal(epoch));
  BackUp();
  Jump(absl::Seconds(1));
  EXPECT_TRUE(IsFinal(epoch));
}

TEST_F(FinalityTest, FinalizeEndsOnlyBackupsThatWereAgreedTo) {
  BackUp();
  const Epoch agreed = NewestBackup();
  BackUp();
  const Epoch newer = NewestBackup();
  EXPECT_THAT(Finalize(*vault_, "test", agreed),
              FailsWith(StatusCode::kAborted, "not agreed"));
  EXPECT_EQ(NewestBackup(), newer);
  ASSERT_OK(Finalize(*vault_, "test", newer));
  EXPECT_EQ(NewestBackup(), Epoch{});
  EXPECT_THAT(ConfirmVaultBackup(*vault_, newer),
              FailsWith(StatusCode::kAborted, "take another"));
}

TEST_F(FinalityTest, ARecoveryKeyDelaysOnlyLaterErasures) {
  KeyOf("ann");
  KeyOf("bob");
  const Epoch before = Erase("ann");
  const crypto::Key recovery_key = crypto::Key::Random();
  BackUp(&recovery_key);
  const Epoch after = Erase("bob");
  ASSERT_OK(vault_.Finalize());
  EXPECT_TRUE(IsFinal(before));
  EXPECT_FALSE(IsFinal(after));
  ASSERT_OK(RecordRecoveryKeyDestroyed(*vault_, "test", NewestBackup()));
  EXPECT_TRUE(IsFinal(after));
}

TEST_F(FinalityTest, AfterARekeyStolenCustodyOpensNothingNew) {
  const SeenKey ann = KeyOf("ann");
  vault_.Stop();
  ASSERT_OK(vault_.Start());
  const CustodyState stolen = Must(vault_.Parts().custody.Load());
  const auto opens_today = [&] {
    const std::string head =
        Must(ReadSealedHead(vault_.Parts().storage)).value_or("");
    return OpenHeadWithCustody(stolen, head, "").ok();
  };
  ASSERT_OK(vault_.Finalize());
  EXPECT_TRUE(opens_today());
  ASSERT_OK(Rekey(*vault_, "test", nullptr));
  EXPECT_FALSE(opens_today());
  vault_.Crash();
  ASSERT_OK(vault_.Start());
  ExpectAlive(ann);
}

TEST_F(FinalityTest, AnOldCopyOfCustodyPutBackCatchesUpAtOnce) {
  KeyOf("ann");
  const std::string copy = BytesOf("data");
  Copy("custody", "old custody");
  Erase("ann");
  ASSERT_OK(vault_.Finalize());
  vault_.Stop();
  Copy("old custody", "custody");
  ASSERT_OK(vault_.Start());
  Jump(absl::Seconds(1));
  EXPECT_THAT(Recovered(copy), IsEmpty());
}

TEST_F(FinalityTest, AClockThatOnceRanAheadDoesNotStallFinality) {
  struct SettableClock final : Clock {
    absl::Time Now() const override { return now; }
    absl::Duration Uptime() const override { return {}; }
    absl::Time now = absl::FromUnixSeconds(2'000'000'000);
  } clock;
  test::TestVault vault(clock);
  const auto jump = [&](absl::Duration time) {
    clock.now += time;
    Must(vault->Maintain());
    return Must(ReadFinalityFacts(*vault));
  };
  jump(365 * kDay);
  const Epoch corrected = jump(-365 * kDay).current;
  EXPECT_LE(jump(absl::Hours(1)).final_below, corrected);
  EXPECT_LE(jump(6 * kDay).final_below, corrected);
  EXPECT_GT(jump(kDay).final_below, corrected);
}

TEST_F(FinalityTest, ARekeyThatAMirrorWouldMissChangesNothing) {
  const auto unseal_key = crypto::Secret::CopyOf("the unseal key of a test");
  const auto custody_at = [&](std::vector<std::string> names) {
    for (std::string& name : names) name = vault_.dir() / name;
    return Must(OpenCustody(FileSystem::System(),
                            {names, {.passes = 1, .kibibytes = 8}},
                            unseal_key));
  };
  vault_.Stop();
  Copy("custody", "unplugged");
  const auto custody = custody_at({"custody", "mirror"});
  const VaultParts parts = vault_.Parts();
  const auto vault = Must(Vault::Open(
      {parts.storage, parts.journal, *custody, clock_, parts.shared}, {}));

  const auto refused = FailsWith(StatusCode::kFailedPrecondition, "mirror");
  const auto new_key = crypto::Secret::CopyOf("new");
  EXPECT_THAT(Rekey(*vault, "test", nullptr), refused);
  EXPECT_THAT(Rekey(*vault, "test", &new_key), refused);
  EXPECT_OK(custody_at({"custody"})->Load());
  clock_.Advance(absl::Hours(1));
  ASSERT_OK(vault->Maintain());
  const std::string head = Must(ReadSealedHead(parts.storage)).value_or("");
  EXPECT_OK(
      OpenHeadWithCustody(Must(custody_at({"unplugged"})->Load()), head, ""));
}

}  // namespace
}  // namespace keyshred::keystore
