#include "cli/producer.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/own_variables.h"
#include "base/status.h"

namespace keyshred::cli {

absl::StatusOr<std::unique_ptr<Producer>> Producer::Start(
    std::vector<std::string> words) {
  std::unique_ptr<Producer> producer(new Producer);
  producer->name_ = words.front();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("make", "a pipe");
  producer->pipe_ = Descriptor(ends[0]);
  const Descriptor write_end(ends[1]);

  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!OpensTheVault(*variable)) variables.push_back(*variable);
  }
  variables.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, write_end.get(), STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments.front(), &actions, &attributes,
                                 arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SystemError("run", producer->name_, error);
  producer->pid_ = pid;
  return producer;
}

Producer::~Producer() {
  if (pid_ == 0) return;
  pipe_ = Descriptor();
  kill(pid_, SIGTERM);
  RetryInterrupted([&] { return waitpid(pid_, nullptr, 0); });
}

absl::StatusOr<size_t> Producer::Read(absl::Span<char> buffer) {
  KS_ASSIGN_OR_RETURN(const size_t count,
                      SourceFromDescriptor(pipe_.get(), name_)(buffer));
  if (count == buffer.size() || pid_ == 0) return count;
  int status = 0;
  const pid_t pid = std::exchange(pid_, 0);
  if (RetryInterrupted([&] { return waitpid(pid, &status, 0); }) != pid) {
    return SystemError("wait for", name_);
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return count;
  return absl::UnknownError(
      WIFEXITED(status)
          ? absl::StrCat(name_, " failed with exit code ", WEXITSTATUS(status))
          : absl::StrCat(name_, " was ended by signal ", WTERMSIG(status)));
}

}  // namespace keyshred::cli
