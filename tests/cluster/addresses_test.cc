// A client with several addresses, which here all lead to one server.

#include "absl/strings/str_cat.h"
#include "client/failover.h"
#include "client/wire_error.h"
#include "keyshred/erasure.h"
#include "keyshred/v1/admin.pb.h"
#include "keyshred/v1/erasure.pb.h"
#include "tests/cluster/test_cluster.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

// Reaches the server, but the first call that any such node gets has a mishap.
class UnluckyNode final : public client::Node {
 public:
  enum Mishap { kNone, kReplyIsLost, kRefused };

  UnluckyNode(const Endpoint& endpoint, Mishap& next)
      : node_(Must(Node::Create(endpoint, ""))), next_(next) {}

  absl::Status Call(absl::string_view method, const client::Message& request,
                    client::Message& response,
                    absl::Duration timeout) override {
    const Mishap mishap = std::exchange(next_, kNone);
    if (mishap == kRefused) {
      return *client::FromErrorDetails(client::ToErrorDetails(
          client::NotRun(absl::UnavailableError("it is stopping"))));
    }
    KS_RETURN_IF_ERROR(node_->Call(method, request, response, timeout));
    return mishap == kNone ? absl::OkStatus()
                           : NodeError(client::Health::kGone, "it broke");
  }
  absl::Status CallWhile(absl::string_view method,
                         const client::Message& request,
                         client::Message& response, absl::Duration timeout,
                         absl::Duration /*interval*/,
                         absl::FunctionRef<absl::Status()> /*go_on*/) override {
    return Call(method, request, response, timeout);
  }
  absl::Status Probe(absl::Duration timeout) override {
    return node_->Probe(timeout);
  }
  absl::StatusOr<std::unique_ptr<client::Stream>> OpenWith(
      absl::string_view method, const client::Headers& headers,
      absl::Duration timeout) override {
    return node_->OpenWith(method, headers, timeout);
  }
  void Reconnect() override { node_->Reconnect(); }

 private:
  const std::unique_ptr<Node> node_;
  Mishap& next_;
};

class Addresses : public testing::Test {
 protected:
  Endpoint Through(const std::vector<int>& ports) const {
    Words addresses;
    for (const int port : ports) addresses.push_back(LoopbackAddress(port));
    return RemoteEndpoint(vault_, addresses, token_);
  }

  size_t CountTokens() const {
    return vault_.Run({"token", "list", "--json"}).JsonLines().size();
  }

  TestServer vault_{"listen: 127.0.0.1:0\nlease: 5m\n"};
  const std::string token_ = vault_.Token("admin");
  const int port_ = PortOf(vault_.address());
  const int closed_port_ = FreePort();
  TcpProxy first_{port_};
  TcpProxy second_{port_};
};

TEST_F(Addresses, CallsWithNoTimeoutGetPastAClosedPortAndASilentOne) {
  first_.Set(TcpProxy::kFreeze);
  const Endpoint endpoint = Through({closed_port_, first_.port(), port_});
  const Client client =
      Must(Client::Create({endpoint, absl::InfiniteDuration()}));
  const Erasures erasures =
      Must(Erasures::Create(endpoint, absl::InfiniteDuration()));
  for (const std::string subject : {"1", "2", "3"}) {
    const std::string sealed = Must(client.Encrypt({subject}, "x"));
    const std::string id = Must(erasures.Erase({{subject}})).id;
    EXPECT_EQ(Must(erasures.Await(id, absl::Minutes(1))).state,
              ErasureCase::State::kVerified);
    EXPECT_THAT(client.Decrypt(sealed), HasReason(Reason::kErased));
  }
}

TEST_F(Addresses, CommandsGetPastThemTooAndRunOnce) {
  first_.Set(TcpProxy::kFreeze);
  Endpoint endpoint = Through({closed_port_, first_.port()});
  absl::StrAppend(&endpoint.address, " , ", vault_.address(), ",\n");
  const Outcome sealed =
      vault_.Run({"encrypt", "--subject", "5"}, Calling(endpoint, "five"));
  EXPECT_EQ(vault_.Run({"decrypt"}, Calling(endpoint, sealed.out)).out, "five");
  vault_.Json({"token", "create", "--name", "app", "--role", "service"},
              Calling(endpoint));
  EXPECT_EQ(vault_.Run({"audit", "export"}, Calling(endpoint)).out,
            vault_.Run({"audit", "export"}).out);
  first_.Set(TcpProxy::kPass);
  EXPECT_EQ(CountTokens(), 2);
}

