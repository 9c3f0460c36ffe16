#include "shredder/cases/replay.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/obstacles.h"
#include "shredder/cases/records.h"
#include "shredder/cases/run_now.h"
#include "shredder/cases/verdict.h"
#include "shredder/stores/nameless.h"

namespace keyshred::shredder {
namespace {

absl::StatusOr<Catalog> CatalogToReplay(const Catalog& catalog,
                                        const ReplayOptions& options) {
  Catalog pruned = catalog;
  std::erase_if(pruned.targets, [&](const Target& target) {
    return options.skip_targets.contains(target.name) ||
           IsReported(*catalog.FindStore(target.store)) ||
           (options.locations && !options.locations->contains(target.store));
  });
  for (const Target& target : pruned.targets) {
    if (target.retain && !target.retain->with.empty() &&
        pruned.FindTarget(target.retain->with) == nullptr) {
      return absl::FailedPreconditionError(
          absl::StrCat("'", target.name, "' is retained with '",
                       target.retain->with, "', which is left out"));
    }
  }
  for (StoreSpec& store : pruned.stores) store.settle = absl::ZeroDuration();
  return pruned;
}

Attempt AttemptToReplay(const Catalog& catalog, const ReplaySubject& subject,
                        bool dry_run, absl::Time now, PlanCache& plans) {
  stored::Case record;
  record.set_id(NewOrderedId(now));
  record.set_tenant(ValueOf(subject.subject.tenant));
  record.set_subject(subject.subject.ref.ToBytes());
  record.set_generation(subject.generation.value_or(0));
  *record.mutable_scope() = subject.scope;
  // The cap on rows is for one subject, and not for a whole tenant.
  record.set_allow_many_rows(absl::c_any_of(subject.ids, [&](const auto& ids) {
    return ids.first == kNamelessIdentity ||
           (ids.second.size() > 1 && catalog.IsKind(ids.first));
  }));
  record.set_started(absl::ToUnixMicros(now));
  Attempt attempt(plans.Get(catalog, subject.ids, subject.scope),
                  std::move(record), {.ids = subject.ids}, {}, now);
  attempt.dry_run = dry_run;
  attempt.pins_generation = subject.generation.has_value();
  return attempt;
}

ReplayResult ResultOfReplay(Attempt& attempt, absl::Time now) {
  Conclude(attempt, now);
  const stored::Case& record = attempt.record;
  ReplayResult result{
      .state = record.state(),
      .obstacle = record.obstacle(),
      .exceptions = {record.exceptions().begin(), record.exceptions().end()},
      .ids = *attempt.ids};
  for (const stored::Task& task : record.tasks()) {
    if (IsListed(task)) result.tasks.push_back(task.report());
  }
  if (!attempt.must_save) return result;
  if (attempt.pins_generation &&
      attempt.subject.generation() != record.generation()) {
    // The data is the new generation's, by right.
    return {.state = v1::Case::CANCELLED, .ids = *attempt.ids};
  }
  result.state = v1::Case::WAITING_RETRY;
  result.obstacle = PauseObstacle();
  return result;
}

}  // namespace

absl::StatusOr<std::vector<ReplayResult>> Replay(
    Coordinator& coordinator, const Catalog& catalog,
    const std::vector<ReplaySubject>& subjects, const ReplayOptions& options) {
  KS_ASSIGN_OR_RETURN(const Catalog pruned, CatalogToReplay(catalog, options));
  const Clock& clock = coordinator.vault().clock();
  PlanCache plans;
  std::vector<Runner> runners;
  runners.reserve(subjects.size());
  for (const ReplaySubject& subject : subjects) {
    runners.push_back({AttemptToReplay(pruned, subject, options.dry_run,
                                       clock.Now(), plans)});
  }
  KS_RETURN_IF_ERROR(RunNow(coordinator, runners, options));
  std::vector<ReplayResult> results;
  results.reserve(runners.size());
  for (Runner& runner : runners) {
    results.push_back(ResultOfReplay(runner.attempt, clock.Now()));
  }
  return results;
}

}  // namespace keyshred::shredder
