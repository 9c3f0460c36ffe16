// What a store's reply does to an attempt.

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "base/metrics.h"
#include "shredder/cases/attempt.h"
#include "shredder/cases/obstacles.h"

namespace keyshred::shredder {
namespace {

// Data that is still there after this many erases waits for the next attempt.
constexpr int kMaxPasses = 4;

void CountOutcome(const Outcome& outcome, Op op, v1::Task& report) {
  uint64_t remaining = 0;
  uint64_t spared = 0;
  for (const Remainder& remainder : outcome.remains) {
    (remainder.why == Remainder::kBystander ? spared : remaining) +=
        remainder.count;
  }
  if (op == Op::kPreview) {
    report.set_erased(ClampedCount(outcome.due));
  } else {
    // A row that has yet to be anonymized is both due and a remainder.
    remaining = std::min(remaining + outcome.due,
                         std::max({outcome.found, outcome.due, remaining}));
  }
  report.set_found(std::max(report.found(), ClampedCount(outcome.found)));
  report.set_remaining(ClampedCount(remaining));
  report.set_spared(ClampedCount(spared));
}

}  // namespace

absl::Duration Backoff(uint32_t failures, double jitter) {
  constexpr uint32_t kMaxDoublings = 12;  // To a little over an hour.
  const uint32_t doublings = std::clamp(failures, 1U, kMaxDoublings + 1) - 1;
  return absl::Seconds(1 << doublings) * (1 + jitter) / 2;
}

uint32_t ClampedCount(uint64_t count) {
  return static_cast<uint32_t>(
      std::min<uint64_t>(count, std::numeric_limits<uint32_t>::max()));
}

void Attempt::ReopenAggregates() {
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (planned(i).target->action != Action::kRecompute) continue;
    // Saved first, or a crash after the next delete would leave it stale.
    must_save |= task(i).applied();
    task(i).set_applied(false);
    tasks[i].outdated = true;
  }
}

void Attempt::Reopen(size_t i) {
  task(i).set_applied(false);
  task(i).set_attested(false);
  if (!planned(i).reported && !IsTaskHeld(i)) ReopenAggregates();
}

bool Attempt::AddYields(const Identifiers& yields) {
  if (yields.empty()) return false;
  Identifiers more = *ids;
  if (!Merge(yields, more)) return false;
  for (const auto& entry : yields) {
    const std::string& identity = entry.first;
    if (ValuesOf(more, identity).size() == ValuesOf(*ids, identity).size()) {
      continue;
    }
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (!planned(i).target->MatchesOn(identity)) continue;
      tasks[i].read = false;
      tasks[i].outdated = true;
      Reopen(i);
    }
  }
  ids = std::make_shared<Identifiers>(std::move(more));
  secrets_changed = must_save = true;
  return true;
}

void Attempt::Fail(size_t i, v1::Obstacle::Cause cause,
                   absl::string_view detail, bool retryable, absl::Time now,
                   double jitter) {
  v1::Task& report = *task(i).mutable_report();
  report.set_attempts(report.attempts() + 1);
  *report.mutable_obstacle() = MakeObstacle(cause, detail);
  if (retryable && report.attempts() < policy().max_attempts) {
    report.set_result(v1::Task::RETRY);
    task(i).set_retry_at(
        absl::ToUnixMicros(now + Backoff(report.attempts(), jitter)));
  } else {
    report.set_result(v1::Task::DEAD_LETTER);
    tasks[i].new_dead_letter = true;
  }
  metrics::Count("task_failures_total",
                 {{"store", report.store()},
                  {"cause", v1::Obstacle::Cause_Name(cause)},
                  {"result", v1::Task::Result_Name(report.result())}});
  tasks[i].stopped = true;
}

