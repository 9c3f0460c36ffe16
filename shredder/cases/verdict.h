// Where a case stands, by what its attempt has found. Pure.

#ifndef KEYSHRED_SHREDDER_CASES_VERDICT_H_
#define KEYSHRED_SHREDDER_CASES_VERDICT_H_

#include <optional>
#include <string>
#include <vector>

#include "shredder/cases/attempt.h"

namespace keyshred::shredder {

// Brings each task's result up to date, for an attempt that goes on.
void ReportProgress(Attempt& attempt, absl::Time now);

// Sets the state, obstacle, results, exceptions and due time of an attempt that
// has ended. Returns whether work remains.
bool Conclude(Attempt& attempt, absl::Time now);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CASES_VERDICT_H_
