// The catalog's sections, but for targets.

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/names.h"
#include "shredder/catalog/parse.h"
#include "shredder/catalog/parts.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMaxSectionEntries = 2000;

absl::Status ParseIdentity(const Setting& entry, Catalog& catalog) {
  KS_RETURN_IF_ERROR(CheckCatalogName(entry, entry.key));
  KS_RETURN_IF_ERROR(entry.AllowOnly({"normalize", "subject"}));
  if (catalog.identities.contains(entry.key)) {
    return entry.Error(absl::StrCat(
        "'", entry.key, "' is built in, and is compared byte for byte"));
  }
  const std::map<std::string, Normalize> forms = {{"email", Normalize::kEmail},
                                                  {"exact", Normalize::kExact},
                                                  {"phone", Normalize::kPhone}};
  KS_ASSIGN_OR_RETURN(const std::string form, entry.Text("normalize", "exact"));
  if (!forms.contains(form)) {
    return entry.Find("normalize")
        ->Error(absl::StrCat("unknown form '", form, "'",
                             Suggestion(form, KeysOf(forms))));
  }
  Identity identity{.normalize = forms.at(form)};
  KS_ASSIGN_OR_RETURN(identity.subject, entry.Flag("subject", false));
  if (identity.subject && identity.normalize != Normalize::kExact) {
    return entry.Error(
        "a kind of subject cannot be normalized, because its keys are named by "
        "exact bytes; yield a normalized identity from its rows instead");
  }
  const absl::Status label = keystore::CheckLabel("kind", entry.key);
  if (identity.subject && !label.ok()) return entry.Error(label.message());
  catalog.identities[entry.key] = identity;
  return absl::OkStatus();
}

// What is yielded need not be declared.
absl::Status AddYieldedIdentities(const Setting& target, Catalog& catalog) {
  KS_ASSIGN_OR_RETURN(const auto yields, EntriesOf(target, "yields"));
  for (const Setting& yield : yields) {
    KS_RETURN_IF_ERROR(CheckCatalogName(yield, yield.text));
    catalog.identities.try_emplace(yield.text);
  }
  return absl::OkStatus();
}

absl::Status RefusePassword(const Setting& entry, absl::string_view key) {
  const Setting* url = entry.Find(key);
  if (url == nullptr || !HoldsPassword(url->text)) return absl::OkStatus();
  return url->Error(absl::StrCat(
      "the catalog is stored and shown, so it takes no password; use ", key,
      "_env", key == "location" ? ", password_env or password_file" : ""));
}

std::vector<std::string> LocationKeys() {
  return {"location", "location_env", "password_env", "password_file"};
}

// Each is a location, or a map with the keys of one.
absl::Status ParseReplicas(const Setting& replicas, StoreSpec& store) {
  if (replicas.type != Setting::kList) {
    return replicas.Error("'replicas' takes a list");
  }
  for (Setting replica : replicas.items) {
    if (replica.type == Setting::kText) {
      replica.key = "location";
      replica = {Setting::kMap, replica.where, "replicas", "", {replica}};
    }
    KS_RETURN_IF_ERROR(replica.AllowOnly(LocationKeys()));
    KS_ASSIGN_OR_RETURN(Location location, ParseLocation(replica, true));
    if (location.password_env.empty() && location.password_file.empty()) {
      location.password_env = store.location.password_env;
      location.password_file = store.location.password_file;
    }
    store.replicas.push_back(std::move(location));
  }
  return absl::OkStatus();
}

absl::StatusOr<const StoreKind*> KindOfEntry(const Setting& entry) {
  std::vector<std::string> keys = {"kind", "owner", "tenant", "settle",
                                   "ignore"};
  const auto allow = [&](const std::vector<std::string>& more) {
    keys.insert(keys.end(), more.begin(), more.end());
  };
  std::vector<std::string> names;
  const Setting* name = entry.Find("kind");
  const StoreKind* kind = name == nullptr ? nullptr : FindStoreKind(name->text);
  // Without a kind, a misspelt "kind" is still worth pointing out.
  for (const StoreKind& candidate : StoreKinds()) {
    names.push_back(candidate.name);
    if (kind == nullptr || kind == &candidate) allow(candidate.store_keys);
  }
  if (kind == nullptr || kind->location != StoreKind::kNone) {
    allow(LocationKeys());
  }
  if (name != nullptr && kind == nullptr) {
    return name->Error(absl::StrCat("unknown kind of store '", name->text, "'",
                                    Suggestion(name->text, names)));
  }
  KS_RETURN_IF_ERROR(entry.AllowOnly(keys));
  KS_RETURN_IF_ERROR(entry.Text("kind").status());
  return kind;
}

