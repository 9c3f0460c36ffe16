#include "tests/cluster/history.h"

#include <gmock/gmock.h>

#include "crypto/merkle.h"
#include "keyshred/errors.h"

namespace keyshred::test {
namespace {

// Ann stays, and Bob's erasure is asked for at 10 s and reported at 20 s.
class PlantedViolation : public testing::Test {
 protected:
  PlantedViolation() {
    AddUse("ann", "a", 1);
    AddUse("ann", "a", 2, Error(Reason::kUnreachable, ""));
    AddUse("ann", "a", 30).warm = true;
    AddUse("bob", "b", 1);
    AddUse("bob", "b", 9.5, Error(Reason::kFrozen, ""));
    AddUse("bob", "b", 19.5);
    AddUse("bob", "b", 30, Error(Reason::kErased, ""));
    history_.asked = {{"bob", absl::Seconds(10)}};
    history_.reports = {{"bob", "case", absl::Seconds(11)},
                        {"bob", "case", absl::Seconds(25), {"b"}},
                        {"bob", "case", absl::Seconds(20), {"b"}}};
    const auto& leaves = history_.ledger_leaves = {
        crypto::LeafHash("0"), crypto::LeafHash("1"), crypto::LeafHash("2")};
    const Digest two = crypto::NodeHash(leaves[0], leaves[1]);
    history_.checkpoints = {{"origin", 2, two},
                            {"origin", 3, crypto::NodeHash(two, leaves[2])}};
    history_.ledger_origin = "origin";
    history_.readable_keys = {"a"};
    history_.verified_cases = {"case"};
    history_.subjects_with_rows = {"ann"};
    sound_ = history_;
  }

  // It takes a second.
  History::Use& AddUse(const std::string& subject, const std::string& key,
                       double begin, const absl::Status& status = {}) {
    return history_.uses.emplace_back(
        History::Use{"caller", subject, key, absl::Seconds(begin),
                     absl::Seconds(begin + 1), status});
  }

  // Also takes the violation out again.
  void ExpectOnly(const std::string& kind) {
    EXPECT_THAT(Violations(std::exchange(history_, sound_)),
                testing::ElementsAre(testing::StartsWith(kind + ":")));
  }

  History history_;
  History sound_;
};

TEST_F(PlantedViolation, NoneIsFoundInASoundHistory) {
  EXPECT_THAT(Violations(history_), testing::IsEmpty());
}

TEST_F(PlantedViolation, ALostKeyIsFound) {
  AddUse("ann", "a", 5, Error(Reason::kUnknownKey, ""));
  ExpectOnly("lost key");
  AddUse("ann", "a", 15, Error(Reason::kErased, ""));
  ExpectOnly("lost key");
  AddUse("bob", "b", 5, Error(Reason::kErased, ""));
  ExpectOnly("lost key");
  history_.readable_keys.clear();
  ExpectOnly("lost key");
}

TEST_F(PlantedViolation, ASecondFirstKeyIsFound) {
  AddUse("ann", "another", 5);
  history_.readable_keys.insert("another");
  ExpectOnly("second first key");
}

TEST_F(PlantedViolation, AUseAfterDestructionIsFound) {
  AddUse("bob", "b", 20.5);
  ExpectOnly("use after destruction");
}

TEST_F(PlantedViolation, ASecondLedgerIsFound) {
  history_.ledger_leaves.back() = crypto::LeafHash("fork");
  ExpectOnly("second ledger");
  history_.ledger_leaves.pop_back();
  ExpectOnly("second ledger");
  history_.checkpoints[0].origin = "another";
  ExpectOnly("second ledger");
}

TEST_F(PlantedViolation, ALostCaseIsFound) {
  history_.verified_cases.clear();
  ExpectOnly("lost case");
  history_.reports[0].case_id = "forgotten";
  ExpectOnly("lost case");
  history_.reports.resize(1);
  ExpectOnly("lost case");
  history_.subjects_with_rows.insert("bob");
  ExpectOnly("lost case");
}

TEST_F(PlantedViolation, AnErrorOfAWarmClientIsFound) {
  AddUse("ann", "a", 5, Error(Reason::kUnreachable, "")).warm = true;
  ExpectOnly("warm error");
}

}  // namespace
}  // namespace keyshred::test
