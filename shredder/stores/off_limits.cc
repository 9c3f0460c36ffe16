#include "shredder/stores/off_limits.h"

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/own_variables.h"

namespace keyshred::shredder {
namespace {

std::vector<std::string>& VaultPaths() {
  static auto* const kPaths = new std::vector<std::string>;
  return *kPaths;
}

// Absolute, with links followed as far as they exist, and with no final '/'.
std::string RealPathOf(const std::string& path) {
  std::error_code error;
  const std::filesystem::path whole = std::filesystem::absolute(path, error);
  std::string real = std::filesystem::weakly_canonical(whole, error);
  if (error) real = whole.lexically_normal();
  return std::string(absl::StripSuffix(real, "/"));
}

}  // namespace

void SetVaultPaths(const std::vector<std::string>& paths) {
  VaultPaths() = {"/proc"};  // It has the server's environment and memory.
  for (const std::string& path : paths) {
    if (!path.empty()) VaultPaths().push_back(RealPathOf(path));
  }
}

bool IsAtOrBelow(absl::string_view path, absl::string_view top) {
  return absl::ConsumePrefix(&path, top) && (path.empty() || path[0] == '/');
}

absl::Status CheckOutsideVault(const std::string& path) {
  const std::string real = RealPathOf(path);
  for (const std::string& top : VaultPaths()) {
    if (!IsAtOrBelow(real, top)) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        path, " is among the vault's own files, which no store may use"));
  }
  return absl::OkStatus();
}

std::vector<std::string> VaultPathsBelow(const std::string& folder) {
  const std::string start = RealPathOf(folder) + "/";
  std::vector<std::string> below;
  for (absl::string_view path : VaultPaths()) {
    if (absl::ConsumePrefix(&path, start)) below.emplace_back(path);
  }
  return below;
}

absl::StatusOr<std::string> ReadVariable(const std::string& name) {
  if (OpensTheVault(name) || absl::StartsWith(name, "KEYSHRED_TOKEN")) {
    return absl::FailedPreconditionError(absl::StrCat(
        name, " is the vault's own variable, which no store may use"));
  }
  const char* value = std::getenv(name.c_str());
  if (value != nullptr && *value != '\0') return value;
  return absl::FailedPreconditionError(
      absl::StrCat(name,
                   " is not set in the server's environment; set it and "
                   "restart the server"));
}

}  // namespace keyshred::shredder
