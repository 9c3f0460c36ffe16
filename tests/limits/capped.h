// Caps under which input past a limit must still be refused.

#ifndef KEYSHRED_TESTS_LIMITS_CAPPED_H_
#define KEYSHRED_TESTS_LIMITS_CAPPED_H_

#include <gtest/gtest.h>
#include <sys/resource.h>

#include "tests/harness/test_server.h"

namespace keyshred::test {

// Of a process's data, which includes its threads' stacks.
inline constexpr rlim_t kMemoryCap = rlim_t{768} << 20;
// CPU time, which other work on the machine does not add to. It is for an
// unoptimized build.
inline constexpr rlim_t kSecondsCap = 60;

inline void Cap(pid_t process) {
  const rlimit memory{kMemoryCap, kMemoryCap};
  const rlimit seconds{kSecondsCap, kSecondsCap};
  ASSERT_EQ(prlimit(process, RLIMIT_DATA, &memory, nullptr), 0);
  ASSERT_EQ(prlimit(process, RLIMIT_CPU, &seconds, nullptr), 0);
}

class CappedTest : public testing::Test {
 protected:
  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer needs more than the cap";
#endif
  }
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_LIMITS_CAPPED_H_
