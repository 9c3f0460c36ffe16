// Several vaults on one PostgreSQL database. The test carries the messages that
// servers would send each other.

#include <atomic>
#include <filesystem>
#include <future>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "keystore/cluster/membership.h"
#include "keystore/custody/open_custody.h"
#include "keystore/finality.h"
#include "keystore/key_versions.h"
#include "keystore/storage/postgres_storage.h"
#include "keystore/subjects.h"
#include "tests/keystore/fixture.h"
#include "tests/support/postgres_servers.h"

namespace keyshred::keystore {
namespace {

constexpr absl::Duration kNodeLease = absl::Seconds(30);
// Long enough that no term lapses on a busy machine.
constexpr absl::Duration kNodeTerm = absl::Minutes(10);

class NodesTest : public testing::Test {
 protected:
  struct Node {
    VaultParts Parts(const Clock& clock) const {
      return {*storage, nullptr, *custody, clock, storage.get()};
    }

    std::unique_ptr<SharedStorage> storage;
    std::unique_ptr<Custody> custody;
    std::unique_ptr<Vault> vault;
  };

  // A lease as its holder sees it.
  struct Held {
    LeaseId id;
    absl::Duration duration;
    std::vector<Revocation> revocations;
  };

  static void SetUpTestSuite() {
    if (test::SqlServer::IsInstalled("postgres")) {
      server_ = test::StartDurablePostgres();
    }
  }
  static void TearDownTestSuite() { server_.reset(); }

  void SetUp() override {
    if (!server_) GTEST_SKIP() << "PostgreSQL is not installed";
    database_ = server_->NewDatabase();
    url_ = test::PostgresUrl({server_.get()}, database_);
    writer_ = Connect(url_);
    Must(Vault::Create(writer_.Parts(clock_), VaultId()));
    Join(writer_, "writer");
    ASSERT_TRUE(Must(writer_.vault->TryToLead()));
    follower_ = Connect(url_);
    Join(follower_, "follower");
  }

  Node Connect(const std::string& url) {
    return {Must(OpenPostgresStorage(url)),
            Must(OpenCustody(
                FileSystem::System(),
                {{dir_ / "custody"}, {.passes = 1, .kibibytes = 8}, true},
                crypto::Secret::CopyOf("unseal")))};
  }

  void Join(Node& node, absl::string_view name) {
    node.vault = Must(Vault::Join(
        node.Parts(clock_), {.leases = {kNodeLease}, .term = kNodeTerm}, name));
  }

  static absl::Status Grant(Node& node, Held& held) {
    return node.vault->leases()
        .Grant("holder", 1,
               {[&](const Revocation& one) { held.revocations.push_back(one); },
                [&](const LeaseId& id, uint64_t, absl::Duration duration,
                    uint64_t) {
                  held.id = id;
                  held.duration = duration;
                }})
        .status();
  }

  Membership& member() const { return *follower_.vault->membership(); }

  void Follow() {
    commits_ = writer_.vault->membership()->feed().Subscribe(
        [this](const CommitNotice& notice) { member().reader().Tell(notice); });
    Must(Grant(writer_, upstream_));
    member().upstream().Begin(clock_.Uptime(), upstream_.duration, 0);
  }

  // Revocations go down, and what the follower has applied comes up.
  void Exchange() {
    for (Revocation& one : std::exchange(upstream_.revocations, {})) {
      member().upstream().Revoke(std::move(one));
    }
    writer_.vault->leases().Confirm(upstream_.id,
                                    member().upstream().Advance().applied);
  }

  static absl::StatusOr<KeyId> KeyAt(Node& node, absl::string_view subject,
                                     const Scope& scope = {}) {
    const KeyName name{.subject = subject};
    KS_ASSIGN_OR_RETURN(auto keys,
                        IssueKeys(*node.vault, scope, {.current = {&name, 1}}));
    KS_RETURN_IF_ERROR(keys.current[0].status());
    return keys.current[0]->id;
  }

