// Three nodes and a replicated database, under load, through each fault.
//
// KEYSHRED_CLUSTER_LEASE is the lease in seconds. KEYSHRED_CLUSTER_TIMED=1, for
// a quiet machine, gives the clients their default timeout and requires that
// writes resume within 10 seconds.

#include <csignal>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/cluster/workload.h"
#include "tests/support/environment.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

void PrintSummary(const History& history) {
  int succeeded = 0;
  int unavailable = 0;
  for (const History::Use& use : history.uses) {
    succeeded += use.status.ok() ? 1 : 0;
    unavailable += absl::IsUnavailable(use.status) ? 1 : 0;
  }
  absl::PrintF(
      "%d uses of keys (%d succeeded, %d unavailable), %d keys read back, %d "
      "cases verified, %d checkpoints of %d entries\n",
      history.uses.size(), succeeded, unavailable, history.readable_keys.size(),
      history.verified_cases.size(), history.checkpoints.size(),
      history.ledger_leaves.size());
}

TEST(Faults, TheHistoryKeepsEveryGuarantee) {
  SKIP_WITHOUT_SQL_SERVER("postgres");
  const bool timed = NumberFromEnvironment("KEYSHRED_CLUSTER_TIMED", 0) != 0;
  const uint64_t lease = NumberFromEnvironment("KEYSHRED_CLUSTER_LEASE", 3);
  const auto primary = StartDurablePostgres();
  const auto standby = StartStandby(*primary);
  TestCluster cluster({.settings = absl::StrCat("lease: ", lease, "s\n"),
                       .databases = {primary.get(), standby.get()}});
  Workload workload(cluster,
                    timed ? ClientOptions().timeout : absl::Minutes(2));

  const auto withstand = [&](const char* name, int victim,
                             const std::function<void()>& fault) {
    SCOPED_TRACE(name);
    const Workload::Outage outage = workload.Withstand(victim, fault);
    absl::PrintF(
        "%-18s writes resumed after %.1f s (calls) and %.1f s (library), "
        "erasures after %.1f s; a warm call took at most %.1f s\n",
        name, absl::ToDoubleSeconds(outage.of_calls),
        absl::ToDoubleSeconds(outage.of_library),
        absl::ToDoubleSeconds(outage.of_erasures),
        absl::ToDoubleSeconds(outage.of_warm_client));
    std::cout.flush();
    if (!timed) return;
    EXPECT_LE(std::max(outage.of_calls, outage.of_library), absl::Seconds(10));
  };

  int node = cluster.AwaitWriter();
  withstand("writer killed:", node, [&] { cluster[node].Kill(); });
  Must(cluster[node].Start());

  node = cluster.AwaitWriter();
  withstand("writer paused:", node,
            [&] { cluster[node].process().Signal(SIGSTOP); });
  cluster[node].process().Signal(SIGCONT);

  node = cluster.After(cluster.AwaitWriter());
  withstand("follower cut off:", node, [&] { cluster.CutOff(node); });
  cluster.Reconnect(node);

  withstand("database promoted:", cluster.AwaitWriter(), [&] {
    const absl::Time begin = absl::Now();
    Crash(*primary);
    Promote(*standby);
    absl::PrintF("(PostgreSQL took %.1f s to fail over)\n",
                 absl::ToDoubleSeconds(absl::Now() - begin));
  });

  node = cluster.AwaitWriter();
  withstand("rolling restart:", node, [&] {
    for (int left = cluster.size(); left > 0; --left) {
      cluster[node].Stop();
      Must(cluster[node].Start());
      cluster.AwaitWriter();
      node = cluster.After(node);
    }
  });

  const History history = workload.Finish();
  PrintSummary(history);
  EXPECT_THAT(Violations(history), testing::IsEmpty());
}

}  // namespace
}  // namespace keyshred::test
