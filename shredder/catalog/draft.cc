#include "shredder/catalog/draft.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "shredder/catalog/parse.h"
#include "shredder/catalog/parts.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder {
namespace {

absl::StatusOr<const StoreKind*> KindAt(const std::string& location) {
  const size_t end = location.find("://");
  if (end == std::string::npos) {
    std::error_code error;
    if (!std::filesystem::exists(location, error)) {
      return absl::InvalidArgumentError(
          "the location is neither a URL nor a file or folder that exists");
    }
    return FindStoreKind(
        std::filesystem::is_directory(location, error) ? "files" : "sqlite");
  }
  const std::string scheme = location.substr(0, end);
  if (scheme == "file" || scheme.starts_with("sqlite")) {
    return absl::InvalidArgumentError(
        "give a SQLite file or a folder as a path, not as a URL");
  }
  std::vector<std::string> known;
  for (const StoreKind& kind : StoreKinds()) {
    if (std::count(kind.schemes.begin(), kind.schemes.end(), scheme) > 0) {
      return &kind;
    }
    known.insert(known.end(), kind.schemes.begin(), kind.schemes.end());
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "no kind of store has such URLs", Suggestion(scheme, known)));
}

// The draft may be saved in any folder.
std::string AbsoluteDraftPath(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored);
}

absl::Status CheckPasswordOptions(const DraftRequest& request) {
  if (request.password_env.empty()) return absl::OkStatus();
  if (!request.password_file.empty()) {
    return absl::InvalidArgumentError(
        "give only one of --password-env and --password-file");
  }
  const char* value = std::getenv(request.password_env.c_str());
  if (value != nullptr && *value != '\0') return absl::OkStatus();
  // It may be the password itself, so it is not repeated.
  return absl::InvalidArgumentError(
      "--password-env takes the name of a variable that is set and exported");
}

std::string DraftStoreEntry(const DraftRequest& request, const StoreKind& kind,
                            const std::string& location) {
  const std::string name = request.name.empty() ? kind.name : request.name;
  std::string entry =
      absl::StrCat("stores:\n  ", YamlText(name), ":\n    kind: ", kind.name);
  if (HoldsPassword(location)) {
    absl::StrAppend(
        &entry, "\n    # Put the URL in this variable of the server's.",
        "\n    location_env: ", absl::AsciiStrToUpper(DraftName(name)), "_URL");
  } else {
    absl::StrAppend(&entry, "\n    location: ", YamlText(location));
  }
  if (!request.password_env.empty()) {
    absl::StrAppend(&entry, "\n    # Start the server with this variable set.",
                    "\n    password_env: ", YamlText(request.password_env));
  }
  if (!request.password_file.empty()) {
    absl::StrAppend(&entry, "\n    password_file: ",
                    YamlText(AbsoluteDraftPath(request.password_file)));
  }
  return absl::StrCat(entry,
                      request.owner.empty()
                          ? "\n    # owner: who hears when an erasure fails"
                          : "\n    owner: " + YamlText(request.owner),
                      "\n");
}

}  // namespace

absl::StatusOr<std::string> DraftCatalog(const DraftRequest& request) {
  KS_ASSIGN_OR_RETURN(const StoreKind* kind, KindAt(request.location));
  KS_RETURN_IF_ERROR(CheckPasswordOptions(request));
  const std::string location = kind->location == StoreKind::kPath
                                   ? AbsoluteDraftPath(request.location)
                                   : request.location;
  const std::string entry = DraftStoreEntry(request, *kind, location);
  KS_ASSIGN_OR_RETURN(const Catalog catalog, ParseCatalog(entry, "/draft"));
  KS_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store,
                      OpenStore(catalog, catalog.stores[0],
                                HoldsPassword(location) ? location : ""));
  const absl::StatusOr<std::string> rest =
      store->Discover({.now = absl::Now()}, request.hint);
  if (absl::StrContains(rest.status().message(), "password is missing")) {
    return absl::Status(
        rest.status().code(),
        absl::StrCat(rest.status().message(),
                     "; give it with --password-file or --password-env"));
  }
  KS_RETURN_IF_ERROR(rest.status());
  return absl::StrCat(
      "# A draft. Review every line, then run `keyshred catalog check FILE`\n"
      "# and `keyshred catalog apply FILE`.\n",
      entry, *rest);
}

}  // namespace keyshred::shredder
