#include "server/running_server.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/time_text.h"

namespace keyshred::server {
namespace {

constexpr absl::Duration kCertificateNotice = absl::Hours(14 * 24);
constexpr absl::Duration kTimeToHandBackLeases = absl::Seconds(2);

}  // namespace

RunningServer::RunningServer(const Settings& settings, keystore::Vault& vault)
    : coordinator_(vault),
      tokens_(vault),
      log_(settings),
      backend_{.settings = settings,
               .parts = vault.parts(),
               .vault = vault,
               .coordinator = coordinator_,
               .tokens = tokens_,
               .started = vault.clock().Now(),
               .warnings = [this] { return Warnings(); }} {
  if (vault.membership() == nullptr) return;
  backend_.node = &node_.emplace(backend_, router_, [this] { BeginWork(); });
}

RunningServer::~RunningServer() {
  backend_.draining = true;
  backend_.stopping = true;
  if (node_) node_->StopSeekingTerm();
  jobs_.Stop();
  site_.reset();
  transport_.reset();
  coordinator_.Stop();
  if (node_) node_->StopFollowing();
}

absl::Status RunningServer::Prepare() {
  const Settings& settings = backend_.settings;
  KS_RETURN_IF_ERROR(tokens_.Load());
  KS_RETURN_IF_ERROR(PublishAuthority(backend_.vault, settings.dir));
  if (!settings.listen.empty() || !settings.http_listen.empty()) {
    KS_ASSIGN_OR_RETURN(tls_, LoadTlsIdentity(backend_.vault, settings));
    certificate_end_ = tls_->expires;
  }
  return absl::OkStatus();
}

absl::Status RunningServer::Start() {
  const Settings& settings = backend_.settings;
  const std::optional<TlsIdentity> tls = std::exchange(tls_, std::nullopt);
  KS_RETURN_IF_ERROR(log_.Open());
  KS_ASSIGN_OR_RETURN(
      transport_,
      Transport::Start(admission_, router_,
                       tls && !settings.listen.empty() ? &*tls : nullptr));
  if (tls && !settings.http_listen.empty()) {
    KS_ASSIGN_OR_RETURN(site_, StartSite(router_, admission_, *tls));
  }
  jobs_.Start({"inspecting calls", absl::Seconds(1), [this](Backend&) {
                 transport_->Inspect();
                 return absl::OkStatus();
               }});
  node_ ? node_->Start() : BeginWork();
  return absl::OkStatus();
}

void RunningServer::BeginWork() {
  coordinator_.Start();
  for (const Job& job : router_.jobs()) jobs_.Start(job);
}

void RunningServer::Drain() {
  backend_.draining = true;
  transport_->Inspect();
  absl::SleepFor(backend_.settings.drain);
  // The next writer waits out every lease of this one's in any case.
  if (backend_.vault.leads()) return;
  keystore::Leases& leases = backend_.vault.leases();
  leases.Close();
  backend_.ending_leases = true;
  transport_->Inspect();
  const Clock& clock = backend_.parts.clock;
  const absl::Duration end = clock.Uptime() + kTimeToHandBackLeases;
  while (leases.Count() > 0 && clock.Uptime() < end) {
    absl::SleepFor(absl::Milliseconds(10));
  }
}

std::vector<std::string> RunningServer::Warnings() {
  std::vector<std::string> lines = jobs_.Failures();
  if (node_) node_->AddWarnings(lines);
  for (const WarningSource& source : router_.warnings()) {
    const auto more = source(backend_);
    if (more.ok()) {
      lines.insert(lines.end(), more->begin(), more->end());
    } else {
      lines.emplace_back(more.status().message());
    }
  }
  if (auto problem = log_.Problem()) lines.push_back(*std::move(problem));
  if (certificate_end_ - backend_.parts.clock.Now() < kCertificateNotice) {
    lines.push_back(absl::StrCat("the TLS certificate expires at ",
                                 Rfc3339(certificate_end_),
                                 "; replace it and restart"));
  }
  return lines;
}

}  // namespace keyshred::server
