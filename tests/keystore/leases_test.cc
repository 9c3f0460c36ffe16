#include "keystore/leases.h"

#include "tests/keystore/fixture.h"

namespace keyshred::keystore {
namespace {

class LeasesTest : public KeystoreTest {
 protected:
  LeaseId Grant() {
    return Must(vault_->leases().Grant(
        "client", 1,
        {[this](const Revocation& revocation) {
           pushed_.push_back(revocation);
         },
         [](const LeaseId&, uint64_t, absl::Duration, uint64_t) {}}));
  }
  bool IsSettled() {
    return vault_->leases().IsSettled(vault_->leases().TakeTicket());
  }

  std::vector<Revocation> pushed_;
};

TEST_F(LeasesTest, ADestructionSettlesWhenEveryLeaseHasConfirmed) {
  const SeenKey key = KeyOf("ann");
  const LeaseId first = Grant();
  const LeaseId second = Grant();
  Erase("ann");
  ASSERT_EQ(pushed_.size(), 2);
  EXPECT_THAT(pushed_[0].keys, testing::ElementsAre(key.id));
  vault_->leases().Confirm(first, pushed_[0].sequence);
  EXPECT_FALSE(IsSettled());
  vault_->leases().Confirm(second, pushed_[1].sequence);
  EXPECT_TRUE(IsSettled());
}

TEST_F(LeasesTest, RenewingDoesNotLetASilentClientDelayADestruction) {
  KeyOf("ann");
  const LeaseId lease = Grant();
  Erase("ann");
  clock_.Advance(absl::Seconds(30));
  ASSERT_OK(vault_->leases().Renew(lease, 2));
  EXPECT_FALSE(IsSettled());
  clock_.Advance(absl::Seconds(1));
  EXPECT_TRUE(IsSettled());
  EXPECT_THAT(vault_->leases().Renew(lease, 3),
              FailsWith(StatusCode::kAborted, "ended"));
}

TEST_F(LeasesTest, ACallThatHoldsTheKeyDelaysItsDestruction) {
  const KeyName name{.subject = "ann"};
  auto in_hand = Must(IssueKeys(*vault_, {}, {.current = {&name, 1}}));
  Erase("ann");
  EXPECT_FALSE(IsSettled());
  in_hand = {};
  EXPECT_TRUE(IsSettled());
}

TEST_F(LeasesTest, OnlyACleanStopWithNoLeaseSkipsTheWait) {
  vault_->leases().Release(Grant(), "client");
  vault_.Stop();
  ASSERT_OK(vault_.Start());
  EXPECT_TRUE(IsSettled());

  for (const bool crash : {false, true}) {
    if (!crash) Grant();
    crash ? vault_.Crash() : vault_.Stop();
    ASSERT_OK(vault_.Start());
    vault_.Stop();  // Another restart does not shorten it.
    ASSERT_OK(vault_.Start());
    clock_.Advance(absl::Seconds(30));
    EXPECT_FALSE(IsSettled());
    clock_.Advance(absl::Seconds(1));
    // In a cluster, a writer that seemed to crash may go on for its term.
    if (crash && vault_.Parts().shared != nullptr) {
      EXPECT_FALSE(IsSettled());
      clock_.Advance(Leases::WithDrift(vault_->options().term));
    }
    EXPECT_TRUE(IsSettled());
  }
}

TEST_F(LeasesTest, ALeaseServesOnlyItsHolder) {
  const LeaseId lease = Grant();
  vault_->leases().Release(lease, "another");
  EXPECT_OK(vault_->leases().Check(lease, "client"));
  EXPECT_THAT(vault_->leases().Check(lease, "another"),
              FailsWith(StatusCode::kAborted, "ended"));
}

}  // namespace
}  // namespace keyshred::keystore
