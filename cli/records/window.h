// The unread start of a file.

#ifndef KEYSHRED_CLI_RECORDS_WINDOW_H_
#define KEYSHRED_CLI_RECORDS_WINDOW_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "base/byte_stream.h"

namespace keyshred::cli::records {

class Window {
 public:
  explicit Window(ByteSource source) : source_(std::move(source)) {}

  absl::string_view bytes() const {
    return absl::string_view(buffer_).substr(start_);
  }
  // Whether the file ends where bytes() does.
  bool is_last() const { return ended_; }
  // The line on which bytes() starts.
  uint64_t line() const { return line_; }

  // Fails if one row has outgrown the limit.
  absl::Status Widen();
  std::string Take(size_t size);

 private:
  ByteSource source_;
  std::string buffer_;
  size_t start_ = 0;
  bool ended_ = false;
  uint64_t line_ = 1;
};

// Counts LF, CRLF and CR.
uint64_t CountLineEnds(absl::string_view bytes);

}  // namespace keyshred::cli::records

#endif  // KEYSHRED_CLI_RECORDS_WINDOW_H_
