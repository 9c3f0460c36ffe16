// `catalog discover` and `catalog check`.

#include "absl/strings/str_cat.h"
#include "shredder/catalog/draft.h"
#include "tests/stores/rig.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST_P(EverySql, ADraftErasesTheSubjectAndNobodyElse) {
  rig_->Sql(R"(
    CREATE TABLE addresses (id int PRIMARY KEY, street varchar(9));
    CREATE TABLE users (id int PRIMARY KEY, email varchar(40) NOT NULL UNIQUE,
      home int, invited_by int, FOREIGN KEY (home) REFERENCES addresses (id),
      FOREIGN KEY (invited_by) REFERENCES users (id));
    CREATE TABLE "my: #orders" (who int, n int, PRIMARY KEY (who, n),
      FOREIGN KEY (who) REFERENCES users (id));
    CREATE TABLE items (id int PRIMARY KEY, who int, n int,
      FOREIGN KEY (who, n) REFERENCES "my: #orders" (who, n));
    CREATE TABLE logins (id int, user_id int);
    CREATE TABLE products (id int, name varchar(9));
    CREATE TABLE newsletter (email varchar(40));
    INSERT INTO addresses VALUES (1, 'a'), (2, 'b');
    INSERT INTO users VALUES (1, 'telltale@x.org', 1, NULL), (2, 'b@x', 2, 1);
    INSERT INTO "my: #orders" VALUES (1, 1), (2, 1);
    INSERT INTO items VALUES (1, 1, 1), (2, 2, 1);
    INSERT INTO logins VALUES (1, 1), (2, 2);)");
  const std::string draft = Must(shredder::DraftCatalog(
      {.location = rig_->db().location(), .owner = "dba"}));
  SCOPED_TRACE(draft);
  EXPECT_THAT(draft, AllOf(HasSubstr("email: \"erased-{random}\""),
                           HasSubstr("# newsletter: {store:"),
                           Not(HasSubstr("telltale"))));
  rig_->ApplyCatalog(draft);
  EXPECT_THAT(rig_->CheckCatalog(),
              AllOf(HasSubstr("'newsletter' is neither a target nor ignored; "
                              "likely personal: email"),
                    Not(HasSubstr("products")), Not(HasSubstr("drift"))));
  EXPECT_THAT(rig_->Erase("1"), IsVerified());
  EXPECT_EQ(rig_->Values("users", "id, invited_by"), "2\tNULL");
  for (const char* table : {"addresses", "items", "logins"}) {
    EXPECT_EQ(rig_->Values(table), "2") << table;
  }
}

TEST_F(Sqlite, ADraftAsksWhichTableHoldsSubjects) {
  rig_->Sql(
      "CREATE TABLE riders (tenant_id, id, PRIMARY KEY (tenant_id, id));");
  shredder::DraftRequest request = {.location = rig_->db().location()};
  EXPECT_THAT(DraftCatalog(request),
              FailsWith(absl::StatusCode::kInvalidArgument, "--subjects"));
  request.hint = "rider";
  EXPECT_THAT(DraftCatalog(request),
              FailsWith(absl::StatusCode::kInvalidArgument, "mean 'riders'"));
  request.hint = "riders";
  EXPECT_THAT(Must(DraftCatalog(request)),
              HasSubstr("match: {tenant_id: tenant, id: subject}"));
}

TEST_F(Postgres, ADraftHoldsNoPassword) {
  rig_->Sql(kPersonTable);
  EXPECT_THAT(
      Must(shredder::DraftCatalog(
          {.location = rig_->db().location(rig_->NewUser() + ":open%20sesame"),
           .hint = "person"})),
      AllOf(HasSubstr("location_env: POSTGRES_URL"), Not(HasSubstr("sesame"))));
}

TEST_P(EverySql, CheckSaysNothingOfACatalogThatFits) {
  rig_->Sql(absl::StrCat(kPersonTable, "CREATE TABLE product (id int);",
                         "CREATE VIEW everyone AS SELECT id FROM person;"));
  rig_->Apply({kPersonTarget}, ", ignore: {product: no people}");
  EXPECT_EQ(rig_->CheckCatalog(), "");
  EXPECT_EQ(rig_->Values("person"), "1,2,3");
}

