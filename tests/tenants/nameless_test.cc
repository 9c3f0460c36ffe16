// A tenant's rows that no subject's case reaches, and its export.

#include <filesystem>

#include "shredder/cases/accept.h"
#include "shredder/cases/holds.h"
#include "shredder/cases/records.h"
#include "shredder/cases/steering.h"
#include "shredder/restores/sweep.h"
#include "shredder/tenants/any_case.h"
#include "tests/tenants/platform.h"

namespace keyshred::shredder::tenants {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kLooseTargets[] = R"(
  note: {store: app, table: note, match: {org: tenant, author: subject}, action: delete}
  note_to: {store: app, table: note, match: {org: tenant, reader: subject}, action: delete}
  login: {store: app, table: login, match: {org: tenant, id: subject, email: email}, action: delete}
  log: {store: app, table: log, match: {org: tenant, id: subject}, action: anonymize, set: {ip: null}}
)";

constexpr char kLooseRows[] = R"(
  CREATE TABLE note (org text, author text, reader text, body text);
  CREATE TABLE login (org text, id text, email text, body text);
  CREATE TABLE log (org text, id text, ip text);
  INSERT INTO note VALUES ('acme', NULL, NULL, 'null'), ('acme', NULL, NULL, 'null'),
    ('acme', '', '', 'empty'), ('acme', NULL, '2', 'held'),
    ('other', NULL, NULL, 'theirs'), (NULL, NULL, NULL, 'common');
  INSERT INTO login VALUES ('acme', '1', NULL, 'half'), ('acme', NULL, 'x', 'other half'),
    ('acme', '1', 'old', 'unlinked'), ('acme', '2', NULL, 'held'), ('other', '1', NULL, 'theirs');
  INSERT INTO log VALUES ('acme', NULL, 'address'), ('other', NULL, 'theirs');)";

std::string LooseRows(const Platform& platform) {
  return platform.db.Run(
      "SELECT body FROM note UNION ALL SELECT body FROM login UNION ALL "
      "SELECT ip FROM log WHERE ip IS NOT NULL ORDER BY 1;");
}

TEST(NamelessRows, AreExportedAndErasedUnlessHeldOrAnotherTenants) {
  Platform platform("sqlite", "", kLooseTargets);
  platform.Populate({"acme", "other"});
  platform.db.Run(kLooseRows);
  const std::string hold = platform.Hold("acme", "2");
  ASSERT_OK(platform.SetPolicy("archive: {location: cold}"));
  ASSERT_OK(platform.Erase("acme"));
  platform.Pass();
  EXPECT_THAT(Must(platform.Export("acme")),
              HasSubstr(R"("note":3,"note_to":4,"login":4,"log":1)"));

  platform.Sanitize("acme");
  EXPECT_EQ(platform.Case("acme").state(), v1::Case::BLOCKED);
  EXPECT_EQ(LooseRows(platform), "common\nheld\nheld\ntheirs\ntheirs\ntheirs");
  Must(ReleaseHold(*platform.coordinator, "legal", hold));
  platform.Pass();
  const v1::Case view = platform.Case("acme");
  EXPECT_EQ(view.state(), v1::Case::VERIFIED) << view.DebugString();
  for (const v1::Exception& exception : view.exceptions()) {
    EXPECT_EQ(exception.kind(), "safety_window");
  }
  const std::string others = "common\ntheirs\ntheirs\ntheirs";
  EXPECT_EQ(LooseRows(platform), others);

  // As after a restore.
  platform.db.Run("DROP TABLE note; DROP TABLE login; DROP TABLE log;");
  platform.db.Run(kLooseRows);
  EXPECT_EQ(Must(Sweep(*platform.coordinator, "ann", true, {})).state(),
            "VERIFIED");
  EXPECT_EQ(LooseRows(platform), others);
}

TEST(NamelessRows, ReleaseTheRowsThatTheyReferTo) {
  Platform platform("sqlite", "", R"(
  seat: {store: app, table: seat, match: {org: tenant, id: subject}, action: delete, if_referenced: keep}
  memo: {store: app, table: memo, match: {org: tenant, id: subject}, action: delete})");
  platform.Populate({"acme"});
  platform.db.Run(
      "CREATE TABLE seat (n int PRIMARY KEY, org text, id text);"
      "CREATE TABLE memo (org text, id text, about int REFERENCES seat);"
      "INSERT INTO seat VALUES (5, 'acme', '1');"
      "INSERT INTO memo VALUES ('acme', NULL, 5);");
  platform.Sanitize("acme");
  EXPECT_EQ(platform.db.Run("SELECT count(*) FROM seat;"), "0");
  const v1::Case view = platform.Case("acme");
  EXPECT_EQ(view.state(), v1::Case::VERIFIED);
  EXPECT_THAT(view.DebugString(), Not(HasSubstr("referenced")));
  EXPECT_THAT(view.DebugString(), Not(HasSubstr("EXCEPTED")));
}

