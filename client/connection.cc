#include "client/connection.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/failover.h"
#include "client/node.h"
#include "crypto/secret.h"

namespace keyshred::client {
namespace {

constexpr size_t kMaxAddresses = 64;

}  // namespace

std::vector<std::string> AddressesOf(const Endpoint& endpoint) {
  std::vector<std::string> addresses =
      absl::StrSplit(endpoint.address, ',', absl::SkipWhitespace());
  for (std::string& address : addresses) absl::StripAsciiWhitespace(&address);
  return addresses;
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Create(
    const Endpoint& endpoint, absl::string_view tls_name) {
  if (endpoint.address.empty()) return Node::Create(endpoint, tls_name);
  const std::vector<std::string> addresses = AddressesOf(endpoint);
  if (addresses.empty() || addresses.size() > kMaxAddresses) {
    return absl::InvalidArgumentError(
        absl::StrCat("the vault's address must be HOST:PORT, or up to ",
                     kMaxAddresses, " of those with commas between"));
  }
  std::vector<std::unique_ptr<Node>> nodes;
  for (const std::string& address : addresses) {
    Endpoint one = endpoint;
    one.address = address;
    absl::StatusOr<std::unique_ptr<Node>> node = Node::Create(one, tls_name);
    crypto::Wipe(one.token);
    if (!node.ok() || addresses.size() == 1) return node;
    nodes.push_back(*std::move(node));
  }
  return WithFailover(std::move(nodes));
}

absl::Status Connection::ForEachReply(absl::string_view method,
                                      const Message& request, Message& response,
                                      absl::FunctionRef<absl::Status()> each,
                                      absl::Duration timeout) {
  KS_ASSIGN_OR_RETURN(const auto stream, Open(method, timeout));
  stream->Send(request);
  stream->CloseSend();
  while (true) {
    KS_ASSIGN_OR_RETURN(const bool received, stream->Receive(response));
    if (!received) return absl::OkStatus();
    KS_RETURN_IF_ERROR(each());
  }
}

}  // namespace keyshred::client
