#include "server/data_dir.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/output_file.h"
#include "base/status.h"
#include "crypto/hash.h"
#include "keystore/storage/lmdb_storage.h"

namespace keyshred::server {
namespace {

constexpr size_t kMaxSettingsBytes = 1 << 20;

// Named after the directory's path, which is all that is known once it is gone.
absl::StatusOr<std::string> SettingsCopyPath(const std::string& dir) {
  KS_ASSIGN_OR_RETURN(const std::string state, StateDir());
  const Digest name = crypto::Sha256({dir});
  return absl::StrCat(state, "/settings/", name.ToHex().substr(0, 32), ".yaml");
}

absl::Status WriteWithFolders(const std::string& path, absl::string_view text,
                              IfExists if_exists) {
  KS_RETURN_IF_ERROR(MakeFolders(FileSystem::System(), FolderOf(path)));
  return WriteWholeFile(path, text, if_exists);
}

}  // namespace

std::string SettingsPath(const std::string& dir) {
  return dir + "/settings.yaml";
}

std::string StoragePath(const std::string& dir) { return dir + "/storage"; }

std::string AuthorityPath(const std::string& dir) { return dir + "/ca.pem"; }

absl::StatusOr<std::string> StateDir() {
  const char* state = std::getenv("XDG_STATE_HOME");
  if (state != nullptr && *state == '/')
    return absl::StrCat(state, "/keyshred");
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home != '/') {
    const passwd* user = getpwuid(geteuid());
    if (user == nullptr) {
      return absl::FailedPreconditionError(
          "this user has no home directory; set XDG_STATE_HOME");
    }
    home = user->pw_dir;
  }
  return absl::StrCat(home, "/.local/state/keyshred");
}

absl::StatusOr<Settings> ReadSettingsFile(const std::string& path) {
  KS_ASSIGN_OR_RETURN(const std::string yaml,
                      ReadWholeFile(path, kMaxSettingsBytes));
  absl::StatusOr<Settings> settings = ParseSettings(yaml, FolderOf(path));
  KS_RETURN_IF_ERROR(Annotate(settings.status(), path));
  return settings;
}

absl::StatusOr<Settings> LoadSettings(const std::string& dir) {
  absl::StatusOr<Settings> settings = ReadSettingsFile(SettingsPath(dir));
  if (absl::IsNotFound(settings.status())) {
    return absl::NotFoundError(absl::StrCat(
        dir,
        " holds no vault. `keyshred vault restore` brings back one that was "
        "there, and `keyshred init` makes a new one"));
  }
  KS_RETURN_IF_ERROR(settings.status());
  settings->dir = dir;
  KS_RETURN_IF_ERROR(Annotate(CheckSettings(*settings), SettingsPath(dir)));
  return settings;
}

absl::StatusOr<Settings> RecoverSettings(const std::string& dir) {
  absl::StatusOr<Settings> settings = LoadSettings(dir);
  if (!absl::IsNotFound(settings.status())) return settings;
  KS_ASSIGN_OR_RETURN(const std::string copy, SettingsCopyPath(dir));
  settings = ReadSettingsFile(copy);
  if (absl::IsNotFound(settings.status())) {
    return absl::NotFoundError(absl::StrCat(
        dir, " has no settings, and there is no copy of them at ", copy));
  }
  if (settings.ok()) settings->dir = dir;
  return settings;
}

absl::Status CreateSettings(const Settings& settings) {
  KS_RETURN_IF_ERROR(CheckSettings(settings));
  KS_RETURN_IF_ERROR(WriteWithFolders(
      SettingsPath(settings.dir), FormatSettings(settings), IfExists::kFail));
  KS_ASSIGN_OR_RETURN(const std::string copy, SettingsCopyPath(settings.dir));
  if (const auto earlier = ReadSettingsFile(copy);
      earlier.ok() &&
      earlier->custody.locations != settings.custody.locations) {
    const std::string kept =
        absl::StrCat(copy, ".", absl::ToUnixMillis(Clock::System().Now()));
    KS_RETURN_IF_ERROR(FileSystem::System().Rename(copy, kept));
  }
  return CopySettings(settings);
}

