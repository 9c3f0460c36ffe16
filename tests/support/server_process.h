// Real servers for tests, as child processes on loopback.

#ifndef KEYSHRED_TESTS_SUPPORT_SERVER_PROCESS_H_
#define KEYSHRED_TESTS_SUPPORT_SERVER_PROCESS_H_

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tests/support/files.h"

namespace keyshred::test {

// As execve takes them.
std::vector<char*> PointersTo(std::vector<std::string>& words);

bool BindToLoopback(int socket, int port);
bool ConnectToLoopback(int socket, int port);

// A loopback port that is free, and that no outgoing connection will take.
int FreePort();

// The path of a program on PATH or from scripts/install-servers. Empty if it is
// not installed.
std::string FindServerProgram(const std::string& name);

// Asks until `ready` holds or the time is up.
bool Eventually(absl::FunctionRef<bool()> ready,
                absl::Duration limit = absl::Seconds(60));

struct CommandLine {
  std::vector<std::string> words;  // The first is a path.
  std::vector<std::string>
      environment;  // "NAME=value". Only PATH is passed on.
};

// Runs programs in a scratch folder: as "nobody" if the test runs as root,
// since some servers refuse root. They end with the thread that started them.
class ServerProcess {
 public:
  ServerProcess();
  ~ServerProcess();

  const TempDir& folder() const { return folder_; }

  // Runs a program to its end, and returns its output.
  absl::StatusOr<std::string> Run(const CommandLine& command) const;

  // Returns once `ready` holds. An error has the end of the server's output.
  absl::Status Start(const CommandLine& command,
                     absl::FunctionRef<bool()> ready);

  // Sends `signal` and waits for the end. Start may follow.
  void Stop(int signal = SIGTERM);

  // As SIGSTOP and SIGCONT, for a server that hangs.
  void Signal(int signal) const;

  std::string Log() const;

 private:
  pid_t Spawn(const CommandLine& command, const std::string& log) const;

  TempDir folder_;
  pid_t pid_ = 0;
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_SUPPORT_SERVER_PROCESS_H_
