// What users expect of any node of a cluster.

#include <filesystem>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/time_text.h"
#include "keyshred/erasure.h"
#include "keyshred/v1/admin.pb.h"
#include "keyshred/v1/crypto.pb.h"
#include "keyshred/verify.h"
#include "tests/cluster/test_cluster.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

absl::Status EncryptAt(const TestServer& node, const std::string& subject,
                       const std::string& token = "",
                       const std::string& tenant = "") {
  v1::EncryptRequest request;
  request.mutable_subject()->set_id(subject);
  request.mutable_subject()->set_tenant(tenant);
  return node.Call<v1::EncryptResponse>("Crypto/Encrypt", request, token)
      .status();
}

class Nodes : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_SQL_SERVER("postgres"); }
};

TEST_F(Nodes, ATokenMadeOrRevokedAtOneWorksOrFailsAtOnceAtAll) {
  const TestCluster cluster({});
  v1::CreateTokenRequest create;
  create.set_name("app");
  create.add_roles(v1::ROLE_SERVICE);
  for (int origin = 0; origin < cluster.size(); ++origin) {
    const TestServer& node = cluster[origin];
    const auto made = Must(node.Call<v1::Token>("Admin/CreateToken", create));
    for (int at = 0; at < cluster.size(); ++at) {
      EXPECT_OK(EncryptAt(cluster[at], "5", made.token()));
    }
    v1::RevokeTokenRequest revoke;
    revoke.set_id(made.id());
    Must(node.Call<v1::Token>("Admin/RevokeToken", revoke));
    for (int at = 0; at < cluster.size(); ++at) {
      EXPECT_TRUE(
          absl::IsUnauthenticated(EncryptAt(cluster[at], "5", made.token())));
    }
  }
}

TEST_F(Nodes, AForwardedCallKeepsItsCallersRightsAndName) {
  const TestCluster cluster({.nodes = 2});
  const TestServer& follower = cluster[cluster.After(cluster.AwaitWriter())];
  const nlohmann::json made =
      follower.Json({"token", "create", "--name", "acme", "--role", "operator",
                     "--role", "service", "--tenant", "acme"});
  const std::string token = made.at("token");
  const RunOptions as_acme{.environment = {{"KEYSHRED_TOKEN", token}}};
  EXPECT_OK(EncryptAt(follower, "5", token, "acme"));
  EXPECT_TRUE(absl::IsPermissionDenied(EncryptAt(follower, "5", token)));
  EXPECT_OK(EncryptAt(follower, "5"));
  const auto erase = [](const std::string& tenant) {
    return Words{"erase", "--subject", "5",     "--tenant",
                 tenant,  "--yes",     "--wait"};
  };
  EXPECT_THAT(follower.Run(erase("default"), as_acme).err,
              testing::HasSubstr("tenant"));
  EXPECT_THAT(follower.Run({"token", "list"}, as_acme),
              testing::Not(Succeeds()));
  EXPECT_OK(EncryptAt(follower, "5"));

  const auto actor_of = [&](const nlohmann::json& view) {
    const std::string receipt = follower.Run({"receipt", view.at("case")}).out;
    const auto entries =
        Must(VerifyReceipt(receipt, cluster[0].verifier_key())).entries;
    return nlohmann::json::parse(entries[0].leaf).value("actor", "");
  };
  EXPECT_EQ(actor_of(follower.Json(erase("acme"), as_acme)),
            "token:" + made.value("id", ""));
  const nlohmann::json others = follower.Json(erase("default"));
  EXPECT_EQ(actor_of(others), "owner");
  EXPECT_THAT(follower.Run({"case", "show", others.at("case")}, as_acme).err,
              testing::HasSubstr("no such case"));
}

