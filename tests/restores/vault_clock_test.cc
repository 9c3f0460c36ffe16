// What takes days or years, in one process under a clock that the test moves.

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/proto_time.h"
#include "keyshred/verify.h"
#include "keystore/keyring.h"
#include "keystore/ledger.h"
#include "shredder/audit/ledger_export.h"
#include "shredder/audit/receipt.h"
#include "shredder/audit/retention.h"
#include "shredder/cases/accept.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/holds.h"
#include "shredder/cases/records.h"
#include "shredder/cases/steering.h"
#include "shredder/catalog/versions.h"
#include "shredder/restores/apply.h"
#include "shredder/restores/backups.h"
#include "shredder/restores/manifest.h"
#include "shredder/restores/reapply.h"
#include "tests/restores/shop.h"
#include "tests/support/fake_clock.h"
#include "tests/support/matchers.h"
#include "tests/support/test_vault.h"

namespace keyshred::shredder {
namespace {

using test::FailsWith;
using test::HasReason;
using test::Must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr absl::Duration kOneDay = absl::Hours(24);

class UnderAClock : public testing::Test {
 protected:
  UnderAClock() {
    test::Sqlite(stores_ / "shop", "CREATE TABLE customer (id TEXT)");
    Must(InWrite([&](keystore::Writer& writer) {
      return SaveCatalog(writer, "test",
                         {R"(
stores: {shop: {kind: sqlite, location: shop}}
targets: {customer: {store: shop, table: customer, match: {id: subject}, action: delete}}
backups: {nightly: {store: shop, keep: 35d}}
)",
                          stores_ / "catalog.yaml"});
    }));
  }

  template <typename Body>
  std::invoke_result_t<Body, keystore::Writer&> InWrite(Body body) {
    std::invoke_result_t<Body, keystore::Writer&> result;
    KS_RETURN_IF_ERROR(vault_->Write([&](keystore::Writer& writer) {
      return (result = body(writer)).status();
    }));
    return result;
  }

  absl::StatusOr<KeyId> KeyOf(const std::string& subject) {
    const keystore::KeyName name{.subject = subject};
    const auto keys = Must(IssueKeys(*vault_, {}, {.current = {&name, 1}}));
    KS_RETURN_IF_ERROR(keys.current.front().status());
    return keys.current.front()->id;
  }

  absl::Status UseKey(const KeyId& id, bool as_legal = false) {
    return Must(IssueKeys(*vault_, {},
                          {.by_id = {&id, 1}, .during_erasure = as_legal}))
        .by_id.front()
        .status();
  }

  CaseId Erase(const std::string& subject) {
    v1::EraseRequest request;
    request.add_requests()->mutable_subject()->set_id(subject);
    request.set_allow_unknown(true);
    const CaseId id =
        IdOf(Must(AcceptErasures(*cases_, "test", request)).front());
    Pass(absl::Minutes(5));
    return id;
  }

  std::string Hold(const std::string& subject, const std::string& tenant = "",
                   const std::string& category = "") {
    if (!tenant.empty()) {
      Must(InWrite([&](keystore::Writer& writer) {
        return keystore::EnsureTenant(writer, tenant);
      }));
    }
    v1::PlaceHoldRequest request;
    request.mutable_subject()->set_id(subject);
    request.mutable_subject()->set_tenant(tenant);
    request.set_category(category);
    request.set_basis("suit");
    request.set_owner("law");
    SetTime(clock_.Now() + kOneDay, request.mutable_review());
    return Must(PlaceHold(*cases_, "test", request)).hold();
  }

  void Pass(absl::Duration time) {
    clock_.Advance(time);
    Must(ExpireBackups(*vault_));
    Must(cases_->RunDue());
  }

  stored::Backup Back(bool encrypted) {
    return Must(InWrite([&](keystore::Writer& writer) {
      auto backup =
          AddBackup(writer, "test", *Must(cases_->LatestCatalog(writer)),
                    {.set = "nightly", .encrypted = encrypted});
      if (!encrypted) return backup;
      return FinishBackup(writer, "test", *KeyId::FromBytes(backup->id()), 1,
                          {});
    }));
  }