TEST_F(Addresses, ACallIsRepeatedOnlyIfThatIsSafeOrItDidNotRun) {
  UnluckyNode::Mishap next = UnluckyNode::kReplyIsLost;
  std::vector<std::unique_ptr<client::Node>> nodes(2);
  for (auto& node : nodes) {
    node = std::make_unique<UnluckyNode>(vault_.endpoint(), next);
  }
  const auto both = client::WithFailover(std::move(nodes));
  v1::CreateTokenRequest token;
  token.set_name("app");
  token.add_roles(v1::ROLE_SERVICE);
  const auto create_token = [&] {
    return both->Call<v1::Token>("Admin/CreateToken", token, absl::Minutes(1));
  };
  EXPECT_THAT(create_token(), HasReason(Reason::kUnreachable));
  EXPECT_EQ(CountTokens(), 2);

  next = UnluckyNode::kRefused;
  EXPECT_OK(create_token());
  EXPECT_EQ(CountTokens(), 3);

  next = UnluckyNode::kReplyIsLost;
  v1::EraseRequest erase;
  erase.add_requests()->mutable_subject()->set_id("5");
  EXPECT_OK(both->Call<v1::CaseList>("Erasure/Erase", erase, absl::Minutes(1)));
  EXPECT_EQ(vault_.Run({"case", "list", "--json"}).JsonLines().size(), 1);
}

TEST_F(Addresses, TheCacheServesUntilTheLeaseCanMoveFromASilentNode) {
  second_.Set(TcpProxy::kFreeze);
  const Client client = Must(Client::Create(
      {Through({first_.port(), second_.port()}), absl::Minutes(1)}));
  const std::string sealed = Must(client.Encrypt({"5"}, "five"));
  first_.Set(TcpProxy::kFreeze);
  EXPECT_THAT(client.WithTimeout(absl::Seconds(2)).Encrypt({"6"}, "six"),
              HasReason(Reason::kUnreachable));
  EXPECT_EQ(Must(client.Decrypt(sealed)), "five");
  second_.Set(TcpProxy::kPass);
  // The lease's own stream would be given up only after 100 seconds.
  EXPECT_OK(client.Encrypt({"6"}, "six"));
}

TEST_F(Addresses, StopTakesOneAddress) {
  EXPECT_THAT(vault_.Run({"stop"}, Calling(Through({closed_port_, port_}))),
              ExitsWith(2, "give its address alone"));
  EXPECT_THAT(vault_.Run({"status"}), Succeeds());
  EXPECT_THAT(vault_.Run({"stop"}, Calling(Through({port_}))), Succeeds());
  EXPECT_THAT(vault_.process().Wait(), Succeeds());
}

TEST_F(Addresses, AMistakeIsReportedWithoutWaitingForAFailover) {
  const auto connect = [&](const Endpoint& endpoint) -> absl::Status {
    KS_ASSIGN_OR_RETURN(const auto nodes, client::Connection::Create(endpoint));
    v1::ServerStatus status;
    return nodes->Call("Admin/GetStatus", v1::GetStatusRequest(), status,
                       absl::InfiniteDuration());
  };
  const Endpoint nobody = Through({closed_port_, FreePort()});
  EXPECT_THAT(connect(nobody), HasReason(Reason::kUnreachable));
  EXPECT_THAT(vault_.Run({"encrypt", "--subject", "5"}, Calling(nobody)).err,
              testing::HasSubstr("cannot reach the vault at 127.0.0.1:"));
  Endpoint stranger = Through({port_, first_.port()});
  stranger.token = "kst1_wrong";
  EXPECT_TRUE(absl::IsUnauthenticated(connect(stranger)));
  const std::string one = vault_.address();
  for (const std::string& address :
       {std::string(" , "), absl::StrCat(one, " ", one),
        absl::StrCat(one, ";", one), absl::StrCat(one, ",https://", one),
        Through(std::vector(65, port_)).address}) {
    EXPECT_THAT(connect({.address = address}),
                FailsWith(absl::StatusCode::kInvalidArgument, "HOST:PORT"));
  }
}

}  // namespace
}  // namespace keyshred::test
