#include "keystore/storage/postgres_storage.h"

#include <cstdlib>
#include <filesystem>
#include <future>

#include "absl/strings/str_cat.h"
#include "tests/storage/storage_contract.h"
#include "tests/support/matchers.h"
#include "tests/support/postgres_servers.h"
#include "tests/support/sim_storage.h"
#include "tests/support/tcp_proxy.h"

namespace keyshred::test {
namespace {

using ::absl::StatusCode;
using keystore::OpenPostgresStorage;
using keystore::PostgresUse;
using keystore::SharedStorage;
using keystore::Term;
using ::testing::ElementsAre;
using ::testing::Pair;

// The folder remembers the name.
std::string DatabaseFor(const TempDir& dir) {
  if (!std::filesystem::exists(dir / "name")) {
    WriteFile(dir / "name", SqlServer::Shared("postgres").NewDatabase());
  }
  return ReadFile(dir / "name");
}

std::unique_ptr<keystore::Storage> OpenDirectly(const TempDir& dir) {
  if (!SqlServer::IsInstalled("postgres")) return nullptr;
  return Must(OpenPostgresStorage(
      SqlServer::Shared("postgres").Location(DatabaseFor(dir))));
}

const PgBouncer& SharedBouncer() {
  static const PgBouncer bouncer(SqlServer::Shared("postgres"));
  return bouncer;
}

std::unique_ptr<keystore::Storage> OpenThroughBouncer(const TempDir& dir) {
  if (!SqlServer::IsInstalled("postgres") || !PgBouncer::IsInstalled()) {
    return nullptr;
  }
  return Must(OpenPostgresStorage(SharedBouncer().Location(DatabaseFor(dir))));
}

INSTANTIATE_TEST_SUITE_P(Postgres, StorageContract,
                         testing::Values(OpenDirectly, OpenThroughBouncer),
                         [](const auto& info) {
                           return info.index == 0 ? "Direct" : "PgBouncer";
                         });

// Each has term 1, and "0" under the key "head".
class PostgresTerms : public StorageContract {
 protected:
  void SetUp() override {
    StorageContract::SetUp();
    if (IsSkipped()) return;
    ASSERT_TRUE(Must(shared().TakeTerm({}, "first")));
    ASSERT_OK(shared().CommitBehind({1, "head", ""}, {{"head", "0"}}));
  }

  SharedStorage& shared() { return static_cast<SharedStorage&>(*storage_); }

