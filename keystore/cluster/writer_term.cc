#include "keystore/cluster/writer_term.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "crypto/hash.h"
#include "crypto/random.h"
#include "keystore/custody/custody.h"

namespace keyshred::keystore {
namespace {

constexpr int kRenewalsInTerm = 10;

// Other processes wait for a term to lapse, so it runs in real time.
absl::Duration TermUptime() { return Clock::System().Uptime(); }

}  // namespace

TermWatch::TermWatch(absl::string_view node, absl::Duration length)
    : node_(crypto::Sha256({node}).ToHex().substr(0, 16)),
      holder_(absl::StrCat(node_, "-",
                           absl::BytesToHexString(crypto::RandomBytes(8)))),
      length_(length) {}

bool TermWatch::IsOpen(const Term& term, absl::Duration now) {
  // Only at the first look, so that two nodes of one name do not take turns.
  const bool from_last_run = !seen_ && absl::StartsWith(term.holder, node_);
  if (seen_ != term) {
    seen_ = term;
    seen_since_ = now;
  }
  return term.holder.empty() || term.holder == holder_ || from_last_run ||
         now >= seen_since_ + length_;
}

absl::StatusOr<std::unique_ptr<WriterTerm>> WriterTerm::Take(
    const VaultParts& parts, const Term& seen, const std::string& holder,
    absl::Duration length) {
  const absl::Duration asked = TermUptime();
  KS_ASSIGN_OR_RETURN(const bool taken, parts.shared->TakeTerm(seen, holder));
  if (!taken) return nullptr;
  return std::unique_ptr<WriterTerm>(
      new WriterTerm(parts, seen.number + 1, holder, length, asked));
}

WriterTerm::WriterTerm(const VaultParts& parts, uint64_t number,
                       std::string holder, absl::Duration length,
                       absl::Duration asked)
    : parts_(parts),
      number_(number),
      holder_(std::move(holder)),
      length_(length),
      ends_(asked + length),
      renewer_([this] { KeepRenewing(); }) {}

WriterTerm::~WriterTerm() { StopRenewing(); }

void WriterTerm::DependOnCustody(const InstanceId& instance) {
  const std::lock_guard lock(mutex_);
  instance_ = instance;
}

absl::Status WriterTerm::Check() {
  const std::lock_guard lock(mutex_);
  if (!lost_.ok()) {
    return absl::UnavailableError(
        absl::StrCat("this node is no longer the writer: ", lost_.message()));
  }
  if (TermUptime() < ends_) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("this node's writer term has lapsed",
                   last_renewal_.ok() ? "" : ": ", last_renewal_.message()));
}

absl::Status WriterTerm::Lost() {
  const std::lock_guard lock(mutex_);
  return lost_;
}

absl::Status WriterTerm::Lose(const absl::Status& cause) {
  {
    const std::lock_guard lock(mutex_);
    lost_.Update(cause);
  }
  return Check();
}

void WriterTerm::NoteMark(const absl::Status& stored) {
  const absl::Duration now = TermUptime();
  const std::lock_guard lock(mutex_);
  failing_since_ =
      stored.ok() ? absl::InfiniteDuration() : std::min(failing_since_, now);
  if (now >= failing_since_ + length_) lost_.Update(stored);
}

absl::Status WriterTerm::GiveUp() {
  StopRenewing();
  Lose(absl::AbortedError("it gave up its term")).IgnoreError();
  return parts_.shared->RenewTerm(number_, "").status();
}

absl::Status WriterTerm::Renew() {
  std::unique_lock lock(mutex_);
  const std::optional<InstanceId> instance = instance_;
  lock.unlock();
  if (instance) KS_RETURN_IF_ERROR(parts_.custody.CheckOwner(*instance));
  KS_ASSIGN_OR_RETURN(const bool renewed,
                      parts_.shared->RenewTerm(number_, holder_));
  return renewed ? absl::OkStatus()
                 : absl::AbortedError("the database has another term");
}

void WriterTerm::KeepRenewing() {
  while (!stopped_.WaitForNotificationWithTimeout(length_ / kRenewalsInTerm) &&
         Lost().ok()) {
    const absl::Duration asked = TermUptime();
    const absl::Status renewed = Renew();
    const std::lock_guard lock(mutex_);
    last_renewal_ = renewed;
    if (renewed.ok()) ends_ = asked + length_;
    if (absl::IsAborted(renewed)) lost_.Update(renewed);
  }
}

void WriterTerm::StopRenewing() {
  if (!renewer_.joinable()) return;
  stopped_.Notify();
  renewer_.join();
}

}  // namespace keyshred::keystore