absl::StatusOr<StoreSpec> ParseStore(const Setting& entry,
                                     absl::Duration settle) {
  KS_RETURN_IF_ERROR(CheckCatalogName(entry, entry.key));
  KS_ASSIGN_OR_RETURN(const StoreKind* kind, KindOfEntry(entry));
  StoreSpec store{.name = entry.key, .kind = kind->name, .settings = entry};
  KS_ASSIGN_OR_RETURN(store.location,
                      ParseLocation(entry, kind->location != StoreKind::kNone));
  if (const Setting* replicas = entry.Find("replicas")) {
    KS_RETURN_IF_ERROR(ParseReplicas(*replicas, store));
  }
  KS_ASSIGN_OR_RETURN(store.owner, entry.Text("owner", ""));
  KS_ASSIGN_OR_RETURN(store.tenant, entry.Text("tenant", ""));
  KS_ASSIGN_OR_RETURN(store.settle, entry.Duration("settle", settle));
  KS_ASSIGN_OR_RETURN(const auto ignored, EntriesOf(entry, "ignore"));
  for (const Setting& table : ignored) {
    if (table.type != Setting::kText || table.text.empty()) {
      return table.Error(
          absl::StrCat("give the reason for ignoring '", table.key, "'"));
    }
    store.ignore[table.key] = table.text;
  }
  return store;
}

absl::StatusOr<BackupSet> ParseBackupSet(const Catalog& catalog,
                                         const Setting& entry) {
  KS_RETURN_IF_ERROR(CheckCatalogName(entry, entry.key));
  KS_RETURN_IF_ERROR(entry.AllowOnly({"store", "keep", "owner"}));
  KS_ASSIGN_OR_RETURN(const StoreSpec* store, StoreOfEntry(catalog, entry));
  BackupSet set{.name = entry.key, .store = store->name};
  KS_ASSIGN_OR_RETURN(set.keep, entry.Duration("keep", absl::ZeroDuration()));
  if (set.keep == absl::ZeroDuration()) {
    return entry.Error("say how long backups are kept, as in 'keep: 35d'");
  }
  KS_ASSIGN_OR_RETURN(set.owner, entry.Text("owner", store->owner));
  return set;
}

// Returns the stores' default for "settle".
absl::StatusOr<absl::Duration> ParsePolicy(const Setting* entry,
                                           Policy& policy) {
  if (entry == nullptr) return absl::ZeroDuration();
  KS_RETURN_IF_ERROR(
      entry->AllowOnly({"deadline", "max_rows_per_case", "max_cases_per_hour",
                        "max_attempts", "settle", "notify", "notify_env"}));
  KS_ASSIGN_OR_RETURN(policy.deadline,
                      entry->Duration("deadline", policy.deadline));
  for (const auto& [key, count] :
       {std::pair{"max_rows_per_case", &policy.max_rows_per_case},
        {"max_cases_per_hour", &policy.max_cases_per_hour},
        {"max_attempts", &policy.max_attempts}}) {
    KS_ASSIGN_OR_RETURN(*count, entry->Count(key, *count));
  }
  KS_RETURN_IF_ERROR(RefusePassword(*entry, "notify"));
  KS_ASSIGN_OR_RETURN(policy.notify, entry->Text("notify", ""));
  KS_ASSIGN_OR_RETURN(policy.notify_env, entry->Text("notify_env", ""));
  return entry->Duration("settle", absl::ZeroDuration());
}

absl::Status ParseSections(const Setting& root, Catalog& catalog) {
  KS_ASSIGN_OR_RETURN(const auto identities, EntriesOf(root, "identities"));
  KS_ASSIGN_OR_RETURN(const auto stores, EntriesOf(root, "stores"));
  KS_ASSIGN_OR_RETURN(const auto targets, EntriesOf(root, "targets"));
  KS_ASSIGN_OR_RETURN(const auto backups, EntriesOf(root, "backups"));
  KS_ASSIGN_OR_RETURN(const absl::Duration settle,
                      ParsePolicy(root.Find("policy"), catalog.policy));
  for (const Setting& entry : identities) {
    KS_RETURN_IF_ERROR(ParseIdentity(entry, catalog));
  }
  for (const Setting& entry : stores) {
    KS_ASSIGN_OR_RETURN(StoreSpec store, ParseStore(entry, settle));
    catalog.stores.push_back(std::move(store));
  }
  // Keys first: a misspelt "yields" would show as another's unknown identity.
  for (const Setting& entry : targets) {
    KS_RETURN_IF_ERROR(CheckTargetKeys(catalog, entry));
    KS_RETURN_IF_ERROR(AddYieldedIdentities(entry, catalog));
  }
  for (const Setting& entry : targets) {
    KS_ASSIGN_OR_RETURN(Target target, ParseTarget(catalog, entry));
    catalog.targets.push_back(std::move(target));
  }
  for (const Setting& entry : backups) {
    KS_ASSIGN_OR_RETURN(BackupSet set, ParseBackupSet(catalog, entry));
    catalog.backups.push_back(std::move(set));
  }
  return absl::OkStatus();
}

}  // namespace

