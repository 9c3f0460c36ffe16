// One attempt at one subject's erasure: what is known, what to do next, and
// what a store's reply changes. Pure. An attempt ends when nothing more can be
// done now; verdict.h then says where the case stands.

#ifndef KEYSHRED_SHREDDER_CASES_ATTEMPT_H_
#define KEYSHRED_SHREDDER_CASES_ATTEMPT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keyshred/stored/cases.pb.h"
#include "keyshred/stored/keys.pb.h"
#include "shredder/cases/plan.h"
#include "shredder/cases/secrets.h"

namespace keyshred::shredder {

// In the order in which a store does them.
enum class Op { kResolve, kFind, kOrder, kPreview, kErase, kVerify };

struct Step {
  Op op = Op::kFind;
  size_t task = 0;
  size_t rank = 0;  // Of an erase. See Turn.
};

struct Reply {
  // A hold or the pause came in between, and the store was not called.
  bool withheld = false;
  // Its status is the subject's own failure, or the whole call's.
  Outcome outcome;
  bool call_failed = false;
  std::shared_ptr<const Turns> turns;  // For kOrder.
};

// What the attempt knows of one task, beyond what is stored.
struct TaskState {
  std::optional<Op> busy;
  // The identifiers that it matches on grew while it was busy.
  bool outdated = false;
  bool read = false;
  bool previewed = false;
  // It failed or must wait, and this attempt leaves it alone.
  bool stopped = false;
  bool new_dead_letter = false;
  int passes = 0;  // How often data was left after an erase.
  // The attempt's `round` and the time when the last verification began.
  uint64_t asked_round = 0;
  absl::Time asked;
  uint64_t verified_round = 0;
  std::shared_ptr<const Turns> turns;
  std::optional<Outcome> last;
};

struct Attempt {
  Attempt(std::shared_ptr<const Plan> planned, stored::Case stored,
          CaseSecrets secrets, stored::Subject facts, absl::Time now);

  const Policy& policy() const { return plan->catalog->policy; }
  const PlannedTarget& planned(size_t i) const { return plan->targets[i]; }
  const stored::Task& task(size_t i) const {
    return record.tasks(static_cast<int>(i));
  }
  stored::Task& task(size_t i) {
    return *record.mutable_tasks(static_cast<int>(i));
  }

  bool IsHeld(absl::string_view category) const;
  bool IsTaskHeld(size_t i) const;
  // Whether the task has identifiers that were not yet looked up.
  bool NeedsRead(size_t i) const;
  // Whether all that leads to the task's items was read.
  bool IsDiscovered(size_t i) const;
  // Whether it was read again after the last change anywhere.
  bool IsVerified(size_t i) const {
    return tasks[i].verified_round == round && task(i).applied();
  }
  bool HadKeys() const;
  // Whether anything shows that the subject exists.
  bool IsKnown() const;

  // The calls to make now. Normally a step waits for all that should precede
  // it; if `impatient`, a slow store holds up only what depends on it.
  std::vector<Step> NextSteps(bool impatient) const;
  void Begin(const Step& step, absl::Time now);
  // `jitter` is in [0, 1).
  void Absorb(const Step& step, Reply reply, absl::Time now, double jitter);

  std::shared_ptr<const Plan> plan;
  // Its tasks are in the plan's order, as are `tasks`.
  stored::Case record;
  // Replaced, never changed, since calls in flight read it.
  std::shared_ptr<const Identifiers> ids;
  AdapterStates adapter_states;
  stored::Subject subject;  // Its keys and holds, as of the last commit.
  std::vector<TaskState> tasks;
  // The subjects, by kind, that an unresolved request leads to.
  std::optional<absl::StatusOr<Identifiers>> resolution;

  bool dry_run = false;
  // Nothing is erased once the subject has another generation than the record.
  bool pins_generation = true;
  // Rises whenever something changes that an earlier verification missed.
  uint64_t round = 1;
  int calls_in_flight = 0;
  // Nothing may be erased until the record is saved.
  bool must_save = false;
  bool secrets_changed = false;
  // Something was learnt since the record was saved.
  bool progressed = false;

 private:
  bool MayErase(size_t i) const;
  bool IsOutOfTheWay(size_t i) const;
  void AddErases(std::vector<Step>& steps) const;
  void Reopen(size_t i);
  void ReopenAggregates();
  bool AddYields(const Identifiers& yields);
  void Fail(size_t i, v1::Obstacle::Cause cause, absl::string_view detail,
            bool retryable, absl::Time now, double jitter);
  void AbsorbFailure(const Step& step, const Reply& reply, absl::Time now,
                     double jitter);
  void AbsorbErase(size_t i, const Outcome& outcome, absl::Time now);
  void AbsorbVerify(size_t i, const Outcome& outcome);
};

// The pause before attempt number `failures` + 1.
absl::Duration Backoff(uint32_t failures, double jitter);

// For the counts in a v1::Task.
uint32_t ClampedCount(uint64_t count);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CASES_ATTEMPT_H_