  std::string Sql(const std::string& script) {
    return Must(SqlServer::Shared("postgres").Run(DatabaseFor(dir_), script));
  }
};

INSTANTIATE_TEST_SUITE_P(Postgres, PostgresTerms,
                         testing::Values(OpenDirectly, OpenThroughBouncer),
                         [](const auto& info) {
                           return info.index == 0 ? "Direct" : "PgBouncer";
                         });

TEST_P(PostgresTerms, ATermIsTakenOnlyAsItWasSeen) {
  const Term seen = Must(shared().ReadTerm());
  EXPECT_EQ(seen, (Term{1, "first", 0}));
  EXPECT_TRUE(Must(shared().RenewTerm(1, "first")));
  EXPECT_FALSE(Must(shared().TakeTerm(seen, "second")));
  EXPECT_TRUE(Must(shared().RenewTerm(1, "")));
  EXPECT_TRUE(Must(shared().TakeTerm({1, "", 2}, "second")));
  EXPECT_FALSE(Must(shared().RenewTerm(1, "first")));
  ASSERT_OK(shared().Clear());
  EXPECT_EQ(Must(shared().ReadTerm()), (Term{2, "second", 0}));
}

TEST_P(PostgresTerms, ARepeatIsSafeAndALateOrFencedCommitChangesNothing) {
  const keystore::Batch one = {{"head", "1"}, {"a", "1"}, {"b", std::nullopt}};
  ASSERT_OK(shared().CommitBehind({1, "head", "0"}, one));
  ASSERT_OK(shared().CommitBehind({1, "head", "0"}, one));
  ASSERT_OK(shared().CommitBehind(
      {1, "head", "1"}, {{"head", "2"}, {"a", std::nullopt}, {"b", "2"}}));
  const auto refused = FailsWith(StatusCode::kAborted, "another node");
  EXPECT_THAT(shared().CommitBehind({1, "head", "0"}, one), refused);
  ASSERT_TRUE(Must(shared().TakeTerm({1, "first", 0}, "second")));
  EXPECT_THAT(shared().CommitBehind({1, "head", "2"}, one), refused);
  EXPECT_THAT(ContentsOf(shared()),
              ElementsAre(Pair("b", "2"), Pair("head", "2")));
}

TEST_P(PostgresTerms, OfRivalCommitsOnOneHeadOnlyOneTakesEffect) {
  std::string head = "0";
  for (int round = 0; round < 40; ++round) {
    const auto commit = [&](const std::string& next) {
      return shared().CommitBehind({1, "head", head}, {{"head", next}}).ok();
    };
    const std::string left = absl::StrCat("left", round);
    const std::string right = absl::StrCat("right", round);
    auto rival = std::async(std::launch::async, commit, left);
    const bool won = commit(right);
    ASSERT_NE(won, rival.get());
    head = won ? right : left;
  }
}

TEST_P(PostgresTerms, ACommitUnderWayHoldsUpANewTermAndNoRenewal) {
  Sql(R"(CREATE TABLE gate ();
    CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      WHILE NOT EXISTS (TABLE gate) LOOP PERFORM pg_sleep(0.01); END LOOP;
      RETURN NULL; END $$;
    CREATE TRIGGER hold AFTER INSERT ON keyshred_vault.entries
      EXECUTE FUNCTION hold();)");
  auto commit = std::async(std::launch::async, [&] {
    return shared().CommitBehind({1, "head", "0"}, {{"head", "1"}});
  });
  ASSERT_TRUE(Eventually([&] {
    return Sql("SELECT count(*) FROM pg_stat_activity "
               "WHERE wait_event = 'PgSleep';") == "1";
  }));
  EXPECT_TRUE(Must(shared().RenewTerm(1, "first")));
  EXPECT_EQ(shared().TakeTerm({1, "first", 1}, "second").status().code(),
            StatusCode::kUnavailable);
  Sql("INSERT INTO gate DEFAULT VALUES;");
  EXPECT_OK(commit.get());
}

TEST_P(PostgresTerms, SnapshotsAreBoundedAndHoldUpNoChange) {
  std::vector<std::unique_ptr<keystore::Snapshot>> held;
  while (held.size() < 12) {
    Must(held.emplace_back(Must(shared().Read()))->Get("head"));
  }
  auto next =
      std::async(std::launch::async, [&] { return ContentsOf(shared()); });
  EXPECT_TRUE(Must(shared().RenewTerm(1, "first")));
  EXPECT_OK(shared().CommitBehind({1, "head", "0"}, {{"head", "1"}}));
  held.pop_back();
  EXPECT_THAT(next.get(), ElementsAre(Pair("head", "1")));
}

class PostgresFaults : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_SQL_SERVER("postgres"); }
};

TEST_F(PostgresFaults, ACommitWhoseReplyIsLostCanBeRepeated) {
  const TestDatabase db("postgres");
  TcpProxy proxy(db.server().port());
  const auto storage =
      Must(OpenPostgresStorage(PostgresUrlAt(proxy.port(), db.name())));
  const auto other = Must(OpenPostgresStorage(db.location()));
  // Runs `meanwhile` between the commit and the loss of the connection.
  const auto commit = [&](const std::string& before, const std::string& after,
                          const std::function<void()>& meanwhile) {
    proxy.Set(TcpProxy::kDropReplies);
    auto status = std::async(std::launch::async, [&] {
      return storage->CommitBehind({0, "head", before}, {{"head", after}});
    });
    EXPECT_TRUE(
        Eventually([&] { return ContentsOf(*other)["head"] == after; }));
    meanwhile();
    proxy.Set(TcpProxy::kFreeze);
    proxy.Cut();
    proxy.Set(TcpProxy::kPass);
    return status.get();
  };
  commit("", "1", [] {}).IgnoreError();
  ASSERT_OK(storage->CommitBehind({0, "head", ""}, {{"head", "1"}}));
  // It took effect, so ABORTED would be a lie.
  EXPECT_EQ(
      commit("1", "2", [&] { Must(other->TakeTerm({}, "other")); }).code(),
      StatusCode::kUnavailable);
}

