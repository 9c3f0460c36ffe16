#include "cli/recovery_key.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "base/byte_order_mark.h"
#include "base/status.h"
#include "cli/io.h"

namespace keyshred::cli {

absl::Status WriteRecoveryKey(std::string& key, const ByteSink& file) {
  std::string text = absl::BytesToHexString(key);
  absl::Status status = file(text);
  crypto::Wipe(text);
  crypto::Wipe(key);
  return status.ok() ? file("\n") : status;
}

absl::StatusOr<crypto::Key> ReadRecoveryKey(const std::string& path) {
  KS_ASSIGN_OR_RETURN(const ByteSource source, OpenInput(path));
  crypto::Secret buffer(1024);
  const absl::Span<char> text = buffer.RevealForWriting();
  KS_ASSIGN_OR_RETURN(const size_t size, source(text));
  const char* const end =
      std::remove_if(text.data(), text.data() + size, absl::ascii_isspace);
  const absl::string_view digits =
      WithoutByteOrderMark(absl::string_view(text.data(), end - text.data()));
  if (digits.size() != 2 * crypto::Key::kSize ||
      !std::all_of(digits.begin(), digits.end(), absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError(
        path + " is not a recovery key, which is 64 hexadecimal digits");
  }
  std::string bytes = absl::HexStringToBytes(digits);
  const absl::Cleanup wipe = [&] { crypto::Wipe(bytes); };
  return crypto::Key::CopyOf(bytes);
}

}  // namespace keyshred::cli
