// A command whose output is another's input.

#ifndef KEYSHRED_CLI_PRODUCER_H_
#define KEYSHRED_CLI_PRODUCER_H_

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/descriptor.h"

namespace keyshred::cli {

class Producer {
 public:
  // Looks for the first word on PATH. No shell is involved. The command does
  // not get the unseal key or custody's PIN.
  static absl::StatusOr<std::unique_ptr<Producer>> Start(
      std::vector<std::string> words);

  // Ends the command if it still runs.
  ~Producer();

  // As a ByteSource, but the end comes only if the command succeeded.
  absl::StatusOr<size_t> Read(absl::Span<char> buffer);

 private:
  Producer() = default;

  std::string name_;
  Descriptor pipe_;
  pid_t pid_ = 0;
};

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_PRODUCER_H_
