#include "shredder/tenants/survey.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/cases/plan.h"
#include "shredder/stores/nameless.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder::tenants {
namespace {

absl::Status InTarget(const Target& target, const absl::Status& status) {
  return Annotate(status, absl::StrCat("target '", target.name, "'"));
}

}  // namespace

std::vector<const Target*> TenantStores::Targets() const {
  std::vector<const Target*> targets;
  for (const Target& target : catalog_.targets) {
    if (!target.matches.empty() && catalog_.Serves(target, tenant_) &&
        !IsReported(*catalog_.FindStore(target.store))) {
      targets.push_back(&target);
    }
  }
  return targets;
}

absl::StatusOr<Store*> TenantStores::Open(const Target& target) {
  std::unique_ptr<Store>& store = stores_[{catalog_.version, target.store}];
  if (!store) {
    KS_ASSIGN_OR_RETURN(store,
                        OpenStore(catalog_, *catalog_.FindStore(target.store)));
  }
  return store.get();
}

absl::Status TenantStores::Scan(const Target& target,
                                absl::FunctionRef<void(Identifiers)> visit) {
  KS_ASSIGN_OR_RETURN(Store* const store, Open(target));
  const bool shared = target.MatchesOn(kTenantIdentity);
  return InTarget(target, store->Scan(call_, target, [&](const Sighting& item) {
    if (!shared || ValuesOf(item.matched, kTenantIdentity).contains(tenant_)) {
      Identifiers ids = item.matched;
      ids.erase(kTenantIdentity);
      if (const char* mark = NamelessMark(ids, target)) {
        ids[kNamelessIdentity] = {mark};
      }
      visit(std::move(ids));
    }
    return absl::OkStatus();
  }));
}

absl::Status TenantStores::Read(const Target& target, Identifiers ids,
                                ItemVisitor visit) {
  if (ids.empty()) return absl::OkStatus();
  KS_ASSIGN_OR_RETURN(Store* const store, Open(target));
  ids[kTenantIdentity] = {tenant_};
  return InTarget(target, store->Read(call_, target, {.ids = &ids}, visit));
}

absl::Status TenantStores::Count(v1::Offboarding& view) {
  for (const Target* target : Targets()) {
    v1::Task& task = *view.add_targets();
    task.set_target(target->name);
    task.set_store(target->store);
    task.set_action(std::string(ActionWord(target->action)));
    KS_RETURN_IF_ERROR(Scan(*target, [&](const Identifiers&) {
      task.set_found(task.found() + 1);
    }));
  }
  return absl::OkStatus();
}

}  // namespace keyshred::shredder::tenants
