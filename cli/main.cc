#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "absl/synchronization/mutex.h"
#include "cli/command_line.h"
#include "cli/exit_code.h"
#include "cli/library_logs.h"

namespace keyshred::cli {
namespace {

// No core dump, and no debugger but root's.
void KeepMemoryPrivate() {
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  prctl(PR_SET_DUMPABLE, 0);
}

// The next file to be opened would take the number of a closed standard stream,
// and messages would land in storage or the journal. Using one still fails.
void ReserveClosedStreams(int, char**, char**) {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) == -1 &&
        open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd) {
      std::_Exit(static_cast<int>(ExitCode::kFailure));
    }
  }
}

// Before the shared libraries start, since one of them opens a descriptor.
[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kAtStart =
    &ReserveClosedStreams;

absl::Status RunProgram(const std::vector<std::string>& args) {
  const Commands commands = AllCommands();
  GlobalFlags global;
  KS_ASSIGN_OR_RETURN(Command* const command,
                      ParseCommandLine(commands, args, global));
  if (command != nullptr) {
    Context context(std::move(global));
    KS_RETURN_IF_ERROR(command->Run(context));
  }
  if (std::cout.flush()) return absl::OkStatus();
  return absl::UnknownError("cannot write to standard output");
}

}  // namespace
}  // namespace keyshred::cli

int main(int argc, char** argv) {
  namespace cli = keyshred::cli;
  cli::KeepMemoryPrivate();
  cli::SilenceLibraries();
  // Debian's Abseil has this on, and then each of gRPC's locks takes a global
  // one.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const absl::Status status = cli::RunProgram({argv + 1, argv + argc});
  if (!status.ok()) {
    std::cerr << "keyshred: " + cli::Printable(status.message(), true) + "\n";
  }
  return static_cast<int>(cli::ExitCodeOf(status));
}