TEST_P(EverySql, CheckFindsEachKindOfGapWithItsLine) {
  rig_->Sql(absl::StrCat(kPersonTable, R"(
    CREATE TABLE review (p int, email varchar(9), phone varchar(9));
    CREATE TABLE gift (p int, FOREIGN KEY (p) REFERENCES person (id));)"));
  rig_->Apply(
      {kPersonTarget,
       ("review: {table: review, match: {p: subject}, action: anonymize, "
        "set: {email: null}}"),
       "mail: {table: review, match: {email: email}, action: delete}",
       "moved: {table: review, match: {person: subject}, action: delete}",
       "lost: {table: reviews, match: {p: subject}, action: delete}"},
      ", ignore: {old: gone}");
  const std::string findings = rig_->CheckCatalog();
  for (const char* finding :
       {"warning drift c.yaml:2: in 'ignore': the database has no table 'old'",
        "error uncovered c.yaml:2: 'gift'",
        "warning referenced c.yaml:4: gift(p)",
        "warning unindexed c.yaml:5: review(p) has no index",
        "warning leftover c.yaml:5: anonymizing leaves review(phone)",
        "error unreachable c.yaml:6: ",
        "error drift c.yaml:7: 'review' has no column 'person'",
        "error drift c.yaml:8: the database has no table 'reviews'"}) {
    EXPECT_THAT(findings, HasSubstr(finding));
  }
}

TEST_F(Sqlite, CheckFindsCyclesAndMissingOwners) {
  rig_->Sql(
      "CREATE TABLE a (id INTEGER PRIMARY KEY REFERENCES b);"
      "CREATE TABLE b (id INTEGER PRIMARY KEY REFERENCES a);");
  rig_->ApplyCatalog(absl::StrCat(
      "stores: {db: {kind: sqlite, location: ", rig_->db().location(), R"(}}
targets:
  a: {store: db, table: a, match: {id: subject}, action: delete}
  b: {store: db, table: b, match: {id: subject}, action: delete})"));
  EXPECT_THAT(rig_->CheckCatalog(),
              AllOf(HasSubstr("warning owner c.yaml:1"),
                    HasSubstr("warning cycle c.yaml:3: a, b wait")));
}

void ExpectMissingPrivilegesToShow(SqlRig& rig, const std::string& readable) {
  const std::string user = rig.NewUser();
  rig.Sql(absl::StrCat("CREATE TABLE person (id int PRIMARY KEY, note text);",
                       "INSERT INTO person VALUES (1, 'a');",
                       "GRANT SELECT ON ", readable, " TO ", user, ";"));
  rig.Apply({"person: {table: person, match: {id: subject}, action: delete, "
             "if_referenced: {set: {note: null}}}"},
            "", user);
  EXPECT_THAT(rig.CheckCatalog(),
              AllOf(HasSubstr("privilege c.yaml:4: cannot delete from"),
                    HasSubstr("privilege c.yaml:4: cannot update")));
  const v1::Case failed = rig.Erase("1");
  EXPECT_THAT(failed, StopsAs(v1::Case::FAILED, "lacks a privilege"));
  rig.Sql("GRANT UPDATE, DELETE ON person TO " + user + ";");
  EXPECT_EQ(rig.CheckCatalog(), "");
  EXPECT_THAT(rig.Resume(failed), IsVerified());
  WriteFile(rig.folder() / "password", "wrong");
  EXPECT_THAT(rig.CheckCatalog(), HasSubstr("password is"));
}

TEST_F(Postgres, MissingPrivilegesShow) {
  ExpectMissingPrivilegesToShow(*rig_, "person");
}

TEST_F(Mysql, MissingPrivilegesShow) {
  ExpectMissingPrivilegesToShow(*rig_, rig_->db().name() + ".*");
}

}  // namespace
}  // namespace keyshred::test
