// Whatever happens between two turns of a case, its result is true.

#include <set>

#include "absl/strings/substitute.h"
#include "shredder/cases/holds.h"
#include "shredder/cases/steering.h"
#include "shredder/tenants/any_case.h"
#include "tests/cases/shop.h"

namespace keyshred::test {
namespace {

using InterferenceTest = CoordinatorTest;

TEST_F(InterferenceTest, ACrashLosesNothing) {
  AtEachTurn([&](int customer, const std::string& id) {
    CrashAndRestart();
    const v1::Case view = Finish(id, absl::Minutes(1));
    EXPECT_THAT(view, IsVerified());
    EXPECT_EQ(view.destroyed_keys_size(), 1);
    EXPECT_EQ(shop_.RowsOf(customer), 0);
    EXPECT_THAT(UseKey(customer), HasReason(Reason::kErased));
  });
}

TEST_F(InterferenceTest, NoKeyIsReportedDestroyedWhileAnOldLeaseMayRun) {
  Must(UseKey(1));
  const std::string id = Accept(1);
  CrashAndRestart();
  const v1::Case waiting = Finish(id);
  EXPECT_EQ(waiting.state(), v1::Case::RUNNING);
  EXPECT_EQ(waiting.destroyed_keys_size(), 0);
  EXPECT_THAT(Finish(id, absl::Minutes(1)), IsVerified());
}

TEST_F(InterferenceTest, RowsInsertedBeforeTheLastDeleteGoToo) {
  int inserted = 0;
  AtEachTurn([&](int customer, const std::string& id) {
    if (shop_.RowsOf(customer) > 0) {
      ++inserted;
      shop_.Run(absl::Substitute(
          "INSERT OR IGNORE INTO customer VALUES ($0, 'c$0@example.com');"
          "INSERT INTO invoice VALUES ($02, $0, '2030-01-01');"
          "INSERT INTO line VALUES ($02, $02);"
          "INSERT INTO review VALUES (1000, 'c$0@example.com');",
          customer));
    }
    EXPECT_THAT(Finish(id), IsVerified());
    EXPECT_EQ(shop_.RowsOf(customer), 0);
  });
  EXPECT_GT(inserted, 3);
}

TEST_F(InterferenceTest, ARepeatedRequestGetsTheSameCase) {
  AtEachTurn([&](int customer, const std::string& id) {
    EXPECT_EQ(Accept(customer), id);
    const v1::Case view = Finish(id);
    EXPECT_THAT(view, IsVerified());
    EXPECT_EQ(TaskOf(view, "invoice").erased(), 2);
    EXPECT_EQ(Accept(customer), id);
    EXPECT_EQ(Finish(id).ledger_entries_size(), view.ledger_entries_size());
  });
}

TEST_F(InterferenceTest, AStaleAttemptDoesNotCloseACaseThatGainedAnIdentifier) {
  AtEachTurn([&](int customer, const std::string& id) {
    shop_.Run("INSERT INTO review VALUES (1000, 'old@example.com')");
    v1::EraseRequest request = RequestFor(customer);
    v1::Identifier& more = *request.mutable_requests(0)->add_identifiers();
    more.set_identity("email");
    more.set_value("Old@Example.com");
    EXPECT_EQ(Accept(request), id);
    const v1::Case view = Finish(id);
    EXPECT_THAT(view, IsVerified());
    EXPECT_EQ(TaskOf(view, "review").erased(), 2);
    EXPECT_EQ(shop_.Run("SELECT * FROM review WHERE id = 1000"), "");
    EXPECT_EQ(shop_.RowsOf(customer), 0);
  });
}

TEST_F(InterferenceTest, ACancelKeepsEverythingOrIsRefused) {
  std::set<bool> outcomes;
  AtEachTurn([&](int customer, const std::string& id) {
    v1::CaseRequest request;
    request.set_case_(id);
    const absl::Status status =
        shredder::CancelCase(*coordinator_, "test", request);
    outcomes.insert(status.ok());
    const v1::Case view = Finish(id);
    if (status.ok()) {
      EXPECT_EQ(view.state(), v1::Case::CANCELLED);
      EXPECT_EQ(shop_.RowsOf(customer), ShopFile::kRowsOfCustomer);
      EXPECT_OK(UseKey(customer));
    } else {
      EXPECT_THAT(status, FailsWith(absl::StatusCode::kFailedPrecondition,
                                    "point of no return"));
      EXPECT_THAT(view, IsVerified());
    }
  });
  EXPECT_EQ(outcomes.size(), 2);
}

TEST_F(InterferenceTest, NothingGoesOnceAHoldIsPlaced) {
  AtEachTurn([&](int customer, const std::string& id) {
    const std::string hold = Hold(customer, "");
    const int rows = shop_.RowsOf(customer);
    EXPECT_THAT(Finish(id),
                StandsAt(v1::Case::BLOCKED, v1::Obstacle::LEGAL_HOLD));
    EXPECT_EQ(shop_.RowsOf(customer), rows);
    Must(shredder::ReleaseHold(*coordinator_, "test", hold));
    EXPECT_THAT(Finish(id), IsVerified());
    EXPECT_EQ(shop_.RowsOf(customer), 0);
  });
}

TEST_F(InterferenceTest, NothingGoesDuringAPause) {
  AtEachTurn([&](int customer, const std::string& id) {
    Must(shredder::PauseErasures(*coordinator_, "test", true));
    const int rows = shop_.RowsOf(customer);
    EXPECT_EQ(Finish(id).obstacle().cause(), v1::Obstacle::PAUSED);
    EXPECT_EQ(shop_.RowsOf(customer), rows);
    Must(shredder::PauseErasures(*coordinator_, "test", false));
    EXPECT_THAT(Finish(id), IsVerified());
    EXPECT_EQ(shop_.RowsOf(customer), 0);
  });
}

TEST_F(InterferenceTest, EditingTheCatalogDoesNotMoveACase) {
  ShopFile other(vault_.dir() / "other.sqlite", kCustomers);
  const std::string before = other.Dump();
  AtEachTurn([&](int customer, const std::string& id) {
    const uint32_t version = View(id).catalog_version();
    Apply(other.Catalog());
    CrashAndRestart();
    const v1::Case view = Finish(id, absl::Minutes(1));
    EXPECT_THAT(view, IsVerified());
    EXPECT_EQ(view.catalog_version(), version);
    EXPECT_EQ(shop_.RowsOf(customer), 0);
    Apply(shop_.Catalog());
  });
  EXPECT_EQ(other.Dump(), before);
}

}  // namespace
}  // namespace keyshred::test
