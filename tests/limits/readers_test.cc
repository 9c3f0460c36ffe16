// Limits that are out of a command's reach, or too slow to reach through one.

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "crypto/note.h"
#include "keyshred/verify.h"
#include "keystore/freezes.h"
#include "keystore/subject_keys.h"
#include "shredder/pattern.h"
#include "shredder/restores/manifest.h"
#include "shredder/stores/net/json.h"
#include "tests/limits/capped.h"
#include "tests/support/fake_clock.h"
#include "tests/support/matchers.h"
#include "tests/support/test_vault.h"

namespace keyshred::test {
namespace {

class ReaderLimitsDeathTest : public CappedTest {
 protected:
  static void ExpectUnderCaps(absl::FunctionRef<bool()> holds) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT((Cap(0), _exit(holds() ? 0 : 1)), testing::ExitedWithCode(0),
                "");
  }
};

TEST_F(ReaderLimitsDeathTest, AnEndlessManifestIsRefused) {
  ExpectUnderCaps([] {
    std::string line = R"({"keyshred_manifest":1,"origin":"ours"})"
                       "\n.";
    const auto source = [&](absl::Span<char> out) {
      line.resize(out.size(), ' ');
      line.replace(line.size() - 2, 2, ".\n");
      return line.copy(out.data(), out.size());
    };
    return absl::StrContains(
        shredder::ReadManifest(source, "", "ours").status().message(),
        "at most 2 GiB");
  });
}

TEST_F(ReaderLimitsDeathTest, AStoresReplyThatIsNestedTooDeeplyIsNotBuilt) {
  ExpectUnderCaps([] {
    const auto nested = [](size_t depth) {
      return shredder::ParseJsonOrNull(std::string(depth, '[') +
                                       std::string(depth, ']'));
    };
    return nested(1024).is_array() && nested(1025).is_null() &&
           nested(size_t{32} << 20).is_null();
  });
}

TEST_F(ReaderLimitsDeathTest, AKeyOfManySeparatorsKeepsItsPlainReading) {
  ExpectUnderCaps([] {
    const auto readings =
        Must(shredder::Pattern::Parse("{subject}:*", {{"subject", {}}}))
            .Read("5" + std::string(200'000, ':'));
    return readings.at(0).ids == shredder::Identifiers{{"subject", {"5"}}};
  });
}

TEST(EvidenceLimits, TooManyEntriesOrSignaturesAreRefused) {
  const crypto::Key key = crypto::Key::Random();
  const std::string verifier = crypto::VerifierKey("a", key);
  std::string note =
      Must(crypto::SignNote(crypto::FormatCheckpoint({"a/b"}), "a", key));
  const nlohmann::json receipt = {{"checkpoint", note},
                                  {"entries", std::vector<int>(100'001)}};
  EXPECT_THAT(VerifyReceipt(receipt.dump(), verifier),
              FailsWith(absl::StatusCode::kInvalidArgument, "100000 entries"));
  for (int signatures = 2; signatures <= 101; ++signatures) {
    note += "\u2014 other AAAAAAAA\n";
    EXPECT_EQ(crypto::OpenNote(note, verifier).ok(), signatures <= 100);
  }
}

TEST(VaultLimits, ASubjectTakesOnlySoManyKeysAndFreezes) {
  const FakeClock clock;
  TestVault vault(clock);
  Must(vault->Write([](keystore::Writer& writer) {
    keystore::Tenant tenant = Must(keystore::EnsureTenant(writer, "default"));
    const keystore::SubjectId subject = tenant.Subject("subject", "1");
    stored::Subject record;
    for (int i = 0; i < 1000; ++i) Must(AddKey(writer, subject, record, "a"));
    EXPECT_THAT(AddKey(writer, subject, record, "a"),
                FailsWith(absl::StatusCode::kResourceExhausted, "1000 keys"));
    const auto freeze = [&](int reason) {
      return PlaceFreeze(writer, "test", tenant,
                         {.reason = absl::StrCat(reason)});
    };
    for (int i = 0; i < 100; ++i) Must(freeze(i));
    EXPECT_THAT(freeze(100),
                FailsWith(absl::StatusCode::kResourceExhausted, "100 freezes"));
    return absl::OkStatus();
  }));
}

}  // namespace
}  // namespace keyshred::test
