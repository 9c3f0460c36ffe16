// Nodes of the real program, on one PostgreSQL database and one custody.

#ifndef KEYSHRED_TESTS_CLUSTER_TEST_CLUSTER_H_
#define KEYSHRED_TESTS_CLUSTER_TEST_CLUSTER_H_

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "keyshred/client.h"
#include "tests/harness/test_server.h"
#include "tests/support/postgres_servers.h"
#include "tests/support/tcp_proxy.h"

namespace keyshred::test {

struct ClusterOptions {
  int nodes = 3;
  std::string settings;
  // A file, unless this names something else.
  std::string custody;
  Environment environment;
  // The primary, and any standbys. By default, one that the tests share.
  std::vector<SqlServer*> databases;
};

std::string LoopbackAddress(int port);
int PortOf(const std::string& address);

// The variables that make a command call `endpoint`.
RunOptions Calling(const Endpoint& endpoint, const std::string& input = "");

// How a client reaches `addresses` of the vault that `node` serves.
Endpoint RemoteEndpoint(const TestServer& node, const Words& addresses,
                        const std::string& token);

int LeasesAt(const TestServer& node);

// A client whose lease is at `node`.
Client ClientLeasingAt(const TestServer& node, const ClientOptions& options);

class TestCluster {
 public:
  // Returns once every node serves.
  explicit TestCluster(const ClusterOptions& options);

  int size() const { return static_cast<int>(members_.size()); }
  TestServer& operator[](int node) const { return *members_[node].server; }

  // Waits until every node serves and all are in one term. Returns the writer.
  int AwaitWriter() const;
  int After(int node) const { return (node + 1) % size(); }

  // With an admin's token.
  Endpoint At(int node) const;
  Endpoint AtAll(int except = -1) const;

  // Nothing passes between `node` and the database or the nodes that it calls,
  // and nothing is closed. Clients still reach it.
  void CutOff(int node) { Set(node, TcpProxy::kFreeze); }
  void Reconnect(int node) { Set(node, TcpProxy::kPass); }

  // Makes the catalog erase the rows of `customer` by their `id`.
  void ApplyCatalog(const std::string& kind, const std::string& location) const;

 private:
  struct Member {
    std::list<TcpProxy> proxies;
    std::unique_ptr<TestServer> server;
  };

  void Set(int node, TcpProxy::Mode mode);

  TempDir shared_;
  std::vector<Member> members_;
  std::string token_;
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_CLUSTER_TEST_CLUSTER_H_
