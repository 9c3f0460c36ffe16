// How an attempt begins, and which steps it takes.

#include "shredder/cases/attempt.h"

#include "absl/algorithm/container.h"
#include "keystore/subject_keys.h"
#include "shredder/cases/no_return.h"
#include "shredder/stores/nameless.h"

namespace keyshred::shredder {
namespace {

stored::Task NewTask(const PlannedTarget& planned, const stored::Case& record) {
  const Target& target = *planned.target;
  const auto earlier = absl::c_find_if(record.tasks(), [&](const auto& task) {
    return task.report().target() == target.name;
  });
  stored::Task task;
  if (earlier != record.tasks().end()) task = *earlier;
  task.set_source_only(planned.source_only);
  task.set_reported(planned.reported);
  v1::Task& report = *task.mutable_report();
  report.set_target(target.name);
  report.set_store(target.store);
  report.set_store_kind(planned.store->kind);
  report.set_action(
      planned.source_only ? "read" : std::string(ActionWord(target.action)));
  report.set_category(target.category);
  return task;
}

}  // namespace

Attempt::Attempt(std::shared_ptr<const Plan> planned_targets,
                 stored::Case stored, CaseSecrets secrets,
                 stored::Subject facts, absl::Time now)
    : plan(std::move(planned_targets)),
      record(std::move(stored)),
      ids(std::make_shared<Identifiers>(std::move(secrets.ids))),
      adapter_states(std::move(secrets.adapter_states)),
      subject(std::move(facts)) {
  if (record.unresolved()) return;
  google::protobuf::RepeatedPtrField<stored::Task> aligned;
  for (const PlannedTarget& target : plan->targets) {
    const stored::Task& task = *aligned.Add() = NewTask(target, record);
    tasks.push_back(
        {.stopped = task.report().result() == v1::Task::DEAD_LETTER ||
                    task.retry_at() > absl::ToUnixMicros(now)});
  }
  record.mutable_tasks()->Swap(&aligned);
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (MayErase(i) && !task(i).applied() && !planned(i).reported) {
      ReopenAggregates();
    }
  }
}

bool Attempt::IsHeld(absl::string_view category) const {
  return keystore::IsRestricted(subject.restrictions(),
                                stored::Restriction::HOLD, category);
}

bool Attempt::IsTaskHeld(size_t i) const {
  return !planned(i).source_only && IsHeld(planned(i).target->category);
}

bool Attempt::NeedsRead(size_t i) const {
  if (tasks[i].read || planned(i).reported) return false;
  if (SeeksNameless(*ids, *planned(i).target)) return true;
  return absl::c_any_of(planned(i).target->matches, [&](const Match& match) {
    return absl::c_all_of(match, [&](const Binding& binding) {
      return !ValuesOf(*ids, binding.identity).empty();
    });
  });
}

bool Attempt::IsDiscovered(size_t i) const {
  return absl::c_none_of(planned(i).sources,
                         [&](size_t source) { return NeedsRead(source); });
}

bool Attempt::HadKeys() const {
  return !subject.keys().empty() || !subject.ended_versions().empty();
}

bool Attempt::IsKnown() const {
  return record.started() != 0 || record.allow_unknown() || HadKeys() ||
         subject.erased() || subject.generation() > 0 ||
         absl::c_any_of(record.tasks(), [](const stored::Task& task) {
           return task.report().found() > 0;
         });
}

bool Attempt::MayErase(size_t i) const {
  return !planned(i).source_only && !IsTaskHeld(i) && !tasks[i].stopped &&
         !task(i).attested();
}

bool Attempt::IsOutOfTheWay(size_t i) const {
  return planned(i).source_only || IsTaskHeld(i) || task(i).attested() ||
         (task(i).applied() && !task(i).awaited());
}

void Attempt::AddErases(std::vector<Step>& steps) const {
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (!MayErase(i) || tasks[i].busy || task(i).applied()) continue;
    if (!tasks[i].turns) {
      if (IsDiscovered(i)) steps.push_back({Op::kOrder, i});
      continue;
    }
    const Turns& turns = *tasks[i].turns;
    const Turn& turn = turns.at(planned(i).target);
    std::vector<size_t> group;
    bool ready = true;
    for (size_t j = 0; j < tasks.size() && ready; ++j) {
      const Target* other = planned(j).target;
      if (turn.after.contains(other)) {
        ready = IsOutOfTheWay(j);
      } else if (turns.at(other).rank == turn.rank && !planned(j).source_only &&
                 !IsTaskHeld(j)) {
        // The group's first open task speaks for all.
        ready = MayErase(j) && !tasks[j].busy && IsDiscovered(j) &&
                (j >= i || task(j).applied());
        group.push_back(j);
      }
    }
    if (!ready) continue;
    for (const size_t j : group) steps.push_back({Op::kErase, j, turn.rank});
  }
}

std::vector<Step> Attempt::NextSteps(bool impatient) const {
  std::vector<Step> steps;
  if (record.unresolved()) {
    if (!resolution && calls_in_flight == 0) steps.push_back({Op::kResolve});
    return steps;
  }
  const bool known = IsKnown();
  for (size_t i = 0; i < tasks.size(); ++i) {
    const bool wanted = !known || IsReadBeforeStart(*this, i) || IsTaskHeld(i);
    if (wanted && !tasks[i].busy && !tasks[i].stopped && NeedsRead(i)) {
      steps.push_back({Op::kFind, i});
    }
  }
  if (dry_run) {
    if (!steps.empty() || calls_in_flight > 0) return steps;
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (MayErase(i) && !planned(i).reported && !tasks[i].previewed) {
        steps.push_back({Op::kPreview, i});
      }
    }
    return steps;
  }
  if (record.started() == 0 || must_save) return steps;
  AddErases(steps);
  const bool changing =
      !steps.empty() || absl::c_any_of(tasks, [](const TaskState& state) {
        return state.busy && state.busy != Op::kVerify;
      });
  if (changing && !impatient) return steps;
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (MayErase(i) && !tasks[i].busy && task(i).applied() && !IsVerified(i)) {
      steps.push_back({Op::kVerify, i});
    }
  }
  return steps;
}

void Attempt::Begin(const Step& step, absl::Time now) {
  ++calls_in_flight;
  if (step.op == Op::kResolve) return;
  TaskState& state = tasks[step.task];
  state.busy = step.op;
  state.outdated = false;
  state.asked_round = round;
  state.asked = now;
}

}  // namespace keyshred::shredder
