#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <memory>

#include "absl/strings/str_cat.h"
#include "base/descriptor.h"
#include "base/status.h"

namespace keyshred {

ByteSource SourceFromDescriptor(int fd, std::string name) {
  return [fd, name = std::move(name)](
             absl::Span<char> out) -> absl::StatusOr<size_t> {
    size_t done = 0;
    while (done < out.size()) {
      const ssize_t count = RetryInterrupted(
          [&] { return read(fd, out.data() + done, out.size() - done); });
      if (count < 0) return SystemError("read", name);
      if (count == 0) break;
      done += count;
    }
    return done;
  };
}

ByteSink SinkToDescriptor(int fd, std::string name) {
  return [fd, name = std::move(name)](absl::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count = RetryInterrupted(
          [&] { return write(fd, bytes.data(), bytes.size()); });
      if (count < 0) return SystemError("write", name);
      bytes.remove_prefix(count);
    }
    return absl::OkStatus();
  };
}

ByteSource SourceFromBytes(absl::string_view bytes) {
  // Shared, so that a copy of the source goes on where the original is.
  return [rest = std::make_shared<absl::string_view>(bytes)](
             absl::Span<char> out) -> absl::StatusOr<size_t> {
    const size_t count = rest->copy(out.data(), out.size());
    rest->remove_prefix(count);
    return count;
  };
}

ByteSink SinkToString(std::string& out) {
  return [&out](absl::string_view bytes) {
    out.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  };
}

absl::StatusOr<ByteSource> SourceFromFile(const std::string& path) {
  KS_ASSIGN_OR_RETURN(Descriptor fd, Descriptor::Open(path, O_RDONLY));
  ByteSource source = SourceFromDescriptor(fd.get(), path);
  return ByteSource([owner = std::make_shared<Descriptor>(std::move(fd)),
                     source = std::move(source)](absl::Span<char> out) {
    return source(out);
  });
}

absl::Status CopyAll(const ByteSource& source, size_t piece_size,
                     const ByteSink& sink) {
  std::string buffer(piece_size, '\0');
  for (size_t count = piece_size; count == piece_size;) {
    KS_ASSIGN_OR_RETURN(count, source(absl::MakeSpan(buffer)));
    if (count > 0) KS_RETURN_IF_ERROR(sink({buffer.data(), count}));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadAll(const ByteSource& source, size_t limit,
                                    absl::string_view name) {
  constexpr size_t kStep = size_t{64} << 10;
  std::string all;
  std::string piece(kStep, '\0');
  for (size_t count = kStep; count == kStep;) {
    KS_ASSIGN_OR_RETURN(count, source(absl::MakeSpan(piece)));
    if (count > limit - all.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat(name, " is larger than the limit of ", limit, " bytes"));
    }
    all.append(piece, 0, count);
  }
  return all;
}

absl::StatusOr<std::string> ReadWholeFile(const std::string& path,
                                          size_t limit) {
  KS_ASSIGN_OR_RETURN(const ByteSource source, SourceFromFile(path));
  return ReadAll(source, limit, path);
}

}  // namespace keyshred
