// What only one of the engines does.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "shredder/stores/registry.h"
#include "tests/harness/program.h"
#include "tests/stores/rig.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST_F(Postgres, RowLevelSecurityIsAnErrorAndNotAnEmptyResult) {
  const std::string user = rig_->NewUser();
  rig_->Sql(absl::StrCat(kPersonTable, "GRANT ALL ON person TO ", user, R"(;
    ALTER TABLE person ENABLE ROW LEVEL SECURITY;
    CREATE POLICY hide ON person USING (id <> 1);)"));
  rig_->Apply({kPersonTarget}, "", user);
  rig_->Encrypt("1", "", "");
  EXPECT_THAT(rig_->CheckCatalog(), HasSubstr("error privilege"));
  const v1::Case failed = rig_->Erase("1");
  EXPECT_THAT(failed, StopsAs(v1::Case::FAILED, "row-level security"));
  EXPECT_EQ(rig_->Values("person"), "1,2,3");
  rig_->Sql("ALTER ROLE " + user + " BYPASSRLS;");
  EXPECT_THAT(rig_->Resume(failed), IsVerified());
  EXPECT_EQ(rig_->Values("person"), "2,3");
}

TEST_F(Postgres, NoCascadeRunsIntoRowsThatAPolicyHides) {
  const std::string user = rig_->NewUser();
  rig_->Sql(absl::StrCat(kPersonTable, R"(
    CREATE TABLE gift (id int REFERENCES person ON DELETE CASCADE);
    INSERT INTO gift VALUES (1);
    ALTER TABLE gift ENABLE ROW LEVEL SECURITY;
    GRANT ALL ON person, gift TO )",
                         user, ";"));
  rig_->Apply({kPersonTarget}, "", user);
  EXPECT_THAT(rig_->Erase("1"), StopsAs(v1::Case::FAILED, "gift(id)"));
  EXPECT_EQ(rig_->Values("gift"), "1");
}

// Each delete updates one counter, so two transactions at once conflict.
TEST_F(Postgres, ManySubjectsAreErasedAlsoIfASecondConnectionIsNoHelp) {
  const std::string user = rig_->NewUser();
  rig_->Sql(R"(
    CREATE TABLE person (id int PRIMARY KEY);
    CREATE TABLE gone AS SELECT 0 AS id;
    CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      UPDATE gone SET id = id + (SELECT count(*) FROM old_rows);
      PERFORM pg_sleep(0.3);
      RETURN NULL;
    END $$;
    CREATE TRIGGER tally AFTER DELETE ON person REFERENCING OLD TABLE old_rows
      EXECUTE FUNCTION tally();
    GRANT ALL ON person, gone TO )" +
            user + ";");
  rig_->Apply({kPersonTarget}, "", user);
  const shredder::Catalog catalog = rig_->ParsedCatalog();
  std::vector<shredder::Identifiers> ids(300);
  std::vector<shredder::Task> tasks;
  for (shredder::Identifiers& one : ids) {
    one["subject"] = {absl::StrCat(tasks.size())};
    tasks.push_back({.ids = &one});
  }
  for (const int limit : {1, -1}) {
    rig_->Sql(
        absl::StrCat("ALTER ROLE ", user, " CONNECTION LIMIT ", limit,
                     "; UPDATE gone SET id = 0;"
                     "INSERT INTO person SELECT generate_series(0, 299);"));
    for (const shredder::Outcome& outcome :
         Must(Must(OpenStore(catalog, catalog.stores[0]))
                  ->Erase({}, catalog.targets[0], tasks))) {
      ASSERT_TRUE(outcome.clean());
      ASSERT_EQ(outcome.deleted, 1U);
    }
    EXPECT_EQ(rig_->Values("person"), "");
    EXPECT_EQ(rig_->Values("gone"), "300");
  }
}

