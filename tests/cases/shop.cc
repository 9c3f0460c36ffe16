#include "tests/cases/shop.h"

#include <sqlite3.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "keystore/keyring.h"
#include "shredder/cases/accept.h"
#include "shredder/cases/holds.h"
#include "shredder/cases/steering.h"
#include "shredder/cases/views.h"
#include "shredder/tenants/any_case.h"
#include "tests/support/cases.h"

namespace keyshred::test {

SqliteFile::SqliteFile(std::string path) : path_(std::move(path)) {
  EXPECT_EQ(sqlite3_open(path_.c_str(), &db_), SQLITE_OK);
  sqlite3_busy_timeout(db_, 60'000);
}

SqliteFile::~SqliteFile() { sqlite3_close(db_); }

std::string SqliteFile::Run(const std::string& sql) {
  std::string rows;
  const auto add = [](void* out, int count, char** values, char**) {
    for (int i = 0; i < count; ++i) {
      absl::StrAppend(static_cast<std::string*>(out),
                      values[i] == nullptr ? "NULL" : values[i],
                      i + 1 < count ? "|" : "\n");
    }
    return 0;
  };
  EXPECT_EQ(sqlite3_exec(db_, sql.c_str(), add, &rows, nullptr), SQLITE_OK)
      << sqlite3_errmsg(db_) << " in " << sql;
  if (!rows.empty()) rows.pop_back();
  return rows;
}

std::string SqliteFile::Dump() {
  std::string dump;
  for (const absl::string_view table :
       absl::StrSplit(Run("SELECT name FROM sqlite_master WHERE type = 'table' "
                          "ORDER BY 1"),
                      '\n')) {
    absl::StrAppend(
        &dump, table, "\n",
        Run(absl::StrCat("SELECT * FROM ", table, " ORDER BY 1, 2")), "\n");
  }
  return dump;
}

ShopFile::ShopFile(std::string path, int customers)
    : SqliteFile(std::move(path)) {
  Run(absl::Substitute(R"(
    BEGIN;
    CREATE TABLE customer (id INTEGER PRIMARY KEY, email TEXT);
    CREATE TABLE invoice (id INTEGER PRIMARY KEY,
      customer INTEGER REFERENCES customer, day TEXT);
    CREATE TABLE line (id INTEGER PRIMARY KEY,
      invoice INTEGER REFERENCES invoice);
    CREATE TABLE review (id INTEGER PRIMARY KEY, email TEXT);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $0)
      INSERT INTO customer SELECT i, 'c' || i || '@example.com' FROM n;
    INSERT INTO invoice SELECT id * 10, id, '2020-01-01' FROM customer;
    INSERT INTO invoice SELECT id * 10 + 1, id, '2029-07-01' FROM customer;
    INSERT INTO line SELECT id, id FROM invoice;
    INSERT INTO review SELECT id, upper(email) FROM customer;
    COMMIT;)",
                       customers));
}

std::string ShopFile::Catalog(const std::string& store) const {
  return absl::Substitute(R"(
identities:
  email: {normalize: email}
stores:
  shop: {kind: sqlite, location: "$0", owner: data@example.com$1}
targets:
  customer:
    {store: shop, table: customer, match: {id: subject}, yields: {email: email},
     action: delete, if_referenced: {set: {email: null}}}
  invoice:
    {store: shop, table: invoice, match: {customer: subject},
     yields: {id: invoice_id}, category: billing, action: delete}
  line:
    {store: shop, table: line, match: {invoice: invoice_id}, category: billing,
     action: delete}
  review: {store: shop, table: review, match: {email: email}, action: delete}
)",
                          path(), store);
}

int ShopFile::RowsOf(int customer) {
  return std::stoi(Run(absl::Substitute(
      "SELECT (SELECT count(*) FROM customer WHERE id = $0)"
      " + (SELECT count(*) FROM invoice WHERE customer = $0)"
      " + (SELECT count(*) FROM line WHERE invoice / 10 = $0)"
      " + (SELECT count(*) FROM review WHERE lower(email) = 'c$0@example.com')",
      customer)));
}

CoordinatorTest::CoordinatorTest()
    : coordinator_(std::make_unique<shredder::Coordinator>(*vault_)) {
  Apply(shop_.Catalog());
}

void CoordinatorTest::Apply(const std::string& catalog) {
  PutCatalog(*vault_, catalog, vault_.dir() / "catalog.yaml");
}

absl::Status CoordinatorTest::UseKey(int customer,
                                     const std::string& category) {
  const std::string subject = absl::StrCat(customer);
  const keystore::KeyName name{.subject = subject, .category = category};
  return Must(keystore::IssueKeys(*vault_, {}, {.current = {&name, 1}}))
      .current[0]
      .status();
}

v1::EraseRequest CoordinatorTest::RequestFor(int customer) {
  v1::EraseRequest request;
  request.add_requests()->mutable_subject()->set_id(absl::StrCat(customer));
  return request;
}

std::string CoordinatorTest::Accept(const v1::EraseRequest& request) {
  return absl::BytesToHexString(
      Must(shredder::AcceptErasures(*coordinator_, "test", request))[0].id());
}

v1::Case CoordinatorTest::View(const std::string& id) {
  return ViewCase(*vault_, id);
}

v1::Case CoordinatorTest::Finish(const std::string& id, absl::Duration time) {
  clock_.Advance(time);
  Must(coordinator_->RunDue());
  return View(id);
}

void CoordinatorTest::Resume(const std::string& id,
                             v1::ResumeCaseRequest request) {
  request.set_case_(id);
  Must(shredder::ResumeCase(*coordinator_, "test", request));
}

std::string CoordinatorTest::Hold(int customer, const std::string& category) {
  v1::PlaceHoldRequest request;
  request.mutable_subject()->set_id(absl::StrCat(customer));
  request.set_category(category);
  request.set_basis("a dispute");
  request.set_owner("legal@example.com");
  request.mutable_review()->set_seconds(
      absl::ToUnixSeconds(clock_.Now() + absl::Hours(24)));
  return Must(shredder::PlaceHold(*coordinator_, "test", request)).hold();
}

void CoordinatorTest::CrashAndRestart() {
  coordinator_.reset();
  vault_.Crash();
  Must(vault_.Start());
  coordinator_ = std::make_unique<shredder::Coordinator>(*vault_);
}

void CoordinatorTest::AtEachTurn(
    absl::FunctionRef<void(int, const std::string&)> interfere) {
  for (int turns = 0; turns + 1 < kCustomers; ++turns) {
    SCOPED_TRACE(absl::StrCat("after ", turns, " turns"));
    const int customer = turns + 1;
    Must(UseKey(customer));
    const std::string id = Accept(customer);
    Must(coordinator_->RunDue(turns));
    if (View(id).state() == v1::Case::VERIFIED) {
      EXPECT_GT(turns, 5);
      return;
    }
    interfere(customer, id);
    EXPECT_EQ(shop_.RowsOf(customer + 1), ShopFile::kRowsOfCustomer);
  }
  ADD_FAILURE() << "an erasure takes more turns than there are customers";
}

const v1::Task& TaskOf(const v1::Case& view, const std::string& target) {
  for (const v1::Task& task : view.tasks()) {
    if (task.target() == target) return task;
  }
  ADD_FAILURE() << "no task for " << target << " in " << view.DebugString();
  return v1::Task::default_instance();
}

}  // namespace keyshred::test
