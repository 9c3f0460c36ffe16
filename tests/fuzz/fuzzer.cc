// libFuzzer's entry points: fuzzer --target=NAME [libFuzzer's options]. Limits
// are in CPU time, so that they mean the same on a busy machine.

#include <sys/time.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "absl/strings/strip.h"
#include "tests/fuzz/targets/targets.h"

namespace {

constexpr time_t kMaxSecondsForInput = 10;

const keyshred::fuzz::Target* chosen = nullptr;

void SetTimer(time_t seconds) {
  const itimerval timer{.it_value = {.tv_sec = seconds}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  for (int i = 1; i < *argc; ++i) {
    absl::string_view name = (*argv)[i];
    if (!absl::ConsumePrefix(&name, "--target=")) continue;
    for (const keyshred::fuzz::Target& target : keyshred::fuzz::kTargets) {
      if (name == target.name) chosen = &target;
    }
  }
  if (chosen == nullptr) {
    std::cerr << "name a folder of tests/fuzz/corpus with --target=\n";
    std::_Exit(2);
  }
  std::signal(SIGVTALRM, [](int) { std::abort(); });
  // At the soft limit of `ulimit -t`, libFuzzer prints its figures and stops.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  SetTimer(kMaxSecondsForInput);
  chosen->run({reinterpret_cast<const char*>(data), size});
  SetTimer(0);
  return 0;
}
