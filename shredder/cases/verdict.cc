#include "shredder/cases/verdict.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/proto_time.h"
#include "base/time_text.h"
#include "shredder/cases/no_return.h"
#include "shredder/cases/obstacles.h"
#include "shredder/cases/records.h"

namespace keyshred::shredder {
namespace {

// What blocks a task can end without the vault hearing of it.
constexpr absl::Duration kBlockedRecheck = absl::Hours(1);
constexpr absl::Duration kUndatedRecheck = absl::Hours(24);
constexpr absl::Duration kShortestPoll = absl::Milliseconds(250);
constexpr absl::Duration kLongestPoll = absl::Minutes(5);

v1::Exception ExceptionFor(const Target& target, const Remainder& remainder) {
  v1::Exception exception;
  exception.set_kind(remainder.why == Remainder::kLocked ? "lock"
                                                         : "referenced");
  exception.set_name(target.name);
  exception.set_basis(remainder.detail +
                      (remainder.anonymized ? "; anonymized" : ""));
  exception.set_owner(target.owner);
  if (remainder.why == Remainder::kRetained && target.retain) {
    exception.set_kind("retention");
    exception.set_basis(target.retain->basis);
    if (!target.retain->owner.empty()) {
      exception.set_owner(target.retain->owner);
    }
  }
  if (remainder.last_end) {
    SetTime(*remainder.last_end, exception.mutable_until());
  }
  exception.set_count(ClampedCount(remainder.count));
  return exception;
}

v1::Obstacle ObstacleFor(const Remainder& remainder) {
  const auto obstacle = [&](v1::Obstacle::Cause cause, const char* advice) {
    return MakeObstacle(cause, absl::StrCat(remainder.count, " left, ",
                                            remainder.detail, advice));
  };
  switch (remainder.why) {
    case Remainder::kReferenced:
      return obstacle(v1::Obstacle::REFERENCED,
                      "; erase what refers to it, or set if_referenced");
    case Remainder::kShared:
      return obstacle(v1::Obstacle::SHARED_IDENTIFIER,
                      "; sort it out in the store, or set if_referenced: keep");
    case Remainder::kRetained:
      return obstacle(v1::Obstacle::STORE_LOCK, "; give the row its date");
    default:
      return obstacle(v1::Obstacle::STORE_LOCK, "");
  }
}

// Goes through the tasks and gathers what they mean for the case.
class Judge {
 public:
  Judge(Attempt& attempt, absl::Time now) : attempt_(attempt), now_(now) {
    earlier_.Swap(attempt.record.mutable_exceptions());
    for (size_t i = 0; i < attempt.tasks.size(); ++i) JudgeTask(i);
    AddHolds();
  }

  absl::Time due() const { return due_; }
  bool held() const { return held_; }

 private:
  void LookAgainAt(absl::Time time) {
    due_ = std::min(due_, std::max(time, now_ + kShortestPoll));
  }

  // The longer the wait so far, the rarer the question.
  void Poll() {
    const stored::Case& record = attempt_.record;
    const absl::Time since =
        absl::FromUnixMicros(std::max(record.started(), record.quiet_since()));
    LookAgainAt(now_ + std::min((now_ - since) / 4, kLongestPoll));
  }

  void JudgeStopped(size_t i) {
    const stored::Task& task = attempt_.task(i);
    for (const v1::Exception& exception : earlier_) {
      if (exception.name() == task.report().target() &&
          exception.kind() != "backup") {
        *attempt_.record.add_exceptions() = exception;
      }
    }
    if (task.report().result() != v1::Task::RETRY) return;
    if (task.report().obstacle().cause() == v1::Obstacle::REPLICA_LAG) {
      return LookAgainAt(now_ + absl::Seconds(5));
    }
    LookAgainAt(absl::FromUnixMicros(task.retry_at()));
  }

