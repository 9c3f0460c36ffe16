// One entry of the catalog's "targets".

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/names.h"
#include "shredder/catalog/parts.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMaxMatches = 64;

absl::StatusOr<std::vector<Binding>> ParseBindings(const Catalog& catalog,
                                                   const Setting& map) {
  if (map.type != Setting::kMap || map.items.empty()) {
    return map.Error("expected pairs such as {customer_id: subject}");
  }
  std::vector<Binding> bindings;
  for (const Setting& pair : map.items) {
    if (!catalog.identities.contains(pair.text)) {
      return pair.Error(absl::StrCat(
          "the identity '", pair.text, "' is neither declared nor yielded",
          Suggestion(pair.text, KeysOf(catalog.identities))));
    }
    bindings.push_back({{pair.key}, pair.text});
  }
  return bindings;
}

absl::Status ParseMatches(const Catalog& catalog, Target& target) {
  const Setting& entry = target.settings;
  if (const Setting* match = entry.Find("match")) {
    const bool several = match->type == Setting::kList && !match->items.empty();
    if (several && match->items.size() > kMaxMatches) {
      return match->Error(absl::StrCat("more than ", kMaxMatches, " matches"));
    }
    for (const Setting& one : several ? match->items : std::vector{*match}) {
      KS_ASSIGN_OR_RETURN(target.matches.emplace_back(),
                          ParseBindings(catalog, one));
    }
  }
  KS_ASSIGN_OR_RETURN(const std::string text, entry.Text("pattern", ""));
  if (text.empty()) return absl::OkStatus();
  if (!target.matches.empty()) {
    return entry.Error("give only one of 'match' and 'pattern'");
  }
  absl::StatusOr<Pattern> pattern = Pattern::Parse(text, catalog.identities);
  if (!pattern.ok()) {
    return entry.Find("pattern")->Error(pattern.status().message());
  }
  Match& match = target.matches.emplace_back();
  for (const std::string& identity : pattern->identities()) {
    match.push_back({{identity}, identity});
  }
  target.pattern = *std::move(pattern);
  return absl::OkStatus();
}

