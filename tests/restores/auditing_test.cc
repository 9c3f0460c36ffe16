#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "crypto/hash.h"
#include "crypto/merkle.h"
#include "tests/restores/shop.h"
#include "tests/support/server_process.h"

namespace keyshred::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string LeafOfLine(const std::string& line) {
  std::string leaf;
  absl::Base64Unescape(nlohmann::json::parse(line).value("leaf", ""), &leaf);
  return leaf;
}

std::string WholeLedger(const Shop& shop) {
  std::string text;
  for (const auto& line : shop.Run({"audit", "export"}).JsonLines()) {
    text += LeafOfLine(line.dump()) + "\n";
  }
  return text;
}

TEST(LedgerExport, VerifiesOfflineAndShowsEveryEditOrOmission) {
  Shop shop;
  WriteFile(shop.folder() / "old",
            absl::StrReplaceAll(shop.Run({"audit", "checkpoint"}).out,
                                {{"\n", "\r\n"}}));
  const std::string receipt = shop.Receipt(shop.Erase("2"));
  const std::vector<std::string> lines = absl::StrSplit(
      shop.Run({"audit", "export"}).out, '\n', absl::SkipEmpty());
  EXPECT_THAT(shop.Run({"audit", "ledger", "--since", receipt}), Succeeds());
  EXPECT_EQ(shop.Run({"audit", "checkpoint", "--since", "old"}).out,
            shop.Run({"audit", "checkpoint"}).out);
  EXPECT_THAT(WholeLedger(shop), Not(HasSubstr("example.com")));
  shop.Stop();
  const auto check = [&](const std::vector<std::string>& file) {
    return shop.Run({"audit", "ledger", "-", "--key", shop.verifier_key(),
                     "--since", "old", "--json"},
                    {absl::StrJoin(file, "\r\n \n")});
  };

  EXPECT_EQ(check(lines).Json()["size"], lines.size() - 1);
  for (const size_t i : {size_t{1}, lines.size() / 2, lines.size() - 1}) {
    std::vector<std::string> edited = lines;
    const std::string leaf = LeafOfLine(lines[i]);
    edited[i] = nlohmann::json{{"index", i - 1},
                               {"leaf", absl::Base64Escape(leaf + " ")}}
                    .dump();
    EXPECT_THAT(check(edited), ExitsWith(5, "not those that were signed"));
    edited[i] =
        nlohmann::json{
            {"index", i - 1},
            {"hash", absl::Base64Escape(crypto::LeafHash(leaf).bytes())}}
            .dump();
    EXPECT_THAT(check(edited), ExitsWith(5, "no such pruning"));
    edited.erase(edited.begin() + static_cast<ptrdiff_t>(i));
    EXPECT_EQ(check(edited).exit_code, 5);
  }
}

TEST(LedgerExport, AnEarlierCheckpointRevealsARollbackOfTheWholeMachine) {
  Shop shop;
  const TempDir snapshot;
  const auto copy = [](const std::string& from, const std::string& to) {
    using std::filesystem::copy_options;
    std::filesystem::copy(from, to, copy_options::recursive);
  };
  shop.Stop();
  copy(shop.folder().path(), snapshot.path());
  ASSERT_TRUE(shop.Start().ok());
  shop.Erase("1");
  const std::string seen = shop.Run({"audit", "checkpoint"}).out;
  shop.Stop();
  for (const auto& entry :
       std::filesystem::directory_iterator(shop.folder().path())) {
    std::filesystem::remove_all(entry);
  }
  copy(snapshot.path(), shop.folder().path());
  ASSERT_TRUE(shop.Start().ok());
  WriteFile(shop.folder() / "seen", seen);

  for (const char* command : {"ledger", "checkpoint"}) {
    EXPECT_THAT(shop.Run({"audit", command, "--since", "seen"}),
                ExitsWith(5, "fewer than"));
  }
  shop.Erase("2");
  shop.Erase("3");
  for (const char* command : {"ledger", "checkpoint"}) {
    EXPECT_THAT(shop.Run({"audit", command, "--since", "seen"}),
                ExitsWith(5, "forked"));
  }
}

TEST(Checkpoints, ArePublishedOnScheduleAsTheLedgerGrows) {
  const TempDir folder;
  Shop shop("checkpoint_every: 1s\ncheckpoint_dir: " + folder / "out" + "\n");
  shop.Erase("2");
  const std::string newest = shop.Run({"audit", "checkpoint"}).out;

  ASSERT_TRUE(
      Eventually([&] { return AnyFileContains(folder.path(), newest); }));
  for (const auto& file : std::filesystem::directory_iterator(folder / "out")) {
    EXPECT_THAT(shop.Run({"audit", "ledger", "--since", file.path()}),
                Succeeds());
  }
}

