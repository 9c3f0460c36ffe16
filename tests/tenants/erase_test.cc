// `tenant erase`: approval, the window, holds, generations, size and restores.

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/proto_time.h"
#include "keyshred/verify.h"
#include "keystore/head.h"
#include "keystore/keyring.h"
#include "shredder/audit/receipt.h"
#include "shredder/cases/accept.h"
#include "shredder/cases/holds.h"
#include "shredder/cases/records.h"
#include "shredder/cases/steering.h"
#include "shredder/restores/apply.h"
#include "shredder/restores/manifest.h"
#include "shredder/restores/reapply.h"
#include "shredder/restores/sweep.h"
#include "shredder/tenants/any_case.h"
#include "tests/support/environment.h"
#include "tests/tenants/platform.h"

namespace keyshred::shredder::tenants {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

absl::Status CancelById(Platform& platform, const std::string& id) {
  v1::CaseRequest request;
  request.set_case_(id);
  return CancelCase(*platform.coordinator, "ann", request);
}

CaseId EraseOneSubject(Platform& platform, const std::string& tenant,
                       const std::string& id) {
  v1::EraseRequest request;
  v1::Subject& subject = *request.add_requests()->mutable_subject();
  subject.set_tenant(tenant);
  subject.set_id(id);
  return IdOf(Must(AcceptErasures(*platform.coordinator, "ann", request))[0]);
}

uint32_t ErasedIn(const v1::Case& view, const std::string& target) {
  for (const v1::Task& task : view.tasks()) {
    if (task.target() == target) return task.erased();
  }
  ADD_FAILURE() << "no task " << target;
  return 0;
}

TEST(TenantErase, WaitsForASecondPersonAndTheWindowAndCanBeCancelled) {
  Platform platform;
  platform.Populate({"acme"});
  const std::string rows = platform.Rows("acme");
  const std::string sealed = Must(platform.Encrypt("acme", "1"));
  EXPECT_THAT(platform.Erase("acne"),
              FailsWith(absl::StatusCode::kNotFound, "no such tenant"));

  const std::string id = Must(platform.Erase("acme")).case_();
  EXPECT_EQ(Must(platform.Erase("acme")).case_(), id);
  EXPECT_THAT(platform.Decrypt(sealed), HasReason(Reason::kFrozen));
  EXPECT_THAT(platform.Encrypt("acme", "new"), HasReason(Reason::kFrozen));
  EXPECT_THAT(platform.Steer("acme", Steering::APPROVE, "ann"),
              FailsWith(absl::StatusCode::kPermissionDenied, "second person"));
  v1::ResumeCaseRequest resume;
  resume.set_case_(id);
  resume.set_allow_unknown(true);
  ASSERT_OK(ResumeCase(*platform.coordinator, "bob", resume));
  platform.Pass(400 * kDay);
  EXPECT_EQ(platform.Case("acme").state(), v1::Case::BLOCKED);

  ASSERT_OK(platform.Steer("acme", Steering::APPROVE));
  const absl::Time end = platform.clock.Now() + 30 * kDay;
  EXPECT_EQ(TimeOf(platform.Status("acme").point_of_no_return()), end);
  platform.Pass(10 * kDay);
  ASSERT_OK(platform.Steer("acme", Steering::PAUSE));
  platform.Pass(100 * kDay);
  ASSERT_OK(platform.Steer("acme", Steering::RESUME));
  EXPECT_EQ(TimeOf(platform.Status("acme").point_of_no_return()),
            end + 100 * kDay);
  platform.Pass(20 * kDay - absl::Seconds(1));

  ASSERT_OK(CancelById(platform, id));
  ASSERT_OK(CancelById(platform, id));
  EXPECT_OK(platform.Decrypt(sealed));
  platform.Pass(400 * kDay);
  EXPECT_OK(platform.Encrypt("acme", "new"));
  EXPECT_EQ(platform.Rows("acme"), rows);
  EXPECT_NE(Must(platform.Erase("acme")).case_(), id);
  EXPECT_TRUE(platform.Status("acme").awaits_approval());
}

TEST(TenantErase, TakesEveryKeyAndItemOfTheTenantAndNoOthers) {
  Platform platform(
      "sqlite", "  disk: {kind: files, location: files}",
      "  upload: {store: disk, pattern: \"{tenant}/{subject}/*\"}");
  platform.Populate({"acme", "acme-test"});
  const test::TempDir& dir = platform.vault.dir();
  for (const char* path : {"acme/1/a/b", "acme/9/c", "acme-test/1/a"}) {
    test::WriteFile(dir / "files/" + path, "bytes");
  }
  const std::string others = platform.Rows("acme-test");
  const std::string in_no_store = Must(platform.Encrypt("acme", "4"));
  const std::string theirs = Must(platform.Encrypt("acme-test", "4"));
  // What came back of an earlier erasure goes too.
  EraseOneSubject(platform, "acme", "3");
  platform.Pass(kDay);
  platform.db.Run("INSERT INTO person VALUES ('acme', '3', 'back', NULL);");

  platform.Sanitize("acme");
  const v1::Case view = platform.Case("acme");
  ASSERT_EQ(view.state(), v1::Case::VERIFIED) << view.DebugString();
  EXPECT_EQ(platform.Status("acme").stage(), v1::Offboarding::SANITIZED);
  EXPECT_EQ(platform.Rows("acme"), "");
  EXPECT_FALSE(std::filesystem::exists(dir / "files/acme/1/a/b"));
  EXPECT_EQ(ErasedIn(view, "person"), 3);
  EXPECT_EQ(ErasedIn(view, "invoice"), 3);
  EXPECT_EQ(ErasedIn(view, "message"), 1);
  EXPECT_EQ(ErasedIn(view, "upload"), 2);
  EXPECT_EQ(ErasedIn(view, "(keys)"), 3);
  EXPECT_THAT(platform.Decrypt(in_no_store, true), HasReason(Reason::kErased));
  EXPECT_THAT(platform.Encrypt("acme", "new"), HasReason(Reason::kErased));
  EXPECT_THAT(CancelById(platform, view.case_()),
              FailsWith(absl::StatusCode::kFailedPrecondition, "no return"));
  EXPECT_EQ(platform.Rows("acme-test"), others);
  EXPECT_EQ(test::ReadFile(dir / "files/acme-test/1/a"), "bytes");
  EXPECT_OK(platform.Decrypt(theirs));

  ASSERT_OK(platform.vault.Finalize());
  ASSERT_OK(platform.vault->Read([&](keystore::Reader& reader) {
    const auto record = Must(LoadCase(reader, Must(ParseCaseId(view.case_()))));
    return VerifyReceipt(Must(MakeReceipt(reader, record)),
                         platform.vault.verifier_key(),
                         {.state = "VERIFIED", .final = true})
        .status();
  }));
}

TEST(TenantErase, HeldSubjectsSurviveUntilTheirRelease) {
  Platform platform;
  platform.Populate({"acme"});
  const std::string held = Must(platform.Encrypt("acme", "2"));
  const std::string key_only = Must(platform.Encrypt("acme", "4"));
  const std::vector<std::string> holds = {platform.Hold("acme", "2"),
                                          platform.Hold("acme", "4")};
  platform.Sanitize("acme");
  platform.Restart();
  platform.Pass(kDay);
  EXPECT_EQ(platform.Case("acme").state(), v1::Case::BLOCKED);
  EXPECT_EQ(platform.Rows("acme"),
            "invoice\t2@example.com\nmessage\t1\nperson\t2");
  EXPECT_THAT(platform.Decrypt(held), HasReason(Reason::kFrozen));
  EXPECT_OK(platform.Decrypt(held, /*legal=*/true));
  EXPECT_OK(platform.Decrypt(key_only, /*legal=*/true));
  EXPECT_FALSE(platform.Steer("acme", Steering::READMIT).ok());

  for (const auto& hold : holds)
    Must(ReleaseHold(*platform.coordinator, "legal", hold));
  EXPECT_EQ(platform.Case("acme").state(), v1::Case::RUNNING);
  platform.Pass();
  EXPECT_EQ(platform.Case("acme").state(), v1::Case::VERIFIED);
  EXPECT_EQ(platform.Rows("acme"), "");
  EXPECT_THAT(platform.Decrypt(key_only, true), HasReason(Reason::kErased));
}

TEST(TenantErase, WaitsForWhatItCannotReadAndKeepsWhatIsRetained) {
  Platform platform("sqlite",
                    "  paper: {kind: manual, owner: office, tenant: acme}",
                    "  letters: {store: paper, match: {customer: subject}}\n"
                    "  tax: {store: app, table: tax, match: {org: tenant, id: "
                    "subject}, action: delete,\n"
                    "        retain: {for: 1y, from: day, basis: tax}}");
  platform.Populate({"acme"});
  platform.Sanitize("acme");
  EXPECT_EQ(platform.Case("acme").state(), v1::Case::FAILED);
  EXPECT_THAT(platform.Status("acme").next(), HasSubstr("target 'tax'"));

  platform.db.Run(
      "CREATE TABLE tax (org text, id text, day text);"
      "INSERT INTO tax VALUES ('acme', '3', '2030-01-01'), ('acme', NULL, "
      "'2030-01-01');");
  platform.Pass(absl::Hours(1));
  EXPECT_EQ(platform.Case("acme").obstacle().cause(),
            v1::Obstacle::UNCONFIRMED);
  v1::AttestTaskRequest word;
  word.set_case_(platform.Status("acme").case_());
  word.set_target("letters");
  word.set_reference("ticket 7");
  ASSERT_OK(AttestTask(*platform.coordinator, "ann", word));
  platform.Pass();
  const v1::Case view = platform.Case("acme");
  ASSERT_EQ(view.state(), v1::Case::VERIFIED) << view.DebugString();
  EXPECT_EQ(view.exceptions(0).kind(), "retention");
  EXPECT_EQ(view.exceptions(0).basis(), "tax");
  EXPECT_EQ(platform.db.Run("SELECT count(*) FROM tax;"), "2");
  EXPECT_EQ(platform.Status("acme").stage(), v1::Offboarding::SANITIZING);

  platform.Pass(365 * kDay);
  EXPECT_EQ(platform.Status("acme").stage(), v1::Offboarding::SANITIZED);
  EXPECT_EQ(platform.db.Run("SELECT count(*) FROM tax;"), "0");
}

TEST(TenantErase, ExportLeavesOutErasedSubjectsAndExpires) {
  Platform platform;
  platform.Populate({"acme", "other"});
  ASSERT_OK(platform.SetPolicy("archive: {location: cold}"));
  ASSERT_OK(platform.Erase("acme"));
  platform.Pass();
  const std::string cold = platform.vault.dir() / "cold";
  const std::string whole = Must(platform.Export("acme"));
  EXPECT_THAT(whole,
              HasSubstr(R"("items":{"person":3,"invoice":4,"message":1})"));
  EXPECT_THAT(whole, HasSubstr("name of 3"));
  EXPECT_THAT(whole, Not(HasSubstr("other")));
  EXPECT_FALSE(test::AnyFileContains(cold, "example.com"));

  EraseOneSubject(platform, "acme", "3");
  ASSERT_OK(platform.coordinator->RunDue());
  EXPECT_FALSE(platform.Export("acme").ok());
  platform.Pass();
  EXPECT_THAT(Must(platform.Export("acme")), Not(HasSubstr("3@example.com")));

  const auto drill = [](const Job& job) { return Drill(job, "ann"); };
  EXPECT_OK(platform.With("acme", drill));
  for (const auto& part : std::filesystem::recursive_directory_iterator(cold)) {
    if (part.is_regular_file())
      std::filesystem::resize_file(part, part.file_size() - 1);
  }
  EXPECT_THAT(platform.Export("acme"), HasReason(Reason::kTampered));
  EXPECT_THAT(platform.With("acme", drill), HasReason(Reason::kTampered));
  platform.Sanitize("acme");
  EXPECT_THAT(platform.Status("acme").next(), HasSubstr("failed_recoveries"));

  ASSERT_OK(platform.vault->Write(
      [](auto& writer) { return ResetBreaker(writer, "ann"); }));
  platform.Pass();
  EXPECT_FALSE(platform.Export("acme").ok());
  EXPECT_TRUE(std::filesystem::is_empty(cold));
}

class TenantRestore : public ::testing::Test {
 protected:
  // Returns the manifest's moment.
  absl::Time BackUp(const std::string& name) {
    platform_.clock.Advance(absl::Milliseconds(1));
    platform_.db.Run("VACUUM INTO '" + folder_ / name + "';");
    return platform_.clock.Now();
  }

