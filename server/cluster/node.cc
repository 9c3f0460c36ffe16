#include "server/cluster/node.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/wire_error.h"
#include "keystore/cluster/membership.h"
#include "server/cluster/forwarding.h"
#include "server/data_dir.h"
#include "server/log.h"
#include "server/settings.h"
#include "server/tls.h"
#include "server/tokens.h"

namespace keyshred::server {
namespace {

constexpr absl::Duration kNodePause = absl::Milliseconds(100);
constexpr absl::Duration kTermPoll = absl::Milliseconds(200);
constexpr absl::Duration kProbePause = absl::Milliseconds(500);
constexpr absl::Duration kProbePatience = absl::Seconds(2);
// Beyond a term, for the next writer to start.
constexpr absl::Duration kTakeoverAllowance = absl::Seconds(3);

std::string AdvertisedAddress(const Backend& backend) {
  if (!backend.settings.advertise.empty()) return backend.settings.advertise;
  const std::string& address = backend.address;
  const std::string host = HostOf(address).value_or("");
  if (host != "0.0.0.0" && host != "::") return address;
  return MachineName() + address.substr(address.rfind(':'));
}

}  // namespace

Node::Node(Backend& backend, Router& router, std::function<void()> begin_work)
    : backend_(backend),
      begin_work_(std::move(begin_work)),
      out_of_touch_since_(backend.parts.clock.Uptime()),
      last_read_(out_of_touch_since_) {
  ForwardToWriter(*this, router);
  followers_.AddHandlers(router);
  backend.tokens.OnChange([this](const stored::Token& token) {
    followers_.ShareToken(token.SerializeAsString());
  });
}

void Node::Start() {
  seeker_.Start({"watching the writer's term", kTermPoll,
                 [this](Backend&) { return SeekTerm(); }});
  follower_.Start({"following the writer", absl::ZeroDuration(),
                   [this](Backend&) { return Follow(); }});
  follower_.Start({"reading the database", kProbePause,
                   [this](Backend&) { return Probe(); }});
}

void Node::StopFollowing() {
  follower_.Stop();
  keystore::Vault& vault = backend_.vault;
  if (following_ && vault.leases().Close() == absl::ZeroDuration()) {
    vault.key_cache()->Drop({}, true);
    following_->HandBack();
  }
  following_.reset();
}

absl::Status Node::SeekTerm() {
  if (leading_ || backend_.draining) return absl::OkStatus();
  keystore::Vault& vault = backend_.vault;
  KS_ASSIGN_OR_RETURN(const bool leads, vault.TryToLead());
  if (!leads) return absl::OkStatus();
  // Nothing can be read while an earlier try's commit is unfinished.
  KS_RETURN_IF_ERROR(
      vault.Write([](keystore::Writer&) { return absl::OkStatus(); }));
  KS_RETURN_IF_ERROR(backend_.tokens.Load());
  const uint64_t term = vault.membership()->term();
  KS_ASSIGN_OR_RETURN(const Announcement announced,
                      Announce(vault, term, AdvertisedAddress(backend_)));
  backend_.tokens.AdmitNodes(announced.token.Reveal());
  begin_work_();
  LogInfo("cluster.leading", absl::StrCat("the writer of term ", term));
  const std::lock_guard lock(mutex_);
  leading_ = true;
  changed_.notify_all();
  return absl::OkStatus();
}

absl::Status Node::Follow() {
  keystore::Vault& vault = backend_.vault;
  const bool replaced = link_ && link_->term() != vault.membership()->term();
  absl::Status status;
  if (replaced || vault.leads()) {
    status = absl::UnavailableError("the writer is changing");
  } else {
    status = following_ ? following_->Step() : Connect();
  }
  if (status.ok()) {
    if (following_ && !following_->lease().empty() &&
        following_->lease() != last_lease_) {
      last_lease_ = following_->lease();
      last_failure_ = status;
      SetInTouch(status);
      LogInfo("cluster.following", "the writer is at " + link_->address());
    }
    // A new call mends nothing until it has brought a lease.
    return last_failure_;
  }
  SetInTouch(status);
  following_.reset();
  // A writer that merely stops still answers the calls that it has begun.
  if (link_ && (replaced || absl::IsDeadlineExceeded(status))) {
    std::exchange(link_, nullptr)->Cut();
  }
  vault.CheckStanding().IgnoreError();  // Wipes the keys once the lease lapses.
  absl::SleepFor(kNodePause);
  // gRPC words one outage in many ways, and each would be logged.
  if (ReasonOf(status) == Reason::kUnreachable &&
      ReasonOf(last_failure_) == Reason::kUnreachable) {
    status = last_failure_;
  }
  return last_failure_ = vault.leads() ? absl::OkStatus() : status;
}

absl::Status Node::Connect() {
  if (!link_) {
    KS_ASSIGN_OR_RETURN(const Announcement writer,
                        ReadAnnouncement(backend_.vault));
    if (writer.term != backend_.vault.membership()->term()) {
      return absl::UnavailableError("the writer is changing");
    }
    if (writer.address.empty()) {
      return absl::UnavailableError(
          "the writer listens only on its socket; give every node of a cluster "
          "a `listen` address");
    }
    KS_ASSIGN_OR_RETURN(link_, WriterLink::To(writer, backend_.settings.dir));
  }
  KS_RETURN_IF_ERROR(backend_.tokens.Load());
  KS_ASSIGN_OR_RETURN(
      auto stream, link_->Open("Cluster/Follow", {}, absl::InfiniteDuration()));
  following_.emplace(backend_, std::move(stream), last_lease_);
  return absl::OkStatus();
}

void Node::SetInTouch(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  if (out_of_touch_.ok()) out_of_touch_since_ = backend_.parts.clock.Uptime();
  out_of_touch_ = status;
  writer_ = status.ok() ? link_ : nullptr;
  changed_.notify_all();
}

absl::Status Node::Probe() {
  KS_RETURN_IF_ERROR(
      backend_.vault.Read([](keystore::Reader&) { return absl::OkStatus(); }));
  const std::lock_guard lock(mutex_);
  last_read_ = backend_.parts.clock.Uptime();
  return absl::OkStatus();
}

absl::Status Node::CheckServing() {
  KS_RETURN_IF_ERROR(CheckStanding());
  const std::lock_guard lock(mutex_);
  return backend_.parts.clock.Uptime() < last_read_ + kProbePatience
             ? absl::OkStatus()
             : absl::UnavailableError("this node cannot read the database");
}

absl::Status Node::CheckStanding() {
  // It has the term, but may not yet know of every token that was revoked.
  const absl::Status status =
      backend_.vault.leads() && !leading_
          ? absl::UnavailableError("this node is becoming the writer")
          : backend_.vault.CheckStanding();
  return status.ok() ? status : client::NotRun(status);
}

absl::Status Node::CheckInTouch() {
  const std::lock_guard lock(mutex_);
  if (leading_ || out_of_touch_.ok()) return absl::OkStatus();
  return client::NotRun(absl::UnavailableError(absl::StrCat(
      "this node has no writer to follow: ", out_of_touch_.message())));
}

absl::StatusOr<std::shared_ptr<WriterLink>> Node::AwaitWriter(
    const Call& call) {
  const absl::Duration patience =
      backend_.vault.options().term + kTakeoverAllowance;
  for (;;) {
    if (const absl::Status alive = call.CheckAlive(); !alive.ok()) {
      return absl::IsUnavailable(alive) ? client::NotRun(alive) : alive;
    }
    std::unique_lock lock(mutex_);
    if (leading_) return nullptr;
    if (writer_) return writer_;
    if (backend_.parts.clock.Uptime() < out_of_touch_since_ + patience) {
      changed_.wait_for(lock, absl::ToChronoNanoseconds(kNodePause));
      continue;
    }
    lock.unlock();
    KS_RETURN_IF_ERROR(CheckInTouch());
  }
}

void Node::AddWarnings(std::vector<std::string>& lines) {
  for (Jobs* const jobs : {&seeker_, &follower_}) {
    for (std::string& line : jobs->Failures()) lines.push_back(std::move(line));
  }
  const absl::Status safe =
      CheckReplication(backend_.settings, *backend_.parts.shared);
  if (!safe.ok()) lines.emplace_back(safe.message());
}

std::string Node::WriterAddress() {
  if (leading_) return AdvertisedAddress(backend_);
  const std::lock_guard lock(mutex_);
  return writer_ ? writer_->address() : "";
}

}  // namespace keyshred::server
