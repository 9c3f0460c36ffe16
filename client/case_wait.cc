#include "client/case_wait.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "base/clock.h"
#include "client/backoff.h"
#include "client/failover.h"

namespace keyshred::client {
namespace {

// Shorter than a call may take before it is tried on another node.
constexpr absl::Duration kLongestPoll = absl::Seconds(2);

bool AreAtRest(const v1::CaseList& list) {
  return std::all_of(
      list.cases().begin(), list.cases().end(),
      [](const v1::Case& view) { return view.state() >= v1::Case::BLOCKED; });
}

}  // namespace

absl::StatusOr<v1::CaseList> AwaitCases(absl::Span<const std::string> ids,
                                        absl::Duration patience,
                                        GetCasesCall get) {
  const Clock& clock = Clock::System();
  const absl::Duration end = clock.Uptime() + patience;
  absl::Duration give_up = clock.Uptime() + kLongestFailover;
  v1::GetCasesRequest request;
  request.mutable_cases()->Add(ids.begin(), ids.end());
  for (Backoff backoff(absl::Milliseconds(500));;) {
    request.set_wait_millis(absl::ToInt64Milliseconds(
        std::clamp(end - clock.Uptime(), absl::ZeroDuration(), kLongestPoll)));
    absl::StatusOr<v1::CaseList> list = get(request);
    if (request.wait_millis() == 0) return list;
    if (list.ok()) {
      if (AreAtRest(*list)) return list;
      give_up = clock.Uptime() + kLongestFailover;
      continue;
    }
    if (!absl::IsUnavailable(list.status()) ||
        HealthOf(list.status()) == Health::kGone || clock.Uptime() >= give_up) {
      return list;
    }
    absl::SleepFor(backoff.Next());
  }
}

}  // namespace keyshred::client
