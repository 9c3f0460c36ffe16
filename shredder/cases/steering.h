// What operators do to cases after they are accepted.

#ifndef KEYSHRED_SHREDDER_CASES_STEERING_H_
#define KEYSHRED_SHREDDER_CASES_STEERING_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "keyshred/stored/cases.pb.h"
#include "keyshred/v1/erasure.pb.h"
#include "keystore/transaction.h"

namespace keyshred::shredder {

class Coordinator;
struct Catalog;

// Gives a case with work left a fresh retry budget, and moves it to `catalog`
// if one is given.
absl::Status Resume(keystore::Writer& writer, absl::string_view actor,
                    const v1::ResumeCaseRequest& request,
                    const Catalog* catalog, stored::Case& record);

// For a case that has not begun.
absl::Status CloseAsCancelled(keystore::Writer& writer, absl::string_view actor,
                              stored::Case& record);

// Ends a task that awaits somebody's word, also one that is a dead letter.
// Refused for a target that can be read. May be repeated.
absl::Status AttestTask(Coordinator& coordinator, absl::string_view actor,
                        const v1::AttestTaskRequest& request);

// The same in a transaction, which saves `record`. A word that is `partial` is
// recorded, and the task's next verification decides what remains.
absl::Status AttestTaskIn(keystore::Writer& writer, absl::string_view actor,
                          const v1::AttestTaskRequest& request, bool partial,
                          stored::Case& record);

// Returns the subject's new generation.
absl::StatusOr<uint32_t> ReadmitSubject(Coordinator& coordinator,
                                        absl::string_view actor,
                                        const v1::Subject& subject);

// Pausing returns once no delete is running.
absl::Status PauseErasures(Coordinator& coordinator, absl::string_view actor,
                           bool paused);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CASES_STEERING_H_