TEST(TenantErase, StopsAtARowThatIsAnotherTenantsToo) {
  Platform platform("sqlite", "",
                    "  trade: {store: app, table: trade, action: delete, match:"
                    " [{a: tenant, x: subject}, {b: tenant, y: subject}]}");
  platform.Populate({"acme"});
  platform.db.Run(
      "CREATE TABLE trade (a text, x text, b text, y text);"
      "INSERT INTO trade VALUES ('acme', '1', 'other', '7'), "
      "('acme', '1', 'other', '1'), ('acme', '1', 'acme', '3');");
  platform.Sanitize("acme");
  EXPECT_EQ(platform.Case("acme").state(), v1::Case::BLOCKED);
  EXPECT_EQ(platform.db.Run("SELECT b FROM trade;"), "other\nother");
}

TEST(TenantExport, IsMadeAnewWithoutASubjectWhoseErasureIsHeld) {
  Platform platform;
  platform.Populate({"acme"});
  ASSERT_OK(platform.SetPolicy("archive: {location: cold}"));
  platform.Hold("acme", "3");
  ASSERT_OK(platform.Erase("acme"));
  platform.Pass();
  platform.Pass(kDay);
  EXPECT_THAT(Must(platform.Export("acme")), HasSubstr("3@example.com"));

  v1::EraseRequest request;
  v1::Subject& subject = *request.add_requests()->mutable_subject();
  subject.set_tenant("acme");
  subject.set_id("3");
  Must(AcceptErasures(*platform.coordinator, "ann", request));
  platform.Pass();
  EXPECT_OK(
      platform.With("acme", [](const Job& job) { return Drill(job, "ann"); }));
  EXPECT_THAT(platform.Export("acme"),
              FailsWith(absl::StatusCode::kFailedPrecondition, "made anew"));
  platform.Pass();
  const std::string fresh = Must(platform.Export("acme"));
  EXPECT_THAT(fresh, HasSubstr("2@example.com"));
  EXPECT_THAT(fresh, Not(HasSubstr("3@example.com")));
}

TEST(TenantExport, RegainsASubjectWhoseErasureIsCancelled) {
  Platform platform;
  platform.Populate({"acme"});
  ASSERT_OK(platform.SetPolicy("archive: {location: cold}"));
  platform.Hold("acme", "3");
  v1::EraseRequest request;
  v1::Subject& subject = *request.add_requests()->mutable_subject();
  subject.set_tenant("acme");
  subject.set_id("3");
  v1::CaseRequest held;
  held.set_case_(
      IdOf(Must(AcceptErasures(*platform.coordinator, "ann", request)).front())
          .ToHex());
  ASSERT_OK(platform.Erase("acme"));
  platform.Pass();
  EXPECT_THAT(Must(platform.Export("acme")), Not(HasSubstr("3@example.com")));

  ASSERT_OK(CancelCase(*platform.coordinator, "ann", held));
  platform.Pass();
  EXPECT_THAT(Must(platform.Export("acme")), HasSubstr("3@example.com"));
}

TEST(TenantExport, ThreeFailuresStopEveryOffboarding) {
  Platform platform;
  platform.Populate({"a", "b", "c"});
  ASSERT_OK(platform.SetPolicy("archive: {location: cold}"));
  const std::string cold = platform.vault.dir() / "cold";
  test::WriteFile(cold, "no folder");
  for (const char* tenant : {"a", "b", "c"}) platform.Sanitize(tenant);
  for (const char* tenant : {"a", "b", "c"}) {
    ASSERT_OK(platform.Steer(tenant, Steering::RESUME));
  }
  platform.Pass();
  std::filesystem::remove(cold);
  platform.Pass(kDay);
  EXPECT_OK(platform.Export("a"));
  EXPECT_THAT(platform.Status("a").next(), HasSubstr("failed_exports"));
  EXPECT_NE(platform.Rows("a"), "");
}

}  // namespace
}  // namespace keyshred::shredder::tenants
