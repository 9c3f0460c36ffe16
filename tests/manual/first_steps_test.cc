// A new user's mistakes each get a message that says what to do.

#include <filesystem>

#include "absl/strings/str_split.h"
#include "tests/harness/test_server.h"
#include "tests/support/sql_servers.h"

namespace keyshred::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Usage, AMistakeNamesWhatTheCommandTakes) {
  const TestMachine machine;
  EXPECT_THAT(machine.Run({"erase", "5"}),
              ExitsWith(2, "such as --subject ID"));
  EXPECT_THAT(machine.Run({"verify", "a", "b", "--key", "k"}),
              ExitsWith(2, "quote a value"));
  EXPECT_THAT(machine.Run({"verify", "receipt"}),
              ExitsWith(2, "which `init` and `status` print"));
  EXPECT_THAT(machine.Run({"manifest", "apply", "m"}),
              ExitsWith(2, "--store NAME=LOCATION  A store of the catalog"));
  EXPECT_THAT(machine.Run({"manifest", "apply", "m", "--store", "a.db"}),
              ExitsWith(2, "name in the catalog"));
  EXPECT_THAT(machine.Run({"help", "case", "show"}).out,
              HasSubstr("Usage: keyshred case show"));
}

class FirstErasure : public testing::Test {
 protected:
  FirstErasure() {
    db_.Run(R"(
      CREATE TABLE users (id integer PRIMARY KEY, email text UNIQUE);
      CREATE TABLE orders (user_id integer REFERENCES users (id));
      CREATE TABLE newsletter (email text);
      INSERT INTO users VALUES (1, 'ann@example.com');)");
  }

  Outcome ApplyDraft() {
    EXPECT_THAT(
        vault_.Run({"catalog", "discover", db_.location(), "-o", "c.yaml"}),
        ExitsWith(0, "`keyshred catalog check c.yaml`"));
    return vault_.Run({"catalog", "apply", "c.yaml"});
  }

  TestDatabase db_{"sqlite"};
  TestServer vault_;
};

TEST_F(FirstErasure, WithoutACatalogSaysThatNoStoreIsSearched) {
  EXPECT_THAT(vault_.Run({"erase", "--subject", "1", "--dry-run"}).out,
              HasSubstr("`keyshred catalog discover`"));
  vault_.Run({"encrypt", "--subject", "1"}, {"hello"});
  EXPECT_THAT(vault_.Run({"erase", "--subject", "1", "--wait", "--yes"}).out,
              HasSubstr("there was no catalog"));
}

TEST_F(FirstErasure, ApplyingADraftShowsWhatItLeavesOut) {
  EXPECT_THAT(ApplyDraft(), ExitsWith(0, "'newsletter' is neither a target"));
  const Words parts =
      absl::StrSplit(vault_.Run({"catalog", "check"}).out, "orders(user_id)");
  EXPECT_EQ(parts.size(), 2) << "one missing index is one warning";
  db_.Run("DROP TABLE newsletter;");
  EXPECT_EQ(vault_.Run({"catalog", "apply", "c.yaml"}).err, "");
}

TEST_F(FirstErasure, ACaseThatIsNotDoneNamesTheNextCommand) {
  ApplyDraft();
  EXPECT_THAT(
      vault_.Run({"erase", "--subject", "ann@example.com", "--dry-run"}).out,
      HasSubstr("--identity email="));
  EXPECT_THAT(vault_.Run({"erase", "--subject", "9", "--wait", "--yes"}),
              ExitsWith(7, "`keyshred case approve 0"));
  EXPECT_THAT(vault_.Run({"erase", "--subject", "1", "--yes"}),
              ExitsWith(0, "`keyshred case show --wait 0"));
  EXPECT_THAT(vault_.Run({"case", "show", "01a2"}),
              ExitsWith(2, "`keyshred case list`"));
}

TEST_F(FirstErasure, AWrongPathOrBackupSetIsNamed) {
  EXPECT_THAT(vault_.Run({"catalog", "discover", "sqlite://" + db_.location()}),
              ExitsWith(2, "as a path"));
  ApplyDraft();
  EXPECT_THAT(vault_.Run({"backup", "register", "--set", "daily"}),
              ExitsWith(2, "{daily: {store: sqlite, keep:"));
  vault_.Json({"manifest", "export", "--taken-at", "2020-01-01", "-o", "m"});
  EXPECT_THAT(vault_.Run({"manifest", "apply", "m", "--store", "sqlite=typo"}),
              ExitsWith(1, "there is no file /"));
}

