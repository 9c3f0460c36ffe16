// The C API, linked statically: a process cannot hold both libkeyshred.so and
// the harness's copy of the API's messages. The examples use the shared
// library.

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "keyshred/keyshred.h"
#include "tests/harness/test_server.h"
#include "tests/support/matchers.h"
#include "tests/support/server_process.h"

namespace keyshred::test {
namespace {

using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

// A code, and the output or else the message.
using Reply = std::pair<int, std::string>;

Reply Take(keyshred_error* error) {
  Reply reply = {keyshred_error_code(error), keyshred_error_message(error)};
  keyshred_error_free(error);
  return reply;
}

std::string Take(keyshred_buffer* buffer) {
  std::string bytes(keyshred_buffer_data(buffer), keyshred_buffer_size(buffer));
  keyshred_buffer_free(buffer);
  return bytes;
}

// `output` is a reference, so that it is read after the call that sets it.
Reply Take(keyshred_error* error, keyshred_buffer*& output) {
  if (error == nullptr) return {KEYSHRED_OK, Take(output)};
  EXPECT_EQ(output, nullptr);
  return Take(error);
}

keyshred_subject SubjectCalled(absl::string_view id) {
  return {.id = id.data(), .id_size = id.size()};
}

const Reply kDone = {KEYSHRED_OK, ""};

auto Gives(int code) { return Pair(code, testing::_); }
auto Refuses(const std::string& text) {
  return Pair(int{KEYSHRED_INVALID_ARGUMENT}, HasSubstr(text));
}

class CApi : public testing::Test {
 protected:
  CApi() { Open(""); }
  ~CApi() override { Close(); }

  void Open(const std::string& token, const char* timeout = "2m") {
    Close();
    const std::string dir = vault_.data_dir();
    const char* const options[] = {"dir",         dir.c_str(), "token",
                                   token.c_str(), "timeout",   timeout,
                                   nullptr};
    ASSERT_EQ(Take(keyshred_client_new(options, &client_)), kDone);
    ASSERT_EQ(Take(keyshred_erasures_new(options, &erasures_)), kDone);
  }

  void Close() {
    keyshred_client_free(std::exchange(client_, nullptr));
    keyshred_erasures_free(std::exchange(erasures_, nullptr));
  }

  Reply Encrypt(const keyshred_subject& subject, const std::string& plaintext,
                int form = KEYSHRED_BINARY, const char* category = nullptr) {
    keyshred_buffer* out = nullptr;
    return Take(keyshred_encrypt(client_, &subject, category, plaintext.data(),
                                 plaintext.size(), "here", 4, form, &out),
                out);
  }

  std::string Seal(const std::string& id) {
    const Reply sealed = Encrypt(SubjectCalled(id), "secret");
    EXPECT_THAT(sealed, Gives(KEYSHRED_OK));
    return sealed.second;
  }

  Reply Decrypt(const std::string& sealed, const char* context = "here") {
    keyshred_buffer* out = nullptr;
    return Take(keyshred_decrypt(client_, sealed.data(), sealed.size(), context,
                                 std::strlen(context), &out),
                out);
  }

