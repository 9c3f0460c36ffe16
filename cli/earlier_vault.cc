#include "cli/earlier_vault.h"

#include <unistd.h>

#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/data_dir.h"

namespace keyshred::cli {
namespace {

bool HasCustodyLeft(const server::Settings& settings) {
  return absl::c_any_of(settings.custody.locations, [](const std::string& one) {
    return !one.starts_with('/') || access(one.c_str(), F_OK) == 0;
  });
}

std::string ShellWord(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

}  // namespace

absl::Status AskBeforeReplacingLostVault(Context& context,
                                         const std::string& dir) {
  const absl::StatusOr<server::Settings> lost = server::RecoverSettings(dir);
  if (isatty(STDIN_FILENO) == 0 || !lost.ok() || !HasCustodyLeft(*lost)) {
    return absl::OkStatus();
  }
  return context.Confirm(absl::StrCat(
      "A vault was in ", dir,
      ", and `keyshred vault restore` brings it back with its keys. A new "
      "vault decrypts none of its data."));
}

std::string EarlierVaultAdvice(const server::Settings& current) {
  std::string advice;
  for (const std::string& file : server::EarlierSettingsFiles(current.dir)) {
    const absl::StatusOr<server::Settings> earlier =
        server::ReadSettingsFile(file);
    const std::string dir =
        absl::StrCat(current.dir, ".earlier",
                     std::filesystem::path(file).extension().string());
    if (!earlier.ok() || !HasCustodyLeft(*earlier) ||
        access(dir.c_str(), F_OK) == 0)
      continue;
    const std::vector<std::string>& own = current.custody.locations;
    // The same vault, restored with other mirrors.
    if (absl::c_find_first_of(own, earlier->custody.locations) != own.end())
      continue;
    absl::StrAppend(&advice,
                    "Another vault was in this directory, and this one has "
                    "none of its keys. To bring it back:\n  mkdir -m 700 ",
                    ShellWord(dir), " && cp ", ShellWord(file), " ",
                    ShellWord(server::SettingsPath(dir)),
                    " && keyshred vault restore --dir ", ShellWord(dir), "\n");
  }
  return advice;
}

}  // namespace keyshred::cli