  absl::Status OpenKey(const stored::Backup& backup) {
    return InWrite([&](auto& writer) { return BackupKey(writer, backup); })
        .status();
  }

  std::vector<std::string> Warnings() {
    return Must(InWrite([&](auto& writer) {
      return BackupWarnings(writer, *Must(cases_->LatestCatalog(writer)));
    }));
  }

  absl::StatusOr<std::string> ReceiptOf(const CaseId& id) {
    return InWrite([&](auto& writer) {
      return MakeReceipt(writer, Must(LoadCase(writer, id)));
    });
  }

  nlohmann::json ExceptionsOf(const CaseId& id) {
    const Receipt receipt =
        Must(VerifyReceipt(Must(ReceiptOf(id)), vault_.verifier_key()));
    return nlohmann::json::parse(receipt.entries.back().leaf)["exceptions"];
  }

  // Copies the vault's folders, or puts such a copy in their place.
  void CopyVault(const std::string& from, const std::string& to) {
    cases_.reset();
    vault_.Stop();
    std::filesystem::remove_all(to);
    std::filesystem::copy(from, to, std::filesystem::copy_options::recursive);
    Must(vault_.Start());
    cases_.emplace(*vault_);
  }

  test::FakeClock clock_;
  test::TempDir stores_;
  test::TestVault vault_{clock_};
  std::optional<Coordinator> cases_{std::in_place, *vault_};
};

TEST_F(UnderAClock, ACaseListsOnlyTheBackupsThatMayHoldItsSubjectUntilTheyEnd) {
  const stored::Backup first = Back(true);
  Pass(kOneDay);
  Back(false);
  const CaseId id = Erase("1");
  clock_.Advance(absl::Seconds(1));
  const stored::Backup later = Back(true);
  const nlohmann::json listed = ExceptionsOf(id);
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0]["count"], 2);
  EXPECT_EQ(listed[0]["until"], "2030-02-06T00:00:00.000Z");

  Pass(34 * kOneDay - absl::Minutes(6));
  EXPECT_OK(OpenKey(first));
  clock_.Advance(absl::Minutes(1));
  EXPECT_THAT(OpenKey(first), HasReason(Reason::kExpired));
  Pass(kOneDay);
  EXPECT_THAT(ExceptionsOf(id), IsEmpty());
  EXPECT_OK(OpenKey(later));
}

TEST_F(UnderAClock, AHoldInItsTenantDelaysABackupsExpiry) {
  const stored::Backup backup = Back(true);
  const CaseId id = Erase("1");
  Hold("2", "another tenant");
  const std::string hold = Hold("2");
  Pass(100 * kOneDay);
  EXPECT_OK(OpenKey(backup));
  EXPECT_EQ(ExceptionsOf(id).size(), 1);

  Must(ReleaseHold(*cases_, "test", hold));
  Pass(kOneDay);
  Hold("3");  // Too late.
  EXPECT_THAT(OpenKey(backup), HasReason(Reason::kExpired));
  EXPECT_THAT(ExceptionsOf(id), IsEmpty());
}

TEST_F(UnderAClock, WarnsBeforeASetsLastBackupExpires) {
  Back(true);
  Pass(27 * kOneDay);
  EXPECT_THAT(Warnings(), IsEmpty());
  Pass(2 * kOneDay);
  EXPECT_THAT(Warnings(), ElementsAre(HasSubstr("expires at 2030-02-05")));
  Back(true);
  EXPECT_THAT(Warnings(), IsEmpty());
}