TEST(Challenge, OpensBeforeAnErasureAndFailsAfterIt) {
  Shop shop;
  const RunOptions auditor = {
      .environment = {{"KEYSHRED_TOKEN", shop.Token("auditor")}}};
  const Words issue = {"audit", "challenge", "--subject", "2", "-o", "c"};
  EXPECT_THAT(shop.Run(issue, auditor), ExitsWith(1, "no key"));
  shop.Run({"encrypt", "--subject", "2"}, {"secret"});
  const nlohmann::json issued = shop.Json(issue, auditor);
  const auto answer = [&] {
    return shop.Run({"audit", "answer", "c", "--json"}, auditor);
  };
  EXPECT_THAT(answer(), ExitsWith(5, "still exists"));

  const std::string hold = shop.Json(
      {"hold", "place", "--subject", "2", "--category", "default", "--basis",
       "suit", "--owner", "law", "--review", "2099-01-01"})["hold"];
  const std::string id =
      shop.Run({"erase", "--subject", "2", "--wait", "--yes", "--json"})
          .Json()["case"];
  EXPECT_EQ(answer().Json()["result"], "FROZEN");
  shop.Json({"hold", "release", hold, "--yes"});
  const nlohmann::json done = shop.Json({"case", "show", id, "--wait"});

  const Outcome after = answer();
  EXPECT_THAT(after, Succeeds());
  EXPECT_EQ(after.Json()["result"], "ERASED");
  EXPECT_EQ(done["destroyed_keys"][0]["id"], issued["key"]);
  EXPECT_THAT(WholeLedger(shop), HasSubstr(R"("result":"ERASED","subject")"));
  EXPECT_THAT(shop.Run({"audit", "answer"}, {"other"}),
              ExitsWith(1, "no such"));
}

TEST(SubjectExport, HasAllOfOneSubjectAndNothingOfAnother) {
  Shop shop;
  const std::string photo = std::string(300'000, '\xff');
  WriteFile(shop.folder() / "uploads/2/photo", photo);
  WriteFile(shop.folder() / "uploads/20/photo", "another's");
  shop.InShop("INSERT INTO line VALUES (20, x'ff00')");
  shop.ApplyCatalog(absl::StrReplaceAll(
      Shop::Catalog(),
      {{"targets:\n",
        "  uploads: {kind: files, location: uploads}\ntargets:\n  photos: "
        "{store: uploads, pattern: '{subject}/*', action: delete}\n"}}));

  const Outcome exported = shop.Run({"export", "--subject", "2"});

  ASSERT_THAT(exported, Succeeds());
  const std::vector<nlohmann::json> lines = exported.JsonLines();
  EXPECT_EQ(lines.back()["items"], nlohmann::json({{"customer", 1},
                                                   {"invoice", 2},
                                                   {"line", 3},
                                                   {"photos", 1},
                                                   {"review", 1}}));
  const size_t last = exported.out.rfind('\n', exported.out.size() - 2) + 1;
  EXPECT_EQ(lines.back()["sha256"],
            crypto::Sha256({exported.out.substr(0, last)}).ToHex());
  std::string content;
  for (const auto& line : lines) content += line.value("content", "");
  EXPECT_TRUE(content == absl::Base64Escape(photo));
  for (const std::string& own :
       {crypto::Sha256({photo}).ToHex(), std::string("poor"),
        std::string(R"({"base64":"/wA="})")}) {
    EXPECT_TRUE(absl::StrContains(exported.out, own)) << own;
  }
  for (const char* others : {"ann@", "cho@", "tea", "20/photo"}) {
    EXPECT_FALSE(absl::StrContains(exported.out, others)) << others;
  }

  std::filesystem::remove(shop.folder() / "reviews.sqlite");
  EXPECT_THAT(shop.Run({"export", "--subject", "2", "-o", "x"}),
              ExitsWith(1, "'review'"));
  EXPECT_FALSE(std::filesystem::exists(shop.folder() / "x"));
}

TEST(SubjectExport, DecryptsAndReadsHeldDataOnlyForTheRolesThatMay) {
  Shop shop;
  const std::string sealed(absl::StripAsciiWhitespace(
      shop.Run({"encrypt", "--subject", "2", "--category", "billing", "--text"},
               {"caviar"})
          .out));
  shop.InShop("DELETE FROM line; INSERT INTO line VALUES (20, '" + sealed +
              "')");
  shop.ApplyCatalog(absl::StrReplaceAll(
      Shop::Catalog(),
      {{"table: line,", "table: line, encrypted: {item: {}},"}}));
  const auto as = [&](const std::string& role) {
    return shop.Run({"export", "--subject", "2"},
                    {.environment = {{"KEYSHRED_TOKEN", shop.Token(role)}}});
  };
  EXPECT_THAT(as("operator").out, HasSubstr(sealed));
  EXPECT_THAT(as("admin").out, HasSubstr("caviar"));

  shop.Json({"hold", "place", "--subject", "2", "--category", "billing",
             "--basis", "suit", "--owner", "law", "--review", "2099-01-01"});
  shop.Run({"erase", "--subject", "2", "--wait", "--yes"});
  EXPECT_THAT(as("admin"), ExitsWith(3, "legal role"));
  EXPECT_THAT(as("legal").out, HasSubstr("caviar"));
  EXPECT_THAT(WholeLedger(shop), HasSubstr("subject.exported"));
}

TEST(Demo, RunsToItsEndAndLeavesNothingBehind) {
  const TempDir scratch;
  const Outcome demo = Program({SourcePath("scripts/demo")},
                               {{"KEYSHRED_PROGRAM", KeyshredProgram()},
                                {"TMPDIR", scratch.path()}},
                               scratch.path(), "")
                           .Wait();

  EXPECT_THAT(demo, Succeeds());
  EXPECT_THAT(demo.out, HasSubstr("Bob is gone"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

}  // namespace
}  // namespace keyshred::test
