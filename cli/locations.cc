#include "cli/locations.h"

#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "server/data_dir.h"

namespace keyshred::cli {

void LocationFlags::Declare(Flags& flags) {
  flags.Add("--custody PATH", custody_,
            "A file, its folder, or a pkcs11: URI; repeat it for mirrors "
            "(default: in the "
            "state directory)");
  flags.Add("--journal PATH", journal_,
            "The journal's folder (default: in the state directory)");
  flags.Add("--storage URL", storage_,
            "A PostgreSQL database, in place of LMDB and the journal");
}

std::string LocationFlags::TakeJournal() {
  std::error_code ignored;
  return server::ResolveLocation(std::exchange(journal_, ""),
                                 std::filesystem::current_path(ignored));
}

absl::Status LocationFlags::Apply(const VaultId& vault,
                                  server::Settings& settings) const {
  std::error_code ignored;
  const std::string here = std::filesystem::current_path(ignored);
  std::vector<std::string>& custody = settings.custody.locations;
  if (!custody_.empty()) custody.clear();
  for (const std::string& location : custody_) {
    std::string resolved = server::ResolveLocation(location, here);
    if (resolved.starts_with('/') &&
        (location.ends_with('/') ||
         std::filesystem::is_directory(resolved, ignored))) {
      resolved = std::filesystem::path(resolved) / "custody";
    }
    custody.push_back(std::move(resolved));
  }
  if (!journal_.empty() || !storage_.empty()) {
    settings.storage = storage_;
    settings.journal = server::ResolveLocation(journal_, here);
  }
  KS_ASSIGN_OR_RETURN(const std::string state, server::StateDir());
  const std::string own = absl::StrCat(state, "/", vault.ToHex());
  if (custody.empty()) custody.push_back(own + "/custody");
  if (settings.journal.empty() && settings.storage.empty()) {
    settings.journal = own + "/journal";
  }
  return server::CheckSettings(settings);
}

}  // namespace keyshred::cli
