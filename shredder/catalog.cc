#include "shredder/catalog.h"

#include <algorithm>
#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

namespace keyshred::shredder {

std::vector<std::string> IdentityParts(absl::string_view identity) {
  return absl::StrSplit(identity, '+');
}

std::vector<absl::string_view> ValueParts(absl::string_view value) {
  return absl::StrSplit(value, '\0');
}

std::string JoinNames(const std::vector<const Target*>& targets) {
  std::string names;
  for (const Target* target : targets) {
    names += (names.empty() ? "" : ", ") + target->name;
  }
  return names;
}

bool Target::MatchesOn(const std::string& identity) const {
  for (const Match& match : matches) {
    for (const Binding& binding : match) {
      if (binding.identity == identity) return true;
    }
  }
  return false;
}

bool Target::CanMatch(const std::set<std::string>& identities) const {
  return absl::c_any_of(matches, [&](const Match& match) {
    return absl::c_all_of(match, [&](const Binding& binding) {
      return identities.contains(binding.identity);
    });
  });
}

const Target* Catalog::FindTarget(absl::string_view name) const {
  for (const Target& target : targets) {
    if (target.name == name) return &target;
  }
  return nullptr;
}

const StoreSpec* Catalog::FindStore(absl::string_view name) const {
  for (const StoreSpec& store : stores) {
    if (store.name == name) return &store;
  }
  return nullptr;
}

bool Catalog::Serves(const Target& target, absl::string_view tenant) const {
  const std::string& bound = FindStore(target.store)->tenant;
  return bound.empty() || bound == tenant;
}

bool Catalog::IsKind(const std::string& identity) const {
  const auto found = identities.find(identity);
  return found != identities.end() && found->second.subject;
}

bool Catalog::NamesSubject(const Match& match) const {
  return std::any_of(match.begin(), match.end(), [&](const Binding& binding) {
    return IsKind(binding.identity);
  });
}

std::optional<std::string> Catalog::CanonicalOf(const std::string& identity,
                                                absl::string_view value) const {
  const auto found = identities.find(identity);
  return Canonical(
      found == identities.end() ? Normalize::kExact : found->second.normalize,
      value);
}

std::string Catalog::Path(absl::string_view path) const {
  return std::filesystem::path(folder) / std::string(path);
}

Catalog EmptyCatalog() {
  return {.identities = {{kSubjectIdentity, {.subject = true}},
                         {kTenantIdentity, {}}}};
}

}  // namespace keyshred::shredder
