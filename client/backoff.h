#ifndef KEYSHRED_CLIENT_BACKOFF_H_
#define KEYSHRED_CLIENT_BACKOFF_H_

#include <algorithm>

#include "absl/time/time.h"
#include "base/bytes.h"
#include "crypto/random.h"

namespace keyshred::client {

// Pauses that double, with jitter so that clients do not return together.
class Backoff {
 public:
  Backoff() = default;
  explicit Backoff(absl::Duration longest) : longest_(longest) {}

  absl::Duration Next() {
    pause_ = std::clamp(2 * pause_, absl::Milliseconds(20), longest_);
    return pause_ * (256 + FromBigEndian(crypto::RandomBytes(1))) / 512;
  }

 private:
  absl::Duration longest_ = absl::Seconds(2);
  absl::Duration pause_;
};

}  // namespace keyshred::client

#endif  // KEYSHRED_CLIENT_BACKOFF_H_