  void JudgeTask(size_t i) {
    v1::Task& report = *attempt_.task(i).mutable_report();
    const TaskState& state = attempt_.tasks[i];
    report.set_verification(v1::Task::NONE);
    if (state.stopped) return JudgeStopped(i);
    report.clear_obstacle();
    report.set_result(v1::Task::PENDING);
    if (attempt_.task(i).attested()) {
      report.set_result(v1::Task::ERASED);
      report.set_verification(v1::Task::ATTESTED);
    } else if (attempt_.IsTaskHeld(i)) {
      report.set_result(v1::Task::HELD);
    } else if (state.last && (attempt_.IsVerified(i) || state.previewed)) {
      JudgeRead(i, *state.last, report);
    } else if (!attempt_.planned(i).source_only) {
      return;
    }
    report.set_attempts(0);
  }

  void JudgeRead(size_t i, const Outcome& outcome, v1::Task& report) {
    const PlannedTarget& planned = attempt_.planned(i);
    const auto stop = [&](v1::Task::Result result, v1::Obstacle obstacle) {
      report.set_result(result);
      *report.mutable_obstacle() = std::move(obstacle);
    };
    report.set_result(report.found() > 0 || report.erased() > 0 ||
                              planned.target->action == Action::kRecompute
                          ? v1::Task::ERASED
                          : v1::Task::ALREADY_ABSENT);
    for (const Remainder& remainder : outcome.remains) {
      if (remainder.why == Remainder::kBystander) continue;
      if (remainder.first_end) {
        LookAgainAt(*remainder.first_end);
      } else if (remainder.why == Remainder::kRetained ||
                 remainder.why == Remainder::kLocked) {
        LookAgainAt(now_ + kUndatedRecheck);
      }
      if (remainder.blocks) {
        stop(v1::Task::BLOCKED, ObstacleFor(remainder));
        LookAgainAt(now_ + kBlockedRecheck);
        continue;
      }
      *attempt_.record.add_exceptions() =
          ExceptionFor(*planned.target, remainder);
      if (!report.has_obstacle()) report.set_result(v1::Task::EXCEPTED);
    }
    if (attempt_.dry_run) return;
    const absl::Time settled =
        absl::FromUnixMicros(attempt_.record.quiet_since()) +
        planned.store->settle;
    if (!outcome.waiting.empty()) {
      stop(planned.manual ? v1::Task::BLOCKED : v1::Task::RETRY,
           MakeObstacle(planned.reported ? v1::Obstacle::UNCONFIRMED
                                         : v1::Obstacle::REPLICA_LAG,
                        outcome.waiting));
      Poll();
    } else if (planned.store->settle > absl::ZeroDuration() &&
               attempt_.tasks[i].asked < settled) {
      stop(v1::Task::RETRY,
           MakeObstacle(v1::Obstacle::SETTLING,
                        "will be read again at " + Rfc3339(settled)));
      LookAgainAt(settled);
    } else if (outcome.evidence != Evidence::kNotAsked) {
      const bool reread =
          outcome.evidence == Evidence::kReread && !planned.reported;
      report.set_verification(reread ? v1::Task::RE_READ : v1::Task::ATTESTED);
    }
  }

  void AddHolds() {
    stored::Case& record = attempt_.record;
    for (const stored::Restriction& hold : attempt_.subject.restrictions()) {
      if (hold.kind() != stored::Restriction::HOLD) continue;
      bool applies = hold.category().empty() ||
                     CoversKeys(record.scope(), hold.category());
      uint64_t items = 0;
      for (const stored::Task& task : record.tasks()) {
        if (!task.source_only() &&
            (hold.category().empty() ||
             hold.category() == task.report().category())) {
          applies = true;
          items += task.report().remaining();
        }
      }
      if (!applies) continue;
      held_ = true;
      v1::Exception& exception = *record.add_exceptions();
      exception.set_kind("hold");
      exception.set_name(absl::BytesToHexString(hold.id()));
      exception.set_count(ClampedCount(items));
    }
  }

