#include "keystore/last_run.h"

#include <algorithm>

#include "base/status.h"
#include "keyshred/stored/vault.pb.h"
#include "keystore/leases.h"
#include "keystore/tables.h"

namespace keyshred::keystore {
namespace {

uint64_t WholeMilliseconds(absl::Duration duration) {
  return absl::ToInt64Milliseconds(absl::Ceil(duration, absl::Milliseconds(1)));
}

absl::Status UpdateLastRun(Writer& writer, bool stopped, absl::Duration lease,
                           absl::Duration left) {
  stored::LastRun run;
  KS_RETURN_IF_ERROR(writer.Get(tables::kLastRun, run).status());
  run.set_stopped_cleanly(stopped);
  run.set_longest_lease_ms(
      std::max(run.longest_lease_ms(), WholeMilliseconds(lease)));
  run.set_leases_left_ms(WholeMilliseconds(left));
  writer.Put(tables::kLastRun, run);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<absl::Duration> InheritedLeases(Reader& reader, Epoch reserved,
                                               absl::Duration configured,
                                               absl::Duration overlap) {
  stored::LastRun run;
  KS_RETURN_IF_ERROR(reader.Get(tables::kLastRun, run).status());
  // Every start reserves an epoch, so a higher one means a run that this state
  // knows nothing of.
  const bool ran_since = reserved > reader.epoch();
  const absl::Duration left = absl::Milliseconds(run.leases_left_ms());
  if (run.stopped_cleanly() && !ran_since) return left;
  absl::Duration longest = absl::Milliseconds(run.longest_lease_ms());
  if (ran_since) longest = std::max(longest, configured);
  return std::max(left, Leases::WithDrift(longest + overlap));
}

absl::Status RecordStart(Writer& writer, absl::Duration lease,
                         absl::Duration inherited) {
  return UpdateLastRun(writer, false, lease, inherited);
}

absl::Status RecordStop(Writer& writer, absl::Duration left) {
  return UpdateLastRun(writer, true, absl::ZeroDuration(), left);
}

}  // namespace keyshred::keystore
