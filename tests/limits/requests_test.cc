// Requests past their limits, sent to a real server. Its other limits, of rate,
// leases and waiting work, are in tests/server.

#include <google/protobuf/text_format.h>

#include "absl/strings/str_cat.h"
#include "keyshred/v1/crypto.pb.h"
#include "keyshred/v1/erasure.pb.h"
#include "tests/limits/capped.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

std::string Times(int count, absl::string_view text) {
  std::string all;
  while (count-- > 0) absl::StrAppend(&all, text);
  return all;
}

class RequestLimits : public CappedTest {
 protected:
  void SetUp() override {
    CappedTest::SetUp();
    if (!IsSkipped()) Cap(vault_.process().pid());
  }
  void TearDown() override {
    EXPECT_THAT(vault_.Run({"encrypt", "--subject", "1"}), Succeeds());
  }

  // The reply is not looked at, so any type will do for it.
  absl::Status Send(const char* method, const client::Message& request) {
    return vault_.Call<v1::Error>(method, request).status();
  }
  template <typename Request>
  absl::Status Send(const char* method, const std::string& text) {
    Request request;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request));
    return Send(method, request);
  }

  TestServer vault_;
};

auto IsRefused(const char* cause) {
  return FailsWith(absl::StatusCode::kInvalidArgument, cause);
}

TEST_F(RequestLimits, ListsThatAreTooLongAreRefused) {
  EXPECT_THAT(Send<v1::BatchEncryptRequest>("Crypto/BatchEncrypt",
                                            Times(10'001, "items {}")),
              IsRefused("the limit is 10000"));
  EXPECT_THAT(Send<v1::CheckErasedRequest>("Erasure/CheckErased",
                                           Times(10'001, "subjects {}")),
              IsRefused("at most 10000 subjects"));
  const std::string subject = "requests {subject {id: '1'}}";
  for (const auto& [text, cause] :
       {std::pair{Times(1001, subject), "1 to 1000 subjects"},
        {"requests {" + Times(101, "identifiers {}") + "}",
         "at most 100 identifiers"},
        {subject + "scope {" + Times(1001, "categories: 'a' ") + "}",
         "at most 1000 names"}}) {
    EXPECT_THAT(Send<v1::EraseRequest>("Erasure/Erase", text),
                IsRefused(cause));
  }
}

TEST_F(RequestLimits, ARequestOfTooManyBytesIsRefused) {
  v1::EncryptRequest request;
  request.mutable_plaintext()->resize(size_t{33} << 20);
  EXPECT_THAT(Send("Crypto/Encrypt", request),
              FailsWith(absl::StatusCode::kResourceExhausted, "33554432"));
}

TEST_F(RequestLimits, MillionsOfEmptyItemsAreRefusedBeforeTheyAreParsed) {
  // One erasure with 15 million empty identifiers, as it is on the wire.
  v1::EraseRequest request;
  request.GetReflection()->MutableUnknownFields(&request)->AddLengthDelimited(
      v1::EraseRequest::kRequestsFieldNumber,
      Times(15'000, Times(1000, {"\x12\0", 2})));
  EXPECT_THAT(Send("Erasure/Erase", request),
              IsRefused("more than 500000 values"));
}

TEST_F(RequestLimits, TheLargestBatchIsStillTaken) {
  EXPECT_OK(vault_.Call<v1::BatchEncryptResponse>("Crypto/BatchEncrypt", [] {
    v1::BatchEncryptRequest request;
    for (int i = 0; i < 10'000; ++i) {
      v1::EncryptRequest& item = *request.add_items();
      item.mutable_subject()->set_id("1");
      item.mutable_plaintext()->resize(200);
    }
    return request;
  }()));
}

}  // namespace
}  // namespace keyshred::test
