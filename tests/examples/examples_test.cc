// Runs the programs in examples/ as its README does.

#include <filesystem>

#include "keyshred/keyshred.h"
#include "tests/harness/test_server.h"
#include "tests/support/matchers.h"
#include "tests/support/server_process.h"

namespace keyshred::test {
namespace {

constexpr const char* kPython = "/usr/bin/python3";

MATCHER_P(Prints, text, "") { return arg.exit_code == 0 && arg.out == text; }

// A vault that programs reach over TLS, with a token.
class Examples : public testing::Test {
 protected:
  Outcome Run(const Words& words, const std::string& input = "") {
    return Program(words, environment_, vault_.folder().path(), input).Wait();
  }

  bool PythonHas(const std::string& modules) {
    return std::filesystem::exists(kPython) &&
           Run({kPython, "-c", "import " + modules}).exit_code == 0;
  }

  // What `erase_one` does with a subject who is free, and one who is held.
  void ExpectErasesOne(const Words& command, const std::string& more = "") {
    const auto with = [&](const char* subject) {
      Words words = command;
      words.emplace_back(subject);
      if (!more.empty()) words.push_back(vault_.verifier_key());
      return Run(words);
    };
    EXPECT_THAT(with("Zoë \"42\""),
                Prints("before: ada@example.com\nafter: erased\n" + more));
    EXPECT_THAT(vault_.Run({"encrypt", "--subject", "Zoë \"42\""}),
                ExitsWith(3, "erased"));
    vault_.Json({"hold", "place", "--subject", "7", "--basis", "audit",
                 "--owner", "legal", "--review", "2200-01-01"});
    EXPECT_THAT(with("7"), ExitsWith(1, "the case is BLOCKED"));
  }

  TestServer vault_{"listen: 127.0.0.1:0\n"};
  Environment environment_ = {
      {"KEYSHRED_ADDRESS", vault_.address()},
      {"KEYSHRED_CA", vault_.made().at("ca")},
      {"KEYSHRED_TOKEN", vault_.Token("service", {"--role", "operator"})},
      {"LD_LIBRARY_PATH",
       std::filesystem::path(KEYSHRED_LIBRARY).parent_path()},
      {"PYTHONPATH", SourcePath("examples/python")},
      {"PYTHONDONTWRITEBYTECODE", "1"}};
};

TEST_F(Examples, C) {
  const Outcome hello = Run({KEYSHRED_HELLO, "42"});
  EXPECT_THAT(hello, Succeeds());
  EXPECT_THAT(hello.out, testing::MatchesRegex("ks1:.*\nada@example.com\n"));
  vault_.Json({"erase", "--subject", "42", "--wait", "--yes"});
  EXPECT_EQ(Run({KEYSHRED_HELLO, "42"}).exit_code, KEYSHRED_ERASED);
}

TEST_F(Examples, SqliteService) {
  const auto shop = [&](const char* database, Words words) {
    words.insert(words.begin(), {KEYSHRED_SHOP, database});
    return Run(words);
  };
  const Words add_ada = {"add", "1", "gold", "Ada", "ada@example.com"};
  const std::string bob = "2 free Bob bob@example.com\n";
  ASSERT_THAT(shop("shop.sqlite", add_ada), Succeeds());
  ASSERT_THAT(
      shop("shop.sqlite", {"add", "2", "free", "Bob", "bob@example.com"}),
      Succeeds());
  const TempDir& folder = vault_.folder();
  EXPECT_FALSE(AnyFileContains(folder / "shop.sqlite", "example.com"));
  std::filesystem::copy(folder / "shop.sqlite", folder / "backup.sqlite");
  std::filesystem::copy(SourcePath("examples/sqlite-service/catalog.yaml"),
                        folder.path());
  EXPECT_THAT(vault_.Run({"catalog", "check", "catalog.yaml"}), Succeeds());
  vault_.Json({"catalog", "apply", "catalog.yaml"});
  EXPECT_THAT(shop("backup.sqlite", {"list"}),
              Prints("1 gold Ada ada@example.com\n" + bob));

  EXPECT_THAT(shop("shop.sqlite", {"forget", "1"}), Prints("verified\n"));
  EXPECT_THAT(shop("shop.sqlite", {"list"}), Prints(bob));
  EXPECT_THAT(shop("backup.sqlite", {"list"}), Prints("1 (erased)\n" + bob));
  EXPECT_THAT(shop("shop.sqlite", add_ada), ExitsWith(1, "erased"));
  EXPECT_THAT(shop("shop.sqlite", {"forget", "9"}),
              ExitsWith(1, "not verified"));
}

TEST_F(Examples, PythonOverTheCApi) {
  if (!PythonHas("ctypes")) GTEST_SKIP() << "python3 is not installed";
  ExpectErasesOne({kPython, SourcePath("examples/python/erase_one.py")},
                  "receipt: verified\n");

  // The caller's directory goes before the environment's address.
  TestServer other;
  environment_["KEYSHRED_TOKEN"] = other.Token("service");
  const std::string program = R"(import keyshred, sys
with keyshred.Client(dir=sys.argv[1]) as client:
    print(client.encrypt("5", b"a\0b", text=True).decode()))";
  const Outcome sealed = Run({kPython, "-c", program, other.data_dir()});
  EXPECT_EQ(other.Run({"decrypt"}, {sealed.out}).out, std::string("a\0b", 3))
      << sealed;
}

TEST_F(Examples, RunningOutOfMemoryIsAnErrorAndNoException) {
  if (!PythonHas("ctypes")) GTEST_SKIP() << "python3 is not installed";
  // It also exits with its client still open.
  const std::string program = R"(import keyshred, resource
client = keyshred.Client(timeout="2m")
sealed, large = client.encrypt("5", b"still works"), bytes(64 << 20)
used = [int(line.split()[1]) for line in open("/proc/self/status") if "VmData" in line]
resource.setrlimit(resource.RLIMIT_DATA, ((used[0] << 10) + (48 << 20), -1))
try:
    client.encrypt("5", large)
except keyshred.Error as error:
    print(error.code, error)
print(client.decrypt(sealed).decode()))";
  EXPECT_THAT(Run({kPython, "-c", program}),
              Prints("13 out of memory\nstill works\n"));
}

TEST_F(Examples, PythonOverGrpc) {
  if (!PythonHas("grpc, google.protobuf") ||
      FindServerProgram("grpc_python_plugin").empty()) {
    GTEST_SKIP() << "gRPC for Python is not installed";
  }
  environment_["PYTHONPATH"] = vault_.folder().path();
  ASSERT_THAT(
      Run({SourcePath("examples/grpc/make-stubs"), SourcePath("proto"), "."}),
      Succeeds());
  ExpectErasesOne({kPython, SourcePath("examples/grpc/erase_one.py")});
}

TEST_F(Examples, Grpcurl) {
  const std::filesystem::path grpcurl = FindServerProgram("grpcurl");
  if (grpcurl.empty()) GTEST_SKIP() << "grpcurl is not installed";
  ExpectErasesOne({"/usr/bin/env",
                   "PATH=" + grpcurl.parent_path().string() + ":/usr/bin:/bin",
                   SourcePath("examples/grpc/erase_one.sh")});
}

}  // namespace
}  // namespace keyshred::test
