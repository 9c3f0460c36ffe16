#include "shredder/cases/plan.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "shredder/cases/records.h"
#include "shredder/stores/links.h"
#include "shredder/stores/nameless.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder {
namespace {

using TargetSet = std::set<const Target*>;

bool Feeds(const Target& source, const Target& target) {
  return absl::c_any_of(source.yields, [&](const Binding& yield) {
    return target.MatchesOn(yield.identity);
  });
}

TargetSet ReachableTargets(const Catalog& catalog, const Identifiers& ids) {
  const std::string& tenant = TenantOf(ids);
  std::set<std::string> known;
  for (const auto& entry : ids) known.insert(entry.first);

  TargetSet reached;
  const auto is_reached = [&](const std::string& name) {
    return reached.contains(catalog.FindTarget(name));
  };
  for (size_t before = SIZE_MAX; before != reached.size();) {
    before = reached.size();
    for (const Target& target : catalog.targets) {
      // An aggregate has no match: it follows the targets that it is made from.
      const bool applies =
          target.matches.empty()
              ? target.after.empty() || absl::c_any_of(target.after, is_reached)
              : target.CanMatch(known) || SeeksNameless(ids, target);
      if (!applies || !catalog.Serves(target, tenant)) continue;
      reached.insert(&target);
      for (const Binding& yield : target.yields) known.insert(yield.identity);
    }
  }
  return reached;
}

bool IsInScope(const Catalog& catalog, const v1::ErasureScope& scope,
               const Target& target) {
  if (CoversKeys(scope, target.category) ||
      absl::c_linear_search(scope.targets(), target.name)) {
    return true;
  }
  return target.action == Action::kRecompute &&
         absl::c_any_of(target.after, [&](const std::string& name) {
           const Target* first = catalog.FindTarget(name);
           return first != nullptr && IsInScope(catalog, scope, *first);
         });
}

void AddSourcesOf(const Target& target, const TargetSet& among,
                  TargetSet& sources) {
  for (const Target* source : among) {
    if (Feeds(*source, target) && sources.insert(source).second) {
      AddSourcesOf(*source, among, sources);
    }
  }
}

}  // namespace

bool IsReported(const StoreSpec& store) {
  return FindStoreKind(store.kind)->witness != StoreKind::kVault;
}

Plan MakePlan(const Catalog& catalog, const Identifiers& ids,
              const v1::ErasureScope& scope) {
  const TargetSet reached = ReachableTargets(catalog, ids);
  Plan plan{.catalog = &catalog};
  TargetSet needed;
  for (const Target* target : reached) {
    if (!IsInScope(catalog, scope, *target)) continue;
    TargetSet sources = {target};
    AddSourcesOf(*target, reached, sources);
    needed.merge(sources);
    for (const Binding& yield : target->yields) {
      if (absl::c_any_of(reached, [&](const Target* other) {
            return other->MatchesOn(yield.identity) &&
                   !IsInScope(catalog, scope, *other);
          })) {
        plan.cut_links.insert(yield.identity);
      }
    }
  }
  for (const Target* target : needed) {
    const StoreSpec* store = catalog.FindStore(target->store);
    PlannedTarget& planned = plan.targets.emplace_back(PlannedTarget{
        .target = target,
        .store = store,
        .source_only = !IsInScope(catalog, scope, *target),
        .reported = IsReported(*store),
        .manual = FindStoreKind(store->kind)->witness == StoreKind::kPerson});
    TargetSet sources;
    AddSourcesOf(*target, reached, sources);
    if (!target->yields.empty()) sources.insert(target);
    for (const Target* source : sources) {
      planned.sources.push_back(
          std::distance(needed.begin(), needed.find(source)));
    }
  }
  return plan;
}

std::shared_ptr<const Plan> PlanCache::Get(const Catalog& catalog,
                                           const Identifiers& ids,
                                           const v1::ErasureScope& scope) {
  std::string key = absl::StrCat(catalog.version, " ", scope.ByteSizeLong(),
                                 " ", scope.SerializeAsString());
  for (const auto& entry : ids) absl::StrAppend(&key, entry.first, " ");
  absl::StrAppend(&key, "/", TenantOf(ids));
  std::shared_ptr<const Plan>& plan = plans_[key];
  if (!plan) plan = std::make_shared<Plan>(MakePlan(catalog, ids, scope));
  return plan;
}

Turns TurnsOf(const Catalog& catalog, absl::Span<const Precedence> live) {
  const std::vector<TargetGroup> groups = ErasureOrder(catalog, live);
  Turns turns;
  for (size_t rank = 0; rank < groups.size(); ++rank) {
    Turn turn{.rank = rank};
    for (const size_t earlier : groups[rank].after) {
      turn.after.insert(groups[earlier].targets.begin(),
                        groups[earlier].targets.end());
    }
    for (const Target* target : groups[rank].targets) turns[target] = turn;
  }
  return turns;
}

absl::string_view ActionWord(Action action) {
  switch (action) {
    case Action::kDelete:
      return "delete";
    case Action::kAnonymize:
      return "anonymize";
    case Action::kUnlink:
      return "unlink";
    case Action::kRecompute:
      return "recompute";
  }
  return "";
}

}  // namespace keyshred::shredder
