#include <filesystem>

#include "base/files.h"
#include "base/status.h"
#include "keystore/backup.h"
#include "keystore/custody/open_custody.h"
#include "keystore/epoch_keys.h"
#include "keystore/finality.h"
#include "keystore/health.h"
#include "keystore/ledger.h"
#include "keystore/names.h"
#include "keystore/storage/lmdb_storage.h"
#include "keystore/subjects.h"
#include "keystore/takeover.h"
#include "keystore/tree_node.h"
#include "tests/keystore/fixture.h"

namespace keyshred::keystore {
namespace {

class RestoreTest : public KeystoreTest {
 protected:
  // Restores and starts the stopped vault, as `vault restore` does.
  absl::Status Restore(const std::string& backup = "",
                       const TakeoverOptions& options = {},
                       const crypto::Key* recovery_key = nullptr) {
    Remove("fresh");
    std::filesystem::create_directory(vault_.dir() / "fresh");
    const VaultParts parts = vault_.Parts();
    RestoreSources sources{.custody = parts.custody,
                           .journal = parts.journal,
                           .storage = &parts.storage,
                           .recovery_key = recovery_key};
    if (!backup.empty())
      sources.backup = [&] { return SourceFromBytes(backup); };
    const absl::StatusOr<Rebuilt> rebuilt =
        Rebuild(sources, *Must(OpenLmdbStorage(vault_.dir() / "fresh")));
    vault_.Crash();
    KS_RETURN_IF_ERROR(rebuilt.status());
    Copy("fresh", "data");
    const absl::Status taken = TakeOver(vault_.Parts(), *rebuilt, options);
    vault_.Crash();
    KS_RETURN_IF_ERROR(taken);
    return vault_.Start();
  }

  void Lose(const std::vector<std::string>& names) {
    vault_.Crash();
    for (const std::string& name : names) Remove(name);
  }

  std::string Origin() {
    std::string origin;
    Must(vault_->Read([&](Reader& reader) {
      origin = Must(LedgerOrigin(reader));
      return absl::OkStatus();
    }));
    return origin;
  }

