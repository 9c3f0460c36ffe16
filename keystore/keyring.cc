#include "keystore/keyring.h"

#include <algorithm>

#include "base/status.h"
#include "keystore/cluster/cached_search.h"
#include "keystore/cluster/membership.h"
#include "keystore/key_finder.h"
#include "keystore/key_prefetch.h"
#include "keystore/names.h"
#include "keystore/vault.h"

namespace keyshred::keystore {
namespace {

// Starts from nothing each time it is called.
using Search = absl::FunctionRef<void(KeyFinder&)>;

// Returns whether reading was enough.
absl::StatusOr<bool> SearchByReading(Vault& vault, const Scope& scope,
                                     const KeyRequest& request, Search search) {
  bool enough = false;
  const auto read = [&](Reader& reader) {
    KeyFinder finder(reader, nullptr, scope, request);
    search(finder);
    enough = !finder.needs_write();
  };
  if (Membership* const member = vault.membership();
      member != nullptr &&
      request.current.size() + request.by_id.size() <= ReadGroup::kMaxKeys) {
    KS_RETURN_IF_ERROR(member->read_group().Read(vault, request, read));
    return enough;
  }
  KS_RETURN_IF_ERROR(vault.Read([&](Reader& reader) {
    PrefetchKeys(reader, request);
    read(reader);
    return absl::OkStatus();
  }));
  return enough;
}

absl::Status SearchAndCreate(Vault& vault, const Scope& scope,
                             const KeyRequest& request, Search search) {
  KS_ASSIGN_OR_RETURN(const bool enough,
                      SearchByReading(vault, scope, request, search));
  if (enough) return absl::OkStatus();
  return vault.Write([&](Writer& writer) {
    PrefetchKeys(writer, request);
    KeyFinder finder(writer, &writer, scope, request);
    search(finder);
    return absl::OkStatus();
  });
}

auto SearchFor(const KeyRequest& request, IssuedKeys& keys) {
  return [&](KeyFinder& finder) {
    keys.current.clear();
    keys.by_id.clear();
    for (const KeyName& name : request.current) {
      if (finder.needs_write()) return;
      keys.current.push_back(finder.Current(name));
    }
    for (const KeyId& id : request.by_id) {
      if (finder.needs_write()) return;
      keys.by_id.push_back(finder.ById(id));
    }
  };
}

absl::StatusOr<IssuedKeys> PinForKeys(Vault& vault) {
  IssuedKeys keys{vault.leases().PinKeys()};
  KS_RETURN_IF_ERROR(vault.CheckStanding());
  return keys;
}

// A database that went away fails the whole call, which callers then repeat.
absl::Status CheckReached(const IssuedKeys& keys) {
  for (const auto* list : {&keys.current, &keys.by_id}) {
    for (const absl::StatusOr<IssuedKey>& key : *list) {
      if (absl::IsUnavailable(key.status())) return key.status();
    }
  }
  return absl::OkStatus();
}

// The cache does not know whether an erasure has just frozen a key.
bool UsesCache(Vault& vault, const KeyRequest& request) {
  return vault.key_cache() != nullptr && !request.during_erasure;
}

}  // namespace

bool Scope::AllowsTenant(const Ref& tenant) const {
  return tenants.empty() ||
         std::find(tenants.begin(), tenants.end(), tenant) != tenants.end();
}

bool Scope::AllowsCategory(absl::string_view category) const {
  return categories.empty() || std::find(categories.begin(), categories.end(),
                                         category) != categories.end();
}

absl::StatusOr<IssuedKeys> IssueKeys(Vault& vault, const Scope& scope,
                                     const KeyRequest& request) {
  KS_ASSIGN_OR_RETURN(IssuedKeys keys, PinForKeys(vault));
  if (!UsesCache(vault, request)) {
    KS_RETURN_IF_ERROR(
        SearchAndCreate(vault, scope, request, SearchFor(request, keys)));
    return keys;
  }
  CachedSearch cached(*vault.key_cache(), scope, request, vault.clock().Now());
  if (!cached.IsComplete()) {
    const KeyRequest rest = cached.Rest();
    KS_RETURN_IF_ERROR(
        SearchAndCreate(vault, scope, rest, SearchFor(rest, keys)));
    KS_RETURN_IF_ERROR(CheckReached(keys));
  }
  return std::move(cached).Finish(std::move(keys));
}

absl::StatusOr<std::optional<IssuedKeys>> IssueExistingKeys(
    Vault& vault, const Scope& scope, const KeyRequest& request) {
  KS_ASSIGN_OR_RETURN(IssuedKeys keys, PinForKeys(vault));
  if (vault.key_cache() != nullptr) {
    if (!UsesCache(vault, request)) return std::nullopt;
    CachedSearch cached(*vault.key_cache(), scope, request,
                        vault.clock().Now());
    if (!cached.IsComplete()) return std::nullopt;
    return std::move(cached).Finish(std::move(keys));
  }
  KS_ASSIGN_OR_RETURN(
      const bool enough,
      SearchByReading(vault, scope, request, SearchFor(request, keys)));
  if (!enough) return std::nullopt;
  return keys;
}

absl::StatusOr<IssuedKeys> IssueKeysForRewrap(Vault& vault, const Scope& scope,
                                              absl::Span<const KeyId> ids) {
  KS_ASSIGN_OR_RETURN(IssuedKeys keys, PinForKeys(vault));
  const KeyRequest request{.by_id = ids};
  KS_RETURN_IF_ERROR(
      SearchAndCreate(vault, scope, request, [&](KeyFinder& finder) {
        SearchFor(request, keys)(finder);
        for (const absl::StatusOr<IssuedKey>& old : keys.by_id) {
          keys.current.push_back(old.ok() ? finder.Successor(*old)
                                          : old.status());
        }
      }));
  return keys;
}

absl::StatusOr<std::vector<Ref>> BlindIndex(
    Vault& vault, const Scope& scope, absl::string_view tenant,
    absl::string_view category, absl::string_view index,
    absl::Span<const absl::string_view> values) {
  KS_RETURN_IF_ERROR(CheckLabel("index", index));
  category = OrDefault(category, kDefaultCategory);
  absl::StatusOr<crypto::Key> key;
  KS_RETURN_IF_ERROR(SearchAndCreate(vault, scope, {}, [&](KeyFinder& finder) {
    const auto found =
        finder.UsableTenant(OrDefault(tenant, kDefaultTenant), category);
    if (found.ok()) {
      key = crypto::DeriveKey((*found)->ref_key,
                              absl::StrCat("keyshred blind index ", category));
    } else {
      key = found.status();
    }
  }));
  KS_RETURN_IF_ERROR(key.status());
  std::vector<Ref> tokens;
  tokens.reserve(values.size());
  for (const absl::string_view value : values) {
    tokens.push_back(crypto::MakeRef(*key, index, value));
  }
  return tokens;
}

}  // namespace keyshred::keystore
