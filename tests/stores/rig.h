// A real vault and coordinator, run on the test's thread with a fake clock.

#ifndef KEYSHRED_TESTS_STORES_RIG_H_
#define KEYSHRED_TESTS_STORES_RIG_H_

#include <gmock/gmock.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "keyshred/v1/erasure.pb.h"
#include "shredder/cases/coordinator.h"
#include "shredder/catalog.h"
#include "tests/support/fake_clock.h"
#include "tests/support/sql_servers.h"
#include "tests/support/test_vault.h"

namespace keyshred::test {

MATCHER(IsVerified, "") { return arg.state() == v1::Case::VERIFIED; }

// `text` is part of what the case says is in its way.
MATCHER_P2(StopsAs, state, text, "") {
  return arg.state() == state &&
         absl::StrContains(arg.obstacle().detail(), text);
}

// The case's exceptions in stores, as in "rental: 1 referenced by ...", a line
// each.
std::string ExceptionsOf(const v1::Case& view);

class Rig {
 public:
  Rig() : vault_(clock_), coordinator_(*vault_) {}

  // Relative paths start at folder().
  void ApplyCatalog(const std::string& yaml);
  shredder::Catalog ParsedCatalog() const;
  const TempDir& folder() const { return folder_; }

  // These do all the work that is due, and then look at the cases.
  std::vector<v1::Case> Erase(const v1::EraseRequest& request);
  std::vector<v1::Case> EraseAll(const std::vector<std::string>& subjects);
  v1::Case Erase(const std::string& subject, const std::string& kind = "",
                 const std::string& tenant = "");
  v1::Case EraseByEmail(const std::string& address);
  v1::Case Resume(const v1::Case& earlier);
  v1::Case After(absl::Duration time, const v1::Case& earlier);
  // Lets time pass until the case no longer waits for a retry.
  v1::Case Await(v1::Case view);

  // In the text form, under the subject's default key.
  std::string Encrypt(const std::string& subject, const std::string& plaintext,
                      const std::string& context);

  // The findings, as in "error drift c.yaml:7: MESSAGE", a line each.
  std::string CheckCatalog() const;

 private:
  TempDir folder_;
  std::string yaml_;
  FakeClock clock_;
  TestVault vault_;
  shredder::Coordinator coordinator_;
};

// A rig with one database, the store "db".
class SqlRig : public Rig {
 public:
  explicit SqlRig(const std::string& kind) : db_(kind) {}

  TestDatabase& db() { return db_; }
  std::string Sql(const std::string& script) const { return db_.Run(script); }
  // The values in a column, sorted, with commas between them.
  std::string Values(const std::string& table,
                     const std::string& column = "id") const;

  // Each target is like "name: {table: ...}". `store` is more keys of the
  // store's, each after a comma. The identity "email" is declared, and so is
  // the kind "employee".
  void Apply(const std::vector<std::string>& targets,
             const std::string& store = "", const std::string& user = "");

  // Creates a user with a password and no privileges, and returns its name.
  std::string NewUser() const;

 private:
  TestDatabase db_;
};

class SqlTest : public testing::Test {
 protected:
  // Skips the test if the server is not installed.
  void Use(const std::string& kind);

  std::optional<SqlRig> rig_;
};

class EverySql : public SqlTest,
                 public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { Use(GetParam()); }
};

class Postgres : public SqlTest {
 protected:
  void SetUp() override { Use("postgres"); }
};

class Mysql : public SqlTest {
 protected:
  void SetUp() override { Use("mysql"); }
};

class Sqlite : public SqlTest {
 protected:
  void SetUp() override { Use("sqlite"); }
};

// The target of most tests, for the table person(id).
inline constexpr char kPersonTarget[] =
    "person: {table: person, match: {id: subject}, action: delete}";
inline constexpr char kPersonTable[] =
    "CREATE TABLE person (id int PRIMARY KEY);"
    "INSERT INTO person VALUES (1), (2), (3);";

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_STORES_RIG_H_
