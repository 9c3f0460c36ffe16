#include "shredder/cases/recall.h"

#include <map>
#include <set>
#include <string>

#include "base/status.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/records.h"
#include "shredder/stores/claims.h"

namespace keyshred::shredder {
namespace {

// The identifiers of one identity that one tenant's clients have lost.
struct LostLinks {
  keystore::Tenant tenant;
  std::map<std::string, std::set<Outcome*>> by_ref;
  std::set<std::string> seen;  // The values that the target still holds.
};
// By the tenant's name and the identity.
using LostLinkMap = std::map<std::pair<std::string, std::string>, LostLinks>;

absl::Status AddLostLinks(keystore::Reader& reader, const Catalog& catalog,
                          const Target& target, StoreErrand::Client& client,
                          LostLinkMap& all) {
  KS_ASSIGN_OR_RETURN(const auto dossier, LoadDossier(reader, client.subject));
  const int own_cases = client.step.op == Op::kPreview ? 0 : 1;
  if (dossier.cases_size() <= own_cases) return absl::OkStatus();
  KS_ASSIGN_OR_RETURN(const auto lines, ErasuresOf(reader, client.subject));
  for (const stored::Erasure& line : lines) {
    if (line.generation() != client.recalls) continue;
    for (const stored::Erasure::Linked& linked : line.linked()) {
      const std::string& identity = linked.identity();
      if (!target.MatchesOn(identity) || catalog.IsKind(identity)) continue;
      KS_ASSIGN_OR_RETURN(auto tenant,
                          keystore::LoadTenant(reader, client.subject.tenant));
      std::set<std::string> refs(linked.refs().begin(), linked.refs().end());
      for (const std::string& value : ValuesOf(*client.ids, identity)) {
        refs.erase(tenant.RefOf(identity, value).ToBytes());
      }
      if (refs.empty()) continue;
      LostLinks& lost = all.try_emplace({TenantOf(*client.ids), identity},
                                        LostLinks{std::move(tenant)})
                            .first->second;
      for (const std::string& ref : refs) {
        lost.by_ref[ref].insert(&client.reply.outcome);
      }
    }
  }
  return absl::OkStatus();
}

// Takes out the values that another target yields now. If its item is the
// subject's, discovery finds it. Returns whether every source could tell.
absl::StatusOr<bool> DropNewHolders(const Call& call, const Catalog& catalog,
                                    StoreFinder stores, const Target& target,
                                    const LostLinkMap::key_type& place,
                                    std::set<std::string>& values) {
  const std::string& tenant = place.first;
  const std::string& identity = place.second;
  bool sure = true;
  for (const Target& source : catalog.targets) {
    if (&source == &target || !catalog.Serves(source, tenant)) continue;
    for (const Binding& yield : source.yields) {
      if (yield.identity != identity || values.empty()) continue;
      sure &= !source.encrypted.contains(yield.fields[0]);
      KS_ASSIGN_OR_RETURN(Store* const store, stores(source.store));
      const std::set<std::string> asked = values;
      KS_RETURN_IF_ERROR(store->ScanYielding(
          call, source, identity, asked, [&](const Sighting& item) {
            const auto& tenants = ValuesOf(item.matched, kTenantIdentity);
            if (tenants.empty() || tenants.contains(tenant)) {
              for (const std::string& value :
                   ValuesOf(item.yielded, identity)) {
                values.erase(value);
              }
            }
            return absl::OkStatus();
          }));
    }
  }
  return sure;
}

}  // namespace

absl::Status RecallLinks(keystore::Vault& vault, const Call& call,
                         const Catalog& catalog, StoreFinder stores,
                         const Target& target,
                         std::vector<StoreErrand::Client>& clients) {
  LostLinkMap all;
  KS_RETURN_IF_ERROR(vault.Read([&](keystore::Reader& reader) {
    for (StoreErrand::Client& client : clients) {
      if (!client.recalls) continue;
      KS_RETURN_IF_ERROR(AddLostLinks(reader, catalog, target, client, all));
    }
    return absl::OkStatus();
  }));
  if (all.empty() || IsReported(*catalog.FindStore(target.store))) {
    return absl::OkStatus();
  }
  KS_ASSIGN_OR_RETURN(Store* const store, stores(target.store));
  KS_RETURN_IF_ERROR(store->Scan(call, target, [&](const Sighting& item) {
    const auto& tenants = ValuesOf(item.matched, kTenantIdentity);
    for (auto& [place, lost] : all) {
      if (!tenants.empty() && !tenants.contains(place.first)) continue;
      for (const std::string& value : ValuesOf(item.matched, place.second)) {
        if (lost.by_ref.contains(
                lost.tenant.RefOf(place.second, value).ToBytes())) {
          lost.seen.insert(value);
        }
      }
    }
    return absl::OkStatus();
  }));
  for (auto& [place, lost] : all) {
    KS_ASSIGN_OR_RETURN(
        const bool sure,
        DropNewHolders(call, catalog, stores, target, place, lost.seen));
    for (const std::string& value : lost.seen) {
      for (Outcome* outcome :
           lost.by_ref[lost.tenant.RefOf(place.second, value).ToBytes()]) {
        if (sure) {
          outcome->yields[place.second].insert(value);
        } else {
          outcome->Add(SharedRemainder(target));
        }
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace keyshred::shredder
