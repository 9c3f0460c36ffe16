// Parts: a plaintext's size, as a byte for whole chunks and two for the rest,
// then a context; edits by the byte; edits by the chunk; a stream as it is.

#include "crypto/stream.h"

#include "absl/strings/match.h"
#include "base/byte_cursor.h"
#include "base/files.h"
#include "base/status.h"
#include "client/ciphertext.h"
#include "crypto/random.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/fuzz/targets/tools.h"

namespace keyshred::fuzz {
namespace {

constexpr size_t kChunk = 16 << 10;
constexpr size_t kChunkTag = 16;
constexpr size_t kStreamHead = crypto::kWrappedKeySize + 24 + 32;
// A little more than the reader takes at once.
constexpr size_t kMostChunks = 34;

absl::Status OpenStream(absl::string_view stream, absl::string_view context,
                        std::string& out) {
  ByteSource source = SourceFromBytes(stream);
  KS_RETURN_IF_ERROR(client::IsStream(source).status());
  return crypto::DecryptStream(
      [](const KeyId&) { return crypto::Lend(FixedKey()); }, context, source,
      SinkToString(out));
}

}  // namespace

void FuzzStreams(absl::string_view input) {
  static const auto* const kNoise =
      new std::string(crypto::RandomBytes(kMostChunks * kChunk));
  const auto parts = PartsOf(input, 4);
  ByteCursor cursor(parts[0]);
  const size_t chunks = cursor.Number(1);
  const absl::string_view plaintext(
      kNoise->data(),
      (chunks < kMostChunks ? chunks : 0) * kChunk + cursor.Number(2) % kChunk);
  const absl::string_view context = cursor.rest();

  std::string stream;
  Sure(crypto::EncryptStream(crypto::Lend(FixedKey()), KeyId(), context,
                             SourceFromBytes(plaintext), SinkToString(stream)));
  std::string edited =
      stream.substr(0, kStreamHead) +
      Edited(stream.substr(kStreamHead), parts[2], kChunk + kChunkTag);
  edited = Edited(std::move(edited), parts[1]);
  std::string out;
  const absl::Status status = OpenStream(edited, context, out);
  FUZZ_CHECK(status.ok() == (edited == stream));
  FUZZ_CHECK(status.ok() ? out == plaintext : absl::StartsWith(plaintext, out));

  out.clear();
  FUZZ_CHECK(!OpenStream(parts[3], context, out).ok() && out.empty());
}

}  // namespace keyshred::fuzz