TEST_F(Nodes, StreamingCommandsWorkThroughAFollower) {
  const TestCluster cluster({.nodes = 2});
  const TestServer& follower = cluster[cluster.After(cluster.AwaitWriter())];
  const TestDatabase live("sqlite");
  const TestDatabase restored("sqlite");
  for (const TestDatabase* shop : {&live, &restored}) {
    shop->Run(
        "CREATE TABLE customer (id INTEGER PRIMARY KEY); INSERT INTO customer "
        "VALUES (5), (6);");
  }
  cluster.ApplyCatalog("sqlite", live.location());
  const std::string taken = Rfc3339(absl::Now() - absl::Seconds(1));
  follower.Json({"erase", "--subject", "5", "--wait", "--yes"});

  follower.Json({"manifest", "export", "--taken-at", taken, "-o", "manifest"});
  follower.Json({"manifest", "apply", "manifest", "--yes", "--store",
                 "shop=" + restored.location()});
  EXPECT_EQ(restored.Run("SELECT id FROM customer;"), "6");

  follower.Json({"audit", "export", "-o", "ledger"});
  follower.Json(
      {"audit", "ledger", "ledger", "--key", cluster[0].verifier_key()});

  const Outcome sealed = follower.Run({"encrypt", "--subject", "6"}, {"six"});
  follower.Json({"vault", "backup", "-o", "backup", "--recovery-key", "key"});
  TestServer elsewhere;
  elsewhere.Stop();
  elsewhere.environment()["KEYSHRED_DIR"] = elsewhere.folder() / "restored";
  elsewhere.Json({"vault", "restore", follower.folder() / "backup",
                  "--recovery-key", follower.folder() / "key", "--accept-gap",
                  "--yes"});
  Must(elsewhere.Start());
  EXPECT_EQ(elsewhere.Run({"decrypt"}, {sealed.out}).out, "six");
}

TEST_F(Nodes, CallsAndLeasesSpreadOverAll) {
  const TestCluster cluster({});
  const auto all = Must(client::Connection::Create(cluster.AtAll()));
  std::set<std::string> answered;
  EXPECT_TRUE(Eventually([&] {
    answered.insert(
        Must(all->Call<v1::ServerStatus>(
                 "Admin/GetStatus", v1::GetStatusRequest(), absl::Minutes(1)))
            .address());
    return answered.size() == 3;
  }));
  for (int node = 0; node < cluster.size(); ++node) {
    EXPECT_OK(
        ClientLeasingAt(cluster[node], {cluster.AtAll(), absl::Minutes(1)})
            .Encrypt({absl::StrCat(node)}, ""));
  }
}

// A lease that was not handed back would hold each erasure up for 5 minutes.
TEST_F(Nodes, ALeaseThatMovesIsHandedBack) {
  const TestCluster cluster({.settings = "lease: 5m\n"});
  const int writer = cluster.AwaitWriter();
  TestServer& follower = cluster[cluster.After(writer)];
  const auto expect_prompt_erasure = [&](const Client& client, const char* id) {
    const std::string sealed = Must(client.Encrypt({id}, ""));
    cluster[writer].Json(
        {"erase", "--subject", id, "--wait", "--timeout", "1m", "--yes"});
    EXPECT_THAT(client.Decrypt(sealed), HasReason(Reason::kErased));
  };

  TcpProxy proxy(PortOf(follower.address()));
  Endpoint endpoint = cluster.At(writer);
  absl::StrAppend(&endpoint.address, ",", LoopbackAddress(proxy.port()));
  const Client cut = ClientLeasingAt(follower, {endpoint, absl::Minutes(1)});
  proxy.Cut();
  EXPECT_TRUE(Eventually([&] { return LeasesAt(follower) == 0; }));
  expect_prompt_erasure(cut, "1");

  const Client drained =
      ClientLeasingAt(follower, {cluster.AtAll(), absl::Minutes(1)});
  follower.Stop();
  expect_prompt_erasure(drained, "2");
}

TEST_F(Nodes, AClientKeepsItsCacheWhileNoneReachesTheDatabase) {
  TestCluster cluster({.settings = "lease: 5m\n"});
  const Client client =
      ClientLeasingAt(cluster[cluster.After(cluster.AwaitWriter())],
                      {cluster.AtAll(), absl::Minutes(1)});
  const std::string sealed = Must(client.Encrypt({"5"}, "five"));
  for (int node = 0; node < cluster.size(); ++node) cluster.CutOff(node);
  EXPECT_THAT(client.WithTimeout(absl::Seconds(6)).Encrypt({"6"}, "six"),
              HasReason(Reason::kUnreachable));
  EXPECT_OK(client.Decrypt(sealed));
  for (int node = 0; node < cluster.size(); ++node) cluster.Reconnect(node);
  EXPECT_OK(client.Encrypt({"6"}, "six"));
}