void Attempt::AbsorbFailure(const Step& step, const Reply& reply,
                            absl::Time now, double jitter) {
  const size_t i = step.task;
  const absl::Status& status = reply.outcome.status;
  const auto block = [&](v1::Obstacle::Cause cause) {
    v1::Task& report = *task(i).mutable_report();
    report.set_result(v1::Task::BLOCKED);
    *report.mutable_obstacle() = MakeObstacle(cause, status.message());
    tasks[i].stopped = true;
  };
  const auto fail = [&](v1::Obstacle::Cause cause) {
    Fail(i, cause, status.message(), IsRetryable(status), now, jitter);
  };
  if (IsRetryable(status)) return fail(v1::Obstacle::STORE_UNREACHABLE);
  if (reply.call_failed) return fail(v1::Obstacle::STORE_REFUSED);
  if (absl::IsOutOfRange(status)) return block(v1::Obstacle::ROW_CAP);
  if (planned(i).reported) return fail(v1::Obstacle::UNCONFIRMED);
  if (step.op == Op::kFind && !planned(i).target->yields.empty()) {
    return block(v1::Obstacle::UNREADABLE_IDENTIFIER);
  }
  fail(v1::Obstacle::STORE_REFUSED);
}

void Attempt::AbsorbErase(size_t i, const Outcome& outcome, absl::Time now) {
  if (!planned(i).reported) {
    record.set_quiet_since(absl::ToUnixMicros(now));
  }
  if (outcome.due > 0 && !outcome.waiting.empty()) {
    v1::Task& report = *task(i).mutable_report();
    report.set_result(v1::Task::RETRY);
    *report.mutable_obstacle() =
        MakeObstacle(v1::Obstacle::REPLICA_LAG, outcome.waiting);
    tasks[i].stopped = true;
  } else if (outcome.due > 0) {
    ++tasks[i].passes;
  }
  task(i).set_applied(outcome.due == 0 && !tasks[i].outdated);
  task(i).set_awaited(planned(i).reported);
  tasks[i].verified_round = 0;
}

void Attempt::AbsorbVerify(size_t i, const Outcome& outcome) {
  if (outcome.due > 0) {
    ++tasks[i].passes;
    return Reopen(i);
  }
  if (tasks[i].outdated) return;
  tasks[i].verified_round = tasks[i].asked_round;
  if (!outcome.clean()) return;
  task(i).set_awaited(false);
  // Their word does not cover what they were not asked about.
  task(i).set_attested(outcome.evidence == Evidence::kReported &&
                       outcome.remains.empty());
}

void Attempt::Absorb(const Step& step, Reply reply, absl::Time now,
                     double jitter) {
  --calls_in_flight;
  Outcome& outcome = reply.outcome;
  if (step.op == Op::kResolve) {
    resolution = std::move(outcome.yields);
    if (!outcome.status.ok()) resolution = outcome.status;
    return;
  }
  const size_t i = step.task;
  TaskState& state = tasks[i];
  state.busy.reset();
  if (reply.withheld) {
    must_save = true;  // The commit brings the news.
    return;
  }
  progressed = true;
  v1::Task& report = *task(i).mutable_report();
  if (!outcome.state.empty()) {
    adapter_states[report.target()] = std::move(outcome.state);
    secrets_changed = true;
  }
  if (const uint64_t erased = outcome.deleted + outcome.changed; erased > 0) {
    report.set_erased(ClampedCount(report.erased() + erased));
    if (planned(i).target->action != Action::kRecompute) {
      ++round;
      ReopenAggregates();
    }
  }
  if (!outcome.status.ok()) return AbsorbFailure(step, reply, now, jitter);
  if (step.op == Op::kOrder) {
    state.turns = std::move(reply.turns);
    return;
  }

  CountOutcome(outcome, step.op, report);
  if (AddYields(outcome.yields) && step.op == Op::kPreview) {
    // A store's targets are previewed together.
    for (TaskState& other : tasks) {
      other.previewed = false;
      other.outdated = true;
    }
  }
  outcome.yields.clear();
  if (step.op == Op::kFind) state.read = !state.outdated;
  if (step.op == Op::kPreview) state.previewed = !state.outdated;
  if (step.op == Op::kErase) AbsorbErase(i, outcome, now);
  if (step.op == Op::kVerify) AbsorbVerify(i, outcome);
  if (state.passes >= kMaxPasses) {
    Fail(i, v1::Obstacle::RESIDUE,
         absl::StrCat(outcome.due, " left after erasing: something keeps the ",
                      "subject's data, or writes it again"),
         /*retryable=*/true, now, jitter);
  }
  state.last = std::move(outcome);
}

}  // namespace keyshred::shredder