  // Returns the state and the cause that the case ends with, and sets `case_`.
  std::string Erase(const keyshred_subject& subject, uint32_t flags = 0) {
    keyshred_case* seen = nullptr;
    EXPECT_EQ(Take(keyshred_erase(erasures_, &subject, flags, &seen)), kDone);
    case_ = keyshred_case_id(seen);
    keyshred_case_free(seen);
    EXPECT_EQ(Take(keyshred_await(erasures_, case_.c_str(), 120'000, &seen)),
              kDone);
    const std::string cause = keyshred_case_cause(seen);
    EXPECT_EQ(cause.empty(), *keyshred_case_detail(seen) == '\0');
    std::string end = keyshred_case_state(seen) + (" " + cause);
    keyshred_case_free(seen);
    return end;
  }

  TestServer vault_;
  keyshred_client* client_ = nullptr;
  keyshred_erasures* erasures_ = nullptr;
  std::string case_;
};

TEST_F(CApi, ReadsAndWritesWhatTheProgramDoes) {
  EXPECT_EQ(Take(keyshred_client_connect(client_)), kDone);
  for (const std::string& plaintext :
       {std::string(), std::string("a\0b", 3), std::string(100'000, 'x')}) {
    const Reply opened = {KEYSHRED_OK, plaintext};
    const Reply binary = Encrypt(SubjectCalled("5"), plaintext);
    const Reply text = Encrypt(SubjectCalled("5"), plaintext, KEYSHRED_TEXT);
    EXPECT_EQ(binary.second.size(), plaintext.size() + 90);
    EXPECT_THAT(text.second, StartsWith("ks1:"));
    for (const std::string& sealed : {binary.second, text.second}) {
      EXPECT_EQ(Decrypt(sealed), opened);
      EXPECT_EQ(vault_.Run({"decrypt", "--context", "here"}, {sealed}).out,
                plaintext);
    }
    const Words encrypt = {"encrypt", "--subject", "5", "--context", "here"};
    EXPECT_EQ(Decrypt(vault_.Run(encrypt, {plaintext}).out), opened);
  }
}

TEST_F(CApi, EachFailureHasItsOwnCode) {
  std::map<std::string, std::string> sealed;
  for (const char* id : {"erased", "frozen", "retired", "expired", "live"}) {
    sealed[id] = Seal(id);
  }
  ASSERT_EQ(Erase(SubjectCalled("erased")), "VERIFIED ");
  vault_.Json({"key", "freeze", "--subject", "frozen", "--reason", "test"});
  vault_.Json({"key", "rotate", "--subject", "retired"});
  vault_.Json({"key", "retire", "--subject", "retired", "--yes"});
  vault_.Json({"key", "expire", "--subject", "expired", "--in", "1s", "--yes"});
  EXPECT_THAT(Decrypt(sealed["erased"]), Gives(KEYSHRED_ERASED));
  EXPECT_THAT(Encrypt(SubjectCalled("erased"), ""), Gives(KEYSHRED_ERASED));
  EXPECT_THAT(Decrypt(sealed["frozen"]), Gives(KEYSHRED_FROZEN));
  EXPECT_THAT(Decrypt(sealed["retired"]), Gives(KEYSHRED_RETIRED));
  EXPECT_TRUE(Eventually(
      [&] { return Decrypt(sealed["expired"]).first == KEYSHRED_EXPIRED; }));
  EXPECT_THAT(Decrypt(sealed["live"], "there"), Gives(KEYSHRED_TAMPERED));
  std::string foreign = sealed["live"];
  foreign[5] ^= 1;
  EXPECT_THAT(Decrypt(foreign), Gives(KEYSHRED_UNKNOWN_KEY));

  keyshred_case* seen = nullptr;
  const std::string no_case(32, '0');
  EXPECT_THAT(Take(keyshred_await(erasures_, no_case.c_str(), 0, &seen)),
              Gives(KEYSHRED_NOT_FOUND));
  Open(vault_.Token("service"));
  const keyshred_subject live = SubjectCalled("live");
  EXPECT_THAT(Take(keyshred_erase(erasures_, &live, 0, &seen)),
              Gives(KEYSHRED_DENIED));
  Open("not-a-token");
  EXPECT_THAT(Take(keyshred_client_connect(client_)), Gives(KEYSHRED_DENIED));

  Open("", "50ms");
  vault_.Stop();
  EXPECT_THAT(Decrypt(sealed["live"]), Gives(KEYSHRED_UNREACHABLE));
  EXPECT_THAT(Take(keyshred_erase(erasures_, &live, 0, &seen)),
              Gives(KEYSHRED_UNREACHABLE));
}

TEST_F(CApi, ErasesOnlyTheSubjectThatIsNamed) {
  const keyshred_subject five = {"55", 1};
  const keyshred_subject of_acme = {"5", 1, "acme", 4};
  const Reply billing = Encrypt(five, "x", KEYSHRED_BINARY, "billing");
  const Reply kept = Encrypt(of_acme, "x");
  EXPECT_THAT(vault_.Run({"key", "list", "--subject", "5"}).out,
              HasSubstr("billing"));
  EXPECT_THAT(Encrypt({"5\0x", 3}, "x"), Refuses("NUL"));
  ASSERT_EQ(Erase(five), "VERIFIED ");
  EXPECT_THAT(Decrypt(billing.second), Gives(KEYSHRED_ERASED));
  EXPECT_THAT(Decrypt(kept.second), Gives(KEYSHRED_OK));
  EXPECT_EQ(Erase(of_acme), "VERIFIED ");
  EXPECT_THAT(Decrypt(kept.second), Gives(KEYSHRED_ERASED));
  EXPECT_EQ(Erase(SubjectCalled("6")), "BLOCKED UNKNOWN_SUBJECT");
  EXPECT_EQ(Erase(SubjectCalled("7"), KEYSHRED_ALLOW_UNKNOWN), "VERIFIED ");
}

TEST_F(CApi, AReceiptProvesOneVerifiedErasure) {
  std::string receipt;
  std::string salt;
  const auto fetch = [&] {
    keyshred_buffer* json = nullptr;
    keyshred_buffer* hex = nullptr;
    receipt =
        Take(keyshred_get_receipt(erasures_, case_.c_str(), &json, &hex), json)
            .second;
    salt = Take(hex);
  };
  const auto verify = [&](const keyshred_subject* subject, uint32_t flags = 0,
                          keyshred_case** proved = nullptr) {
    return Take(keyshred_verify_receipt(
        receipt.data(), receipt.size(), vault_.verifier_key().c_str(), subject,
        subject != nullptr ? salt.c_str() : nullptr, flags, proved));
  };
  const keyshred_subject five = SubjectCalled("5");
  const keyshred_subject six = SubjectCalled("6");
  ASSERT_THAT(Erase(six), StartsWith("BLOCKED"));
  fetch();
  EXPECT_THAT(verify(&six), Gives(KEYSHRED_TAMPERED));

  Seal("5");
  ASSERT_EQ(Erase(five), "VERIFIED ");
  fetch();
  EXPECT_EQ(verify(nullptr), kDone);
  EXPECT_EQ(verify(&five), kDone);
  EXPECT_THAT(verify(&six), Gives(KEYSHRED_TAMPERED));
  EXPECT_THAT(verify(&five, KEYSHRED_REQUIRE_FINAL), Gives(KEYSHRED_TAMPERED));

  vault_.Json({"vault", "finalize", "--yes"});
  fetch();
  keyshred_case* proved = nullptr;
  EXPECT_EQ(verify(&five, KEYSHRED_REQUIRE_FINAL, &proved), kDone);
  EXPECT_EQ(keyshred_case_id(proved), case_);
  EXPECT_STREQ(keyshred_case_state(proved), "VERIFIED");
  EXPECT_EQ(keyshred_case_final(proved), 1);
  keyshred_case_free(proved);

  nlohmann::json cut = nlohmann::json::parse(receipt);
  cut["entries"].erase(1);
  receipt = cut.dump();
  EXPECT_THAT(verify(nullptr, 0, &proved), Gives(KEYSHRED_TAMPERED));
  EXPECT_EQ(proved, nullptr);
}

TEST_F(CApi, RefusesBadArgumentsByName) {
  const keyshred_subject five = SubjectCalled("5");
  keyshred_buffer* out = nullptr;
  keyshred_case* seen = nullptr;
  const auto encrypt = [&](keyshred_client* client,
                           const keyshred_subject* subject, const char* bytes,
                           size_t size, int form = KEYSHRED_BINARY) {
    return keyshred_encrypt(client, subject, nullptr, bytes, size, nullptr, 0,
                            form, &out);
  };
  const auto erase = [&](keyshred_subject subject, uint32_t flags = 0) {
    return keyshred_erase(erasures_, &subject, flags, &seen);
  };
  const auto verify = [](const char* key, const keyshred_subject* subject,
                         const char* salt, uint32_t flags = 0) {
    return keyshred_verify_receipt("[", 1, key, subject, salt, flags, nullptr);
  };
  const std::string large((64 << 20) + 1, 'x');
  const std::vector<std::pair<keyshred_error*, const char*>> refusals = {
      {keyshred_client_new(nullptr, nullptr), "client is NULL"},
      {keyshred_erasures_new(nullptr, nullptr), "erasures is NULL"},
      {keyshred_client_connect(nullptr), "client is NULL"},
      {encrypt(nullptr, &five, "x", 1), "client is NULL"},
      {encrypt(client_, nullptr, "x", 1), "subject is NULL"},
      {encrypt(client_, &five, nullptr, 1), "plaintext is NULL"},
      {encrypt(client_, &five, "x", -1), "plaintext is negative"},
      {encrypt(client_, &five, "x", 1, 2), "form"},
      {encrypt(client_, &five, large.data(), large.size()), "64 MiB"},
      {keyshred_decrypt(client_, "x", 1, nullptr, 1, &out), "context is NULL"},
      {keyshred_decrypt(client_, "x", 1, "", 0, nullptr), "plaintext is NULL"},
      {keyshred_decrypt(client_, nullptr, 0, "", 0, &out), "empty"},
      {keyshred_decrypt(nullptr, "x", 1, "", 0, &out), "client is NULL"},
      {keyshred_erase(nullptr, &five, 0, &seen), "erasures is NULL"},
      {keyshred_erase(erasures_, &five, 0, nullptr), "accepted is NULL"},
      {erase({}), "subject is empty"},
      {erase({nullptr, 1}), "subject.id is NULL"},
      {erase({"\xff", 1}), "not UTF-8"},
      {erase({"5\0x", 3}), "NUL"},
      {erase({"5", 1, "", 0}), "tenant is empty"},
      {erase({"5", 1, nullptr, 4}), "subject.tenant is NULL"},
      {erase({"5", 1, nullptr, 0, "", 0}), "kind is empty"},
      {erase(five, KEYSHRED_REQUIRE_FINAL), "flags"},
      {keyshred_await(erasures_, nullptr, 0, &seen), "case_id is NULL"},
      {keyshred_await(erasures_, "\xff", 0, &seen), "case_id"},
      {keyshred_get_receipt(nullptr, "", &out, nullptr), "erasures is NULL"},
      {verify(nullptr, nullptr, nullptr), "verifier_key is NULL"},
      {verify("key", &five, nullptr), "salt is NULL"},
      {verify("key", nullptr, "00"), "subject is NULL"},
      {verify("key", nullptr, nullptr, KEYSHRED_ALLOW_UNKNOWN), "flags"},
      {verify("key", nullptr, nullptr), "not a receipt"}};
  for (const auto& [error, text] : refusals) {
    EXPECT_THAT(Take(error), Refuses(text));
  }
  EXPECT_THAT(vault_.Run({"case", "list", "--json"}).out, testing::IsEmpty());
  EXPECT_THAT(Take(encrypt(client_, &five, nullptr, 0), out), Gives(0));

  EXPECT_EQ(Take(static_cast<keyshred_buffer*>(nullptr)), "");
  for (const auto text : {keyshred_case_id, keyshred_case_state,
                          keyshred_case_cause, keyshred_case_detail}) {
    EXPECT_STREQ(text(nullptr), "");
  }
  EXPECT_EQ(keyshred_case_final(nullptr), 0);
}

TEST_F(CApi, RefusesBadOptionsAndRepeatsNone) {
  const std::string dir = vault_.data_dir();
  const auto with = [&](const char* name, const char* value) {
    const char* const options[] = {"dir", dir.c_str(), name, value, nullptr};
    keyshred_client* client = client_;
    Reply reply = Take(keyshred_client_new(options, &client));
    EXPECT_EQ(client == nullptr, reply != kDone);
    keyshred_client_free(client);
    return reply;
  };
  EXPECT_EQ(with("retry", "false"), kDone);
  EXPECT_THAT(with("retry", "maybe"), Refuses("option 2: retry is"));
  EXPECT_THAT(with("timeout", "10"), Refuses("such as 500ms"));
  EXPECT_THAT(with("timeout", "-1s"), Refuses("positive"));
  EXPECT_THAT(with("max_cached_keys", "-1"), Refuses("whole number"));
  EXPECT_THAT(with("max_cached_keys", "0"), Refuses("room for a key"));
  EXPECT_THAT(with("token", nullptr), Refuses("its value is NULL"));
  const Reply misplaced = with("kst1_secret", "token");
  EXPECT_THAT(misplaced, Refuses("none of dir, address"));
  EXPECT_THAT(misplaced.second, Not(HasSubstr("kst1_secret")));
}

TEST_F(CApi, ThreadsShareAClient) {
  std::vector<std::jthread> threads(4);
  for (size_t t = 0; t < threads.size(); ++t) {
    threads[t] = std::jthread([this, t] {
      for (int i = 0; i < 100; ++i) {
        const std::string text = std::to_string(t * 1000 + i);
        const Reply sealed =
            Encrypt(SubjectCalled(std::to_string(i % 5)), text);
        EXPECT_EQ(Decrypt(sealed.second), Reply(KEYSHRED_OK, text));
      }
    });
  }
}

TEST_F(CApi, FreeingWipesPlaintextAndHandsTheLeaseBack) {
  const std::string secret(200, 's');
  const std::string sealed = Encrypt(SubjectCalled("5"), secret).second;
  keyshred_buffer* out = nullptr;
  ASSERT_EQ(Take(keyshred_decrypt(client_, sealed.data(), sealed.size(), "here",
                                  4, &out)),
            kDone);
  // Through the kernel, freed memory can be read without undefined behaviour.
  const Descriptor memory(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
  const auto address = reinterpret_cast<off_t>(keyshred_buffer_data(out));
  std::string seen(secret.size(), '\0');
  const auto look = [&] {
    return pread(memory.get(), seen.data(), seen.size(), address) ==
           std::ssize(seen);
  };
  ASSERT_TRUE(look());
  EXPECT_EQ(seen, secret);
  keyshred_buffer_free(out);
  ASSERT_TRUE(look());
  EXPECT_THAT(seen, Not(HasSubstr("ssssssss")));

  EXPECT_EQ(vault_.Json({"status"}).at("leases"), 1);
  Close();
  EXPECT_EQ(vault_.Json({"status"}).at("leases"), 0);
}

// Programs that were linked earlier depend on all of these.
TEST(SharedLibrary, HasItsNameAndExportsExactlyTheCApi) {
  const auto read = [](const char* tool, Words words) {
    words.insert(words.begin(), {FindServerProgram(tool), KEYSHRED_LIBRARY});
    return Program(words, {}, "/", "").Wait().out;
  };
  EXPECT_THAT(read("readelf", {"-d"}), HasSubstr("soname: [libkeyshred.so.0]"));
  Words exported = absl::StrSplit(read("nm", {"-Dj", "--defined-only"}), '\n',
                                  absl::SkipEmpty());
  std::erase(exported, "KEYSHRED_0");  // Some linkers list the version itself.
  Words pinned;
  for (const char* name :
       {"await",         "buffer_data",  "buffer_free",    "buffer_size",
        "case_cause",    "case_detail",  "case_final",     "case_free",
        "case_id",       "case_state",   "client_connect", "client_free",
        "client_new",    "decrypt",      "encrypt",        "erase",
        "erasures_free", "erasures_new", "error_code",     "error_free",
        "error_message", "get_receipt",  "verify_receipt"}) {
    pinned.push_back(absl::StrCat("keyshred_", name, "@@KEYSHRED_0"));
  }
  EXPECT_THAT(exported, testing::UnorderedElementsAreArray(pinned));
  EXPECT_THAT(
      (std::vector<int>{KEYSHRED_OK, KEYSHRED_FAILED, KEYSHRED_INVALID_ARGUMENT,
                        KEYSHRED_ERASED, KEYSHRED_FROZEN, KEYSHRED_TAMPERED,
                        KEYSHRED_UNREACHABLE, KEYSHRED_UNKNOWN_KEY,
                        KEYSHRED_EXPIRED, KEYSHRED_RETIRED, KEYSHRED_HELD,
                        KEYSHRED_DENIED, KEYSHRED_NOT_FOUND, KEYSHRED_EXHAUSTED,
                        KEYSHRED_BINARY, KEYSHRED_TEXT, KEYSHRED_ALLOW_UNKNOWN,
                        KEYSHRED_REQUIRE_FINAL}),
      testing::ElementsAreArray(
          {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 0, 1, 1, 2}));
}

}  // namespace
}  // namespace keyshred::test