bool HoldsPassword(absl::string_view url) {
  const std::string text = absl::AsciiStrToLower(url);
  const size_t scheme = text.find("://");
  // Up to the last '@', since a password may hold an unescaped '/'.
  const size_t at = text.rfind('@');
  return (scheme != text.npos && at != text.npos &&
          text.find(':', scheme + 3) < at) ||
         absl::StrContains(text, "password=") ||
         absl::StrContains(text, "password =");
}

absl::StatusOr<Location> ParseLocation(const Setting& entry, bool required) {
  Location location;
  KS_ASSIGN_OR_RETURN(location.text, entry.Text("location", ""));
  KS_ASSIGN_OR_RETURN(location.env, entry.Text("location_env", ""));
  KS_ASSIGN_OR_RETURN(location.password_env, entry.Text("password_env", ""));
  KS_ASSIGN_OR_RETURN(location.password_file, entry.Text("password_file", ""));
  KS_RETURN_IF_ERROR(RefusePassword(entry, "location"));
  if (required && location.text.empty() == location.env.empty()) {
    return entry.Error("give one of 'location' and 'location_env'");
  }
  if (!location.password_env.empty() && !location.password_file.empty()) {
    return entry.Error("give only one of 'password_env' and 'password_file'");
  }
  return location;
}

absl::Status CheckCatalogName(const Setting& place, absl::string_view name) {
  if (keystore::CheckLabel("name", absl::AsciiStrToLower(name)).ok()) {
    return absl::OkStatus();
  }
  return place.Error(absl::StrCat("a name takes 1 to ",
                                  keystore::kMaxLabelBytes,
                                  " letters, digits, '_', '-' or '.'"));
}

absl::StatusOr<absl::Span<const Setting>> EntriesOf(const Setting& parent,
                                                    absl::string_view name) {
  const Setting* map = parent.Find(name);
  if (map == nullptr) return absl::Span<const Setting>();
  if (map->type != Setting::kMap && map->type != Setting::kNull) {
    return map->Error(absl::StrCat("'", name, "' takes 'name: value' pairs"));
  }
  if (map->items.size() > kMaxSectionEntries) {
    return map->Error(absl::StrCat("'", name, "' takes at most ",
                                   kMaxSectionEntries, " entries"));
  }
  return absl::MakeConstSpan(map->items);
}

absl::StatusOr<const StoreSpec*> StoreOfEntry(const Catalog& catalog,
                                              const Setting& entry) {
  KS_ASSIGN_OR_RETURN(const std::string name, entry.Text("store"));
  if (const StoreSpec* store = catalog.FindStore(name)) return store;
  return entry.Find("store")->Error(absl::StrCat(
      "unknown store '", name, "'", Suggestion(name, NamesOf(catalog.stores))));
}

absl::StatusOr<Catalog> ParseCatalog(absl::string_view yaml,
                                     absl::string_view path) {
  const std::filesystem::path file{std::string(path)};
  KS_ASSIGN_OR_RETURN(const Setting root,
                      Setting::FromYaml(yaml, file.filename().string()));
  if (root.type == Setting::kNull) return root.Error("the catalog is empty");
  KS_RETURN_IF_ERROR(
      root.AllowOnly({"identities", "stores", "targets", "backups", "policy"}));
  Catalog catalog = EmptyCatalog();
  catalog.folder = file.parent_path();
  KS_RETURN_IF_ERROR(ParseSections(root, catalog));
  KS_RETURN_IF_ERROR(LinkTargets(catalog));
  for (const StoreSpec& store : catalog.stores) {
    const StoreKind& kind = *FindStoreKind(store.kind);
    if (kind.validate) KS_RETURN_IF_ERROR(kind.validate(catalog, store));
  }
  return catalog;
}

}  // namespace keyshred::shredder
