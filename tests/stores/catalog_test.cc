// Reading a catalog file, and the commands that keep it.

#include "shredder/catalog.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "shredder/catalog/parse.h"
#include "tests/harness/test_server.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

using shredder::ParseCatalog;
using testing::ElementsAre;

constexpr char kShopCatalog[] = R"(identities:
  email: {normalize: email}
stores:
  shop: {kind: sqlite, location: shop.sqlite, owner: data@example.com}
  uploads: {kind: files, location: uploads, owner: web@example.com}
targets:
  customer:
    store: shop
    table: Customer
    match: {CustomerId: subject}
    yields: {Email: email}
    action: delete
    if_referenced: {set: {FirstName: "", Phone: null, Fax: "null"}}
  review: {store: shop, table: Review, match: {Author: email}, action: unlink}
  avatars: {store: uploads, pattern: "users/{subject}/*", after: [customer]}
backups: {nightly: {store: shop, keep: 35d}}
)";

std::string ShopCatalogWith(const std::string& from, const std::string& to) {
  return absl::StrReplaceAll(kShopCatalog, {{from, to}});
}

TEST(Catalog, IsTheSameHoweverAnEditorSavedIt) {
  std::string utf16 = "\xFF\xFE";
  for (const char c : ShopCatalogWith("\n", "\r\n")) utf16 += {c, '\0'};
  for (const std::string& yaml :
       {std::string(kShopCatalog), utf16, ShopCatalogWith("\n", "\r\n"),
        ShopCatalogWith("\n", "  \n\n"),
        absl::StrCat("\xEF\xBB\xBF", kShopCatalog),
        absl::StrCat("# Shop\n---\n", kShopCatalog, "---\n")}) {
    ASSERT_OK_AND_ASSIGN(const auto catalog, ParseCatalog(yaml, "/etc/c.yaml"));
    EXPECT_THAT(NamesOf(catalog.targets),
                ElementsAre("customer", "review", "avatars"));
    EXPECT_EQ(catalog.Path(catalog.stores[0].location.text),
              "/etc/shop.sqlite");
    EXPECT_EQ(
        catalog.targets[0].set_if_referenced,
        (shredder::Assignments{
            {"FirstName", ""}, {"Phone", std::nullopt}, {"Fax", "null"}}));
    EXPECT_EQ(catalog.backups[0].keep, absl::Hours(35 * 24));
  }
}

TEST(Catalog, AMistakeIsNamedWithItsLine) {
  const struct {
    const char* from;
    const char* to;
    const char* error;
  } mistakes[] = {
      {"targets", "target", ":6: unknown key 'target'; did you mean 'targets'"},
      {"yields", "yeilds", ":11: unknown key 'yeilds'; did you mean 'yields'"},
      {"kind: sqlite", "kind: sqllite", ":4: unknown kind of store"},
      {"action: delete", "action: remove", ":12: a sqlite store has no action"},
      {"    action: delete\n", "", ":7: 'customer' needs 'action'"},
      {"Author: email", "Author: emial", ":14: the identity 'emial'"},
      {"Author: email", "Author: tenant", ":14: a match on the tenant alone"},
      {"Email: email", "Email: subject", ":11: 'subject' cannot be yielded"},
      {"CustomerId: subject", "Id: subject, Org: tenant",
       ":14: 'review' does not match on the tenant"},
      {"[customer]", "[costumer]", ":15: unknown target 'costumer'"},
      {"[customer]", "[avatars]", ":15: 'after' goes in a circle"},
      {"{subject}/*", "{subject}*", ":15: "},
      {"users/", "../", ":15: a pattern is a path below"},
      {"  review:", "  customer:", ":14: 'customer' appears twice"},
      {"35d", "35", ":16: "},
      {"Phone: null", "Phone: {random}", ":13: expected text or null"},
      {"Customer\n", "Cust\xF6mer\n", ":9: this is not text"},
      {"sqlite, location: shop.sqlite",
       "postgres, location: 'postgres://a:secret@h/d'",
       ":4: the catalog is stored and shown, so it takes no password"},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_THAT(
        ParseCatalog(ShopCatalogWith(mistake.from, mistake.to), "/c.yaml")
            .status(),
        FailsWith(absl::StatusCode::kInvalidArgument,
                  absl::StrCat("c.yaml", mistake.error)));
  }
}

TEST(Catalog, ACharacterThatCannotBeSeenIsNamed) {
  for (const auto& [yaml, error] :
       {std::pair{ShopCatalogWith("    store", "\tstore"), "line 8 has a tab"},
        {ShopCatalogWith("  store: ", "  store:\u00A0"),
         "8 has a no-break space"},
        {ShopCatalogWith("\n", "\r"), "has CR as a line end"},
        {absl::StrCat("```yaml\n", kShopCatalog), "1 has a Markdown fence"}}) {
    EXPECT_THAT(ParseCatalog(yaml, "/c.yaml").status(),
                FailsWith(absl::StatusCode::kInvalidArgument, error));
  }
}

TEST(Catalog, InputPastTheLimitsIsRefused) {
  std::string laughs = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 14; ++i) {
    absl::StrAppend(&laughs, "a", i, ": &a", i, " [*a", i - 1);
    for (int j = 0; j < 9; ++j) absl::StrAppend(&laughs, ", *a", i - 1);
    laughs += "]\n";
  }
  for (const auto& [yaml, error] :
       {std::pair{laughs, "too many values"},
        {std::string(100, '['), "nested more than 16"},
        {std::string(shredder::kMaxCatalogBytes + 1, '#'), "larger than"},
        {"# nothing", "is empty"},
        {"stores: {}\n---\ntargets: {}", "a second document"}}) {
    EXPECT_THAT(ParseCatalog(yaml, "/c.yaml").status(),
                FailsWith(absl::StatusCode::kInvalidArgument, error));
  }
}

TEST(Catalog, ApplyKeepsVersionsAndRefusesAMisspeltKey) {
  const TestServer vault;
  const auto write = [&](const std::string& yaml) {
    WriteFile(vault.folder() / "c.yaml", yaml);
  };
  const Words apply = {"catalog", "apply", "c.yaml"};
  EXPECT_THAT(vault.Run({"catalog", "show"}).err,
              testing::HasSubstr("no catalog yet"));
  write(kShopCatalog);
  EXPECT_EQ(vault.Json(apply).at("version"), 1);
  EXPECT_EQ(vault.Json(apply).at("version"), 1);
  write(ShopCatalogWith("if_referenced", "if_refrenced"));
  EXPECT_THAT(vault.Run(apply),
              ExitsWith(2,
                        "c.yaml:13: unknown key 'if_refrenced'; did you "
                        "mean 'if_referenced'?"));
  write(ShopCatalogWith("35d", "36d"));
  EXPECT_EQ(vault.Json(apply).at("version"), 2);
  EXPECT_EQ(vault.Run({"catalog", "show", "1"}).out, kShopCatalog);
  // Neither store exists.
  const Outcome checked = vault.Run({"catalog", "check", "--json"});
  EXPECT_EQ(checked.exit_code, 5);
  EXPECT_THAT(checked.out, testing::HasSubstr("\"errors\":2"));
}

}  // namespace
}  // namespace keyshred::test
