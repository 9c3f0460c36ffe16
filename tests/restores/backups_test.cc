#include <filesystem>

#include "tests/restores/shop.h"
#include "tests/support/server_process.h"

namespace keyshred::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Returns the backup's id.
std::string EncryptShop(const Shop& shop, const std::string& file) {
  return shop.Json({"backup", "encrypt", "--set", "nightly", "-o", file},
                   {ReadFile(shop.folder() / "shop.sqlite")})["backup"];
}

TEST(Backup, DecryptingOpensARestoreThatOnlyAManifestCloses) {
  Shop shop;
  const std::string backup = EncryptShop(shop, "b");
  EXPECT_FALSE(AnyFileContains(shop.folder() / "b", "example.com"));
  const nlohmann::json erased = shop.Json({"case", "show", shop.Erase("2")});
  EXPECT_THAT(erased["exceptions"].dump(),
              HasSubstr(shop.Json({"backup", "list"})["expires"].dump()));
  const auto as = [&](const std::string& role) {
    return RunOptions{.environment = {{"KEYSHRED_TOKEN", shop.Token(role)}}};
  };
  EXPECT_EQ(shop.Run({"backup", "decrypt", "b"}, as("operator")).exit_code, 4);
  EXPECT_NE(shop.Run({"decrypt", "b"}).exit_code, 0);

  const RunOptions restorer = as("restorer");
  const std::string restore =
      shop.Json({"backup", "decrypt", "b", "-o", "copy"}, restorer)["restore"];
  EXPECT_THAT(shop.Status(), HasSubstr(restore));
  EXPECT_THAT(shop.Verify(shop.Receipt(restore)), ExitsWith(5, "OPEN"));

  shop.Json({"manifest", "export", "--backup", backup, "-o", "m"}, restorer);
  EXPECT_EQ(shop.Json({"manifest", "apply", "m", "--store", "shop=copy"},
                      restorer)["restore"],
            restore);
  EXPECT_EQ(Sqlite(shop.folder() / "copy", "SELECT id FROM customer"), "1\n3");
  EXPECT_THAT(shop.Status(), Not(HasSubstr(restore)));
  shop.Json({"receipt", restore, "--html", "-o", "page"}, restorer);
  EXPECT_THAT(shop.Verify("page"), Succeeds());
}

TEST(Backup, ItsCommandGetsNoVariableThatOpensTheVault) {
  Shop shop;
  shop.Json({"backup", "encrypt", "--set", "nightly", "-o", "b", "--", "env"},
            {.environment = {{"KEYSHRED_UNSEAL_KEY", "hidden"},
                             {"KEYSHRED_NEW_UNSEAL_KEY", "hidden"},
                             {"KEYSHRED_PKCS11_PIN", "hidden"},
                             {"PGHOST", "shown"}}});
  EXPECT_THAT(
      shop.Run({"backup", "decrypt", "b"}).out,
      testing::AllOf(HasSubstr("PGHOST=shown"), Not(HasSubstr("hidden"))));
}

TEST(Backup, AManifestForALaterTimeCannotCleanItsRestore) {
  Shop shop;
  EncryptShop(shop, "b");
  shop.Erase("2");
  shop.Json({"readmit", "--subject", "2", "--yes"});
  const std::string restore =
      shop.Json({"backup", "decrypt", "b", "-o", "copy"})["restore"];
  const Shop::Backup wrong{TimeNow(), shop.folder() / "copy"};

  EXPECT_THAT(shop.Apply(wrong), ExitsWith(1, "readmitted in between"));
  EXPECT_THAT(shop.Apply(wrong, {"--restore", restore}),
              ExitsWith(1, "readmitted in between"));

  EXPECT_EQ(shop.Json({"restore", "discard", restore, "--yes"})["state"],
            "DISCARDED");
  EXPECT_THAT(shop.Verify(shop.Receipt(restore)), ExitsWith(5, "DISCARDED"));
}

TEST(Backup, AFailedCommandRegistersNothing) {
  Shop shop;
  const auto encrypt = [&](const Words& command) {
    Words words = {"backup", "encrypt", "--set", "nightly", "-o", "b", "--"};
    words.insert(words.end(), command.begin(), command.end());
    return shop.Run(words);
  };
  EXPECT_THAT(encrypt({"sh", "-c", "head -c 300000 /dev/zero; exit 3"}),
              ExitsWith(1, "exit code 3"));
  EXPECT_THAT(encrypt({"sh", "-c", "echo half; kill $$"}),
              ExitsWith(1, "signal"));
  EXPECT_THAT(encrypt({"no-such-program"}), ExitsWith(1, "cannot run"));
  EXPECT_THAT(encrypt({"true"}), ExitsWith(2, "empty"));
  EXPECT_THAT(shop.Run({"backup", "encrypt", "--set", "nighty"}, {"x"}),
              ExitsWith(2, "'nightly'"));
  EXPECT_THAT(shop.Run({"backup", "list", "--json"}).JsonLines(), IsEmpty());
  EXPECT_FALSE(std::filesystem::exists(shop.folder() / "b"));

  ASSERT_THAT(encrypt({"env"}), Succeeds());
  EXPECT_THAT(
      shop.Run({"backup", "decrypt", "b"}).out,
      testing::AllOf(HasSubstr("PATH="), Not(HasSubstr(Shop::kUnsealKey))));
}

TEST(Backup, ADamagedOneLeavesNoFileAndNoOpenRestore) {
  Shop shop;
  EncryptShop(shop, "b");
  const std::string whole = ReadFile(shop.folder() / "b");
  WriteFile(shop.folder() / "b", whole.substr(0, whole.size() - 1));

  EXPECT_EQ(shop.Run({"backup", "decrypt", "b", "-o", "copy"}).exit_code, 5);
  EXPECT_FALSE(std::filesystem::exists(shop.folder() / "copy"));
  EXPECT_THAT(shop.Status(), Not(HasSubstr("restore ")));
}

TEST(Backup, ExpiresByItselfAndTheCasesExceptionCloses) {
  Shop shop;
  std::string catalog = Shop::Catalog();
  shop.ApplyCatalog(catalog.replace(catalog.find("35d"), 3, "3s"));
  EncryptShop(shop, "b");
  const std::string id = shop.Erase("2");

  ASSERT_TRUE(Eventually([&] {
    return shop.Json({"backup", "list"})["state"] == "EXPIRED" &&
           !absl::StrContains(shop.Run({"case", "show", id}).out, "nightly");
  }));
  EXPECT_THAT(shop.Run({"backup", "decrypt", "b"}), ExitsWith(3, "expired"));
  // The case records the end in the ledger when it next looks.
  EXPECT_TRUE(Eventually([&] {
    return shop.Verify(shop.Receipt(id)).Json().at("exceptions").empty();
  }));
  EXPECT_THAT(shop.Status(), HasSubstr("last backup of set 'nightly'"));
  EXPECT_EQ(shop.Json({"backup", "list"})["final"], false);
  shop.Json({"vault", "finalize", "--yes"});
  EXPECT_EQ(shop.Json({"backup", "list"})["final"], true);
}

}  // namespace
}  // namespace keyshred::test
