// Moving a vault to PostgreSQL and back, and copies of its database.

#include <regex>

#include "tests/support/postgres_servers.h"
#include "tests/vault/fixture.h"

namespace keyshred::test {
namespace {

using ::testing::HasSubstr;

constexpr char kUnsafeIsFine[] = "accept_unsafe_replication: true\n";

// The vault starts on LMDB.
class DatabaseTest : public VaultCommandTest {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_SQL_SERVER("postgres");
    WriteFile(SettingsFile(), ReadFile(SettingsFile()) + kUnsafeIsFine);
  }

  std::string SettingsFile() { return vault_.data_dir() + "/settings.yaml"; }

  void MoveTo(const std::string& url) {
    vault_.Stop();
    EXPECT_EQ(vault_.Json({"vault", "restore", "--storage", url}).at("loss"),
              "");
    ASSERT_OK(vault_.Start());
  }

  void PointAt(const std::string& url) {
    WriteFile(SettingsFile(), std::regex_replace(ReadFile(SettingsFile()),
                                                 std::regex("\nstorage: .*"),
                                                 "\nstorage: " + url));
  }

  Words Node(const std::string& url) {
    return {"--storage", url, "--custody", vault_.made().at("custody").at(0)};
  }
  Words Joining(const std::string& url) {
    Words args = Node(url);
    args.emplace_back("--join");
    return args;
  }
};

TEST_F(DatabaseTest, AMoveThereAndBackKeepsKeysErasuresAndReceipts) {
  const TestDatabase db("postgres");
  const std::string id = Erase("ann");
  vault_.Json({"receipt", id, "-o", "before"});
  const auto expect_all_is_well = [&](const std::string& receipt) {
    EXPECT_THAT(Decrypt(ann_), ExitsWith(3, "erased"));
    ExpectReadable(bob_);
    vault_.Json({"receipt", id, "-o", receipt});
    for (const std::string& file : {std::string("before"), receipt}) {
      EXPECT_THAT(vault_.Run({"verify", file, "--key", vault_.verifier_key()}),
                  Succeeds());
    }
  };
  MoveTo(db.location());
  Lose("journal");
  expect_all_is_well("there");
  const std::string cy = Encrypt("cy");
  EXPECT_EQ(vault_.Json({"vault", "restore", "--drill"}).at("source"),
            "the database");

  vault_.Stop();
  const nlohmann::json back =
      vault_.Json({"vault", "restore", "--journal", "new journal"});
  EXPECT_EQ(back.at("source"), "the earlier database");
  EXPECT_EQ(back.at("loss"), "");
  ASSERT_OK(vault_.Start());
  expect_all_is_well("back");
  ExpectReadable(cy);
  EXPECT_THAT(TestMachine().Init(kUnsafeIsFine, Joining(db.location())),
              ExitsWith(1, "another instance"));

  // What the database still holds is set aside.
  MoveTo(db.location());
  ExpectReadable(cy);
  EXPECT_EQ(db.Run("SELECT count(*) FROM pg_tables "
                   "WHERE tablename LIKE 'replaced%';"),
            "1");
}

TEST_F(DatabaseTest, AMoveByBackupFencesTheOldServer) {
  const auto server = StartDurablePostgres();
  vault_.Json({"vault", "backup", "-o", "b", "--without-recovery-key"});
  const TestMachine node;
  Words restore = Node(server->Location("postgres"));
  restore.insert(restore.begin(), {"vault", "restore", Path("b"), "--yes"});
  EXPECT_EQ(node.Json(restore).at("gap"), false);
  EXPECT_THAT(vault_.Run({"encrypt", "--subject", "cy"}),
              testing::Not(Succeeds()));
  const auto serving = node.Spawn({"serve"});
  EXPECT_TRUE(
      Eventually([&] { return node.Run({"decrypt"}, {ann_}).out == "hello"; }));
}

TEST_F(DatabaseTest, AnEarlierCopyIsNeverServedAndYieldsAKeyOnlyUntilFinalize) {
  SqlServer server("postgres");
  MoveTo(server.Location("postgres"));
  const nlohmann::json key =
      vault_.Json({"key", "list", "--subject", "ann"}).at("keys").at(0);
  const auto copy = StartCopyOf(server);
  const std::string url = copy->Location("postgres");
  EXPECT_THAT(vault_.Run({"audit", "scan", url}), Succeeds());
  Erase("ann");
  for (const std::string& scanned :
       {url, copy->process().folder() / "data/base"}) {
    const Outcome before = vault_.Run({"audit", "scan", scanned, "--json"});
    ASSERT_THAT(before, ExitsWith(5, "destroyed key"));
    EXPECT_EQ(nlohmann::json::parse(before.out)["subject_keys"],
              nlohmann::json::array(
                  {{{"key_id", key.at("key_id")}, {"reported_final", false}}}));
  }
  vault_.Stop();
  PointAt(url);
  EXPECT_THAT(vault_.Run({"serve"}), ExitsWith(1, "back in time"));
  PointAt(server.Location("postgres"));
  ASSERT_OK(vault_.Start());

  ASSERT_THAT(vault_.Run({"vault", "finalize", "--yes"}), Succeeds());
  const nlohmann::json after = vault_.Json({"audit", "scan", url});
  EXPECT_EQ(after.at("recovered"), 0);
  EXPECT_GT(after.at("nodes_found"), 0);
  EXPECT_EQ(after.at("nodes_opened"), 0);
  EXPECT_EQ(vault_
                .Json({"audit", "scan", server.process().folder() / "data",
                       copy->process().folder() / "data"})
                .at("recovered"),
            0);
}

TEST_F(DatabaseTest, AGapIsAcceptedInPlaceAfterTheDatabaseWentBack) {
  const TestDatabase db("postgres");
  MoveTo(db.location());
  db.Run("CREATE TABLE earlier AS TABLE keyshred_vault.entries;");
  Erase("ann");
  vault_.Json({"manifest", "export", "--taken-at", "2020-01-01", "-o", "m"});
  vault_.Stop();
  db.Run(
      "TRUNCATE keyshred_vault.entries;"
      "INSERT INTO keyshred_vault.entries TABLE earlier;");
  EXPECT_THAT(vault_.Run({"vault", "restore", "--yes"}),
              ExitsWith(1, "--accept-gap"));
  EXPECT_EQ(vault_
                .Json({"vault", "restore", "--accept-gap", "--manifest", "m",
                       "--yes"})
                .at("manifest")
                .at("keys_destroyed"),
            1);
  ASSERT_OK(vault_.Start());
  EXPECT_THAT(Decrypt(ann_), ExitsWith(3, "erased"));
  ExpectReadable(bob_);
}

TEST_F(DatabaseTest, ARestoreAsksBeforeItFencesANodeAndKeepsTheNewerDatabase) {
  const TestDatabase db("postgres");
  MoveTo(db.location());
  vault_.Json({"vault", "backup", "-o", "b", "--without-recovery-key"});
  const TestMachine node;
  ASSERT_THAT(node.Init(kUnsafeIsFine, Joining(db.location())), Succeeds());
  EXPECT_THAT(node.Run({"vault", "restore", Path("b")}),
              ExitsWith(2, "may still be running"));
  const std::string cy = Encrypt("cy");

  const nlohmann::json restored =
      node.Json({"vault", "restore", Path("b"), "--yes"});
  EXPECT_EQ(restored.at("source"), "the database");
  EXPECT_EQ(restored.at("loss"), "");
  EXPECT_TRUE(Eventually([&] {
    return absl::StrContains(vault_.process().Peek().err, "cluster.deposed") &&
           Decrypt(cy).out == "hello";
  }));
}

TEST_F(DatabaseTest, AnotherVaultsDatabaseIsLeftAlone) {
  const TestDatabase db("postgres");
  const TestServer other(kUnsafeIsFine, {}, {"--storage", db.location()});
  const std::string term = db.Run("SELECT number FROM keyshred_vault.term;");
  vault_.Stop();
  EXPECT_THAT(vault_.Run({"vault", "restore", "--storage", db.location(),
                          "--accept-gap", "--yes"}),
              ExitsWith(1, "another vault"));
  EXPECT_THAT(TestMachine().Init(kUnsafeIsFine, Joining(db.location())),
              ExitsWith(1, "another vault"));
  EXPECT_THAT(TestMachine().Init(kUnsafeIsFine, {"--storage", db.location()}),
              ExitsWith(1, "--join"));
  EXPECT_EQ(db.Run("SELECT number FROM keyshred_vault.term;"), term);
  ASSERT_OK(vault_.Start());
  ExpectReadable(ann_);
}

TEST_F(DatabaseTest, AnAsynchronousReplicaMustBeAccepted) {
  const auto primary = StartDurablePostgres();
  const TestMachine node;
  ASSERT_THAT(node.Init("", {"--storage", primary->Location("postgres")}),
              Succeeds());
  const auto replica = StartStandby(*primary, Replication::kAsynchronous);
  EXPECT_THAT(node.Run({"serve"}), ExitsWith(1, "no synchronous commit"));
  const std::string settings = node.data_dir() + "/settings.yaml";
  WriteFile(settings, ReadFile(settings) + kUnsafeIsFine);
  const auto serving = node.Spawn({"serve"});
  EXPECT_TRUE(Eventually([&] {
    return node.Run({"encrypt", "--subject", "5"}).exit_code == 0;
  }));
}

TEST_F(DatabaseTest, NoStoreGetsTheVaultsTablesOrItsPassword) {
  const TestDatabase db("postgres");
  db.Run(R"(CREATE ROLE shop LOGIN PASSWORD 'hunter2';
            CREATE TABLE customer (id int PRIMARY KEY);
            GRANT ALL ON customer TO shop;)");
  vault_.environment()["PGPASSWORD"] = "hunter2";
  vault_.environment()["SHOP_PASSWORD"] = "hunter2";
  MoveTo(db.location());
  const auto check = [&](const std::string& store) {
    WriteFile(Path("catalog.yaml"),
              "stores:\n  shop: {kind: postgres, owner: me, " + store +
                  "}\ntargets:\n  customer: {store: shop, table: customer, "
                  "match: {id: subject}, action: delete}\n");
    const Outcome outcome = vault_.Run({"catalog", "check", "catalog.yaml"});
    return outcome.exit_code == 0 ? "fine" : outcome.out + outcome.err;
  };
  const std::string shop = "location: '" + db.location("shop") + "'";
  EXPECT_EQ(check(shop + ", password_env: SHOP_PASSWORD"), "fine");
  EXPECT_THAT(check(shop), HasSubstr("password is missing"));
  EXPECT_THAT(check(shop + ", password_env: PGPASSWORD"),
              HasSubstr("PGPASSWORD"));
  EXPECT_THAT(check("location: '" + db.location() + "'"),
              HasSubstr("the vault's own tables"));
}

}  // namespace
}  // namespace keyshred::test