TEST_F(Postgres, ANumberThatAColumnCannotHoldFailsNoOtherCase) {
  rig_->Sql(R"(CREATE DOMAIN tiny AS int2 CHECK (VALUE < 5);
    CREATE TABLE person (id tiny, a int4, b int8);
    INSERT INTO person VALUES (1, 0, 0), (2, 32768, 0), (3, 0, 2147483648), (4, 0, 0);)");
  rig_->Apply({"person: {table: person, action: delete, match: {id: subject}}",
               "a: {table: person, action: unlink, match: {a: subject}}",
               "b: {table: person, action: unlink, match: {b: subject}}"});
  EXPECT_THAT(rig_->EraseAll({"1", "32768", "2147483648"}),
              testing::Each(IsVerified()));
  EXPECT_EQ(rig_->Values("person"), "2,3,4");
  EXPECT_EQ(rig_->Values("person WHERE a + b = 0"), "4");
  EXPECT_EQ(rig_->Values("person WHERE a + b IS NULL"), "2,3");
}

TEST_F(Postgres, RowsWithTheSameCtidInOtherPartitionsStay) {
  rig_->Sql(R"(
    CREATE TABLE person (id int) PARTITION BY LIST (id);
    CREATE TABLE one PARTITION OF person FOR VALUES IN (1);
    CREATE TABLE two PARTITION OF person FOR VALUES IN (2);
    INSERT INTO person VALUES (1), (2);)");
  ASSERT_EQ(rig_->Values("person", "ctid"), "(0,1),(0,1)");
  rig_->Apply({kPersonTarget});
  EXPECT_THAT(rig_->Erase("1"), IsVerified());
  EXPECT_EQ(rig_->Values("person"), "2");
}

TEST_F(Postgres, MaterializedViewsAreRefreshedInOrder) {
  rig_->Sql(kPersonTable);
  rig_->Sql(R"(
    CREATE MATERIALIZED VIEW one AS SELECT id FROM person;
    CREATE VIEW between_them AS SELECT id FROM one;
    CREATE MATERIALIZED VIEW two AS SELECT sum(id) AS id FROM between_them;)");
  rig_->Apply({kPersonTarget});
  EXPECT_THAT(rig_->CheckCatalog(), HasSubstr("'one' is neither a target"));
  rig_->Apply({"two: {table: two, action: recompute}",
               "one: {table: one, match: {id: subject}, action: recompute}",
               kPersonTarget});
  EXPECT_THAT(rig_->Erase("1"), IsVerified());
  EXPECT_EQ(rig_->Values("one"), "2,3");
  EXPECT_EQ(rig_->Values("two"), "5");
}

void ExpectToWaitForReplica(SqlRig& rig, const std::string& pause,
                            const std::string& resume) {
  rig.Sql(kPersonTable);
  const SqlServer replica(rig.db().kind(), &rig.db().server());
  const auto on_replica = [&](const std::string& script) {
    return Must(replica.Run(rig.db().name(), script));
  };
  rig.Apply({kPersonTarget},
            ", replicas: ['" + replica.Location(rig.db().name()) + "']");
  EXPECT_EQ(rig.CheckCatalog(), "");
  on_replica(pause);
  // The replica never saw subject 4, but would get the row once it goes on.
  rig.Sql("INSERT INTO person VALUES (4);");
  const std::vector<v1::Case> cases = rig.EraseAll({"1", "4"});
  for (const v1::Case& one : cases) {
    EXPECT_THAT(rig.After(absl::Hours(1), one),
                StopsAs(v1::Case::WAITING_RETRY, "replica 1"));
  }
  EXPECT_EQ(on_replica("SELECT sum(id) FROM person;"), "6");
  on_replica(resume);
  for (const v1::Case& one : cases) EXPECT_THAT(rig.Await(one), IsVerified());
  EXPECT_EQ(on_replica("SELECT sum(id) FROM person;"), "5");
}

TEST_F(Postgres, APausedReplicaDelaysVerification) {
  ExpectToWaitForReplica(*rig_, R"(
    SELECT pg_wal_replay_pause();
    DO 'BEGIN WHILE pg_get_wal_replay_pause_state() <> ''paused'' LOOP
          PERFORM pg_sleep(0.01); END LOOP; END';)",
                         "SELECT pg_wal_replay_resume();");
}

TEST_F(Mysql, APausedReplicaDelaysVerification) {
  ExpectToWaitForReplica(*rig_, "STOP SLAVE;", "START SLAVE;");
}

