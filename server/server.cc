#include "server/server.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "crypto/random.h"
#include "keystore/cluster/membership.h"
#include "keystore/custody/medium.h"
#include "server/data_dir.h"
#include "server/log.h"
#include "server/running_server.h"
#include "shredder/stores/off_limits.h"

namespace keyshred::server {
namespace {

// In terms: for the last writer's to lapse, and the next to begin.
constexpr int kPatienceAtStart = 3;

std::vector<std::string> PathsOfVault(const Settings& settings) {
  std::vector<std::string> paths = {settings.dir, settings.journal,
                                    StateDir().value_or(""), settings.tls_key,
                                    settings.access_log};
  for (const char* variable : {"KEYSHRED_UNSEAL_FILE", "PGPASSFILE"}) {
    paths.emplace_back(absl::NullSafeStringView(std::getenv(variable)));
  }
  for (const std::string& location : settings.custody.locations) {
    paths.push_back(keystore::FileOfCustody(location));
  }
  return paths;
}

class Service {
 public:
  Service(Settings settings, const keystore::VaultParts& parts,
          const Host& host)
      : settings_(std::move(settings)), parts_(parts), host_(host) {}

  absl::Status Run() {
    while (!stopped_) {
      std::unique_ptr<keystore::Vault> vault;
      KS_RETURN_IF_ERROR(Persist([&]() -> absl::Status {
        KS_ASSIGN_OR_RETURN(vault, OpenVault());
        return absl::OkStatus();
      }));
      if (stopped_) break;
      settings_.listen = listen_;
      absl::Status status = ServeFrom(*vault);
      if (const absl::Status lost = LostTerm(*vault); !lost.ok()) {
        LogError("cluster.deposed", lost.message());
      } else {
        status.Update(vault->Close());
      }
      KS_RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status LostTerm(keystore::Vault& vault) {
    return vault.membership() != nullptr && vault.leads()
               ? vault.membership()->LostTerm()
               : absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<keystore::Vault>> OpenVault() {
    if (parts_.shared == nullptr) {
      return keystore::Vault::Open(parts_, settings_.vault);
    }
    KS_RETURN_IF_ERROR(CheckReplication(settings_, *parts_.shared));
    // Its name lets a node take back its last run's term at once. Were that
    // so each time, two machines of one name would unseat each other for ever.
    return keystore::Vault::Join(parts_, settings_.vault,
                                 std::exchange(name_, crypto::RandomBytes(16)));
  }

  // Returns once the server must stop, or has lost the writer's term.
  absl::Status ServeFrom(keystore::Vault& vault) {
    RunningServer server(settings_, vault);
    const Backend& backend = server.backend();
    KS_RETURN_IF_ERROR(Persist([&] {
      // The last writer may have left a commit that only the next can finish.
      KS_RETURN_IF_ERROR(vault.TryToLead().status());
      return LostTerm(vault).ok() ? server.Prepare() : absl::OkStatus();
    }));
    if (stopped_ || !LostTerm(vault).ok()) return absl::OkStatus();
    KS_RETURN_IF_ERROR(server.Start());
    // So that a later start has the same port.
    if (!backend.address.empty()) listen_ = backend.address;
    if (!was_ready_) {
      KS_RETURN_IF_ERROR(Persist([&] {
        return backend.node == nullptr ? absl::OkStatus()
                                       : backend.node->CheckInTouch();
      }));
      server.UpdateHealth();
      KS_RETURN_IF_ERROR(host_.ready(backend));
      was_ready_ = true;
    }
    while (!stopped_ && LostTerm(vault).ok()) {
      KS_RETURN_IF_ERROR(Pause());
      stopped_ = stopped_ || backend.stop_asked;
    }
    if (stopped_) server.Drain();
    return absl::OkStatus();
  }

  // In a cluster, repeats `step` while something is out of reach: for a while
  // at the first start, and for good after it. OK also if it is time to stop.
  absl::Status Persist(absl::FunctionRef<absl::Status()> step) {
    const Clock& clock = parts_.clock;
    const absl::Duration end =
        clock.Uptime() + kPatienceAtStart * settings_.vault.term;
    for (absl::Status last; !stopped_;) {
      absl::Status status = step();
      if (parts_.shared == nullptr || !absl::IsUnavailable(status) ||
          (!was_ready_ && clock.Uptime() >= end)) {
        return status;
      }
      if (was_ready_ && status != last)
        LogError("cluster.waiting", status.message());
      last = status;
      KS_RETURN_IF_ERROR(Pause());
    }
    return absl::OkStatus();
  }

  absl::Status Pause() {
    KS_ASSIGN_OR_RETURN(const bool go_on, host_.go_on());
    stopped_ = stopped_ || !go_on;
    return absl::OkStatus();
  }

  Settings settings_;
  const keystore::VaultParts parts_;
  const Host host_;
  std::string listen_ = settings_.listen;
  std::string name_ = absl::StrCat(MachineName(), ":", settings_.dir);
  bool was_ready_ = false;
  bool stopped_ = false;
};

}  // namespace

absl::Status Serve(const Settings& settings, const keystore::VaultParts& parts,
                   const Host& host) {
  shredder::SetVaultPaths(PathsOfVault(settings));
  // Storage has read these. Through a store, libpq would send the password to
  // any host that a catalog names.
  if (parts.shared != nullptr) {
    for (const char* name : {"PGPASSWORD", "PGPASSFILE"}) unsetenv(name);
  }
  return Service(settings, parts, host).Run();
}

}  // namespace keyshred::server