TEST_F(UnderAClock, PruningKeepsProofsValidAndSparesUnfinishedCases) {
  Must(KeyOf("1"));
  Must(KeyOf("2"));
  const CaseId old = Erase("1");
  const std::string hold = Hold("2");
  const CaseId held = Erase("2");
  Must(vault_.Finalize());
  const std::string receipt = Must(ReceiptOf(old));
  Pass(400 * kOneDay);
  const CaseId recent = Erase("3");
  const auto prune = [&] {
    Must(PruneLedger(*vault_, 365 * kOneDay, false));
    auto verifier = Must(LedgerVerifier::Create(
        vault_.verifier_key(),
        nlohmann::json::parse(receipt)["checkpoint"].get<std::string>()));
    Must(ExportLedger(*vault_, [&](absl::string_view piece) {
      return verifier.Add({piece.data(), piece.size()});
    }));
    return Must(verifier.Finish()).pruned;
  };

  const uint64_t pruned = prune();
  EXPECT_GE(pruned, 3);
  EXPECT_THAT(ReceiptOf(old),
              FailsWith(absl::StatusCode::kFailedPrecondition, "pruned"));
  EXPECT_OK(VerifyReceipt(Must(ReceiptOf(recent)), vault_.verifier_key()));
  Must(ReleaseHold(*cases_, "test", hold));
  Pass(kOneDay);
  EXPECT_EQ(prune(), pruned);
  EXPECT_OK(VerifyReceipt(Must(ReceiptOf(held)), vault_.verifier_key()));

  Pass(400 * kOneDay);
  EXPECT_GT(prune(), pruned);
  EXPECT_FALSE(ReceiptOf(held).ok());
}

TEST_F(UnderAClock, AManifestRepeatsALostHistorysErasuresInARestoredVault) {
  const KeyId erased = Must(KeyOf("erased"));
  const KeyId readmitted = Must(KeyOf("readmitted"));
  const KeyId held = Must(KeyOf("held"));
  const KeyId bystander = Must(KeyOf("bystander"));
  CopyVault(vault_.dir().path(), stores_ / "vault");
  const absl::Time taken = clock_.Now() - kOneDay;
  Erase("erased");
  Erase("readmitted");
  Hold("held", "", "default");
  Erase("held");
  v1::Subject subject;
  subject.set_id("readmitted");
  Must(ReadmitSubject(*cases_, "test", subject));
  std::string manifest;
  Must(ExportManifest(*vault_, "test", {taken + absl::Milliseconds(1)},
                      SinkToString(manifest)));
  CopyVault(stores_ / "vault", vault_.dir().path());
  ASSERT_OK(UseKey(erased));
  const auto reapply = [&](absl::string_view text) {
    return InWrite([&](auto& writer) {
      return ReapplyManifest(writer, "test", SourceFromBytes(text));
    });
  };
  test::Sqlite(stores_ / "copy", R"(CREATE TABLE customer (id TEXT);
      INSERT INTO customer VALUES ('erased'), ('readmitted'), ('bystander'))");
  v1::ApplyManifestRequest request;
  request.add_stores()->set_name("shop");
  request.mutable_stores(0)->set_location(stores_ / "copy");
  const auto apply = [&] {
    return ApplyManifest(*cases_, "test", request, SourceFromBytes(manifest),
                         {});
  };

  // In a new history, the manifest's own lines count.
  EXPECT_THAT(apply(), HasReason(Reason::kTampered));
  Must(InWrite([&](auto& writer) -> absl::StatusOr<std::string> {
    const std::string key = vault_.verifier_key();
    return StartLedgerOrigin(
        writer, *VaultId::FromHex(key.substr(9, 16) + std::string(16, '0')));
  }));
  EXPECT_EQ(Must(apply()).state(), "VERIFIED");
  EXPECT_EQ(test::Sqlite(stores_ / "copy", "SELECT * FROM customer"),
            "bystander");

  EXPECT_THAT(reapply(manifest.substr(0, manifest.size() / 2)),
              HasReason(Reason::kTampered));
  const Reapplied counts = Must(reapply(manifest));
  EXPECT_EQ(counts.erasures, 3);
  EXPECT_EQ(counts.keys_destroyed, 2);
  EXPECT_EQ(counts.keys_kept, 1);
  EXPECT_THAT(UseKey(erased), HasReason(Reason::kErased));
  EXPECT_THAT(UseKey(readmitted), HasReason(Reason::kErased));
  EXPECT_THAT(KeyOf("erased"), HasReason(Reason::kErased));
  EXPECT_FALSE(UseKey(held).ok());
  EXPECT_OK(UseKey(held, /*as_legal=*/true));
  EXPECT_OK(UseKey(bystander));
  const KeyId fresh = Must(KeyOf("readmitted"));
  EXPECT_EQ(Must(reapply(manifest)).erasures, 0);
  EXPECT_OK(UseKey(fresh));
}

}  // namespace
}  // namespace keyshred::shredder
