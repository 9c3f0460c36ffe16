// Whether an attempt may pass the point of no return, and which keys go. Pure.

#ifndef KEYSHRED_SHREDDER_CASES_NO_RETURN_H_
#define KEYSHRED_SHREDDER_CASES_NO_RETURN_H_

#include <optional>
#include <string>
#include <vector>

#include "shredder/cases/attempt.h"

namespace keyshred::shredder {

// What keeps the case before its point of no return, by what was read so far.
std::optional<v1::Obstacle> ObstacleToStart(const Attempt& attempt);

// Whether the task's target is read before that point. The usual cap on rows
// only stops a runaway, which does not earn every target one more read.
bool IsReadBeforeStart(const Attempt& attempt, size_t i);

// Whether to pass that point now. See Attempt::NextSteps for `impatient`.
bool MayStart(const Attempt& attempt, bool impatient);

// The categories of the subject's keys that must stay for now, holds aside:
// discovery may need them, or retained rows do.
std::vector<std::string> CategoriesToKeep(const Attempt& attempt);

// Whether the case covers the category, and neither a hold nor `keep` has it.
bool MayDestroy(const Attempt& attempt, const std::vector<std::string>& keep,
                absl::string_view category);

// Whether a key that the case covers exists and may go.
bool HasKeysToDestroy(const Attempt& attempt);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CASES_NO_RETURN_H_
