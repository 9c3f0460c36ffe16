// Candidates, stages, notices and recovery.

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "base/proto_time.h"
#include "keystore/ledger.h"
#include "shredder/cases/holds.h"
#include "shredder/tenants/candidates.h"
#include "tests/adapters/http_peer.h"
#include "tests/adapters/servers.h"
#include "tests/tenants/platform.h"

namespace keyshred::shredder::tenants {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Offboarding = v1::Offboarding;

v1::Candidate Leaver(const std::string& tenant) {
  v1::Candidate candidate;
  candidate.set_tenant(tenant);
  candidate.set_contract(v1::Candidate::ENDED);
  candidate.set_payment(v1::Candidate::ENDED);
  SetTime(test::FakeClock().Now() - 200 * kDay,
          candidate.mutable_last_activity());
  *candidate.mutable_last_login() = candidate.last_activity();
  candidate.set_open_tickets(0);
  candidate.set_value(100);
  candidate.set_admin_contact("admin@" + tenant + ".example");
  candidate.set_billing_contact("billing@" + tenant + ".example");
  return candidate;
}

absl::StatusOr<v1::OffboardingList> Submit(
    Platform& platform, const std::vector<v1::Candidate>& candidates,
    bool rehearse = false) {
  v1::SubmitCandidatesRequest request;
  request.mutable_candidates()->Add(candidates.begin(), candidates.end());
  request.set_cohort("q1");
  request.set_rehearse(rehearse);
  return SubmitCandidates(*platform.coordinator, "ann", request);
}

TEST(Candidates, OnlyClearLeaversStartByThemselves) {
  const absl::Time now = test::FakeClock().Now();
  const Rules rules;
  const auto verdict = [&](auto change) -> std::string {
    v1::Candidate candidate = Leaver("acme");
    change(candidate);
    const auto reasons = Assess(candidate, rules, now);
    return reasons ? absl::StrJoin(*reasons, ",") : "stays";
  };
  using One = v1::Candidate;
  EXPECT_EQ(verdict([](One&) {}), "");
  EXPECT_EQ(verdict([](One& one) { one.set_value(10'000); }), "high_value");
  EXPECT_EQ(verdict([](One& one) { one.set_open_tickets(1); }), "open_tickets");
  EXPECT_EQ(verdict([](One& one) { one.set_payment(One::CURRENT); }),
            "conflicting");
  EXPECT_EQ(verdict([](One& one) { one.clear_billing_contact(); }),
            "incomplete");
  EXPECT_EQ(verdict([&](One& one) { SetTime(now, one.mutable_last_login()); }),
            "recently_active");
  EXPECT_EQ(verdict([](One& one) {
              one.clear_contract();
              one.clear_payment();
              one.clear_last_activity();
            }),
            "stays");
}

TEST(Offboarding, PolicyErrorsNameTheirCause) {
  Platform platform;
  for (const auto& [yaml, text] : std::map<std::string, std::string>{
           {"aproval: false", "did you mean 'approval'"},
           {"notice_every: 0s", "at least 1s"},
           {"archive: {}", "'location'"},
           {"hook: {location: 'https://a:b@127.0.0.1'}", "no password"},
           {"notices: {location: 'smtp://127.0.0.1'}", "'from'"},
           {"notices: {location: 'smtp://127.0.0.1', from: a@b}",
            "the file needs 'appeal'"}}) {
    EXPECT_THAT(platform.SetPolicy(yaml),
                FailsWith(absl::StatusCode::kInvalidArgument, text));
  }
  v1::Candidate odd = Leaver("acme");
  EXPECT_THAT(Submit(platform, {odd}),
              FailsWith(absl::StatusCode::kFailedPrecondition, "policy"));
  EXPECT_THAT(Submit(platform, {odd, odd}),
              FailsWith(absl::StatusCode::kInvalidArgument, "twice"));
  odd.set_admin_contact("a@b.example\r\nBcc: c@d.example");
  EXPECT_THAT(Submit(platform, {odd}),
              FailsWith(absl::StatusCode::kInvalidArgument, "e-mail"));
}

TEST(Offboarding, ADailyCapOfZeroLetsEveryTenantStart) {
  const HttpPeer peer(
      [](const HttpRequest&) { return HttpResponse{.code = 200}; });
  Platform platform;
  platform.Populate({"acme", "beta"});
  test::WriteFile(platform.vault.dir() / "secret", std::string(32, 's'));
  const auto set_cap = [&](int cap) {
    return platform.SetPolicy(absl::Substitute(
        "{max_per_day: $0, archive: {location: cold}, appeal: a@example.com, "
        "export_url: portal, notices: {location: '$1', secret_file: secret}}",
        cap, peer.url()));
  };
  ASSERT_OK(set_cap(1));
  ASSERT_OK(Submit(platform, {Leaver("acme")}));
  platform.Pass();
  ASSERT_OK(Submit(platform, {Leaver("beta")}));
  platform.Pass();
  EXPECT_EQ(platform.Status("beta").stage(), Offboarding::ACTIVE);
  ASSERT_OK(set_cap(0));
  platform.Pass();
  EXPECT_EQ(platform.Status("beta").stage(), Offboarding::NOTIFIED);
}

TEST(Offboarding, StopsForUndeliveredNoticesNewSignalsAndFailedChecks) {
  std::atomic<int> code = 500;
  const HttpPeer peer([&](const HttpRequest& request) {
    return HttpResponse{.code = request.url == "/notice" ? code.load() : 200};
  });
  Platform platform;
  platform.Populate({"acme", "beta"});
  const std::string sealed = Must(platform.Encrypt("acme", "1"));
  test::WriteFile(platform.vault.dir() / "secret", std::string(32, 's'));
  ASSERT_OK(platform.SetPolicy(
      absl::Substitute("{archive: {location: cold}, appeal: help@example.com, "
                       "export_url: 'portal/{tenant}',"
                       " notices: {location: '$0/notice', secret_file: secret},"
                       " hook: {location: '$0/hook', secret_file: secret}}",
                       peer.url())));
  const auto rehearsal =
      Must(Submit(platform, {Leaver("acme"), Leaver("typo")}, true));
  EXPECT_EQ(TimeOf(rehearsal.offboardings(0).point_of_no_return()),
            platform.clock.Now() + 120 * kDay);
  EXPECT_THAT(rehearsal.offboardings(1).review(),
              ElementsAre("unknown_tenant"));
  platform.Pass(kDay);
  EXPECT_FALSE(platform.Status("acme").has_next_date());

  ASSERT_OK(Submit(platform, {Leaver("acme"), Leaver("beta")}));
  platform.Pass();
  platform.Pass(100 * kDay);
  EXPECT_EQ(platform.Status("acme").stage(), Offboarding::NOTIFIED);
  EXPECT_THAT(platform.Status("acme").trouble(), HasSubstr("notice: "));
  code = 200;
  platform.Pass(kDay);
  EXPECT_THAT(peer.requests().back().body,
              HasSubstr(R"("export_url":"portal/)"));
  EXPECT_TRUE(peer.requests().back().headers.contains("webhook-signature"));
  platform.Pass(29 * kDay);
  EXPECT_OK(platform.Encrypt("acme", "1"));
  platform.Pass(kDay);
  EXPECT_OK(platform.Decrypt(sealed));
  EXPECT_THAT(platform.Encrypt("acme", "1"), HasReason(Reason::kFrozen));

  v1::Candidate back = Leaver("beta");
  back.set_payment(v1::Candidate::CURRENT);
  ASSERT_OK(Submit(platform, {Leaver("acme"), back}));
  platform.Pass(30 * kDay);
  EXPECT_EQ(platform.Status("beta").stage(), Offboarding::SUSPENDED);
  EXPECT_EQ(platform.Status("acme").stage(), Offboarding::ARCHIVED);

  platform.db.Run("DELETE FROM message WHERE org = 'acme';");
  ASSERT_OK(platform.Steer("acme", Steering::RECOVER));
  platform.Pass();
  EXPECT_THAT(platform.Status("acme").trouble(), HasSubstr("has 0 of the 1"));
  EXPECT_THAT(peer.requests().back().body,
              HasSubstr(R"("stage":"recovering")"));
  EXPECT_THAT(platform.Decrypt(sealed), HasReason(Reason::kFrozen));
  platform.db.Run("INSERT INTO message VALUES ('acme', '1', '2');");
  platform.Pass(kDay);
  EXPECT_OK(platform.Decrypt(sealed));
  EXPECT_THAT(Must(Submit(platform, {Leaver("acme")})).offboardings(0).review(),
              ElementsAre("returned_before"));
  ASSERT_OK(platform.Steer("beta", Steering::PROCEED));
  EXPECT_THAT(platform.Status("beta").next(), HasSubstr("failed_recoveries"));
}

// Replays the ledger, and returns what each tenant lacked when it was
// sanitized.
std::map<std::string, std::string> MissingPreconditions(
    const std::vector<Json>& entries) {
  std::map<std::string, std::map<std::string, std::string>> seen;
  std::map<std::string, std::string> missing;
  for (const Json& entry : entries) {
    const std::string type = entry.at("type");
    const std::string stage = entry.value("stage", "");
    auto& events = seen[entry.value("tenant", "")];
    events[type] = entry.at("actor");
    if (type == "tenant.notified") events["notice in " + stage];
    if (type == "tenant.review") events.erase("case.approved");
    if (type == "tenant.reviewed") events.erase("tenant.review");
    if (type != "case.started" || entry.at("kind") != "tenant") continue;
    std::string& lacks = missing[entry.at("tenant")];
    for (const char* needed :
         {"notice in notified", "notice in suspended", "notice in archived",
          "notice in pending_deletion", "tenant.exported", "case.approved"}) {
      if (!events.contains(needed)) lacks += needed;
    }
    if (events["case.approved"] == events["tenant.candidate"])
      lacks += "second";
    if (events.contains("tenant.review")) lacks += "review";
  }
  return missing;
}

class Cohort : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_SQL_SERVER("postgres");
    SKIP_WITHOUT_PROGRAM("minio");
    SKIP_WITHOUT_PROGRAM("aiosmtpd");
  }

  void StartMail() {
    Must(mail_.Start(
        {{test::FindServerProgram("aiosmtpd"), "-n", "-d", "-l", address_, "-c",
          "aiosmtpd.handlers.Mailbox", "mail"}},
        [&] { return absl::StrContains(mail_.Log(), "listening"); }));
  }

  std::vector<std::string> MailTo(const std::string& address) const {
    std::vector<std::string> mails;
    for (const auto& file :
         std::filesystem::directory_iterator(mail_.folder() / "mail/new")) {
      const std::string text =
          absl::StrReplaceAll(test::ReadFile(file), {{"=\n", ""}});
      if (absl::StrContains(text, "X-RcptTo: " + address))
        mails.push_back(text);
    }
    return mails;
  }

  test::ServerProcess mail_;
  const std::string address_ = absl::StrCat("127.0.0.1:", test::FreePort());
};

TEST_F(Cohort, TwoHundredTenantsPassEveryStageAndNoneSkipsAPrecondition) {
  constexpr int kTenants = 200;
  StartMail();
  MinioServer minio;
  const std::string bucket = minio.NewBucket(/*versioned=*/true);
  setenv("COLD_URL", minio.UrlOf(bucket).c_str(), 1);
  Platform platform("postgres");
  ASSERT_OK(platform.SetPolicy(absl::Substitute(
      "{archive: {location_env: COLD_URL}, max_per_day: 120, notice_every: 15d,"
      " notices: {location: 'smtp://$0', from: accounts@example.com},"
      " appeal: help@example.com, export_url: "
      "'https://portal.example/{tenant}'}",
      address_)));
  std::vector<std::string> names;
  std::vector<v1::Candidate> candidates;
  candidates.reserve(kTenants);
  for (int i = 0; i < kTenants; ++i) {
    candidates.push_back(Leaver(names.emplace_back(absl::StrCat("t", i))));
  }
  platform.Populate(names);
  platform.Populate({"t", "t1000"});
  const std::string untouched = platform.Rows("t");
  std::map<std::string, std::string> sealed;
  for (const char* name : {"t", "t0", "t1", "t2", "t3", "t4", "t5", "t6"}) {
    sealed[name] = Must(platform.Encrypt(name, "3"));
  }
  const auto count = [&](Stage stage) {
    return std::count_if(names.begin(), names.end(), [&](const auto& name) {
      return platform.Status(name).stage() == stage;
    });
  };

  // t1 appeals, t2 is held, t3's export fails, t4 is recovered, t5 is never
  // reviewed and t6 never approved.
  const std::string hold = platform.Hold("t2", "3");
  candidates[5].set_value(1'000'000);
  platform.db.Run(
      "UPDATE person SET name = substr(name, 1, 40) || 'AAAA' || substr(name, "
      "45)"
      " WHERE org = 't3' AND id = '1';");
  ASSERT_OK(Submit(platform, candidates));
  EXPECT_THAT(platform.Status("t2").review(), ElementsAre("held"));
  ASSERT_OK(platform.Steer("t2", Steering::PROCEED));
  platform.Pass();
  EXPECT_EQ(count(Offboarding::NOTIFIED), 120);
  platform.Pass(kDay);
  EXPECT_EQ(count(Offboarding::NOTIFIED), kTenants - 1);
  const auto mails = MailTo("admin@t0.example, billing@t0.example");
  ASSERT_EQ(mails.size(), 1);
  for (const char* text : {"2030-05-0", "read-only",
                           "https://portal.example/t0", "help@example.com"}) {
    EXPECT_THAT(mails[0], HasSubstr(text));
  }

  ASSERT_OK(platform.Steer("t1", Steering::APPEAL));
  platform.Pass(30 * kDay);
  EXPECT_EQ(count(Offboarding::SUSPENDED), kTenants - 2);
  EXPECT_THAT(Must(platform.Export("t0")), HasSubstr("name of 2"));
  EXPECT_THAT(platform.Status("t3").trouble(), HasSubstr("export: "));
  platform.Restart();
  platform.Pass(30 * kDay);
  EXPECT_EQ(count(Offboarding::ARCHIVED), kTenants - 3);
  EXPECT_EQ(platform.Status("t3").stage(), Offboarding::SUSPENDED);

  ASSERT_OK(platform.Steer("t4", Steering::RECOVER));
  EXPECT_THAT(platform.Decrypt(sealed["t4"]), HasReason(Reason::kFrozen));
  platform.Pass(30 * kDay);
  EXPECT_EQ(count(Offboarding::PENDING_DELETION), kTenants - 4);
  for (const std::string& name : names) {
    if (name != "t6") platform.Steer(name, Steering::APPROVE).IgnoreError();
  }
  // The second crash is in the midst of sanitizing.
  platform.clock.Advance(30 * kDay);
  for (int turn = 0; turn < 4; ++turn) Must(platform.offboarder->TakeTurn());
  ASSERT_OK(platform.coordinator->RunDue(/*max_turns=*/4));
  EXPECT_EQ(count(Offboarding::SANITIZING), 120);
  platform.Restart();
  platform.Pass(kDay);
  EXPECT_EQ(count(Offboarding::SANITIZED), kTenants - 6);
  EXPECT_EQ(platform.Rows("t2"), "invoice\t3@example.com\nperson\t3");
  EXPECT_OK(platform.Decrypt(sealed["t2"], /*legal=*/true));
  EXPECT_THAT(platform.Decrypt(sealed["t0"], true), HasReason(Reason::kErased));
  for (const char* name : {"t1", "t3", "t6"}) {
    EXPECT_EQ(platform.Rows(name), untouched) << name;
    EXPECT_OK(platform.Decrypt(sealed[name], /*legal=*/true));
  }

  Must(ReleaseHold(*platform.coordinator, "legal", hold));
  ASSERT_OK(platform.Steer("t1", Steering::PROCEED));
  platform.db.Run("UPDATE person SET name = NULL WHERE org = 't3';");
  for (int month = 0; month < 5; ++month) {
    platform.Pass(30 * kDay);
    for (const char* name : {"t1", "t3"})
      platform.Steer(name, Steering::APPROVE).IgnoreError();
  }
  EXPECT_EQ(count(Offboarding::SANITIZED), kTenants - 3);
  EXPECT_EQ(
      platform.db.Run(
          "SELECT string_agg(DISTINCT org, ' ') FROM (SELECT org FROM person "
          "UNION SELECT org FROM invoice UNION SELECT org FROM message) o;"),
      "t t1000 t4 t5 t6");
  for (const char* name : {"t", "t4", "t5"}) {
    EXPECT_EQ(platform.Rows(name), untouched) << name;
    EXPECT_OK(platform.Decrypt(sealed[name]));
  }
  EXPECT_EQ(minio.CountVersions(bucket, ""), 3);  // The parts of t6.

  std::vector<Json> entries;
  ASSERT_OK(platform.vault->Read([&](keystore::Reader& reader) {
    for (uint64_t i = 0; i < reader.ledger_size(); ++i) {
      const std::string leaf = Must(keystore::ReadLeaf(reader, i));
      if (absl::StrContains(leaf, "\"kind\":\"subject\"")) continue;
      entries.push_back(Json::parse(leaf));
    }
    return absl::OkStatus();
  }));
  const auto missing = MissingPreconditions(entries);
  EXPECT_EQ(missing.size(), kTenants - 3);
  for (const auto& [tenant, lacks] : missing) EXPECT_EQ(lacks, "") << tenant;
  std::erase_if(entries, [](const Json& entry) {
    return entry.at("type") == "tenant.exported";
  });
  EXPECT_EQ(MissingPreconditions(entries).begin()->second, "tenant.exported");
  EXPECT_FALSE(
      test::AnyFileContains(platform.vault.dir().path(), "t0.example"));
}

}  // namespace
}  // namespace keyshred::shredder::tenants
