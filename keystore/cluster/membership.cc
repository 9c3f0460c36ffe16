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
    bool only_if_open, absl::FunctionRef<absl::Status(WriterTerm&)> lead) {
  KS_ASSIGN_OR_RETURN(const Term seen, parts_.shared->ReadTerm());
  term_number_ = seen.number;
  if (!watch_.IsOpen(seen, Clock::System().Uptime()) && only_if_open) {
    return false;
  }
  if (only_if_open && Clock::System().Uptime() < resting_until_)
    return rest_cause_;
  // A node that could not lead must not unseat one that may.
  KS_RETURN_IF_ERROR(WithCurrentHead(
      parts_, [](Snapshot&, const Head&) { return absl::OkStatus(); }));
  KS_ASSIGN_OR_RETURN(
      term_, WriterTerm::Take(parts_, seen, watch_.holder(), term_length_));
  if (!term_) return false;
  term_number_ = term_->number();
  rest_cause_ = lead(*term_);
  if (rest_cause_.ok()) return true;
  // The fault may be this node's own, so the others get a turn.
  term_->GiveUp().IgnoreError();
  if (++failures_to_lead_ % 2 == 0)
    resting_until_ = Clock::System().Uptime() + 2 * term_length_;
  return rest_cause_;
}

void Membership::Publish(const Commit& commit) {
  const HeadLabel& label = commit.head.label;
  feed_.Publish({label.position, label.epoch, commit.clears_slots});
  if (commit.revokes_everything || !commit.revoked.empty()) {
    key_cache_.Drop(commit.revoked, commit.revokes_everything);
  }
}

}  // namespace keyshred::keystore