TEST(FirstPostgres, EachWayToMissThePasswordSaysHowToGiveIt) {
  SKIP_WITHOUT_SQL_SERVER("postgres");
  const TestDatabase db("postgres");
  db.Run(R"(CREATE ROLE newcomer LOGIN SUPERUSER PASSWORD 'hunter2';
            CREATE TABLE users (id int PRIMARY KEY, email text);)");
  const std::string url = db.location("newcomer");
  const TestServer vault;
  EXPECT_THAT(vault.Run({"catalog", "discover", url}),
              ExitsWith(1, "--password-file or --password-env"));
  const Outcome unset =
      vault.Run({"catalog", "discover", url, "--password-env", "hunter2"});
  EXPECT_THAT(unset, ExitsWith(2, "the name of a variable"));
  EXPECT_THAT(unset.err, Not(HasSubstr("hunter2")));

  vault.Json({"catalog", "discover", url, "--password-env", "PW", "-o", "env"},
             {.environment = {{"PW", "hunter2"}}});
  EXPECT_THAT(vault.Run({"catalog", "check", "env"}).out,
              HasSubstr("restart the server"));
  EXPECT_THAT(vault.Run({"serve"}), ExitsWith(1, "`keyshred stop`"));

  WriteFile(vault.folder() / "pw", "hunter2\n");
  vault.Json(
      {"catalog", "discover", url, "--password-file", "pw", "-o", "file"});
  EXPECT_THAT(vault.Run({"catalog", "check", "file"}), Succeeds());
  EXPECT_THAT(
      vault.Run({"catalog", "discover", url + "x", "--password-file", "pw"}),
      ExitsWith(1, "no such database"));
}

TEST(FirstRecovery, EachDeadEndNamesTheWayOut) {
  TestServer vault;
  vault.Json({"vault", "backup", "-o", "backup", "--recovery-key", "key"});
  vault.Stop();
  std::filesystem::remove_all(vault.data_dir());
  EXPECT_THAT(vault.Run({"status"}), ExitsWith(6, "`keyshred vault restore`"));
  EXPECT_THAT(
      vault.Run({"vault", "restore", "--dir", "other"}),
      ExitsWith(1, "below " + vault.folder() / "home/.local/state/keyshred"));
  EXPECT_THAT(
      TestMachine().Run({"vault", "restore", vault.folder() / "backup"}),
      ExitsWith(1, "pass --recovery-key"));
}

TEST(FirstRecovery, InitInItsPlaceAsksOrSaysHowToGetTheLostVaultBack) {
  TestServer vault;
  const std::string sealed =
      vault.Run({"encrypt", "--subject", "5"}, {"hello"}).out;
  vault.Stop();
  std::filesystem::remove_all(vault.data_dir());
  vault.environment()["PROGRAM"] = KeyshredProgram();
  const auto shell = [&](const std::string& command, const std::string& input) {
    return Program({"/bin/sh", "-c",
                    "keyshred() { \"$PROGRAM\" \"$@\"; }\n" + command},
                   vault.environment(), vault.folder().path(), input)
        .Wait();
  };
  // `script` gives it a terminal.
  EXPECT_THAT(shell("script -qc '\"$PROGRAM\" init' /dev/null", "n\n").out,
              HasSubstr("`keyshred vault restore` brings it back"));
  EXPECT_FALSE(std::filesystem::exists(vault.data_dir()));

  EXPECT_THAT(vault.Init(),
              ExitsWith(0, "Another vault was in this directory"));
  const Outcome wrong = vault.Run({"vault", "restore"});
  EXPECT_THAT(wrong.out, Not(HasSubstr("Nothing is lost")));
  ASSERT_THAT(wrong, ExitsWith(0, "mkdir"));
  EXPECT_THAT(shell(wrong.err.substr(wrong.err.find("mkdir")), "").out,
              HasSubstr("Restored 1 key"));
  EXPECT_THAT(vault.Run({"vault", "restore"}).out,
              HasSubstr("Nothing is lost"));

  const Words quoted = absl::StrSplit(wrong.err, '\'');
  vault.environment()["KEYSHRED_DIR"] = quoted.at(1);
  ASSERT_TRUE(vault.Start().ok());
  EXPECT_EQ(vault.Run({"decrypt"}, {sealed}).out, "hello");
}

}  // namespace
}  // namespace keyshred::test