TEST_F(Postgres, AChangeFeedMustConfirmTheDelete) {
  rig_->Sql(kPersonTable);
  rig_->Sql("SELECT pg_create_logical_replication_slot('feed', 'pgoutput');");
  rig_->Apply({kPersonTarget});
  EXPECT_THAT(rig_->CheckCatalog(), HasSubstr("'feed' is not in 'slots'"));
  rig_->Apply({kPersonTarget}, ", slots: [fed]");
  EXPECT_THAT(rig_->CheckCatalog(), HasSubstr("no replication slot 'fed'"));
  rig_->Apply({kPersonTarget}, ", slots: [feed]");
  const v1::Case waiting = rig_->After(absl::Hours(1), rig_->Erase("1"));
  EXPECT_THAT(waiting, StopsAs(v1::Case::WAITING_RETRY, "the slot 'feed'"));
  rig_->Sql(
      "INSERT INTO person VALUES (4);"
      "SELECT pg_replication_slot_advance('feed', pg_current_wal_lsn());");
  EXPECT_THAT(rig_->Await(waiting), IsVerified());
  rig_->Sql("SELECT pg_drop_replication_slot('feed');");
}

TEST_F(Postgres, TheServersLogGetsNoIdentifier) {
  rig_->Sql(
      "CREATE TABLE person (id text);"
      "INSERT INTO person VALUES ('telltale');"
      "ALTER DATABASE " +
      rig_->db().name() + " SET log_statement = 'all';");
  rig_->Apply({kPersonTarget});
  EXPECT_THAT(rig_->Erase("telltale"), IsVerified());
  const std::string log = rig_->db().server().process().Log();
  EXPECT_THAT(log, HasSubstr("DELETE FROM \"public\".\"person\""));
  EXPECT_THAT(log, Not(HasSubstr("telltale")));
}

TEST_F(Postgres, AServersErrorTextIsNotPassedOn) {
  rig_->Sql(R"(
    CREATE TABLE person (id text, name text CHECK (name <> ''));
    INSERT INTO person VALUES ('telltale', 'Ann');)");
  rig_->Apply(
      {"person: {table: person, match: {id: subject}, "
       "action: anonymize, set: {name: ''}}"});
  const v1::Case failed = rig_->Erase("telltale");
  EXPECT_THAT(failed, StopsAs(v1::Case::FAILED, "person_name_check"));
  EXPECT_THAT(failed.DebugString(), Not(HasSubstr("telltale")));
}

TEST_F(Mysql, ChildrenAreDeletedOneByOneSoThatTheirTriggersFire) {
  rig_->Sql(kPersonTable);
  rig_->Sql(R"(
    CREATE TABLE post (id int PRIMARY KEY, p int,
      FOREIGN KEY (p) REFERENCES person (id) ON DELETE CASCADE);
    CREATE TABLE gone (id int);
    CREATE TRIGGER note AFTER DELETE ON post FOR EACH ROW
      INSERT INTO gone VALUES (OLD.id);
    INSERT INTO post VALUES (7, 1), (8, 1), (9, 2);)");
  rig_->Apply({kPersonTarget,
               "post: {table: post, match: {p: subject}, action: delete}"});
  EXPECT_THAT(rig_->Erase("1"), IsVerified());
  EXPECT_EQ(rig_->Values("gone"), "7,8");
}

TEST_F(Mysql, AnAccountThatCannotSeeEveryForeignKeyDeletesNothing) {
  const std::string user = rig_->NewUser();
  rig_->Sql(absl::StrCat(kPersonTable, R"(
    CREATE TABLE gift (id int,
      FOREIGN KEY (id) REFERENCES person (id) ON DELETE CASCADE);
    INSERT INTO gift VALUES (1);
    GRANT SELECT, DELETE ON person TO )",
                         user, ";"));
  rig_->Apply({kPersonTarget}, "", user);
  EXPECT_THAT(rig_->CheckCatalog(), HasSubstr("error privilege"));
  const v1::Case failed = rig_->Erase("1");
  EXPECT_THAT(failed, StopsAs(v1::Case::FAILED, "the whole database"));
  rig_->Sql(
      absl::StrCat("GRANT SELECT ON ", rig_->db().name(), ".* TO ", user, ";"));
  EXPECT_THAT(rig_->Resume(failed), StopsAs(v1::Case::BLOCKED, "gift(id)"));
  EXPECT_EQ(rig_->Values("gift"), "1");
}

