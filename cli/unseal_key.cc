#include "cli/unseal_key.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/byte_order_mark.h"
#include "base/descriptor.h"
#include "base/files.h"
#include "base/status.h"
#include "crypto/hash.h"

namespace keyshred::cli {
namespace {

using crypto::Secret;

constexpr size_t kMaxUnsealKeyBytes = 16 << 10;

// Drops what editors and `echo` add.
absl::StatusOr<Secret> UnsealKeyIn(absl::string_view text) {
  if (text.size() > kMaxUnsealKeyBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "an unseal key has at most ", kMaxUnsealKeyBytes, " bytes"));
  }
  text = WithoutByteOrderMark(text);
  text = text.substr(0, text.find_last_not_of("\r\n") + 1);
  if (text.empty())
    return absl::InvalidArgumentError("the unseal key is empty");
  return Secret::CopyOf(text);
}

absl::StatusOr<Secret> TakeUnsealKey(char* text) {
  absl::StatusOr<Secret> key = UnsealKeyIn(text);
  explicit_bzero(text, std::strlen(text));
  return key;
}

absl::StatusOr<Secret> UnsealKeyFrom(const ByteSource& source) {
  Secret buffer(kMaxUnsealKeyBytes + 1);
  KS_ASSIGN_OR_RETURN(const size_t size, source(buffer.RevealForWriting()));
  return UnsealKeyIn(buffer.Reveal().substr(0, size));
}

absl::StatusOr<Secret> UnsealKeyFromFile(char* path) {
  const absl::StatusOr<ByteSource> source = SourceFromFile(path);
  if (!source.ok())
    return absl::InvalidArgumentError(source.status().message());
  return UnsealKeyFrom(*source);
}

absl::StatusOr<Secret> UnsealKeyFromCommand(char* command) {
  FILE* output = popen(command, "re");
  if (output == nullptr) return SystemError("run", "the command");
  absl::StatusOr<Secret> key =
      UnsealKeyFrom(SourceFromDescriptor(fileno(output), "its output"));
  const int end = pclose(output);
  if (end == 0) return key;
  return absl::FailedPreconditionError(
      WIFEXITED(end)
          ? absl::StrCat("the command exited with ", WEXITSTATUS(end))
          : "the command was killed");
}

absl::StatusOr<Secret> AskForUnsealKey(const char* prompt) {
  char* typed = getpass(prompt);
  if (typed == nullptr) return SystemError("read", "the terminal");
  return TakeUnsealKey(typed);
}

absl::StatusOr<Secret> FindUnsealKey(const std::string& prefix, bool is_new) {
  std::optional<Secret> found;
  for (const auto& [suffix, read] : {std::pair{"KEY", &TakeUnsealKey},
                                     {"FILE", &UnsealKeyFromFile},
                                     {"COMMAND", &UnsealKeyFromCommand}}) {
    const std::string variable = prefix + suffix;
    char* value = std::getenv(variable.c_str());
    if (value == nullptr || *value == '\0') continue;
    absl::StatusOr<Secret> key = read(value);
    KS_RETURN_IF_ERROR(Annotate(key.status(), variable));
    if (found && !crypto::SecretsEqual(found->Reveal(), key->Reveal())) {
      return absl::InvalidArgumentError(
          absl::StrCat(variable, " and another ", prefix,
                       " variable give different unseal keys; unset one"));
    }
    found = *std::move(key);
  }
  if (found) return *std::move(found);
  if (isatty(STDIN_FILENO) == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "no unseal key: set ", prefix, "KEY, ", prefix, "FILE or ", prefix,
        "COMMAND",
        is_new ? ". `openssl rand -base64 32` makes a good one" : ""));
  }
  if (!is_new) return AskForUnsealKey("Unseal key: ");
  KS_ASSIGN_OR_RETURN(Secret key, AskForUnsealKey("New unseal key: "));
  KS_ASSIGN_OR_RETURN(const Secret again, AskForUnsealKey("The same again: "));
  if (crypto::SecretsEqual(key.Reveal(), again.Reveal())) return key;
  return absl::InvalidArgumentError("the two unseal keys differ");
}

}  // namespace

absl::StatusOr<Secret> ReadUnsealKey() {
  return FindUnsealKey("KEYSHRED_UNSEAL_", false);
}

absl::StatusOr<Secret> ReadFirstUnsealKey() {
  return FindUnsealKey("KEYSHRED_UNSEAL_", true);
}

bool NewUnsealKeyIsGiven() {
  for (const char* suffix : {"KEY", "FILE", "COMMAND"}) {
    const std::string variable = absl::StrCat("KEYSHRED_NEW_UNSEAL_", suffix);
    if (std::getenv(variable.c_str()) != nullptr) return true;
  }
  return false;
}

absl::StatusOr<Secret> ReadNewUnsealKey() {
  return FindUnsealKey("KEYSHRED_NEW_UNSEAL_", true);
}

}  // namespace keyshred::cli
