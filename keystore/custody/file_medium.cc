// Custody in a file, which is only ever overwritten in place.

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/byte_cursor.h"
#include "base/status.h"
#include "keystore/custody/medium.h"

namespace keyshred::keystore {
namespace {

constexpr absl::string_view kCustodyFileHeader = "keyshred custody 1\n";
// The header and each slot have a disk block of their own.
constexpr size_t kCustodyBlock = 4096;
constexpr size_t kCustodyFileSize = 5 * kCustodyBlock;
constexpr size_t kSlotLengthSize = 2;
constexpr int kCustodyLockTries = 500;
constexpr absl::Duration kCustodyLockPause = absl::Milliseconds(10);

// Empty, or with no more than a torn header.
bool IsUnusedCustodyFile(absl::string_view bytes) {
  return bytes.size() <= kCustodyFileHeader.size() &&
         std::equal(bytes.begin(), bytes.end(), kCustodyFileHeader.begin(),
                    [](char is, char whole) { return is == whole || is == 0; });
}

class FileMedium final : public Medium {
 public:
  FileMedium(FileSystem& files, std::string path)
      : files_(files), path_(std::move(path)) {}

  std::string Kind() const override { return "file"; }
  std::string Name() const override { return path_; }

  absl::StatusOr<CustodySlots> Open(Access access) override {
    using Mode = FileSystem::Mode;
    if (access == Access::kCreate) {
      KS_RETURN_IF_ERROR(MakeFolders(files_, FolderOf(path_)));
      const absl::Status made = files_.Open(path_, Mode::kCreate).status();
      if (!absl::IsAlreadyExists(made)) KS_RETURN_IF_ERROR(made);
      // A mirror that is there but empty catches up by itself.
      KS_RETURN_IF_ERROR(files_.SyncFolder(FolderOf(path_)));
    }
    const bool writes = access != Access::kRead;
    KS_ASSIGN_OR_RETURN(
        file_, files_.Open(path_, writes ? Mode::kWrite : Mode::kRead));
    if (writes && access != Access::kWriteUnlocked) KS_RETURN_IF_ERROR(Lock());
    KS_ASSIGN_OR_RETURN(const std::string bytes,
                        ReadRange(*file_, 0, kCustodyFileSize));
    unused_ = IsUnusedCustodyFile(bytes);
    if (!unused_ && !absl::StartsWith(bytes, kCustodyFileHeader)) {
      return absl::AlreadyExistsError(absl::StrCat(
          path_, " is not a custody file, or is from a newer keyshred"));
    }
    CustodySlots slots;
    ByteCursor blocks(bytes);
    blocks.Take(kCustodyBlock);
    for (std::string& slot : slots) {
      ByteCursor block(blocks.Take(kCustodyBlock));
      slot = std::string(block.Take(block.Number(kSlotLengthSize)));
    }
    return slots;
  }

  void Close() override { file_.reset(); }

  absl::Status Write(size_t slot, absl::string_view bytes) override {
    if (unused_) {
      KS_RETURN_IF_ERROR(file_->WriteAt(0, kCustodyFileHeader));
      KS_RETURN_IF_ERROR(file_->Sync());
      KS_RETURN_IF_ERROR(files_.SyncFolder(FolderOf(path_)));
      unused_ = false;
    }
    std::string block =
        absl::StrCat(BigEndian(bytes.size(), kSlotLengthSize), bytes);
    block.resize(kCustodyBlock);
    KS_RETURN_IF_ERROR(file_->WriteAt((1 + slot) * kCustodyBlock, block));
    return file_->Sync();
  }

 private:
  absl::Status Lock() {
    for (int tries = 0; tries < kCustodyLockTries; ++tries) {
      KS_ASSIGN_OR_RETURN(const bool locked, file_->TryLock());
      if (locked) return absl::OkStatus();
      absl::SleepFor(kCustodyLockPause);
    }
    return absl::FailedPreconditionError(
        absl::StrCat(path_, " stays locked by another process"));
  }

  FileSystem& files_;
  const std::string path_;
  std::unique_ptr<File> file_;
  bool unused_ = false;
};

}  // namespace

std::unique_ptr<Medium> MakeFileMedium(FileSystem& files, std::string path) {
  return std::make_unique<FileMedium>(files, std::move(path));
}

}  // namespace keyshred::keystore