TEST_F(Nodes, WaitsForACaseOutlastTheWriter) {
  const TestCluster cluster({.nodes = 2, .settings = "lease: 1s\n"});
  TestServer& writer = cluster[cluster.AwaitWriter()];
  const TestServer& follower = cluster[cluster.After(cluster.AwaitWriter())];
  EXPECT_OK(EncryptAt(writer, "5"));
  writer.Json({"erasures", "pause"});
  const Erasures erasures = Must(Erasures::Create(cluster.AtAll()));
  const std::string id = Must(erasures.Erase({{"5"}})).id;
  const Words wait = {"case", "show", id, "--wait"};
  const auto on_the_socket = follower.Spawn(wait);
  const auto at_all = follower.Spawn(wait, Calling(cluster.AtAll()));
  std::thread library([&] {
    EXPECT_EQ(Must(erasures.Await(id, absl::Minutes(5))).state,
              ErasureCase::State::kVerified);
  });
  // One round of waiting is over, so the next is under way.
  EXPECT_TRUE(Eventually(
      [&] { return AnyFileContains(writer.data_dir(), "Erasure/GetCases"); }));
  writer.Kill();
  EXPECT_TRUE(Eventually([&] {
    return follower.Run({"erasures", "resume"}).exit_code == 0;
  }));
  library.join();
  EXPECT_THAT(on_the_socket->Wait(), Succeeds());
  EXPECT_THAT(at_all->Wait(), Succeeds());
}

TEST_F(Nodes, TwoShareCustodyInAToken) {
  const std::string module = "/usr/lib/softhsm/libsofthsm2.so";
  if (!std::filesystem::exists(module)) GTEST_SKIP() << "no softhsm2";
  const TempDir hsm;
  WriteFile(hsm / "pin", "sesame\n");
  WriteFile(hsm / "conf", "directories.tokendir = " + hsm / "tokens\n");
  std::filesystem::create_directory(hsm / "tokens");
  const Environment environment = {{"SOFTHSM2_CONF", hsm / "conf"}};
  ASSERT_THAT(
      Program({FindServerProgram("softhsm2-util"), "--init-token", "--free",
               "--so-pin", "officer", "--pin", "sesame", "--label", "ours"},
              environment, hsm.path(), "")
          .Wait(),
      Succeeds());
  const TestCluster cluster(
      {.nodes = 2,
       .settings = "lease: 1s\n",
       .custody = absl::StrCat("pkcs11:token=ours;object=vault?module-path=",
                               module, "&pin-source=file:", hsm / "pin"),
       .environment = environment});
  // Each in turn takes over from the other, and moves custody on.
  for (const std::string subject : {"1", "2"}) {
    TestServer& writer = cluster[cluster.AwaitWriter()];
    const TestServer& follower = cluster[cluster.After(cluster.AwaitWriter())];
    EXPECT_EQ(follower.Json({"status"}).at("custody"), "pkcs11");
    const Outcome kept =
        follower.Run({"encrypt", "--subject", "kept-" + subject}, {"kept"});
    EXPECT_OK(EncryptAt(follower, subject));
    const std::string id =
        follower.Json({"erase", "--subject", subject, "--wait", "--yes"})
            .at("case");
    writer.Stop();
    Must(writer.Start());
    cluster.AwaitWriter();
    follower.Json({"vault", "finalize", "--yes"});
    EXPECT_EQ(writer.Json({"case", "show", id}).at("final"), true);
    EXPECT_EQ(writer.Run({"decrypt"}, {kept.out}).out, "kept");
    EXPECT_THAT(EncryptAt(writer, subject), HasReason(Reason::kErased));
  }
}

}  // namespace
}  // namespace keyshred::test
