// The kinds of store. An adapter defines a StoreKind, and registry.cc names it.

#ifndef KEYSHRED_SHREDDER_STORES_REGISTRY_H_
#define KEYSHRED_SHREDDER_STORES_REGISTRY_H_

#include <memory>
#include <string>
#include <vector>

#include "shredder/stores/store.h"

namespace keyshred::shredder {

// A Location with its references followed.
struct Endpoint {
  std::string location;  // An absolute path, or a URL that may hold a password.
  std::string password;  // Empty unless the catalog refers to one.
};

struct StoreContext {
  const Catalog& catalog;  // Outlives the store.
  const StoreSpec& spec;
  Endpoint endpoint;
  std::vector<Endpoint> replicas;
  bool is_copy = false;  // The location is not the catalog's.
};

struct StoreKind {
  enum LocationType { kPath, kUrl, kNone };
  // Who knows that the data is gone. Only the vault reads the store itself.
  enum Witness { kVault, kProcessor, kPerson };

  std::string name;
  LocationType location = kUrl;
  Witness witness = kVault;
  // The schemes by which `catalog discover` knows a URL of this kind.
  std::vector<std::string> schemes;
  // The keys that it takes beyond those of every store (kind, location,
  // location_env, password_env, password_file, owner, tenant, settle, ignore)
  // and target (store, category, owner, action, after, if_referenced). The
  // parser itself reads "replicas", and "match", "pattern", "yields",
  // "encrypted", "set" and "retain", if they are listed.
  std::vector<std::string> store_keys;
  std::vector<std::string> target_keys;
  std::vector<Action> actions = {Action::kDelete};
  // Checks the kind's own keys, of the store and its targets, without I/O. May
  // be null.
  absl::Status (*validate)(const Catalog&, const StoreSpec&) = nullptr;
  // Does not connect yet.
  absl::StatusOr<std::unique_ptr<Store>> (*open)(const StoreContext&) = nullptr;
};

const std::vector<StoreKind>& StoreKinds();

// Null if there is none.
const StoreKind* FindStoreKind(absl::string_view name);

// `location`, if given, replaces the catalog's, as for a restored copy. The
// catalog's replicas and password are then not used.
absl::StatusOr<std::unique_ptr<Store>> OpenStore(
    const Catalog& catalog, const StoreSpec& spec,
    absl::string_view location = "");

// The secret that the keys NAME_env or NAME_file of `settings` refer to. Empty
// if there is neither.
absl::StatusOr<std::string> ReadSecret(const Catalog& catalog,
                                       const Setting& settings,
                                       absl::string_view name);

// The targets in `spec`, in the catalog's order.
std::vector<const Target*> TargetsOf(const Catalog& catalog,
                                     const StoreSpec& spec);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_STORES_REGISTRY_H_