std::vector<std::string> EarlierSettingsFiles(const std::string& dir) {
  std::vector<std::string> files;
  const absl::StatusOr<std::string> copy = SettingsCopyPath(dir);
  if (!copy.ok()) return files;
  std::error_code ignored;
  for (const auto& file :
       std::filesystem::directory_iterator(FolderOf(*copy), ignored)) {
    if (file.path().string().starts_with(*copy + "."))
      files.push_back(file.path());
  }
  return files;
}

absl::Status SaveSettings(const Settings& settings) {
  const absl::StatusOr<Settings> old = LoadSettings(settings.dir);
  if (absl::IsNotFound(old.status())) return CreateSettings(settings);
  const std::string text = FormatSettings(settings);
  if (old.ok() && FormatSettings(*old) == text) return absl::OkStatus();
  KS_RETURN_IF_ERROR(
      WriteWholeFile(SettingsPath(settings.dir), text, IfExists::kReplace));
  return CopySettings(settings);
}

absl::Status CopySettings(const Settings& settings) {
  KS_ASSIGN_OR_RETURN(const std::string copy, SettingsCopyPath(settings.dir));
  const std::string text = FormatSettings(settings);
  if (ReadWholeFile(copy, kMaxSettingsBytes).value_or("") == text) {
    return absl::OkStatus();
  }
  return Annotate(WriteWithFolders(copy, text, IfExists::kReplace),
                  "cannot keep a copy of the settings (XDG_STATE_HOME says "
                  "where it goes)");
}

absl::StatusOr<std::unique_ptr<File>> LockServer(const std::string& dir) {
  return LockFolder(FileSystem::System(), dir);
}

absl::StatusOr<std::unique_ptr<keystore::Custody>> OpenCustody(
    const Settings& settings, const crypto::Secret& unseal_key) {
  keystore::CustodyOptions options = settings.custody;
  options.shared = !settings.storage.empty();
  return keystore::OpenCustody(FileSystem::System(), options, unseal_key);
}

absl::Status CheckReplication(const Settings& settings,
                              keystore::SharedStorage& database) {
  if (settings.accept_unsafe_replication) return absl::OkStatus();
  absl::Status durable = database.CheckDurable();
  if (!absl::IsFailedPrecondition(durable)) return durable;
  return absl::FailedPreconditionError(absl::StrCat(
      durable.message(),
      ". Mend that, or set accept_unsafe_replication to risk losing keys"));
}

absl::StatusOr<std::unique_ptr<keystore::SharedStorage>> OpenDatabase(
    const Settings& settings, keystore::PostgresUse use) {
  KS_ASSIGN_OR_RETURN(auto database,
                      keystore::OpenPostgresStorage(settings.storage, use));
  KS_RETURN_IF_ERROR(CheckReplication(settings, *database));
  return database;
}

absl::StatusOr<OpenedParts> OpenParts(const Settings& settings,
                                      const crypto::Secret& unseal_key,
                                      keystore::PostgresUse use) {
  FileSystem& files = FileSystem::System();
  const std::string storage = StoragePath(settings.dir);
  OpenedParts opened;
  KS_ASSIGN_OR_RETURN(opened.custody, OpenCustody(settings, unseal_key));
  if (!settings.storage.empty()) {
    KS_ASSIGN_OR_RETURN(auto database, OpenDatabase(settings, use));
    opened.shared = database.get();
    opened.storage = std::move(database);
    return opened;
  }
  KS_RETURN_IF_ERROR(MakeFolders(files, storage));
  KS_ASSIGN_OR_RETURN(opened.storage, keystore::OpenLmdbStorage(storage));
  KS_ASSIGN_OR_RETURN(opened.journal,
                      keystore::Journal::Open(files, settings.journal));
  return opened;
}

}  // namespace keyshred::server
