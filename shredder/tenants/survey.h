// Finding what the stores hold of one tenant.

#ifndef KEYSHRED_SHREDDER_TENANTS_SURVEY_H_
#define KEYSHRED_SHREDDER_TENANTS_SURVEY_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "keyshred/stored/cases.pb.h"
#include "keyshred/v1/tenants.pb.h"
#include "keystore/tenants.h"
#include "shredder/stores/store.h"

namespace keyshred::shredder::tenants {

// By catalog version and name. Tenants share them, so that each step need not
// connect.
using OpenStores =
    std::map<std::pair<uint64_t, std::string>, std::unique_ptr<Store>>;

// The catalog's stores, as they concern one tenant. For one thread.
class TenantStores {
 public:
  // Without `shared`, it has connections of its own.
  TenantStores(const Catalog& catalog, std::string tenant, Call call,
               OpenStores* shared = nullptr)
      : catalog_(catalog),
        tenant_(std::move(tenant)),
        call_(std::move(call)),
        stores_(shared == nullptr ? own_ : *shared) {}

  // Those that can hold the tenant's items, and can be read.
  std::vector<const Target*> Targets() const;

  // Visits the identifiers, without the tenant, of each of its items.
  absl::Status Scan(const Target& target,
                    absl::FunctionRef<void(Identifiers)> visit);

  // Visits the items that match nothing but `ids`.
  absl::Status Read(const Target& target, Identifiers ids, ItemVisitor visit);

  // The targets, with how many items each has in `found`.
  absl::Status Count(v1::Offboarding& view);

 private:
  absl::StatusOr<Store*> Open(const Target& target);

  const Catalog& catalog_;
  const std::string tenant_;
  const Call call_;
  OpenStores own_;
  OpenStores& stores_;
};

}  // namespace keyshred::shredder::tenants

#endif  // KEYSHRED_SHREDDER_TENANTS_SURVEY_H_