absl::Status ParseYields(const Catalog& catalog, Target& target) {
  const Setting& entry = target.settings;
  if (const Setting* yields = entry.Find("yields")) {
    KS_ASSIGN_OR_RETURN(target.yields, ParseBindings(catalog, *yields));
    for (const Binding& yield : target.yields) {
      if (catalog.IsKind(yield.identity) || yield.identity == kTenantIdentity) {
        return yields->Error(absl::StrCat(
            "'", yield.identity, "' cannot be yielded, or one erasure could ",
            "spread to others; put it in 'match'"));
      }
    }
    if (target.action == Action::kUnlink) {
      return yields->Error(
          "a row that is only unlinked is not the subject's, so it yields "
          "nothing");
    }
  }
  KS_ASSIGN_OR_RETURN(const auto encrypted, EntriesOf(entry, "encrypted"));
  for (const Setting& field : encrypted) {
    KS_RETURN_IF_ERROR(field.AllowOnly({"context"}));
    const Setting* context = field.Find("context");
    const bool blank = context != nullptr && context->type == Setting::kText &&
                       context->text.empty();
    KS_ASSIGN_OR_RETURN(target.encrypted[field.key],
                        blank ? std::string() : field.Text("context", ""));
  }
  for (const Match& match : target.matches) {
    for (const Binding& binding : match) {
      if (target.encrypted.contains(binding.fields[0])) {
        return entry.Error(absl::StrCat("'", binding.fields[0],
                                        "' is encrypted, so it cannot match"));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Assignments> ParseAssignments(const Setting& parent) {
  KS_ASSIGN_OR_RETURN(const auto pairs, EntriesOf(parent, "set"));
  if (pairs.empty()) {
    return parent.Error("say what to write, as in 'set: {email: null}'");
  }
  Assignments set;
  for (const Setting& pair : pairs) {
    if (pair.type == Setting::kNull) {
      set[pair.key] = std::nullopt;
    } else if (pair.type == Setting::kText) {
      set[pair.key] = pair.text;
    } else {
      return pair.Error(
          "expected text or null; put quotes around \"{random}\"");
    }
  }
  return set;
}

absl::Status ParseAction(const StoreKind& kind, Target& target) {
  const Setting& entry = target.settings;
  std::map<std::string, Action> actions = {{"delete", Action::kDelete},
                                           {"anonymize", Action::kAnonymize},
                                           {"unlink", Action::kUnlink},
                                           {"recompute", Action::kRecompute}};
  std::erase_if(actions, [&](const auto& action) {
    return std::count(kind.actions.begin(), kind.actions.end(),
                      action.second) == 0;
  });
  KS_ASSIGN_OR_RETURN(const std::string name,
                      actions.size() == 1
                          ? entry.Text("action", actions.begin()->first)
                          : entry.Text("action"));
  if (!actions.contains(name)) {
    return entry.Find("action")->Error(
        absl::StrCat("a ", kind.name, " store has no action '", name, "'",
                     Suggestion(name, KeysOf(actions))));
  }
  target.action = actions.at(name);
  if (target.action == Action::kAnonymize) {
    KS_ASSIGN_OR_RETURN(target.set, ParseAssignments(entry));
  } else if (const Setting* set = entry.Find("set")) {
    return set->Error("'set' goes with 'action: anonymize'");
  }
  return absl::OkStatus();
}

bool KindTakes(const StoreKind& kind, absl::string_view key) {
  return std::count(kind.target_keys.begin(), kind.target_keys.end(), key) > 0;
}

absl::Status ParseIfReferenced(const StoreKind& kind, Target& target) {
  const Setting* rule = target.settings.Find("if_referenced");
  if (rule == nullptr || rule->text == "block") return absl::OkStatus();
  if (rule->text == "keep") {
    target.if_referenced = IfReferenced::kKeep;
    return absl::OkStatus();
  }
  if (rule->type != Setting::kMap || !KindTakes(kind, "set")) {
    return rule->Error(
        absl::StrCat("'if_referenced' takes block or keep",
                     KindTakes(kind, "set") ? ", or {set: ...}" : ""));
  }
  KS_RETURN_IF_ERROR(rule->AllowOnly({"set"}));
  target.if_referenced = IfReferenced::kSet;
  KS_ASSIGN_OR_RETURN(target.set_if_referenced, ParseAssignments(*rule));
  return absl::OkStatus();
}

absl::Status ParseRetention(Target& target) {
  const Setting* rule = target.settings.Find("retain");
  if (rule == nullptr || rule->text == "none") return absl::OkStatus();
  KS_RETURN_IF_ERROR(
      rule->AllowOnly({"for", "from", "basis", "owner", "with"}));
  Retention& retain = target.retain.emplace();
  KS_ASSIGN_OR_RETURN(retain.with, rule->Text("with", ""));
  if (!retain.with.empty()) {
    return rule->items.size() == 1
               ? absl::OkStatus()
               : rule->Error("'with' takes the other target's whole rule");
  }
  KS_RETURN_IF_ERROR(rule->Text("for").status());
  KS_ASSIGN_OR_RETURN(retain.period, rule->Duration("for", {}));
  KS_ASSIGN_OR_RETURN(retain.from, rule->Text("from"));
  KS_ASSIGN_OR_RETURN(retain.basis, rule->Text("basis"));
  KS_ASSIGN_OR_RETURN(retain.owner, rule->Text("owner", target.owner));
  return absl::OkStatus();
}

absl::Status CheckMatchesNameSomebody(const StoreKind& kind,
                                      const Target& target) {
  if (target.matches.empty() && target.action != Action::kRecompute) {
    return target.settings.Error(
        absl::StrCat("'", target.name, "' needs '",
                     KindTakes(kind, "match") ? "match" : "pattern", "'"));
  }
  for (const Match& match : target.matches) {
    const size_t tenants =
        std::count_if(match.begin(), match.end(), [](const Binding& binding) {
          return binding.identity == kTenantIdentity;
        });
    if (tenants == match.size()) {
      return target.settings.Error(
          "a match on the tenant alone would take every subject's data");
    }
    if (tenants == 0 && target.MatchesOn(kTenantIdentity)) {
      return target.settings.Error(
          "if one match uses the tenant, every match must");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckTargetKeys(const Catalog& catalog, const Setting& entry) {
  KS_RETURN_IF_ERROR(CheckCatalogName(entry, entry.key));
  const absl::StatusOr<const StoreSpec*> store = StoreOfEntry(catalog, entry);
  std::vector<std::string> keys = {"store",  "category", "owner",
                                   "action", "after",    "if_referenced"};
  for (const StoreKind& kind : StoreKinds()) {
    if (store.ok() && kind.name != (*store)->kind) continue;
    keys.insert(keys.end(), kind.target_keys.begin(), kind.target_keys.end());
  }
  KS_RETURN_IF_ERROR(entry.AllowOnly(keys));
  return store.status();
}

absl::StatusOr<Target> ParseTarget(const Catalog& catalog,
                                   const Setting& entry) {
  KS_ASSIGN_OR_RETURN(const StoreSpec* store, StoreOfEntry(catalog, entry));
  const StoreKind& kind = *FindStoreKind(store->kind);
  Target target{.name = entry.key, .store = store->name, .settings = entry};
  KS_ASSIGN_OR_RETURN(target.category,
                      entry.Text("category", keystore::kDefaultCategory));
  const absl::Status label = keystore::CheckLabel("category", target.category);
  if (!label.ok()) return entry.Find("category")->Error(label.message());
  KS_ASSIGN_OR_RETURN(target.owner, entry.Text("owner", store->owner));
  KS_ASSIGN_OR_RETURN(target.after, entry.Texts("after"));
  KS_RETURN_IF_ERROR(ParseAction(kind, target));
  KS_RETURN_IF_ERROR(ParseMatches(catalog, target));
  KS_RETURN_IF_ERROR(CheckMatchesNameSomebody(kind, target));
  KS_RETURN_IF_ERROR(ParseYields(catalog, target));
  KS_RETURN_IF_ERROR(ParseIfReferenced(kind, target));
  KS_RETURN_IF_ERROR(ParseRetention(target));
  return target;
}

}  // namespace keyshred::shredder
