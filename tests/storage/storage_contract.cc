#include "tests/storage/storage_contract.h"

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/support/matchers.h"
#include "tests/support/sim_storage.h"

namespace keyshred::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

TEST_P(StorageContract, TellsAnEmptyValueFromAMissingKey) {
  ASSERT_OK(storage_->Commit({{"empty", ""}, {"never there", std::nullopt}}));
  const auto snapshot = Must(storage_->Read());
  EXPECT_EQ(Must(snapshot->Get("empty")), "");
  EXPECT_EQ(Must(snapshot->Get("never there")), std::nullopt);
}

TEST_P(StorageContract, ScansInUnsignedByteOrderFromAnyKey) {
  const std::string with_zero("a\0", 2);
  ASSERT_OK(storage_->Commit(
      {{"\xff", "4"}, {"b", "3"}, {with_zero, "2"}, {"a", "1"}}));
  const auto snapshot = Must(storage_->Read());
  const auto values_from = [&](absl::string_view first, size_t limit) {
    std::string values;
    Must(snapshot->Scan(first, [&](absl::string_view, absl::string_view value) {
      absl::StrAppend(&values, value);
      return values.size() < limit;
    }));
    return values;
  };
  EXPECT_EQ(values_from("", 9), "1234");
  EXPECT_EQ(values_from(with_zero, 9), "234");
  EXPECT_EQ(values_from("aa", 9), "34");
  EXPECT_EQ(values_from("", 2), "12");
  EXPECT_EQ(values_from(std::string(256, '\xff'), 9), "");
}

TEST_P(StorageContract, AVisitorMayReadAndItsErrorEndsTheScan) {
  ASSERT_OK(storage_->Commit({{"a", "b"}, {"b", "found"}}));
  const auto snapshot = Must(storage_->Read());
  const absl::Status status =
      snapshot->Scan("", [&](absl::string_view, absl::string_view value) {
        std::string inner;
        Must(snapshot->Scan(value, [&](absl::string_view key, auto) {
          inner = std::string(Must(snapshot->Get(key)).value_or(""));
          return false;
        }));
        return absl::StatusOr<bool>(absl::AbortedError(inner));
      });
  EXPECT_EQ(status, absl::AbortedError("found"));
}

TEST_P(StorageContract, ABatchWithABadKeyChangesNothing) {
  ASSERT_OK(storage_->Commit({{std::string(255, 'k'), "longest"}}));
  for (const std::string& bad : {std::string(), std::string(256, 'k')}) {
    EXPECT_THAT(storage_->Commit({{"a", "1"}, {bad, "2"}}),
                FailsWith(absl::StatusCode::kInvalidArgument, "255 bytes"));
  }
  EXPECT_THAT(ContentsOf(*storage_),
              ElementsAre(Pair(std::string(255, 'k'), "longest")));
}

TEST_P(StorageContract, MatchesAMapThroughCommitsClearingAndReopening) {
  Dice dice(1);
  SimStorage::Contents model;
  for (int round = 0; round < 60; ++round) {
    keystore::Batch batch;
    for (uint64_t left = dice.Below(60); left > 0; --left) {
      std::optional<std::string>& value = batch[absl::StrCat(dice.Below(200))];
      if (!dice.OneIn(3)) value.emplace(dice.Below(9000), 'a' + round % 26);
    }
    ASSERT_OK(storage_->Commit(batch));
    ApplyBatch(batch, model);
    if (round == 30) {
      ASSERT_OK(storage_->Clear());
      model.clear();
    }
    if (dice.OneIn(4)) {
      ASSERT_OK(storage_->Sync());
      Reopen();
    }
    ASSERT_TRUE(ContentsOf(*storage_) == model) << "round " << round;
  }
}

TEST_P(StorageContract, ASnapshotKeepsItsViewWhileAnotherThreadCommits) {
  ASSERT_OK(storage_->Commit({{"a", "old"}}));
  const auto snapshot = Must(storage_->Read());
  const auto view = Must(snapshot->Get("a"));
  std::thread([&] {
    for (int i = 0; i < 3; ++i) {
      EXPECT_OK(storage_->Commit({{"a", "new"}, {"b", "new"}}));
    }
  }).join();
  EXPECT_EQ(view, "old");
  EXPECT_EQ(Must(snapshot->Get("b")), std::nullopt);
}

TEST_P(StorageContract, ReadersSeeOnlyWholeBatchesWhileItGrows) {
  std::atomic<bool> done = false;
  const auto read = [&] {
    while (!done) {
      const auto snapshot = Must(storage_->Read());
      ASSERT_EQ(Must(snapshot->Get("first")), Must(snapshot->Get("last")));
      std::this_thread::yield();
    }
  };
  std::thread one(read);
  std::thread two(read);
  for (int i = 0; i < 32; ++i) {
    const std::string number = absl::StrCat(i);
    EXPECT_OK(storage_->Commit({{"first", number},
                                {"g" + number, std::string(300'000, 'x')},
                                {"last", number}}));
  }
  done = true;
  one.join();
  two.join();
  Reopen();
  EXPECT_EQ(ContentsOf(*storage_).size(), 34);
}

TEST_P(StorageContract, ScansAndPrefetchesThousandsOfKeys) {
  keystore::Batch batch;
  std::vector<std::string> keys = {"missing"};
  for (int i = 0; i < 9000; ++i) {
    batch[keys.emplace_back(absl::StrCat(i))] = absl::StrCat("of ", i);
  }
  ASSERT_OK(storage_->Commit(batch));
  SimStorage::Contents model;
  ApplyBatch(batch, model);
  EXPECT_TRUE(ContentsOf(*storage_) == model);
  const auto snapshot = Must(storage_->Read());
  snapshot->Prefetch([&] { return keys; });
  for (const std::string& key : keys) {
    ASSERT_EQ(Must(snapshot->Get(key)), batch[key]);
  }
}

TEST_P(StorageContract, StartsEmpty) {
  EXPECT_THAT(ContentsOf(*storage_), IsEmpty());
}

}  // namespace
}  // namespace keyshred::test
