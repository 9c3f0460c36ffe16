// What stands in the way of a case or a task.

#ifndef KEYSHRED_SHREDDER_CASES_OBSTACLES_H_
#define KEYSHRED_SHREDDER_CASES_OBSTACLES_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "keyshred/v1/case.pb.h"

namespace keyshred::shredder {

v1::Obstacle MakeObstacle(v1::Obstacle::Cause cause, absl::string_view detail);
v1::Obstacle PauseObstacle();
v1::Obstacle HoldObstacle();

// The task's, as its case shows it.
v1::Obstacle ObstacleOfTask(const v1::Task& task);

// For a call to a store that failed as a whole.
v1::Obstacle ObstacleOfFailure(const absl::Status& status);

// Whether a task that it stops has not read all that it should.
bool LeavesUnread(const v1::Obstacle& obstacle);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CASES_OBSTACLES_H_
