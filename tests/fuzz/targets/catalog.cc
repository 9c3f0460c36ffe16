// The input is read as a catalog, and as a file of settings.

#include "shredder/catalog/parse.h"

#include "absl/strings/match.h"
#include "server/settings.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/fuzz/targets/tools.h"

namespace keyshred::fuzz {
namespace {

// The rest of the program follows a catalog's names without a check.
void CheckNames(const shredder::Catalog& catalog,
                const shredder::Target& target) {
  FUZZ_CHECK(catalog.FindTarget(target.name) == &target);
  FUZZ_CHECK(catalog.FindStore(target.store) != nullptr);
  FUZZ_CHECK(!target.matches.empty() ||
             target.action == shredder::Action::kRecompute);
  for (const shredder::Match& match : target.matches) {
    // An empty match would hold for everybody.
    FUZZ_CHECK(!match.empty());
    for (const shredder::Binding& binding : match) {
      const auto parts = shredder::IdentityParts(binding.identity);
      FUZZ_CHECK(parts.size() == binding.fields.size());
      for (const std::string& part : parts) {
        FUZZ_CHECK(catalog.identities.contains(part));
      }
    }
  }
  for (const std::string& earlier : target.after) {
    FUZZ_CHECK(catalog.FindTarget(earlier) != nullptr);
  }
  if (target.retain && !target.retain->with.empty()) {
    FUZZ_CHECK(catalog.FindTarget(target.retain->with) != nullptr);
  }
}

void ReadAsCatalog(absl::string_view yaml) {
  const auto catalog = shredder::ParseCatalog(yaml, "/fuzz/catalog.yaml");
  if (!catalog.ok()) {
    FUZZ_CHECK(absl::IsInvalidArgument(catalog.status()));
    FUZZ_CHECK(absl::StartsWith(catalog.status().message(), "catalog.yaml:"));
    return;
  }
  for (const shredder::Target& target : catalog->targets) {
    CheckNames(*catalog, target);
  }
  for (const shredder::BackupSet& set : catalog->backups) {
    FUZZ_CHECK(catalog->FindStore(set.store) != nullptr);
  }
}

void ReadAsSettings(const std::string& yaml) {
  const auto settings = server::ParseSettings(yaml, "/fuzz");
  if (!settings.ok()) {
    FUZZ_CHECK(absl::IsInvalidArgument(settings.status()));
    return;
  }
  server::HostOf(settings->listen).IgnoreError();
  const std::string written = server::FormatSettings(*settings);
  FUZZ_CHECK(server::FormatSettings(
                 Sure(server::ParseSettings(written, "/fuzz"))) == written);
}

}  // namespace

void FuzzCatalog(absl::string_view input) {
  ReadAsCatalog(input);
  ReadAsSettings(std::string(input));
}

}  // namespace keyshred::fuzz
