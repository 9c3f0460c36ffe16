#include <map>
#include <random>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "keystore/engine.h"
#include "keystore/integrity.h"
#include "keystore/names.h"
#include "keystore/subjects.h"
#include "keystore/tables.h"
#include "tests/keystore/fixture.h"

namespace keyshred::keystore {
namespace {

using KeysTest = KeystoreTest;

TEST_F(KeysTest, EachTenantKindSubjectAndCategoryHasItsOwnKey) {
  const std::vector<KeyName> names = {{.subject = "1"},
                                      {.subject = "10"},
                                      {.subject = "1", .category = "billing"},
                                      {.kind = "employee", .subject = "1"},
                                      {.tenant = "acme", .subject = "1"}};
  std::set<std::string> keys;
  for (const KeyName& name : names) {
    const SeenKey key = Must(Current(name));
    EXPECT_EQ(Must(Current(name)), key);
    ExpectAlive(key);
    keys.insert(key.bytes);
  }
  EXPECT_EQ(keys.size(), names.size());
}

TEST_F(KeysTest, RacingCallersGetOneFirstKey) {
  constexpr int kSubjects = 20;
  std::vector<std::vector<SeenKey>> seen(8);
  std::vector<std::thread> threads;
  threads.reserve(seen.size());
  for (std::vector<SeenKey>& keys : seen) {
    threads.emplace_back([&] {
      for (int i = 0; i < kSubjects; ++i)
        keys.push_back(KeyOf(absl::StrCat(i)));
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(seen, testing::Each(seen.front()));
}

TEST_F(KeysTest, KeysMatchAModelWhileTheTreeGrowsThroughCrashes) {
  std::mt19937 random(7);
  std::vector<SeenKey> keys;
  std::set<size_t> erased;
  // The tree gains a level at 60 slots and at 3,600.
  for (const size_t total : {1, 54, 55, 56, 57, 700, 3594, 3595, 3596, 3700}) {
    std::vector<std::string> subjects;
    for (size_t i = keys.size(); i < total; ++i) {
      subjects.push_back(absl::StrCat(i));
    }
    std::vector<KeyName> names;
    names.reserve(subjects.size());
    for (const std::string& name : subjects) names.push_back({.subject = name});
    for (auto& key : Must(IssueKeys(*vault_, {}, {.current = names})).current) {
      ASSERT_OK(key);
      keys.push_back({key->id, std::string(key->key.Reveal())});
    }
    Erase(absl::StrCat(*erased.insert(random() % total).first));
    vault_.Crash();
    ASSERT_OK(vault_.Start());
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (erased.contains(i)) {
      EXPECT_THAT(ById(keys[i].id), HasReason(Reason::kErased));
    } else {
      ExpectAlive(keys[i]);
    }
  }
  ASSERT_OK(vault_->engine().Read([&](Snapshot&, const Head&, Draft& reader) {
    EXPECT_EQ(Must(CheckIntegrity(reader)).live_keys,
              keys.size() - erased.size());
    return absl::OkStatus();
  }));
}

TEST_F(KeysTest, ErasureLeavesATombstoneUntilReadmission) {
  const SeenKey old = KeyOf("ann");
  const SeenKey other_tenant = Must(Current({.tenant = "b", .subject = "ann"}));
  Erase("ann");
  EXPECT_THAT(Current({.subject = "ann", .category = "new"}),
              HasReason(Reason::kErased));
  ExpectAlive(other_tenant);

  ASSERT_OK(Change([](Writer& writer, Tenant& tenant) {
    return Readmit(writer, tenant.Subject(kDefaultKind, "ann")).status();
  }));
  const SeenKey fresh = KeyOf("ann");
  EXPECT_NE(fresh.bytes, old.bytes);
  EXPECT_THAT(ById(old.id), HasReason(Reason::kErased));
  Erase("ann");  // Of the first generation.
  ExpectAlive(fresh);
}

TEST_F(KeysTest, AScopeHidesOtherTenantsAndCategoriesEvenOnceErased) {
  const SeenKey key = KeyOf("ann");
  const auto denied = FailsWith(StatusCode::kPermissionDenied, "");
  for (const Scope& scope :
       {Scope{.tenants = {Ref()}}, Scope{.categories = {"billing"}}}) {
    EXPECT_THAT(Current({.subject = "ann"}, scope), denied);
    EXPECT_THAT(ById(key.id, scope), denied);
    Erase("ann");
    EXPECT_THAT(ById(key.id, scope), denied);
  }
}

TEST_F(KeysTest, AnIdThatTheVaultDidNotMakeIsUnknown) {
  KeyId id = KeyOf("ann").id;
  id.data()[3] ^= 1;
  EXPECT_THAT(ById(id), HasReason(Reason::kUnknownKey));
}

TEST_F(KeysTest, BadNamesAreRefusedWithoutRepeatingThem) {
  const std::string too_long(kMaxIdentifierBytes + 1, 'q');
  for (const KeyName& name : {KeyName{}, KeyName{.subject = too_long},
                              KeyName{.subject = "a", .category = "Q q"}}) {
    const absl::Status status = Current(name).status();
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
    EXPECT_THAT(std::string(status.message()),
                testing::Not(testing::HasSubstr("qqq")));
  }
}

TEST_F(KeysTest, AFailedWriteLeavesNothing) {
  const SeenKey key = KeyOf("ann");
  EXPECT_THAT(
      Change([](Writer& writer, Tenant& tenant) {
        Must(DestroyKeys(writer, tenant.Subject(kDefaultKind, "ann"), 0, {}));
        return absl::AbortedError("changed my mind");
      }),
      FailsWith(StatusCode::kAborted, "changed my mind"));
  ExpectAlive(key);
}

TEST_F(KeysTest, NoFileHoldsAnIdentifierOrAKey) {
  const SeenKey key = Must(
      Current({.tenant = "acme-corporation", .subject = "ann@example.com"}));
  vault_.Stop();
  ASSERT_TRUE(test::AnyFileContains(vault_.FilesOf("data"), "KSN"));
  for (const std::string& secret :
       {std::string("acme-corporation"), std::string("ann@example.com"),
        key.bytes}) {
    EXPECT_FALSE(test::AnyFileContains(vault_.dir().path(), secret));
    EXPECT_FALSE(test::AnyFileContains(vault_.FilesOf("data"), secret));
  }
}

TEST_F(KeysTest, OldRecordsPutBackDoNotBringAKeyBack) {
  const SeenKey key = KeyOf("ann");
  Storage& storage = vault_.Parts().storage;
  Batch old;
  ASSERT_OK(Must(storage.Read())
                ->Scan(tables::kKeyOwners,
                       [&](absl::string_view name, absl::string_view value) {
                         old.emplace(name, value);
                         return true;
                       }));
  Erase("ann");
  ASSERT_OK(storage.Commit(old));
  EXPECT_THAT(ById(key.id), HasReason(Reason::kErased));
  EXPECT_THAT(Current({.subject = "ann"}), HasReason(Reason::kErased));
}

TEST_F(KeysTest, BlindIndexTokensMatchOnlyWithinATenantAndIndex) {
  const auto token = [&](absl::string_view tenant, absl::string_view index,
                         absl::string_view value) {
    return Must(BlindIndex(*vault_, {}, tenant, "", index, {value})).at(0);
  };
  const Ref first = token("a", "email", "x");
  EXPECT_EQ(token("a", "email", "x"), first);
  EXPECT_NE(token("a", "email", "y"), first);
  EXPECT_NE(token("a", "phone", "x"), first);
  EXPECT_NE(token("b", "email", "x"), first);
}

}  // namespace
}  // namespace keyshred::keystore
