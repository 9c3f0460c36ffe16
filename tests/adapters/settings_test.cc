// Mistakes in the catalog are refused with their line, before any store is
// reached.

#include <array>

#include "shredder/catalog/parse.h"
#include "tests/adapters/one_target.h"

namespace keyshred::shredder {
namespace {

TEST(StoreSettings, AMistakeIsRefusedWithItsCause) {
  const std::string redis = "kind: redis, location_env: X";
  const std::string s3 = "kind: s3, location_env: X";
  const std::string search = "kind: opensearch, location_env: X";
  const std::string hook = "kind: webhook, location_env: X";
  const std::string pattern = "pattern: 'a/{subject}/*'";
  const std::string match = "match: {a: subject}";
  const std::vector<std::array<std::string, 3>> mistakes = {
      {redis, "pattern: 'user:{subject}*'", "cannot tell 1 from 10"},
      {s3, "pattern: 'users/{subject}*'", "cannot tell 1 from 10"},
      {redis, match, "'hashes' with 'match'"},
      {redis, pattern + ", hashes: a", "'hashes' with 'match'"},
      {redis, pattern + ", members_of: '{tenant}:a'", "no placeholder"},
      {redis + ", timeout: 0s", pattern, "more than zero"},
      {"kind: s3, location: 's3://b'", pattern, "needs an 'endpoint'"},
      {"kind: s3, location: 'https://127.0.0.1/b/c'", pattern, "one bucket"},
      {"kind: s3, location: 'ftp://127.0.0.1/b'", pattern, "https://"},
      {s3, "pattern: '/a/{subject}'", "leading '/'"},
      {s3 + ", concurrency: 65", pattern, "from 1 to 64"},
      {s3 + ", replica_of: s", pattern, "another s3 store"},
      {search, match, "index"},
      {search, match + ", index: '*'", "one index"},
      {search, match + ", index: 'a,-b'", "one index"},
      {search, match + ", index: 'far:a'", "one index"},
      {search, "index: a, match: {'a*': subject}", "no '*'"},
      {hook, match, "secret_env"},
      {hook + ", secret_env: X, poll: often", match, "often"},
      {"kind: manual, reply_within: 0s", match, "more than zero"}};
  for (const auto& [store, target, cause] : mistakes) {
    const auto catalog = ParseCatalog(OneTargetYaml(store, target), "/c.yaml");
    EXPECT_THAT(catalog.status(),
                AllOf(FailsWith(Code::kInvalidArgument, cause),
                      FailsWith(Code::kInvalidArgument, "c.yaml:")))
        << store << "; " << target;
  }
}

TEST(StoreSettings, AReplicaBucketNeedsEachOfItsSourcesTargets) {
  EXPECT_THAT(ParseCatalog(R"(
stores:
  a: {kind: s3, location_env: A}
  b: {kind: s3, location_env: B, replica_of: a}
targets:
  photos: {store: a, pattern: "photos/{subject}/*"}
  copies: {store: b, pattern: "fotos/{subject}/*"}
)",
                           "/c.yaml"),
              FailsWith(Code::kInvalidArgument, "'photos'"));
}

TEST(StoreSettings, ABadLocationOrSecretIsNotQuoted) {
  for (const std::string& store :
       {StoreAt("redis", "redis://:hunter2@127.0.0.1:port"),
        StoreAt("redis", "http://:hunter2@127.0.0.1"),
        StoreAt("s3", "https://key:hunter2@127.0.0.1/")}) {
    const Catalog catalog =
        Must(ParseCatalog(OneTargetYaml(store, "pattern: '{subject}'"), "/c"));
    const absl::Status status = OpenStore(catalog, catalog.stores[0]).status();
    EXPECT_THAT(status, FailsWith(Code::kInvalidArgument, "location"));
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  }
  const Catalog catalog = Must(ParseCatalog(
      OneTargetYaml(StoreAt("webhook", "https://127.0.0.1") +
                        ", secret_env: " + InEnvironment("hunter2"),
                    "match: {a: subject}"),
      "/c"));
  EXPECT_EQ(OpenStore(catalog, catalog.stores[0]).status().message(),
            "the webhook's secret must have at least 24 bytes");
}

}  // namespace
}  // namespace keyshred::shredder
