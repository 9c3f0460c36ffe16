#include "keystore/storage/dump.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/status.h"
#include "crypto/hash.h"
#include "keystore/storage/entries.h"

namespace keyshred::keystore {
namespace {

constexpr absl::string_view kDumpMagic = "KSD\x01";
constexpr size_t kDumpBlockBytes = size_t{1} << 20;
constexpr size_t kDumpLengthSize = 4;

absl::Status DamagedDump(absl::string_view how) {
  return Error(Reason::kTampered, absl::StrCat("the copy of storage ", how));
}

// Grows as bytes arrive, so a damaged length costs no memory.
absl::StatusOr<std::string> ReadDumpBytes(const ByteSource& source,
                                          size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    const size_t had = bytes.size();
    const size_t wanted = std::min(size - had, 2 * kDumpBlockBytes);
    bytes.resize(had + wanted);
    KS_ASSIGN_OR_RETURN(const size_t count, source({&bytes[had], wanted}));
    if (count < wanted) return DamagedDump("is cut short");
  }
  return bytes;
}

}  // namespace

absl::Status WriteDump(Snapshot& snapshot, const ByteSink& sink) {
  KS_RETURN_IF_ERROR(sink(kDumpMagic));
  Digest chain;
  std::string block;
  const auto flush = [&] {
    chain = crypto::Sha256({chain.bytes(), block});
    const std::string framed = absl::StrCat(
        BigEndian(block.size(), kDumpLengthSize), block, chain.bytes());
    block.clear();
    return sink(framed);
  };
  KS_RETURN_IF_ERROR(
      snapshot.Scan("",
                    [&](absl::string_view key,
                        absl::string_view value) -> absl::StatusOr<bool> {
                      AppendEntry(block, key, value);
                      if (block.size() >= kDumpBlockBytes)
                        KS_RETURN_IF_ERROR(flush());
                      return true;
                    }));
  if (!block.empty()) KS_RETURN_IF_ERROR(flush());
  return flush();  // An empty block ends the dump.
}

absl::Status ReadDump(const ByteSource& source, BatchSink load) {
  KS_ASSIGN_OR_RETURN(const std::string magic,
                      ReadDumpBytes(source, kDumpMagic.size()));
  if (magic != kDumpMagic) {
    return DamagedDump("is damaged, or from a newer keyshred");
  }
  for (Digest chain;;) {
    KS_ASSIGN_OR_RETURN(const std::string length,
                        ReadDumpBytes(source, kDumpLengthSize));
    if (FromBigEndian(length) > 2 * kDumpBlockBytes + kMaxStorageValueBytes) {
      return DamagedDump("is damaged");
    }
    KS_ASSIGN_OR_RETURN(const std::string block,
                        ReadDumpBytes(source, FromBigEndian(length)));
    KS_ASSIGN_OR_RETURN(const std::string checksum,
                        ReadDumpBytes(source, Digest::kSize));
    chain = crypto::Sha256({chain.bytes(), block});
    if (chain.bytes() != checksum) return DamagedDump("is damaged");
    if (block.empty()) break;
    KS_ASSIGN_OR_RETURN(const Batch batch, ParseEntries(block));
    KS_RETURN_IF_ERROR(load(batch));
  }
  char extra = 0;
  KS_ASSIGN_OR_RETURN(const size_t count, source({&extra, 1}));
  return count == 0 ? absl::OkStatus() : DamagedDump("goes on after its end");
}

}  // namespace keyshred::keystore
