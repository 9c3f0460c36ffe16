// The catalog's rules that involve several targets.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/names.h"
#include "shredder/catalog/parts.h"
#include "shredder/stores/links.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder {
namespace {

absl::Status BindTenant(const Catalog& catalog, StoreSpec& store) {
  if (!store.tenant.empty()) return absl::OkStatus();
  const Target* scoped = nullptr;
  const Target* unscoped = nullptr;
  for (const Target* target : TargetsOf(catalog, store)) {
    if (target->matches.empty()) continue;
    (target->MatchesOn(kTenantIdentity) ? scoped : unscoped) = target;
  }
  if (scoped == nullptr) store.tenant = std::string(keystore::kDefaultTenant);
  if (scoped == nullptr || unscoped == nullptr) return absl::OkStatus();
  return unscoped->settings.Error(absl::StrCat(
      "'", unscoped->name, "' does not match on the tenant, but '",
      scoped->name, "' in the same store does; add the tenant to its match, ",
      "or put it in a store entry with 'tenant: NAME'"));
}

// The fields from which `target` yields `identity`.
std::vector<std::string> YieldingFields(const Target& target,
                                        const std::string& identity) {
  std::vector<std::string> fields;
  for (const Binding& yield : target.yields) {
    if (yield.identity == identity) fields.push_back(yield.fields[0]);
  }
  return fields;
}

// The most bindings of `match` whose identities one target yields.
Match YieldedTogether(const Catalog& catalog, const Match& match) {
  Match most;
  for (const Target& source : catalog.targets) {
    Match some;
    std::copy_if(match.begin(), match.end(), std::back_inserter(some),
                 [&](const Binding& binding) {
                   return binding.fields.size() == 1 &&
                          !YieldingFields(source, binding.identity).empty();
                 });
    if (some.size() > most.size()) most = std::move(some);
  }
  std::sort(most.begin(), most.end(), [](const Binding& a, const Binding& b) {
    return a.identity < b.identity;
  });
  return most;
}

absl::Status AddCompositeYield(Target& source, const std::string& identity) {
  Binding yield{.identity = identity};
  const std::vector<std::string> parts = IdentityParts(identity);
  for (const std::string& part : parts) {
    if (YieldingFields(source, part).empty()) return absl::OkStatus();
  }
  for (const std::string& part : parts) {
    const std::vector<std::string> fields = YieldingFields(source, part);
    if (fields.size() > 1) {
      return source.settings.Error(absl::StrCat(
          "'", part, "' is part of a key, so only one field can yield it"));
    }
    yield.fields.push_back(fields[0]);
  }
  source.yields.push_back(std::move(yield));
  return absl::OkStatus();
}

// Rows (eu, 1) and (us, 2) must not match another subject's (eu, 2), so what
// one row yields and one match uses becomes one identity.
absl::Status ComposeMatch(Catalog& catalog, const Target& target,
                          Match& match) {
  if (match.size() < 2 || catalog.NamesSubject(match)) return absl::OkStatus();
  const Match together = YieldedTogether(catalog, match);
  if (together.size() < 2) return absl::OkStatus();
  if (target.pattern) {
    return target.settings.Error(
        "a pattern with several parts of one key needs {subject} too, or the "
        "parts of different rows could combine to name another's data");
  }
  Binding composite;
  for (const Binding& part : together) {
    absl::StrAppend(&composite.identity, composite.fields.empty() ? "" : "+",
                    part.identity);
    composite.fields.push_back(part.fields[0]);
    std::erase_if(
        match, [&](const Binding& one) { return one.fields == part.fields; });
  }
  match.push_back(composite);
  if (catalog.identities.try_emplace(composite.identity).second) {
    for (Target& source : catalog.targets) {
      KS_RETURN_IF_ERROR(AddCompositeYield(source, composite.identity));
    }
  }
  return ComposeMatch(catalog, target, match);
}

// A part of a key, such as a region, identifies nobody by itself.
void DropSpentParts(Catalog& catalog) {
  for (const auto& entry : catalog.identities) {
    const std::vector<std::string> parts = IdentityParts(entry.first);
    if (parts.size() == 1) continue;
    for (const std::string& part : parts) {
      if (std::any_of(catalog.targets.begin(), catalog.targets.end(),
                      [&](const Target& t) { return t.MatchesOn(part); })) {
        continue;
      }
      for (Target& target : catalog.targets) {
        std::erase_if(target.yields, [&](const Binding& yield) {
          return yield.identity == part;
        });
      }
    }
  }
}

// A retained invoice is of no use without its lines. A normalized identity,
// such as an address, leads to other records and not to a row's parts.
absl::Status RetainWithParent(const Catalog& catalog, Target& target) {
  if (target.settings.Find("retain") != nullptr ||
      target.action == Action::kUnlink || target.action == Action::kRecompute) {
    return absl::OkStatus();
  }
  for (const Target& parent : catalog.targets) {
    if (!parent.retain || !parent.retain->with.empty() ||
        parent.store != target.store || parent.category != target.category ||
        std::none_of(parent.yields.begin(), parent.yields.end(),
                     [&](const Binding& yield) {
                       return target.MatchesOn(yield.identity) &&
                              catalog.identities.at(yield.identity).normalize ==
                                  Normalize::kExact;
                     })) {
      continue;
    }
    if (target.retain) {
      return target.settings.Error(
          absl::StrCat("'", target.name, "' could be retained with '",
                       target.retain->with, "' or with '", parent.name,
                       "'; write 'retain: {with: TARGET}' or 'retain: none'"));
    }
    target.retain = Retention{.with = parent.name};
  }
  return absl::OkStatus();
}

absl::Status InheritRetention(const Catalog& catalog, Target& target) {
  if (!target.retain || target.retain->with.empty()) return absl::OkStatus();
  const std::string with = target.retain->with;
  const Target* source = catalog.FindTarget(with);
  if (source == nullptr || source->store != target.store || !source->retain ||
      !source->retain->with.empty() ||
      std::none_of(source->yields.begin(), source->yields.end(),
                   [&](const Binding& yield) {
                     return target.MatchesOn(yield.identity);
                   })) {
    return target.settings.Find("retain")->Error(
        "'with' takes a target in the same store that has a period of its own "
        "and yields what this one matches");
  }
  target.retain = source->retain;
  target.retain->with = with;
  return absl::OkStatus();
}

absl::Status CheckAfter(const Catalog& catalog) {
  for (const Target& target : catalog.targets) {
    for (const std::string& name : target.after) {
      if (catalog.FindTarget(name) == nullptr) {
        return target.settings.Find("after")->Error(
            absl::StrCat("unknown target '", name, "'",
                         Suggestion(name, NamesOf(catalog.targets))));
      }
    }
  }
  for (const std::vector<const Target*>& cycle : CyclesOf(catalog, {})) {
    return cycle[0]->settings.Find("after")->Error(
        absl::StrCat("'after' goes in a circle: ", JoinNames(cycle)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status LinkTargets(Catalog& catalog) {
  for (StoreSpec& store : catalog.stores) {
    KS_RETURN_IF_ERROR(BindTenant(catalog, store));
  }
  for (Target& target : catalog.targets) {
    for (Match& match : target.matches) {
      KS_RETURN_IF_ERROR(ComposeMatch(catalog, target, match));
    }
  }
  DropSpentParts(catalog);
  for (Target& target : catalog.targets) {
    KS_RETURN_IF_ERROR(RetainWithParent(catalog, target));
    KS_RETURN_IF_ERROR(InheritRetention(catalog, target));
  }
  return CheckAfter(catalog);
}

}  // namespace keyshred::shredder
