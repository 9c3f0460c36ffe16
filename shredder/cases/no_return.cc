#include "shredder/cases/no_return.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "keystore/subjects.h"
#include "shredder/cases/obstacles.h"
#include "shredder/cases/records.h"

namespace keyshred::shredder {
namespace {

bool HasUnreadableIdentifier(const Attempt& attempt, size_t i) {
  return (attempt.tasks[i].stopped || attempt.NeedsRead(i)) &&
         attempt.task(i).report().obstacle().cause() ==
             v1::Obstacle::UNREADABLE_IDENTIFIER;
}

// Whether the holds leave nothing of the scope.
bool IsWhollyHeld(const Attempt& attempt) {
  const v1::ErasureScope& scope = attempt.record.scope();
  if (IsWholeScope(scope)) return attempt.IsHeld("");
  bool any = !scope.categories().empty();
  for (size_t i = 0; i < attempt.tasks.size(); ++i) {
    if (attempt.planned(i).source_only) continue;
    if (!attempt.IsTaskHeld(i)) return false;
    any = true;
  }
  return any && absl::c_all_of(scope.categories(), [&](const auto& category) {
           return attempt.IsHeld(category);
         });
}

bool MayHaveRetainedItems(const Attempt& attempt, size_t i) {
  const std::optional<Outcome>& last = attempt.tasks[i].last;
  if (!attempt.planned(i).target->retain) return false;
  if (!last || !(attempt.IsVerified(i) || attempt.tasks[i].previewed)) {
    return true;
  }
  return absl::c_any_of(last->remains, [](const Remainder& remainder) {
    return remainder.why == Remainder::kRetained;
  });
}

}  // namespace

std::optional<v1::Obstacle> ObstacleToStart(const Attempt& attempt) {
  uint64_t due = 0;
  for (size_t i = 0; i < attempt.tasks.size(); ++i) {
    if (HasUnreadableIdentifier(attempt, i)) {
      return ObstacleOfTask(attempt.task(i).report());
    }
    const std::optional<Outcome>& last = attempt.tasks[i].last;
    if (!last || attempt.planned(i).source_only || attempt.IsTaskHeld(i)) {
      continue;
    }
    due += last->due;
    // These are due as soon as the subject's other rows have gone.
    for (const Remainder& remainder : last->remains) {
      if (remainder.why == Remainder::kReferenced && remainder.blocks) {
        due += remainder.count;
      }
    }
  }
  if (IsWhollyHeld(attempt)) return HoldObstacle();
  if (!attempt.IsKnown()) {
    return MakeObstacle(v1::Obstacle::UNKNOWN_SUBJECT,
                        "no key and no row was found: if that is a typing "
                        "mistake, cancel the case, and otherwise approve it");
  }
  const auto cap = static_cast<uint64_t>(attempt.policy().max_rows_per_case);
  if (due > cap && !attempt.record.allow_many_rows()) {
    return MakeObstacle(
        v1::Obstacle::ROW_CAP,
        absl::StrCat(due, " items match, but max_rows_per_case is ", cap,
                     "; cancel the case or approve it"));
  }
  return std::nullopt;
}

bool IsReadBeforeStart(const Attempt& attempt, size_t i) {
  return !attempt.planned(i).target->yields.empty() ||
         (attempt.record.started() == 0 && !attempt.record.allow_many_rows() &&
          attempt.policy().max_rows_per_case < Policy().max_rows_per_case);
}

bool MayStart(const Attempt& attempt, bool impatient) {
  if (attempt.record.unresolved() || attempt.record.started() != 0) {
    return false;
  }
  // A first read can show a reason to stop while there is still a way back.
  for (size_t i = 0; i < attempt.tasks.size() && !impatient; ++i) {
    if (IsReadBeforeStart(attempt, i) && attempt.NeedsRead(i) &&
        !attempt.tasks[i].stopped) {
      return false;
    }
  }
  return !ObstacleToStart(attempt);
}

std::vector<std::string> CategoriesToKeep(const Attempt& attempt) {
  std::vector<std::string> keep;
  bool keep_all = false;
  for (size_t i = 0; i < attempt.tasks.size(); ++i) {
    const Target& target = *attempt.planned(i).target;
    keep_all |= HasUnreadableIdentifier(attempt, i);
    keep_all |= !target.encrypted.empty() && !attempt.IsDiscovered(i);
    if (MayHaveRetainedItems(attempt, i)) keep.push_back(target.category);
  }
  if (keep_all) {
    for (const stored::SubjectKey& key : attempt.subject.keys()) {
      keep.emplace_back(keystore::CategoryOf(key));
    }
  }
  return keep;
}

bool MayDestroy(const Attempt& attempt, const std::vector<std::string>& keep,
                absl::string_view category) {
  return CoversKeys(attempt.record.scope(), category) &&
         !attempt.IsHeld(category) && !absl::c_linear_search(keep, category);
}

bool HasKeysToDestroy(const Attempt& attempt) {
  if (attempt.subject.keys().empty()) return false;
  const std::vector<std::string> keep = CategoriesToKeep(attempt);
  return absl::c_any_of(attempt.subject.keys(), [&](const auto& key) {
    return MayDestroy(attempt, keep, keystore::CategoryOf(key));
  });
}

}  // namespace keyshred::shredder
