// Reading users' files, and streams over descriptors and strings.

#ifndef KEYSHRED_BASE_FILES_H_
#define KEYSHRED_BASE_FILES_H_

#include <cstddef>
#include <string>

#include "base/byte_stream.h"

namespace keyshred {

// These do not close `fd`. `name` is for errors, such as "standard input".
ByteSource SourceFromDescriptor(int fd, std::string name);
ByteSink SinkToDescriptor(int fd, std::string name);

// The argument must outlive the result.
ByteSource SourceFromBytes(absl::string_view bytes);
ByteSink SinkToString(std::string& out);

// NOT_FOUND if there is no such file. A pipe or a device will do.
absl::StatusOr<ByteSource> SourceFromFile(const std::string& path);

// Hands all of `source` to `sink`, in pieces of `piece_size` but for the last.
// No piece is empty.
absl::Status CopyAll(const ByteSource& source, size_t piece_size,
                     const ByteSink& sink);

// Both fail with INVALID_ARGUMENT as soon as there are more than `limit` bytes.
absl::StatusOr<std::string> ReadAll(const ByteSource& source, size_t limit,
                                    absl::string_view name);
absl::StatusOr<std::string> ReadWholeFile(const std::string& path,
                                          size_t limit);

}  // namespace keyshred

#endif  // KEYSHRED_BASE_FILES_H_
