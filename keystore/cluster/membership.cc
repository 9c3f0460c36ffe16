#include "keystore/cluster/membership.h"

#include <utility>

#include "base/status.h"
#include "keystore/recovery.h"

namespace keyshred::keystore {

Membership::Membership(Vault& vault, absl::string_view node,
                       std::unique_ptr<FollowingReader> reader)
    : parts_(vault.parts()),
      term_length_(vault.options().term),
      reader_(std::move(reader)),
      key_cache_(vault.options().cached_keys),
      upstream_(vault.clock(), vault.leases(), key_cache_),
      watch_(node, term_length_) {}

absl::StatusOr<bool> Membership::TakeTerm(
    bool only_if_open,
    absl::FunctionRef<absl::Status(WriterTerm&, absl::Duration)> lead) {
  KS_ASSIGN_OR_RETURN(const Term seen, parts_.shared->ReadTerm());
  term_number_ = seen.number;
  if (!watch_.IsOpen(seen, Clock::System().Uptime()) && only_if_open) {
    return false;
  }
  // A node that could not lead must not unseat one that may.
  KS_RETURN_IF_ERROR(WithCurrentHead(
      parts_, [](Snapshot&, const Head&) { return absl::OkStatus(); }));
  KS_ASSIGN_OR_RETURN(
      term_, WriterTerm::Take(parts_, seen, watch_.holder(), term_length_));
  if (!term_) return false;
  term_number_ = term_->number();
  const absl::Status led =
      lead(*term_, seen.holder.empty() ? absl::ZeroDuration()
                                       : Leases::WithDrift(term_length_));
  // It is left to lapse: given up, it would say that no writer still runs.
  if (!led.ok()) term_.reset();
  KS_RETURN_IF_ERROR(led);
  return true;
}

void Membership::Publish(const Commit& commit) {
  const HeadLabel& label = commit.head.label;
  feed_.Publish({label.position, label.epoch, commit.clears_slots});
  if (commit.revokes_everything || !commit.revoked.empty()) {
    key_cache_.Drop(commit.revoked, commit.revokes_everything);
  }
}

}  // namespace keyshred::keystore
