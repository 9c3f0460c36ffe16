#include "shredder/catalog/check.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "shredder/stores/links.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder {
namespace {

constexpr absl::Duration kTimeToCheckAStore = absl::Minutes(2);

// The identities to which a subject's own identifier can lead.
std::set<std::string> ReachedIdentities(const Catalog& catalog) {
  std::set<std::string> known = {kTenantIdentity};
  for (const auto& [name, identity] : catalog.identities) {
    if (identity.subject) known.insert(name);
  }
  for (size_t before = 0; before != known.size();) {
    before = known.size();
    for (const Target& target : catalog.targets) {
      if (!target.CanMatch(known)) continue;
      for (const Binding& yield : target.yields) known.insert(yield.identity);
    }
  }
  return known;
}

void CheckTargets(const Catalog& catalog, std::vector<Finding>& findings) {
  const std::set<std::string> reached = ReachedIdentities(catalog);
  for (const Target& target : catalog.targets) {
    const std::string& where = target.settings.where;
    if (target.owner.empty()) {
      const StoreSpec& store = *catalog.FindStore(target.store);
      findings.push_back({Finding::kWarning, store.settings.where, "owner",
                          absl::StrCat("'", store.name, "' has no owner to ",
                                       "turn to when an erasure fails")});
    }
    if (target.matches.empty() || target.CanMatch(reached)) continue;
    findings.push_back(
        {Finding::kError, where, "unreachable",
         absl::StrCat("nothing that a subject leads to yields what '",
                      target.name, "' matches on, so its items would stay")});
  }
}

absl::Status CheckStore(Call call, const Catalog& catalog,
                        const StoreSpec& spec, std::vector<Finding>& findings,
                        std::vector<Precedence>& order) {
  call.deadline = std::min(call.deadline, absl::Now() + kTimeToCheckAStore);
  KS_ASSIGN_OR_RETURN(const auto store, OpenStore(catalog, spec));
  KS_ASSIGN_OR_RETURN(const auto found, store->Check(call));
  findings.insert(findings.end(), found.begin(), found.end());
  KS_ASSIGN_OR_RETURN(const auto edges, store->Order(call));
  order.insert(order.end(), edges.begin(), edges.end());
  return absl::OkStatus();
}

void CheckCycles(const Catalog& catalog, const std::vector<Precedence>& order,
                 std::vector<Finding>& findings) {
  for (const std::vector<const Target*>& cycle : CyclesOf(catalog, order)) {
    if (cycle.size() == 1) continue;
    const bool together = std::all_of(
        cycle.begin(), cycle.end(),
        [&](const Target* target) { return target->store == cycle[0]->store; });
    findings.push_back(
        {together ? Finding::kWarning : Finding::kError,
         cycle[0]->settings.where, "cycle",
         absl::StrCat(JoinNames(cycle), " wait for each other",
                      together ? ", so they are erased in one transaction"
                               : " across stores; remove an 'after'")});
  }
}

// With one file name, a shorter place is an earlier line.
auto SortKeyOf(const Finding& finding) {
  return std::make_tuple(finding.where.size(), finding.where, finding.code,
                         finding.message);
}

}  // namespace

std::vector<Finding> CheckCatalog(const Call& call, const Catalog& catalog) {
  std::vector<Finding> findings;
  CheckTargets(catalog, findings);
  std::vector<Precedence> order;
  for (const StoreSpec& spec : catalog.stores) {
    const absl::Status status =
        CheckStore(call, catalog, spec, findings, order);
    if (status.ok()) continue;
    findings.push_back({Finding::kError, spec.settings.where, "unreachable",
                        absl::StrCat("'", spec.name, "': ", status.message())});
  }
  CheckCycles(catalog, order, findings);
  std::sort(findings.begin(), findings.end(), [](const auto& a, const auto& b) {
    return SortKeyOf(a) < SortKeyOf(b);
  });
  findings.erase(std::unique(findings.begin(), findings.end(),
                             [](const auto& a, const auto& b) {
                               return SortKeyOf(a) == SortKeyOf(b);
                             }),
                 findings.end());
  return findings;
}

}  // namespace keyshred::shredder