TEST_F(PostgresFaults, AClosedConnectionIsReplacedAndAFrozenOneGivenUp) {
  const TestDatabase db("postgres");
  TcpProxy proxy(db.server().port());
  const auto storage =
      Must(OpenPostgresStorage(PostgresUrlAt(proxy.port(), db.name())));
  proxy.Cut();
  ASSERT_OK(storage->Commit({{"a", "1"}}));
  EXPECT_THAT(ContentsOf(*storage), ElementsAre(Pair("a", "1")));
  proxy.Cut();
  EXPECT_THAT(ContentsOf(*storage), ElementsAre(Pair("a", "1")));
  ASSERT_OK(storage->ReadTerm());
  proxy.Set(TcpProxy::kFreeze);
  EXPECT_THAT(storage->RenewTerm(0, "node"),
              FailsWith(StatusCode::kUnavailable, "in time"));
  EXPECT_THAT(storage->ReadTerm(),
              FailsWith(StatusCode::kUnavailable, "does not accept"));
  proxy.Set(TcpProxy::kPass);
  EXPECT_OK(storage->ReadTerm());
}

TEST_F(PostgresFaults, AHostThatHangsUpOrFallsSilentIsPassedOver) {
  const TestDatabase db("postgres");
  TcpProxy first(db.server().port());
  SqlServer stopped("postgres");
  stopped.Stop();
  const TcpProxy hangs_up(stopped.port());
  const auto storage = Must(OpenPostgresStorage(absl::StrCat(
      "postgresql://postgres@127.0.0.1:", hangs_up.port(),
      ",127.0.0.1:", first.port(), ",127.0.0.1:", db.server().port(), "/",
      db.name(), "?connect_timeout=3600")));
  ASSERT_OK(storage->ReadTerm());
  first.Set(TcpProxy::kFreeze);
  EXPECT_THAT(storage->ReadTerm(),
              FailsWith(StatusCode::kUnavailable, "in time"));
  EXPECT_OK(storage->ReadTerm());
}

TEST_F(PostgresFaults, ASnapshotDoesNotOutliveItsConnection) {
  const TestDatabase db("postgres");
  TcpProxy proxy(db.server().port());
  const auto storage =
      Must(OpenPostgresStorage(PostgresUrlAt(proxy.port(), db.name())));
  ASSERT_OK(storage->Commit({{"a", "1"}, {"b", "2"}, {"d", "4"}}));
  const auto snapshot = Must(storage->Read());
  snapshot->Prefetch([] { return std::vector<std::string>{"b", "c", "a"}; });
  proxy.Cut();
  EXPECT_EQ(Must(snapshot->Get("a")), "1");
  EXPECT_EQ(Must(snapshot->Get("c")), std::nullopt);
  for (int i = 0; i < 2; ++i) {
    EXPECT_THAT(snapshot->Get("d"),
                FailsWith(StatusCode::kUnavailable, "lost"));
  }
}

TEST_F(PostgresFaults, RefusesWhatIsNoVaultOfThisVersion) {
  const TestDatabase db("postgres");
  EXPECT_THAT(OpenPostgresStorage(db.location(), PostgresUse::kOpen),
              FailsWith(StatusCode::kNotFound, "holds no vault"));
  ASSERT_OK(OpenPostgresStorage(db.location()));
  db.Run("UPDATE keyshred_vault.format SET version = 2;");
  EXPECT_THAT(OpenPostgresStorage(db.location()),
              FailsWith(StatusCode::kFailedPrecondition, "version 1"));
}

TEST(PostgresUrl, HoldsNoPasswordAndIsNeverQuoted) {
  for (const char* url :
       {"postgresql://me:hunter2@127.0.0.1/db", "host=127.0.0.1 user=hunter2",
        "postgres://127.0.0.1/db?password=hunter2", "mysql://hunter2",
        "postgres://127.0.0.1/db?sslpassword=hunter2",
        "postgresql://me:hunter2@[::1/db"}) {
    const absl::Status status = keystore::CheckPostgresUrl(url);
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument) << url;
    EXPECT_FALSE(absl::StrContains(status.message(), "hunter2"));
  }
}