  static bool IsCached(Node& node, absl::string_view subject,
                       bool for_data_keys = false) {
    const KeyName name{.subject = subject};
    return Must(IssueExistingKeys(
                    *node.vault, {},
                    {.current = {&name, 1}, .for_data_keys = for_data_keys}))
        .has_value();
  }

  static absl::Status Destroy(Node& node, absl::string_view subject) {
    return node.vault->Write([&](Writer& writer) -> absl::Status {
      KS_ASSIGN_OR_RETURN(const Tenant tenant, EnsureTenant(writer, "default"));
      return DestroyKeys(writer, tenant.Subject("subject", subject), 0, {})
          .status();
    });
  }

  static bool IsSettledAt(Node& node) {
    Leases& leases = node.vault->leases();
    return leases.IsSettled(leases.TakeTicket());
  }

  static inline std::unique_ptr<test::SqlServer> server_;
  test::FakeClock clock_;
  test::TempDir dir_;
  std::string database_;
  std::string url_;
  Held upstream_;
  Node writer_;
  Node follower_;
  CommitFeed::Subscription commits_;
};

TEST_F(NodesTest, AFollowerReadsKeysAndLeavesMakingThemToTheWriter) {
  const KeyId ann = Must(KeyAt(writer_, "ann"));
  EXPECT_THAT(KeyAt(follower_, "ann"),
              FailsWith(StatusCode::kUnavailable, "lost touch"));
  Follow();
  EXPECT_FALSE(Must(follower_.vault->TryToLead()));
  EXPECT_EQ(Must(KeyAt(follower_, "ann")), ann);
  EXPECT_TRUE(IsForTheWriter(KeyAt(follower_, "bob").status()));
  const KeyId bob = Must(KeyAt(writer_, "bob"));
  EXPECT_EQ(Must(KeyAt(follower_, "bob")), bob);
}

TEST_F(NodesTest, CallsThatShareAReadEachGetTheirOwnAnswer) {
  std::vector<KeyId> keys(16);
  for (size_t i = 0; i < keys.size(); ++i) {
    keys[i] = Must(KeyAt(writer_, absl::StrCat(i)));
  }
  Follow();
  std::vector<std::future<absl::StatusOr<KeyId>>> answers(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    answers[i] = std::async(std::launch::async, [this, i] {
      return KeyAt(follower_, absl::StrCat(i),
                   i % 2 == 0 ? Scope() : Scope{{}, {"billing"}});
    });
  }
  for (size_t i = 0; i < keys.size(); i += 2) {
    EXPECT_EQ(Must(answers[i].get()), keys[i]);
    EXPECT_THAT(answers[i + 1].get(),
                FailsWith(StatusCode::kPermissionDenied, "does not cover"));
  }
}

TEST_F(NodesTest, AFollowerConfirmsOnlyAfterItsClients) {
  Must(KeyAt(writer_, "ann"));
  Follow();
  Must(KeyAt(follower_, "ann"));
  Held client;
  ASSERT_OK(Grant(follower_, client));

  ASSERT_OK(Destroy(writer_, "ann"));
  Exchange();
  EXPECT_THAT(KeyAt(follower_, "ann"), HasReason(Reason::kErased));
  EXPECT_FALSE(IsSettledAt(writer_));
  ASSERT_EQ(client.revocations.size(), 1);
  follower_.vault->leases().Confirm(client.id, client.revocations[0].sequence);
  Exchange();
  EXPECT_TRUE(IsSettledAt(writer_));
}

TEST_F(NodesTest, AFollowerThatIsCutOffStopsBeforeTheKeyCountsAsDestroyed) {
  Must(KeyAt(writer_, "ann"));
  Follow();
  Must(KeyAt(follower_, "ann"));
  ASSERT_OK(Destroy(writer_, "ann"));

  clock_.Advance(absl::Seconds(10));
  Held client;
  ASSERT_OK(Grant(follower_, client));
  EXPECT_LE(Leases::WithDrift(client.duration), absl::Seconds(20));
  clock_.Advance(absl::Seconds(10));
  EXPECT_THAT(Grant(follower_, client),
              FailsWith(StatusCode::kUnavailable, "lost touch"));
  EXPECT_OK(KeyAt(follower_, "ann"));

  clock_.Advance(absl::Seconds(10));
  EXPECT_THAT(KeyAt(follower_, "ann"),
              FailsWith(StatusCode::kUnavailable, "lost touch"));
  EXPECT_FALSE(IsSettledAt(writer_));
  clock_.Advance(absl::Seconds(1));
  EXPECT_TRUE(IsSettledAt(writer_));
}

TEST_F(NodesTest, ANewLeaseFromTheWriterTakesEveryKeyBack) {
  Must(KeyAt(writer_, "ann"));
  Follow();
  Must(KeyAt(follower_, "ann"));
  Held client;
  ASSERT_OK(Grant(follower_, client));
  member().upstream().Begin(clock_.Uptime(), kNodeLease, 7);
  EXPECT_FALSE(IsCached(follower_, "ann"));
  ASSERT_EQ(client.revocations.size(), 1);
  EXPECT_TRUE(client.revocations[0].everything);
  EXPECT_FALSE(member().upstream().Advance().earlier_lease_is_over);
}

TEST_F(NodesTest, AReplacedWriterCommitsNothingAndItsLeasesAreWaitedOut) {
  const KeyId ann = Must(KeyAt(writer_, "ann"));
  Node next = Connect(url_);
  Join(next, "writer");  // As after a restart, while the old process lingers.
  ASSERT_TRUE(Must(next.vault->TryToLead()));

  EXPECT_THAT(KeyAt(writer_, "bob"),
              FailsWith(StatusCode::kUnavailable, "no longer the writer"));
  EXPECT_FALSE(writer_.vault->membership()->LostTerm().ok());
  Held client;
  EXPECT_FALSE(Grant(writer_, client).ok());
  EXPECT_FALSE(Finalize(*writer_.vault, "test", Epoch{}).ok());
  EXPECT_EQ(Must(KeyAt(next, "ann")), ann);

  clock_.Advance(kNodeTerm + kNodeLease);
  EXPECT_FALSE(IsSettledAt(next));
  clock_.Advance(absl::Minutes(1));
  EXPECT_TRUE(IsSettledAt(next));
}

TEST_F(NodesTest, ManyFailoversDoNotLengthenTheWait) {
  for (int i = 0; i < 3; ++i) {
    Join(writer_, "writer");
    ASSERT_TRUE(Must(writer_.vault->TryToLead()));
  }
  clock_.Advance(Leases::WithDrift(kNodeTerm + kNodeLease) + absl::Seconds(1));
  EXPECT_TRUE(IsSettledAt(writer_));
}

TEST_F(NodesTest, AFollowerKnowsThatItsLeaseLapsedEvenOnceItHasAnother) {
  Follow();
  const uint64_t before = follower_.vault->CountLapses();
  clock_.Advance(kNodeLease / 2);
  member().upstream().Extend(clock_.Uptime(), kNodeLease);
  EXPECT_EQ(follower_.vault->CountLapses(), before);
  clock_.Advance(kNodeLease);
  member().upstream().Begin(clock_.Uptime(), kNodeLease, 0);
  EXPECT_OK(follower_.vault->CheckStanding());
  EXPECT_GT(follower_.vault->CountLapses(), before);
}

TEST_F(NodesTest, AWriterThatCannotMarkForATermLosesIt) {
  const auto term = Must(WriterTerm::Take(follower_.Parts(clock_),
                                          Must(follower_.storage->ReadTerm()),
                                          "holder", absl::Milliseconds(200)));
  const absl::Status read_only = absl::InternalError("read-only");
  term->NoteMark(read_only);
  term->NoteMark(absl::OkStatus());
  absl::SleepFor(absl::Milliseconds(200));
  term->NoteMark(read_only);
  EXPECT_OK(term->Lost());
  absl::SleepFor(absl::Milliseconds(200));
  term->NoteMark(read_only);
  EXPECT_EQ(term->Lost(), read_only);
}

TEST_F(NodesTest, AWriterThatStopsHandsOverAtOnce) {
  const KeyId ann = Must(KeyAt(writer_, "ann"));
  ASSERT_OK(writer_.vault->Close());
  ASSERT_TRUE(Must(follower_.vault->TryToLead()));
  EXPECT_TRUE(IsSettledAt(follower_));
  EXPECT_EQ(Must(KeyAt(follower_, "ann")), ann);
  EXPECT_OK(KeyAt(follower_, "bob"));
}

TEST_F(NodesTest, NoNodeServesADatabaseThatHasLostEvenOneKey) {
  Must(KeyAt(writer_, "ann"));
  Follow();
  Batch earlier;
  ASSERT_OK(Must(writer_.storage->Read())
                ->Scan("", [&](absl::string_view key, absl::string_view value) {
                  earlier.emplace(key, value);
                  return true;
                }));
  Must(KeyAt(writer_, "bob"));
  Node third = Connect(url_);
  ASSERT_OK(third.storage->Clear());
  ASSERT_OK(third.storage->Commit(earlier));

  const auto gone_back = FailsWith(StatusCode::kUnavailable, "back in time");
  EXPECT_THAT(KeyAt(follower_, "bob"), gone_back);
  member().reader().EndOfNotices();
  EXPECT_THAT(KeyAt(follower_, "bob"), gone_back);
  EXPECT_THAT(KeyAt(writer_, "cem"),
              FailsWith(StatusCode::kUnavailable, "no longer the writer"));
  EXPECT_THAT(Vault::Join(third.Parts(clock_), {}, "third"),
              FailsWith(StatusCode::kFailedPrecondition, "back in time"));
}

TEST_F(NodesTest, ACommitThatIsNotMarkedIsReadByNobodyUntilItIsFinished) {
  Must(KeyAt(writer_, "ann"));
  Follow();
  std::filesystem::rename(dir_ / "custody", dir_ / "away");
  EXPECT_THAT(KeyAt(writer_, "bob"),
              FailsWith(StatusCode::kUnavailable, "cannot write"));
  auto at_writer = std::async([&] { return KeyAt(writer_, "bob"); });
  EXPECT_THAT(KeyAt(follower_, "bob"), FailsWith(StatusCode::kUnavailable, ""));
  EXPECT_THAT(at_writer.get(), FailsWith(StatusCode::kUnavailable, ""));

  std::filesystem::rename(dir_ / "away", dir_ / "custody");
  const uint64_t commit = Must(writer_.custody->LoadMark()).number;
  ASSERT_OK(writer_.vault->Maintain());
  EXPECT_EQ(Must(KeyAt(follower_, "bob")), Must(KeyAt(writer_, "bob")));
  EXPECT_EQ(Must(writer_.custody->LoadMark()).number, commit + 1);
}

TEST_F(NodesTest, ReadsThatWaitForAMarkDoNotKeepTheirNodeFromTakingOver) {
  std::filesystem::rename(dir_ / "custody", dir_ / "away");
  ASSERT_FALSE(KeyAt(writer_, "ann").ok());
  std::filesystem::rename(dir_ / "away", dir_ / "custody");
  ASSERT_OK(writer_.vault->membership()->GiveUpTerm());

  std::atomic<int> failures = 0;
  std::atomic<bool> stop = false;
  // More than there are connections.
  std::vector<std::future<void>> readers(16);
  for (auto& reader : readers) {
    reader = std::async(std::launch::async, [&] {
      const auto nothing = [](Reader&) { return absl::OkStatus(); };
      while (!stop && !follower_.vault->Read(nothing).ok()) ++failures;
    });
  }
  const auto all_are_free = [&] {
    return absl::StartsWith(
        Must(server_->Run(
            database_,
            "SELECT count(*) FROM pg_stat_activity WHERE datname = "
            "current_database() AND state = 'idle in transaction';")),
        "0");
  };
  bool freed = false;
  for (int i = 0; i < 300 && !freed; ++i) {
    absl::SleepFor(absl::Milliseconds(100));
    freed = failures > 0 && all_are_free();
  }
  EXPECT_TRUE(freed);
  EXPECT_TRUE(Must(follower_.vault->TryToLead()));
  stop = true;
}

TEST_F(NodesTest, TheCacheSaysYesOnlyWhereStorageWould) {
  const KeyId first = Must(KeyAt(writer_, "ann"));
  EXPECT_TRUE(IsCached(writer_, "ann"));
  EXPECT_FALSE(IsCached(writer_, "ann", /*for_data_keys=*/true));
  for (const Scope& other :
       {Scope{.tenants = {Ref()}}, Scope{{}, {"billing"}}}) {
    EXPECT_THAT(KeyAt(writer_, "ann", other),
                FailsWith(StatusCode::kPermissionDenied, "does not cover"));
  }

  const KeyFilter all{
      Must(IssueKeys(*writer_.vault, {}, {.by_id = {&first, 1}}))
          .by_id[0]
          ->tenant};
  clock_.Advance(absl::Seconds(2));
  Must(RotateKeys(*writer_.vault, "test", all, false));
  // Reading the old version must not make it the one to encrypt with again.
  Must(IssueKeys(*writer_.vault, {}, {.by_id = {&first, 1}}));
  const KeyId second = Must(KeyAt(writer_, "ann"));
  EXPECT_NE(second, first);

  Must(SetKeyExpiry(*writer_.vault, "test", all, clock_.Now() + absl::Hours(1),
                    false));
  EXPECT_EQ(Must(KeyAt(writer_, "ann")), second);
  clock_.Advance(absl::Hours(2));
  EXPECT_THAT(
      Must(IssueKeys(*writer_.vault, {}, {.by_id = {&second, 1}})).by_id[0],
      HasReason(Reason::kExpired));
  EXPECT_NE(Must(KeyAt(writer_, "ann")), second);
}

IssuedKey NumberedKey(int number) {
  return {
      {.id = KeyId::FromBytes(absl::StrCat(absl::Dec(number, absl::kZeroPad16)))
                 .value_or(KeyId())},
      crypto::Key::Random()};
}

TEST(KeyCache, KeepsNoKeyWhoseReadCrossedARevocation) {
  KeyCache cache(10);
  const IssuedKey key = NumberedKey(1);
  const KeyCache::Stamp before = cache.stamp();
  cache.Drop({&key.id, 1}, false);
  cache.Add(before, key, nullptr);
  EXPECT_FALSE(cache.Find(key.id));
  cache.Add(cache.stamp(), key, nullptr);
  EXPECT_TRUE(cache.Find(key.id));
}

TEST(KeyCache, IsBoundedAndKeepsWhatIsUsed) {
  KeyCache cache(10);
  const KeyName busy{.subject = "busy"};
  cache.Add(cache.stamp(), NumberedKey(0), &busy);
  for (int i = 1; i <= 100; ++i) {
    cache.Add(cache.stamp(), NumberedKey(i), nullptr);
    ASSERT_TRUE(cache.Find(busy));
  }
  for (int i = 1; i <= 90; ++i) EXPECT_FALSE(cache.Find(NumberedKey(i).id));
}

TEST(TermWatch, OpensATermThatHasNotChangedForItsLength) {
  TermWatch watch("here", absl::Seconds(5));
  EXPECT_FALSE(watch.IsOpen({1, "there", 0}, absl::Seconds(100)));
  EXPECT_FALSE(watch.IsOpen({1, "there", 1}, absl::Seconds(104)));
  EXPECT_FALSE(watch.IsOpen({1, "there", 1}, absl::Seconds(108)));
  EXPECT_TRUE(watch.IsOpen({1, "there", 1}, absl::Seconds(109)));
  EXPECT_TRUE(watch.IsOpen({2, "", 0}, absl::Seconds(109)));

  TermWatch restarted("here", absl::Seconds(5));
  EXPECT_TRUE(restarted.IsOpen({3, watch.holder(), 0}, {}));
  EXPECT_FALSE(restarted.IsOpen({5, watch.holder(), 0}, {}));
}

}  // namespace
}  // namespace keyshred::keystore