  const SeenKey ann_ = KeyOf("ann");
  const SeenKey bob_ = KeyOf("bob");
};

TEST_F(RestoreTest, AnOldDataDirectoryPutBackRollsForward) {
  Copy("data", "old");
  const SeenKey later = KeyOf("cy");
  Erase("ann");
  ASSERT_OK(vault_.Finalize());
  vault_.Stop();
  Copy("old", "data");
  ASSERT_OK(vault_.Start());
  EXPECT_THAT(ById(ann_.id), HasReason(Reason::kErased));
  ExpectAlive(bob_);
  ExpectAlive(later);
}

TEST_F(RestoreTest, OldStorageAndAnOldJournalDoNotReachTheMark) {
  Copy("data", "old data");
  Copy("journal", "old journal");
  Erase("ann");
  vault_.Stop();
  Copy("old data", "data");
  Copy("old journal", "journal");
  const auto refused = FailsWith(StatusCode::kFailedPrecondition, "mark");
  EXPECT_THAT(vault_.Start(), refused);
  EXPECT_THAT(Restore(), refused);
}

TEST_F(RestoreTest, TheJournalBringsBackEverythingAndOutranksABackup) {
  const std::string origin = Origin();
  const std::string backup = BackUp();
  Erase("ann");
  const SeenKey later = KeyOf("cy");
  for (const std::string& file : {std::string(), backup}) {
    Lose({"data"});
    ASSERT_OK(Restore(file));
    EXPECT_THAT(ById(ann_.id), HasReason(Reason::kErased));
    ExpectAlive(bob_);
    ExpectAlive(later);
    EXPECT_EQ(Origin(), origin);
  }
}

TEST_F(RestoreTest, DamagedStorageIsMendedFromTheJournal) {
  vault_.Stop();
  ASSERT_OK(vault_.Parts().storage.Commit({{NodeAddress().StorageKey(), "x"}}));
  EXPECT_THAT(vault_.Start(), HasReason(Reason::kTampered));
  ASSERT_OK(Restore());
  ExpectAlive(ann_);
}

TEST_F(RestoreTest, ALostJournalNeedsARestoreAndCostsNothing) {
  Lose({"journal"});
  EXPECT_THAT(vault_.Start(),
              FailsWith(StatusCode::kFailedPrecondition, "journal is missing"));
  ASSERT_OK(Restore());
  Lose({"data"});
  ASSERT_OK(Restore());
  ExpectAlive(ann_);
}

TEST_F(RestoreTest, ABackupAloneServesIfNothingWasRecordedSince) {
  const std::string backup = BackUp();
  const Epoch number = NewestBackup();
  Lose({"data", "journal"});
  ASSERT_OK(Restore(backup));
  ExpectAlive(ann_);
  EXPECT_EQ(NewestBackup(), number);
}

TEST_F(RestoreTest, AMirrorThatWasBehindDoesNotWeakenLaterErasures) {
  const std::string backup = BackUp();
  Copy("custody", "mirror");
  Pass(absl::Hours(5));
  const std::string lost =
      Must(ReadSealedHead(vault_.Parts().storage)).value_or("");
  Lose({"data", "journal"});
  Copy("mirror", "custody");
  ASSERT_OK(Restore(backup));

  // The lost history had reached higher epochs than this one has.
  const Epoch epoch = Erase("ann");
  ASSERT_OK(vault_.Finalize());
  ASSERT_TRUE(IsFinal(epoch));
  EXPECT_FALSE(
      OpenHeadWithCustody(Must(vault_.Parts().custody.Load()), lost, "").ok());
}

TEST_F(RestoreTest, AGapIsAcceptedOnlyOnRequestAndStartsANewHistory) {
  const std::string origin = Origin();
  const std::string backup = BackUp();
  Erase("ann");
  Copy("data", "lost history");
  Lose({"data", "journal"});
  EXPECT_THAT(Restore(backup),
              FailsWith(StatusCode::kFailedPrecondition, "--accept-gap"));
  EXPECT_FALSE(vault_.Start().ok());

  const auto erase_ann = [](Writer& writer) {
    const Tenant tenant = Must(EnsureTenant(writer, kDefaultTenant));
    return DestroyKeys(writer, tenant.Subject(kDefaultKind, "ann"), 0, {})
        .status();
  };
  ASSERT_OK(Restore(backup, {.accept_gap = true, .reapply = erase_ann}));
  EXPECT_THAT(ById(ann_.id), HasReason(Reason::kErased));
  ExpectAlive(bob_);
  EXPECT_NE(Origin(), origin);

  Erase("bob");
  vault_.Stop();
  Copy("lost history", "data");
  ASSERT_OK(vault_.Start());
  EXPECT_THAT(ById(bob_.id), HasReason(Reason::kErased));
}

TEST_F(RestoreTest, ARecoveryKeyMadeInAGapStillDelaysFinality) {
  const std::string backup = BackUp();
  const crypto::Key key = crypto::Key::Random();
  BackUp(&key);
  const Epoch with_key = NewestBackup();
  Lose({"data", "journal"});
  ASSERT_OK(Restore(backup, {.accept_gap = true}));
  const Epoch epoch = Erase("ann");
  ASSERT_OK(vault_.Finalize());
  EXPECT_FALSE(IsFinal(epoch));
  ASSERT_OK(RecordRecoveryKeyDestroyed(*vault_, "test", with_key));
  EXPECT_TRUE(IsFinal(epoch));
}

TEST_F(RestoreTest, NothingIsFinalWhileAnAbandonedHistoryStillOpens) {
  const std::string before = BackUp();
  const Epoch epoch = Erase("ann");
  const std::string after = BackUp();
  Lose({"data", "journal"});
  ASSERT_OK(Restore(before, {.accept_gap = true}));
  ExpectAlive(ann_);  // In an epoch later than that of her erasure.
  Lose({"data", "journal"});
  ASSERT_OK(Restore(after, {.accept_gap = true}));

  clock_.Advance(absl::Hours(8 * 24));
  ASSERT_OK(vault_->Maintain());  // Custody stops at the newest backup.
  EXPECT_FALSE(IsFinal(epoch));
  ASSERT_OK(vault_.Finalize());
  EXPECT_TRUE(IsFinal(epoch));
}

TEST_F(RestoreTest, AServerStartedFromACopyFencesTheOriginal) {
  Copy("data", "data copy");
  Copy("journal", "journal copy");
  FileSystem& files = FileSystem::System();
  const auto storage = Must(OpenLmdbStorage(vault_.dir() / "data copy"));
  const auto journal =
      Must(Journal::Open(files, vault_.dir() / "journal copy"));
  const auto custody =
      Must(OpenCustody(files, {{vault_.dir() / "custody"}},
                       crypto::Secret::CopyOf("the unseal key of a test")));
  const auto copy =
      Must(Vault::Open({*storage, journal.get(), *custody, clock_}, {}));

  const auto fenced = FailsWith(StatusCode::kUnavailable, "from a copy");
  EXPECT_THAT(Current({.subject = "new"}), fenced);
  clock_.Advance(absl::Milliseconds(300));
  const LeaseChannel channel{.grant = [](auto&&...) {}};
  EXPECT_THAT(vault_->leases().Grant("client", 1, channel), fenced);
  clock_.Advance(absl::Seconds(5));
  EXPECT_THAT(ById(ann_.id), fenced);
  EXPECT_EQ(Must(IssueKeys(*copy, {}, {.by_id = {&ann_.id, 1}}))
                .by_id.at(0)
                ->key.Reveal(),
            ann_.bytes);
}

TEST_F(RestoreTest, ABackupThatCustodyHasPassedNoLongerOpens) {
  const std::string backup = BackUp();
  ASSERT_OK(vault_.Finalize());
  Lose({"data", "journal"});
  EXPECT_THAT(Restore(backup, {.accept_gap = true}),
              FailsWith(StatusCode::kFailedPrecondition, "has moved on"));
}

TEST_F(RestoreTest, ARecoveryKeyRestoresAfterLosingTheMachine) {
  const crypto::Key key = crypto::Key::Random();
  const crypto::Key wrong = crypto::Key::Random();
  const std::string backup = BackUp(&key);
  const std::string verifier_key = vault_.verifier_key();
  Lose({"data", "journal", "custody"});
  EXPECT_THAT(Restore(backup, {.accept_gap = true}),
              FailsWith(StatusCode::kNotFound, "recovery key"));
  EXPECT_THAT(Restore(backup, {.accept_gap = true}, &wrong),
              FailsWith(StatusCode::kPermissionDenied, "does not open"));
  EXPECT_THAT(Restore(backup, {}, &key),
              FailsWith(StatusCode::kFailedPrecondition, "--accept-gap"));
  ASSERT_OK(Restore(backup, {.accept_gap = true}, &key));
  ExpectAlive(ann_);
  EXPECT_EQ(Must(ReadHealth(*vault_)).verifier_key, verifier_key);

  const Epoch epoch = Erase("ann");
  ASSERT_OK(vault_.Finalize());
  EXPECT_FALSE(IsFinal(epoch)) << "the recovery key still opens the backup";
}

TEST_F(RestoreTest, ADamagedOrShortBackupIsRefused) {
  const std::string backup = BackUp();
  Lose({"data", "journal"});
  for (size_t at = 50; at < backup.size(); at += backup.size() / 7) {
    std::string damaged = backup;
    damaged[at] ^= 1;
    EXPECT_FALSE(Restore(damaged).ok()) << at;
    EXPECT_THAT(Restore(backup.substr(0, at)), HasReason(Reason::kTampered));
  }
  EXPECT_THAT(Restore("something else"),
              FailsWith(StatusCode::kInvalidArgument, "not a vault backup"));
  EXPECT_OK(Restore(backup));
}

TEST_F(RestoreTest, AnotherVaultsBackupIsRefused) {
  test::TestVault other(clock_);
  std::string backup;
  ASSERT_OK(WriteVaultBackup(*other, "test", nullptr, SinkToString(backup)));
  vault_.Stop();
  EXPECT_THAT(Restore(backup, {.accept_gap = true}),
              FailsWith(StatusCode::kFailedPrecondition, "another vault"));
}

TEST_F(RestoreTest, ARestoreElsewhereFencesTheRunningVault) {
  const std::string backup = BackUp();
  const test::TempDir elsewhere;
  const auto storage = Must(OpenLmdbStorage(elsewhere.path()));
  const auto journal =
      Must(Journal::Open(FileSystem::System(), elsewhere / "journal"));
  const VaultParts parts{*storage, journal.get(), vault_.Parts().custody,
                         clock_};
  const Rebuilt rebuilt =
      Must(Rebuild({.custody = parts.custody,
                    .backup = [&] { return SourceFromBytes(backup); }},
                   *storage));
  KeyOf("a drill fences nobody");

  ASSERT_OK(TakeOver(parts, rebuilt, {}));
  EXPECT_FALSE(Current({.subject = "new"}).ok());
  const auto restored = Must(Vault::Open(parts, {}));
  const Leases::Ticket ticket = restored->leases().TakeTicket();
  clock_.Advance(absl::Seconds(5));
  EXPECT_THAT(ById(ann_.id), FailsWith(StatusCode::kUnavailable, "custody"));
  clock_.Advance(absl::Seconds(30));
  EXPECT_FALSE(restored->leases().IsSettled(ticket));
  clock_.Advance(absl::Seconds(1));
  EXPECT_TRUE(restored->leases().IsSettled(ticket));
}

}  // namespace
}  // namespace keyshred::keystore
