#include "shredder/cases/obstacles.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "shredder/stores/store.h"

namespace keyshred::shredder {

v1::Obstacle MakeObstacle(v1::Obstacle::Cause cause, absl::string_view detail) {
  v1::Obstacle obstacle;
  obstacle.set_cause(cause);
  obstacle.set_detail(std::string(detail));
  return obstacle;
}

v1::Obstacle PauseObstacle() {
  return MakeObstacle(v1::Obstacle::PAUSED,
                      "an operator has paused all erasures");
}

v1::Obstacle HoldObstacle() {
  return MakeObstacle(v1::Obstacle::LEGAL_HOLD,
                      "a legal hold stands; its release continues the case");
}

v1::Obstacle ObstacleOfTask(const v1::Task& task) {
  return MakeObstacle(
      task.obstacle().cause(),
      absl::StrCat(task.target(), ": ", task.obstacle().detail()));
}

v1::Obstacle ObstacleOfFailure(const absl::Status& status) {
  return MakeObstacle(IsRetryable(status) ? v1::Obstacle::STORE_UNREACHABLE
                                          : v1::Obstacle::STORE_REFUSED,
                      status.message());
}

bool LeavesUnread(const v1::Obstacle& obstacle) {
  return obstacle.cause() == v1::Obstacle::STORE_UNREACHABLE ||
         obstacle.cause() == v1::Obstacle::STORE_REFUSED ||
         obstacle.cause() == v1::Obstacle::UNREADABLE_IDENTIFIER;
}

}  // namespace keyshred::shredder
