#include "tests/support/server_process.h"

#include <fcntl.h>
#include <grp.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/descriptor.h"

namespace keyshred::test {
namespace {

constexpr uid_t kNobody = 65534;

std::string VariableOr(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value == nullptr ? fallback : value;
}

// What the test wrote there belongs to root.
void GiveToNobody(const std::string& folder) {
  if (geteuid() != 0) return;
  std::error_code ignored;  // A running server removes files.
  std::ignore = lchown(folder.c_str(), kNobody, kNobody);
  for (std::filesystem::recursive_directory_iterator entry(folder, ignored),
       end;
       entry != end; entry.increment(ignored)) {
    std::ignore = lchown(entry->path().c_str(), kNobody, kNobody);
  }
}

absl::Status ProgramFailure(const CommandLine& command,
                            const std::string& output) {
  constexpr size_t kShown = 4000;
  return absl::InternalError(absl::StrCat(
      command.words[0], " failed:\n",
      output.substr(output.size() - std::min(output.size(), kShown))));
}

// `call` is bind or connect.
template <typename Call>
bool AtLoopback(Call call, int socket, int port) {
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(port),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return call(socket, reinterpret_cast<const sockaddr*>(&address),
              sizeof address) == 0;
}

}  // namespace

bool BindToLoopback(int socket, int port) {
  return AtLoopback(bind, socket, port);
}

bool ConnectToLoopback(int socket, int port) {
  return AtLoopback(connect, socket, port);
}

std::vector<char*> PointersTo(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

int FreePort() {
  // Below the range from which Linux gives ports to clients.
  static std::atomic<unsigned> next = std::random_device()();
  while (true) {
    const int port = 10'000 + static_cast<int>(next++ % 20'000);
    const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (BindToLoopback(probe.get(), port)) return port;
  }
}

std::string FindServerProgram(const std::string& name) {
  const std::string cache =
      geteuid() == 0 ? "/var/cache" : VariableOr("HOME", "") + "/.cache";
  const std::string path = absl::StrCat(
      VariableOr("KEYSHRED_TEST_SERVERS", cache + "/keyshred-servers"),
      "/bin:", VariableOr("PATH", ""), ":/usr/sbin");
  for (const absl::string_view folder : absl::StrSplit(path, ':')) {
    std::string program = absl::StrCat(folder, "/", name);
    if (access(program.c_str(), X_OK) == 0) return program;
  }
  return "";
}

bool Eventually(absl::FunctionRef<bool()> ready, absl::Duration limit) {
  const absl::Time deadline = absl::Now() + limit;
  while (!ready()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(40));
  }
  return true;
}

ServerProcess::ServerProcess() { GiveToNobody(folder_.path()); }

ServerProcess::~ServerProcess() { Stop(SIGKILL); }

pid_t ServerProcess::Spawn(const CommandLine& command,
                           const std::string& log) const {
  GiveToNobody(folder_.path());
  CommandLine copy = command;
  copy.environment.push_back("PATH=" + VariableOr("PATH", "/usr/bin:/bin"));
  copy.environment.push_back("HOME=" + folder_.path());
  const std::vector<char*> words = PointersTo(copy.words);
  const std::vector<char*> environment = PointersTo(copy.environment);
  const Descriptor output(
      open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  const Descriptor input(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const pid_t pid = fork();
  if (pid < 0) std::abort();
  // On both sides, so that the group exists whichever runs first.
  setpgid(pid, pid);
  if (pid > 0) return pid;
  dup2(input.get(), STDIN_FILENO);
  dup2(output.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
  if (chdir(folder_.path().c_str()) == 0 &&
      (geteuid() != 0 || (setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 &&
                          setuid(kNobody) == 0))) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execve(words[0], words.data(), environment.data());
  }
  _exit(127);
}

absl::StatusOr<std::string> ServerProcess::Run(
    const CommandLine& command) const {
  const std::string log = folder_ / "command.out";
  const pid_t pid = Spawn(command, log);
  int status = 0;
  RetryInterrupted([&] { return waitpid(pid, &status, 0); });
  if (status != 0) return ProgramFailure(command, ReadFile(log));
  return ReadFile(log);
}

absl::Status ServerProcess::Start(const CommandLine& command,
                                  absl::FunctionRef<bool()> ready) {
  pid_ = Spawn(command, folder_ / "server.out");
  const auto settled = [&] {
    if (waitpid(pid_, nullptr, WNOHANG) != 0) pid_ = 0;
    return pid_ == 0 || ready();
  };
  if (Eventually(settled, absl::Minutes(10)) && pid_ != 0) {
    return absl::OkStatus();
  }
  return ProgramFailure(command, Log());
}

void ServerProcess::Stop(int signal) {
  if (pid_ == 0) return;
  kill(signal == SIGKILL ? -pid_ : pid_, signal);
  Signal(SIGCONT);
  RetryInterrupted([&] { return waitpid(pid_, nullptr, 0); });
  pid_ = 0;
}

void ServerProcess::Signal(int signal) const {
  if (pid_ != 0) kill(-pid_, signal);
}

std::string ServerProcess::Log() const {
  return ReadFile(folder_ / "server.out");
}

}  // namespace keyshred::test