TEST_F(Mysql, ATableThatKeepsItsHistoryIsRefused) {
  rig_->Sql("CREATE TABLE person (id int) WITH SYSTEM VERSIONING;");
  rig_->Apply({kPersonTarget});
  EXPECT_THAT(rig_->Erase("1"), StopsAs(v1::Case::FAILED, "system-versioned"));
}

TEST_F(Mysql, AnIdentifierThatAColumnCannotHoldFailsNoOtherCase) {
  rig_->Sql(
      "CREATE TABLE person (id varchar(9) CHARACTER SET latin1);"
      "INSERT INTO person VALUES ('?'), ('é');");
  rig_->Apply({kPersonTarget});
  const std::vector<v1::Case> cases = rig_->EraseAll({"é", "語"});
  EXPECT_THAT(cases[0], IsVerified());
  EXPECT_THAT(cases[1], StopsAs(v1::Case::BLOCKED, "no row was found"));
  EXPECT_EQ(rig_->Values("person"), "?");
}

TEST_P(EverySql, TheSecondReadSeesARowThatCameAfterTheFirst) {
  rig_->Sql(kPersonTable);
  rig_->Apply({kPersonTarget}, ", settle: 1m");
  const v1::Case settling = rig_->Erase("1");
  EXPECT_THAT(settling, StopsAs(v1::Case::WAITING_RETRY, "read again"));
  rig_->Sql("INSERT INTO person VALUES (1);");
  EXPECT_THAT(rig_->Await(settling), IsVerified());
  EXPECT_EQ(rig_->Values("person"), "2,3");
}

constexpr char kTelltaleRow[] = R"(
  PRAGMA secure_delete = OFF;
  CREATE TABLE person (id int PRIMARY KEY, note text UNIQUE);
  INSERT INTO person VALUES (1, 'telltale' || hex(zeroblob(5000))), (2, 'x');)";

bool SqliteFilesHold(const std::string& path, const std::string& bytes) {
  return AnyFileContains(path, bytes) ||
         (std::filesystem::exists(path + "-wal") &&
          AnyFileContains(path + "-wal", bytes));
}

TEST_F(Sqlite, FreedPagesAreOverwritten) {
  rig_->Sql(kTelltaleRow);
  rig_->Apply({kPersonTarget});
  ASSERT_TRUE(SqliteFilesHold(rig_->db().location(), "telltale"));
  EXPECT_THAT(rig_->Erase("1"), IsVerified());
  EXPECT_FALSE(SqliteFilesHold(rig_->db().location(), "telltale"));
}

TEST_F(Sqlite, AReaderThatKeepsOldPagesInTheLogDelaysVerification) {
  const std::string path = rig_->db().location();
  const std::string release = rig_->folder() / "release";
  Program reader({FindServerProgram("sqlite3"), path}, {},
                 rig_->folder().path(),
                 absl::StrCat("PRAGMA journal_mode = WAL;", kTelltaleRow,
                              "\nBEGIN; SELECT count(*) FROM person;\n",
                              ".shell touch reading; until test -e release -o "
                              "! -e reading; do sleep 0.05; done\n"));
  ASSERT_TRUE(Eventually(
      [&] { return std::filesystem::exists(rig_->folder() / "reading"); }));
  rig_->Apply({kPersonTarget});
  const v1::Case waiting = rig_->Erase("1");
  EXPECT_THAT(waiting, StopsAs(v1::Case::WAITING_RETRY, "write-ahead log"));
  EXPECT_TRUE(SqliteFilesHold(path, "telltale"));
  WriteFile(release, "");
  EXPECT_THAT(rig_->Await(waiting), IsVerified());
  EXPECT_FALSE(SqliteFilesHold(path, "telltale"));
}

TEST_F(Sqlite, AMissingFileIsAnErrorAndIsNotCreated) {
  rig_->Apply({kPersonTarget});
  std::filesystem::remove(rig_->db().location());
  EXPECT_THAT(rig_->Erase("1"), StopsAs(v1::Case::FAILED, "there is no file"));
  EXPECT_FALSE(std::filesystem::exists(rig_->db().location()));
}

}  // namespace
}  // namespace keyshred::test