TEST_F(PostgresFaults, AnUnprivilegedRoleSeesWhatCouldLoseACommit) {
  SqlServer primary("postgres");
  Must(primary.Run("postgres",
                   "CREATE ROLE vault LOGIN PASSWORD 'hunter2';"
                   "CREATE DATABASE vault OWNER vault;"));
  setenv("PGPASSWORD", "hunter2", 1);
  const auto storage =
      Must(OpenPostgresStorage(primary.Location("vault", "vault")));
  unsetenv("PGPASSWORD");
  const auto becomes = [&](const auto& matcher) {
    return Eventually(
        [&] { return testing::Matches(matcher)(storage->CheckDurable()); });
  };
  EXPECT_TRUE(becomes(FailsWith(StatusCode::kFailedPrecondition, "fsync=off")));
  Configure(primary, "fsync", "on");
  EXPECT_TRUE(becomes(testing::Eq(absl::OkStatus())));
  const auto unsafe = FailsWith(StatusCode::kFailedPrecondition, "synchronous");
  Must(
      primary.Run("vault", "SELECT pg_create_physical_replication_slot('s');"));
  EXPECT_THAT(storage->CheckDurable(), unsafe);
  Must(primary.Run("vault", "SELECT pg_drop_replication_slot('s');"));
  const auto standby = StartStandby(primary, Replication::kAsynchronous);
  EXPECT_THAT(storage->CheckDurable(), unsafe);
  Configure(primary, "synchronous_standby_names", "*");
  EXPECT_TRUE(becomes(testing::Eq(absl::OkStatus())));
}

TEST_F(PostgresFaults, OnlyWhatTheStandbyHasCountsAndOnlyThePrimaryIsRead) {
  SqlServer primary("postgres");
  const std::string name = primary.NewDatabase();
  Must(primary.Run(name, "ALTER DATABASE " + name +
                             " SET synchronous_commit = off; ALTER DATABASE " +
                             name + " SET client_min_messages = error;"));
  const auto standby = StartStandby(primary);
  const auto storage =
      Must(OpenPostgresStorage(PostgresUrl({standby.get(), &primary}, name)));

  standby->Stop();
  auto waiting = std::async(std::launch::async, [&] {
    return storage->Commit({{"a", "1"}});
  });
  ASSERT_TRUE(Eventually([&] {
    return Must(primary.Run(
               name,
               "SELECT pg_cancel_backend(pid) FROM "
               "pg_stat_activity WHERE wait_event = 'SyncRep';")) == "t";
  }));
  EXPECT_THAT(waiting.get(), FailsWith(StatusCode::kUnavailable, "cancelled"));
  standby->Start();
  ASSERT_TRUE(Eventually([&] { return storage->Commit({{"a", "1"}}).ok(); }));

  Crash(primary);
  EXPECT_THAT(Must(storage->Read())->Get("a"),
              FailsWith(StatusCode::kUnavailable, "PostgreSQL"));
  EXPECT_THAT(OpenPostgresStorage(standby->Location(name)),
              FailsWith(StatusCode::kUnavailable, "only a standby"));
  Promote(*standby);
  EXPECT_THAT(ContentsOf(*storage), ElementsAre(Pair("a", "1")));
  EXPECT_OK(storage->Commit({{"b", "2"}}));
}

// The pooler stays, and the server behind it comes back as a standby.
TEST_F(PostgresFaults, AStandbyBehindAPoolerIsNotRead) {
  if (!PgBouncer::IsInstalled()) GTEST_SKIP() << "pgbouncer is not installed";
  SqlServer server("postgres");
  const PgBouncer bouncer(server);
  const auto storage = Must(OpenPostgresStorage(bouncer.Location("postgres")));
  ASSERT_OK(storage->ReadTerm());
  server.Stop();
  WriteFile(server.process().folder() / "data/standby.signal", "");
  server.Start();
  const auto refused = FailsWith(StatusCode::kUnavailable, "standby");
  EXPECT_THAT(Must(storage->Read())->Get("a"), refused);
  EXPECT_THAT(storage->ReadTerm(), refused);
  EXPECT_THAT(ContentsOf(*Must(OpenPostgresStorage(server.Location("postgres"),
                                                   PostgresUse::kInspect))),
              testing::IsEmpty());
}

}  // namespace
}  // namespace keyshred::test
