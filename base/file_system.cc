#include "base/file_system.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace keyshred {

std::string FolderOf(const std::string& path) {
  const size_t name_end = path.find_last_not_of('/');
  if (name_end == std::string::npos) return path.empty() ? "." : "/";
  const size_t slash = path.rfind('/', name_end);
  if (slash == std::string::npos) return ".";
  return slash == 0 ? "/" : path.substr(0, slash);
}

absl::Status MakeFolders(FileSystem& files, const std::string& folder) {
  const std::string parent = FolderOf(folder);
  absl::Status made = files.MakeFolder(folder);
  if (absl::IsNotFound(made) && parent != folder) {
    KS_RETURN_IF_ERROR(MakeFolders(files, parent));
    made = files.MakeFolder(folder);
  }
  if (absl::IsAlreadyExists(made)) {
    // An earlier attempt may have stopped before its sync. But a folder that
    // somebody else made may lie in one that this user cannot open.
    const absl::Status synced = files.SyncFolder(parent);
    return files.List(parent).ok() ? synced : absl::OkStatus();
  }
  KS_RETURN_IF_ERROR(made);
  return files.SyncFolder(parent);
}

absl::StatusOr<std::string> ReadRange(File& file, uint64_t offset,
                                      size_t size) {
  std::string bytes(size, '\0');
  KS_ASSIGN_OR_RETURN(const size_t count,
                      file.ReadAt(offset, absl::MakeSpan(bytes)));
  bytes.resize(count);
  return bytes;
}

absl::StatusOr<std::unique_ptr<File>> LockFolder(FileSystem& files,
                                                 const std::string& folder) {
  const std::string path = folder + "/lock";
  auto file = files.Open(path, FileSystem::Mode::kCreate);
  if (absl::IsAlreadyExists(file.status())) {
    file = files.Open(path, FileSystem::Mode::kWrite);
  }
  KS_RETURN_IF_ERROR(file.status());
  KS_ASSIGN_OR_RETURN(const bool locked, (*file)->TryLock());
  if (!locked) {
    return absl::FailedPreconditionError(
        absl::StrCat(folder,
                     " is in use by another keyshred process; `keyshred stop` "
                     "ends a server"));
  }
  return file;
}

}  // namespace keyshred
