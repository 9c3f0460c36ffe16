#include "cli/vault_client.h"

#include <csignal>

#include "cli/context.h"
#include "client/node.h"

namespace keyshred::cli {
namespace {

// A command waits out a failover, but not for a vault that nobody runs.
bool NamesALiveCluster(const Endpoint& endpoint) {
  if (client::AddressesOf(endpoint).size() < 2) return false;
  const auto nodes = client::Connection::Create(endpoint);
  return nodes.ok() && client::HealthOf((*nodes)->Choose(nullptr).state) !=
                           client::Health::kGone;
}

}  // namespace

absl::StatusOr<Client> CommandClient() {
  // Dying of `| head` would leave a lease for the next erasure to wait out.
  std::signal(SIGPIPE, SIG_IGN);
  return Client::Create(
      {.timeout = Context::kCallTimeout,
       .retry = NamesALiveCluster(Endpoint::FromEnvironment())});
}

void KeyFlags::Declare(Flags& flags) {
  flags.Tenant(tenant_);
  flags.Category(category_);
  flags.Kind(kind_);
}

KeyName KeyFlags::NameOf(std::string_view subject) const {
  KeyName name{.subject = subject};
  if (!tenant_.empty()) name.tenant = tenant_;
  if (!category_.empty()) name.category = category_;
  if (!kind_.empty()) name.kind = kind_;
  return name;
}

void DeclareContext(Flags& flags, std::string& context) {
  flags.Add("--context TEXT", context,
            "Authenticated but not stored; reading needs the same text");
}

}  // namespace keyshred::cli