  std::string ManifestFor(absl::Time taken) {
    std::string manifest;
    Must(ExportManifest(*platform_.vault, "ann", {taken},
                        SinkToString(manifest)));
    return manifest;
  }

  // Applies a manifest to the backup, and lists what is left in it.
  std::string Clean(const std::string& name, absl::Time taken) {
    v1::ApplyManifestRequest request;
    request.set_restore("new");
    request.add_stores()->set_name("app");
    request.mutable_stores(0)->set_location(folder_ / name);
    const std::string manifest = ManifestFor(taken);
    const v1::ScanReport report = Must(ApplyManifest(
        *platform_.coordinator, "ann", request, SourceFromBytes(manifest), {}));
    EXPECT_EQ(report.state(), "VERIFIED") << report.DebugString();
    return platform_.db.Run(
        "ATTACH '" + folder_ / name +
        "' AS copy;"
        "SELECT org, count(*) FROM (SELECT org FROM copy.person UNION ALL "
        "SELECT org FROM "
        "copy.invoice UNION ALL SELECT org FROM copy.message) GROUP BY 1;");
  }

  Platform platform_;
  // Open to the user that the database's client runs as.
  test::ServerProcess owner_;
  const test::TempDir& folder_ = owner_.folder();
};

TEST_F(TenantRestore, ManifestCleansABackupOfASanitizedTenant) {
  platform_.Populate({"acme", "acme-test", "held"});
  // Only the backup has these, so no subject's line names them.
  const std::string only_there = " ('acme', '8', 'eight', NULL)";
  platform_.db.Run(
      "INSERT INTO person VALUES" + only_there +
      "; INSERT INTO invoice VALUES ('acme', 'eight', 1), ('acme', 'guest', 1);"
      "INSERT INTO message VALUES ('acme', '8', '3');");
  const absl::Time taken = BackUp("old");
  platform_.db.Run(
      "DELETE FROM person WHERE id = '8'; DELETE FROM invoice WHERE total = 1;"
      "DELETE FROM message WHERE sender = '8';");
  platform_.Hold("held", "3");
  platform_.Sanitize("acme");
  platform_.Sanitize("held");
  EXPECT_EQ(Clean("old", taken), "acme-test\t8\nheld\t2");

  platform_.db.Run("INSERT INTO person VALUES" + only_there + ";");
  EXPECT_EQ(Must(Sweep(*platform_.coordinator, "ann", true, {})).state(),
            "VERIFIED");
  EXPECT_EQ(platform_.Rows("acme"), "");
}

TEST_F(TenantRestore, AReusedNameIsANewGenerationThatNothingOldTouches) {
  platform_.Populate({"acme"});
  const std::string old_data = Must(platform_.Encrypt("acme", "1"));
  const absl::Time before = BackUp("old");
  platform_.Sanitize("acme");
  v1::ResumeCaseRequest old_case;
  old_case.set_case_(platform_.Status("acme").case_());
  ASSERT_OK(platform_.Steer("acme", Steering::READMIT));
  ASSERT_OK(platform_.Steer("acme", Steering::READMIT));
  EXPECT_EQ(platform_.Status("acme").generation(), 1);

  platform_.Populate({"acme"});
  const std::string rows = platform_.Rows("acme");
  const std::string new_data = Must(platform_.Encrypt("acme", "1"));
  const absl::Time after = BackUp("new");
  ASSERT_OK(ResumeCase(*platform_.coordinator, "ann", old_case));
  platform_.Pass(400 * kDay);
  Must(Sweep(*platform_.coordinator, "ann", true, {}));
  const std::string manifest = ManifestFor(after);
  ASSERT_OK(platform_.vault->Write([&](keystore::Writer& writer) {
    return ReapplyManifest(writer, "ann", SourceFromBytes(manifest)).status();
  }));
  EXPECT_EQ(platform_.Rows("acme"), rows);
  EXPECT_OK(platform_.Decrypt(new_data));
  EXPECT_THAT(platform_.Decrypt(old_data), HasReason(Reason::kErased));
  EXPECT_EQ(Clean("new", after), "acme\t8");
  EXPECT_EQ(Clean("old", before), "");
}

// KEYSHRED_TENANT_SUBJECTS sets its size. A quarter of them have a row.
TEST(LargeTenant, FreezesInOneCommitAndItsErasureStallsNobody) {
  const size_t subjects =
      test::NumberFromEnvironment("KEYSHRED_TENANT_SUBJECTS", 4000);
  Platform platform;
  for (size_t first = 0; first < subjects; first += 5000) {
    std::vector<std::string> ids;
    for (size_t i = first; i < std::min(subjects, first + 5000); ++i)
      ids.push_back(absl::StrCat(i));
    std::vector<keystore::KeyName> names;
    names.reserve(ids.size());
    for (const std::string& id : ids)
      names.push_back({.tenant = "big", .subject = id});
    Must(keystore::IssueKeys(*platform.vault, {}, {.current = names}));
  }
  platform.db.Run(absl::StrCat(
      "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i "
      "+ 1 < ",
      subjects / 4, ") INSERT INTO person SELECT 'big', i, i, NULL FROM n;"));
  const std::string sealed =
      Must(platform.Encrypt("big", absl::StrCat(subjects - 1)));

  const Clock& real = Clock::System();
  const auto commits = [&] {
    const auto head =
        Must(keystore::ReadSealedHead(platform.vault.Parts().storage));
    return Must(keystore::ParseHeadLabel(head.value_or(""))).position.number;
  };
  const uint64_t before = commits();
  absl::Duration start = real.Uptime();
  ASSERT_OK(platform.Erase("big"));
  const absl::Duration freeze = real.Uptime() - start;
  EXPECT_EQ(commits(), before + 1);
  EXPECT_THAT(platform.Decrypt(sealed), HasReason(Reason::kFrozen));

  ASSERT_OK(platform.Steer("big", Steering::APPROVE));
  platform.clock.Advance(30 * kDay);
  start = real.Uptime();
  // After each of the tenant's steps, another tenant's subject gets a key and
  // is erased, while the big tenant's batch is due too.
  size_t served = 0;
  absl::Duration longest_step;
  absl::Duration longest_case;
  for (uint32_t destroyed = 0;
       platform.Status("big").stage() != v1::Offboarding::SANITIZED;) {
    ASSERT_LT(served, subjects) << platform.Case("big").DebugString();
    absl::Duration begun = real.Uptime();
    Must(platform.offboarder->TakeTurn());
    longest_step = std::max(longest_step, real.Uptime() - begun);
    begun = real.Uptime();
    const std::string id = absl::StrCat(served++);
    ASSERT_OK(platform.Encrypt("small", id));
    const CaseId other = EraseOneSubject(platform, "small", id);
    ASSERT_OK(platform.coordinator->RunDue());
    longest_case = std::max(longest_case, real.Uptime() - begun);
    ASSERT_OK(platform.vault->Read([&](keystore::Reader& reader) {
      EXPECT_EQ(Must(LoadCase(reader, other)).state(), v1::Case::VERIFIED);
      const auto account = Must(LoadAccount(reader, TenantRef(reader, "big")));
      const auto total = static_cast<uint32_t>(account.record.keys_destroyed());
      EXPECT_LE(total - std::exchange(destroyed, total), 500);
      return absl::OkStatus();
    }));
  }
  EXPECT_GT(served, subjects / 500);
  EXPECT_EQ(ErasedIn(platform.Case("big"), "(keys)"), subjects);
  EXPECT_EQ(ErasedIn(platform.Case("big"), "person"), subjects / 4);
  EXPECT_THAT(platform.Decrypt(sealed, true), HasReason(Reason::kErased));
  std::cout << subjects << " subjects: frozen in " << freeze << ", erased in "
            << real.Uptime() - start << "; the longest step took "
            << longest_step << ", and the slowest of " << served
            << " other erasures " << longest_case << "\n";
}

}  // namespace
}  // namespace keyshred::shredder::tenants