  Attempt& attempt_;
  const absl::Time now_;
  google::protobuf::RepeatedPtrField<v1::Exception> earlier_;
  absl::Time due_ = absl::InfiniteFuture();
  bool held_ = false;
};

v1::Case::Phase PhaseOf(const stored::Case& record) {
  if (record.started() == 0) return v1::Case::DISCOVER;
  for (const v1::DestroyedKey& key : record.keys()) {
    if (!key.has_destroyed()) return v1::Case::DESTROY;
  }
  const bool deleting = absl::c_any_of(record.tasks(), [](const auto& task) {
    return !task.applied() && !task.source_only() && !task.attested();
  });
  return deleting ? v1::Case::DELETE : v1::Case::VERIFY;
}

const v1::Task* FirstTaskWith(const stored::Case& record,
                              v1::Task::Result result) {
  for (const stored::Task& task : record.tasks()) {
    if (task.report().result() == result &&
        (!task.source_only() || task.report().has_obstacle())) {
      return &task.report();
    }
  }
  return nullptr;
}

// The gravest of the case's obstacles decides its state.
std::pair<v1::Case::State, v1::Obstacle> StateOf(const Attempt& attempt,
                                                 bool held) {
  const stored::Case& record = attempt.record;
  if (const v1::Task* task = FirstTaskWith(record, v1::Task::DEAD_LETTER)) {
    return {v1::Case::FAILED, ObstacleOfTask(*task)};
  }
  if (const v1::Task* task = FirstTaskWith(record, v1::Task::RETRY)) {
    return {v1::Case::WAITING_RETRY, ObstacleOfTask(*task)};
  }
  if (record.started() == 0) {
    if (auto obstacle = ObstacleToStart(attempt)) {
      return {v1::Case::BLOCKED, *std::move(obstacle)};
    }
  }
  if (held) return {v1::Case::BLOCKED, HoldObstacle()};
  if (const v1::Task* task = FirstTaskWith(record, v1::Task::BLOCKED)) {
    return {v1::Case::BLOCKED, ObstacleOfTask(*task)};
  }
  if (attempt.dry_run) return {v1::Case::VERIFIED, {}};
  if (record.started() == 0) {
    return {v1::Case::WAITING_RETRY,
            MakeObstacle(v1::Obstacle::RATE_CAP,
                         "this hour's cases are used up (max_cases_per_hour)")};
  }
  if (const v1::Task* task = FirstTaskWith(record, v1::Task::PENDING)) {
    return {v1::Case::BLOCKED, ObstacleOfTask(*task)};
  }
  return {v1::Case::VERIFIED, {}};
}

}  // namespace

void ReportProgress(Attempt& attempt, absl::Time now) {
  const Judge judge(attempt, now);
  attempt.record.set_state(v1::Case::RUNNING);
  attempt.record.set_phase(PhaseOf(attempt.record));
  attempt.record.clear_obstacle();
}

bool Conclude(Attempt& attempt, absl::Time now) {
  stored::Case& record = attempt.record;
  const Judge judge(attempt, now);
  for (stored::Task& task : *record.mutable_tasks()) {
    if (record.started() != 0 && !attempt.dry_run && !task.source_only() &&
        task.report().result() == v1::Task::PENDING) {
      *task.mutable_report()->mutable_obstacle() = MakeObstacle(
          v1::Obstacle::DEPENDENCY, "waits for a target that must go first");
    }
  }
  auto [state, obstacle] = StateOf(attempt, judge.held());
  absl::Time due = judge.due();
  if (obstacle.cause() == v1::Obstacle::RATE_CAP) {
    due = absl::UnixEpoch() +
          absl::Floor(now - absl::UnixEpoch(), absl::Hours(1)) + absl::Hours(1);
  }
  record.set_state(state);
  record.set_phase(PhaseOf(record));
  record.clear_obstacle();
  if (state != v1::Case::VERIFIED) *record.mutable_obstacle() = obstacle;
  record.set_due(due == absl::InfiniteFuture() ? 0 : absl::ToUnixMicros(due));
  if (state == v1::Case::VERIFIED && record.verified() == 0) {
    record.set_verified(absl::ToUnixMicros(now));
  }
  return state != v1::Case::VERIFIED || record.due() != 0;
}

}  // namespace keyshred::shredder
