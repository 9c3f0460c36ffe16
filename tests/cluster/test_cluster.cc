#include "tests/cluster/test_cluster.h"

#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/node.h"
#include "keyshred/v1/admin.pb.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

SqlServer* SharedDurablePostgres() {
  static const std::unique_ptr<SqlServer> server = StartDurablePostgres();
  return server.get();
}

absl::StatusOr<v1::ServerStatus> StatusAt(const TestServer& node) {
  return node.Call<v1::ServerStatus>("Admin/GetStatus", v1::GetStatusRequest());
}

}  // namespace

std::string LoopbackAddress(int port) {
  return absl::StrCat("127.0.0.1:", port);
}

int PortOf(const std::string& address) {
  return std::stoi(address.substr(address.rfind(':') + 1));
}

RunOptions Calling(const Endpoint& endpoint, const std::string& input) {
  return {input,
          {{"KEYSHRED_ADDRESS", endpoint.address},
           {"KEYSHRED_TOKEN", endpoint.token},
           {"KEYSHRED_CA", endpoint.ca_file}}};
}

Endpoint RemoteEndpoint(const TestServer& node, const Words& addresses,
                        const std::string& token) {
  return {.address = absl::StrJoin(addresses, ","),
          .token = token,
          .ca_file = node.data_dir() + "/ca.pem"};
}

int LeasesAt(const TestServer& node) {
  return static_cast<int>(Must(StatusAt(node)).leases());
}

Client ClientLeasingAt(const TestServer& node, const ClientOptions& options) {
  std::optional<Client> client;
  const auto leases_there = [&] {
    client = Must(Client::Create(options));
    const int before = LeasesAt(node);
    Must(client->WithTimeout(absl::Minutes(1)).Connect());
    return LeasesAt(node) > before;
  };
  EXPECT_TRUE(Eventually(leases_there))
      << "no lease went to " << node.address();
  return client.value();
}

TestCluster::TestCluster(const ClusterOptions& options)
    : members_(options.nodes) {
  std::vector<SqlServer*> databases = options.databases;
  if (databases.empty()) databases.push_back(SharedDurablePostgres());
  const std::string storage = PostgresUrl({databases.begin(), databases.end()},
                                          databases[0]->NewDatabase());
  // The nodes' ports, and then the databases'.
  std::vector<int> ports(options.nodes);
  for (int& port : ports) port = FreePort();
  for (const SqlServer* one : databases) ports.push_back(one->port());
  for (int node = 0; node < size(); ++node) {
    Member& member = members_[node];
    Environment environment = options.environment;
    environment["LD_PRELOAD"] = KEYSHRED_REROUTE;
    environment["ASAN_OPTIONS"] = "verify_asan_link_order=0";
    for (const int port : ports) {
      if (port == ports[node]) continue;
      absl::StrAppend(&environment["REROUTE"], " ", port, ":",
                      member.proxies.emplace_back(port).port());
    }
    Words args = {
        "--storage",
        storage,
        "--listen",
        LoopbackAddress(ports[node]),
        "--custody",
        options.custody.empty() ? shared_ / "custody" : options.custody};
    if (node > 0) args.emplace_back("--join");
    member.server =
        std::make_unique<TestServer>(options.settings, environment, args);
  }
  token_ = (*this)[AwaitWriter()].Token("admin");
}

int TestCluster::AwaitWriter() const {
  int writer = -1;
  const auto agree = [&] {
    std::set<std::pair<uint64_t, std::string>> views;
    writer = -1;
    for (int node = 0; node < size(); ++node) {
      const TestServer& server = (*this)[node];
      const auto status = StatusAt(server);
      const auto link = Must(client::Node::Create(server.endpoint(), ""));
      if (!status.ok() || !link->Probe(absl::Seconds(5)).ok()) return false;
      views.emplace(status->term(), status->writer());
      if (status->role() == "writer") writer = node;
    }
    return writer >= 0 && views.size() == 1;
  };
  if (!Eventually(agree)) {
    for (const Member& one : members_) {
      std::cerr << one.server->process().Peek().err << '\n';
    }
    Must(absl::DeadlineExceededError("the nodes do not agree on a writer"));
  }
  return writer;
}

Endpoint TestCluster::At(int node) const {
  return RemoteEndpoint((*this)[0], {(*this)[node].address()}, token_);
}

Endpoint TestCluster::AtAll(int except) const {
  Words addresses;
  for (int node = 0; node < size(); ++node) {
    if (node != except) addresses.push_back((*this)[node].address());
  }
  return RemoteEndpoint((*this)[0], addresses, token_);
}

void TestCluster::Set(int node, TcpProxy::Mode mode) {
  for (TcpProxy& proxy : members_[node].proxies) proxy.Set(mode);
}

void TestCluster::ApplyCatalog(const std::string& kind,
                               const std::string& location) const {
  WriteFile(
      shared_ / "catalog.yaml",
      absl::StrCat("stores:\n  shop: {kind: ", kind, ", location: '", location,
                   "'}\ntargets:\n  customer: {store: shop, table: "
                   "customer, match: {id: subject}, action: delete}\n"));
  EXPECT_THAT(
      (*this)[0].Run({"catalog", "apply", shared_ / "catalog.yaml", "--yes"}),
      Succeeds());
}

}  // namespace keyshred::test
