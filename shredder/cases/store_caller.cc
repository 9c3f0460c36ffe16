#include "shredder/cases/store_caller.h"

#include "absl/time/clock.h"
#include "base/metrics.h"
#include "base/status.h"
#include "keystore/subject_keys.h"
#include "shredder/cases/held_links.h"
#include "shredder/cases/recall.h"
#include "shredder/cases/records.h"
#include "shredder/cases/store_call.h"
#include "shredder/stores/links.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder {
namespace {

// A delete that is cut off here goes on in the next attempt.
constexpr absl::Duration kLongestStoreCall = absl::Minutes(30);
constexpr int kFailuresToOpenBreaker = 3;
constexpr absl::Duration kBreakerRest = absl::Seconds(5);

absl::StatusOr<std::vector<Outcomes>> CallStore(const Call& call, Store& store,
                                                Op op,
                                                absl::Span<const Work> work) {
  if (op == Op::kErase) return store.EraseTogether(call, work);
  if (op == Op::kPreview) return store.Preview(call, work);
  std::vector<Outcomes> all(1);
  const Work& one = work[0];
  KS_ASSIGN_OR_RETURN(all[0], op == Op::kFind
                                  ? store.Find(call, *one.target, one.tasks)
                                  : store.Verify(call, *one.target, one.tasks));
  return all;
}

void CountStoreCall(const StoreErrand& errand, const absl::Status& status) {
  // Most stores give their order without being asked, so that proves nothing.
  if (errand.op == Op::kResolve || (errand.op == Op::kOrder && status.ok()))
    return;
  metrics::Count("store_calls_total",
                 {{"store", errand.store},
                  {"code", absl::StatusCodeToString(status.code())}});
  if (errand.op != Op::kErase) return;
  uint64_t erased = 0;
  for (const auto& [target, clients] : errand.clients) {
    for (const StoreErrand::Client& client : clients) {
      erased += client.reply.outcome.deleted + client.reply.outcome.changed;
    }
  }
  metrics::Count("erased_items_total", {{"store", errand.store}},
                 static_cast<double>(erased));
}

}  // namespace

absl::StatusOr<Store*> StoreCaller::Open(const Catalog& catalog,
                                         const std::string& name) {
  if (const Breaker& breaker = breakers_[name];
      vault_.clock().Now() < breaker.open_until) {
    return breaker.last;
  }
  std::unique_ptr<Store>& store = stores_[{&catalog, name}];
  if (!store) {
    const auto location = locations_.find(name);
    KS_ASSIGN_OR_RETURN(
        store, OpenStore(catalog, *catalog.FindStore(name),
                         location == locations_.end() ? "" : location->second));
  }
  return store.get();
}

absl::Status StoreCaller::Noted(const std::string& store, absl::Status status) {
  Breaker& breaker = breakers_[store];
  if (!IsRetryable(status)) {
    breaker = {};
  } else if (++breaker.failures >= kFailuresToOpenBreaker) {
    breaker.last = status;
    breaker.open_until = vault_.clock().Now() + kBreakerRest;
  }
  return status;
}

absl::Status StoreCaller::Resolve(const Call& call, StoreErrand& errand) {
  const Catalog& catalog = *errand.catalog;
  const auto open = [&](const std::string& name) {
    return Open(catalog, name);
  };
  std::map<std::string, Identifiers> by_tenant;
  std::vector<StoreErrand::Client>& clients = errand.clients[nullptr];
  for (const StoreErrand::Client& client : clients) {
    Merge(*client.ids, by_tenant[TenantOf(client.task)]);
  }
  for (const auto& [tenant, asked] : by_tenant) {
    for (const auto& [identity, values] : asked) {
      if (identity == kTenantIdentity) continue;
      KS_ASSIGN_OR_RETURN(
          const auto owners,
          FindSubjects(call, catalog, open, tenant, identity, values));
      for (StoreErrand::Client& client : clients) {
        if (TenantOf(client.task) != tenant) continue;
        for (const std::string& value : ValuesOf(*client.ids, identity)) {
          const auto found = owners.find(value);
          if (found == owners.end()) continue;
          Merge(found->second, client.reply.outcome.yields);
        }
      }
    }
  }
  return absl::OkStatus();
}

absl::Status StoreCaller::Withhold(StoreErrand& errand) {
  return vault_.Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(const bool paused, AreErasuresPaused(reader));
    for (auto& [target, clients] : errand.clients) {
      reader.Prefetch([&all = clients] {
        std::vector<std::string> keys;
        keys.reserve(all.size());
        for (const StoreErrand::Client& client : all) {
          keys.push_back(keystore::SubjectRecordKey(client.subject));
        }
        return keys;
      });
      for (StoreErrand::Client& client : clients) {
        KS_ASSIGN_OR_RETURN(const stored::Subject subject,
                            keystore::LoadSubject(reader, client.subject));
        client.reply.withheld =
            paused ||
            keystore::IsRestricted(subject.restrictions(),
                                   stored::Restriction::HOLD,
                                   target->category) ||
            client.generation.value_or(subject.generation()) !=
                subject.generation();
      }
    }
    return absl::OkStatus();
  });
}

absl::Status StoreCaller::Visit(const Call& call, Store& store,
                                StoreErrand& errand) {
  const Catalog& catalog = *errand.catalog;
  const auto open = [&](const std::string& name) {
    return Open(catalog, name);
  };
  std::vector<std::vector<Task>> tasks;
  std::vector<Work> work;
  std::vector<Reply*> replies;
  for (auto& entry : errand.clients) {
    const Target* const target = entry.first;
    std::vector<Task>& batch = tasks.emplace_back();
    for (StoreErrand::Client& client : entry.second) {
      if (client.reply.withheld) continue;
      batch.push_back(std::move(client.task));
      replies.push_back(&client.reply);
    }
    if (batch.empty()) continue;
    KS_RETURN_IF_ERROR(
        MarkShared(call, catalog, open, *target, absl::MakeSpan(batch)));
    KS_RETURN_IF_ERROR(vault_.Read([&](keystore::Reader& reader) {
      HeldLinks held(reader);
      auto task = batch.begin();
      for (const StoreErrand::Client& client : entry.second) {
        if (client.reply.withheld) continue;
        KS_RETURN_IF_ERROR(held.Mark(client.subject, *target, *task++));
      }
      return absl::OkStatus();
    }));
    work.push_back({target, batch});
  }
  if (work.empty()) return absl::OkStatus();
  auto outcomes = CallStore(call, store, errand.op, work);
  KS_RETURN_IF_ERROR(Noted(errand.store, outcomes.status()));
  size_t next = 0;
  for (size_t i = 0; i < work.size(); ++i) {
    if (i >= outcomes->size() ||
        (*outcomes)[i].size() != work[i].tasks.size()) {
      return absl::InternalError("the adapter did not answer for each task");
    }
    for (Outcome& outcome : (*outcomes)[i]) {
      replies[next++]->outcome = std::move(outcome);
    }
  }
  for (auto& [target, clients] : errand.clients) {
    KS_RETURN_IF_ERROR(
        RecallLinks(vault_, call, catalog, open, *target, clients));
  }
  return absl::OkStatus();
}

absl::Status StoreCaller::Perform(StoreErrand& errand) {
  Call call = MakeStoreCall(vault_, cancelled_);
  call.deadline = absl::Now() + kLongestStoreCall;
  KS_RETURN_IF_ERROR(call.Continue());
  if (errand.op == Op::kResolve) return Resolve(call, errand);
  KS_ASSIGN_OR_RETURN(Store* const store, Open(*errand.catalog, errand.store));
  if (errand.op == Op::kOrder) {
    const auto live = store->Order(call);
    // Success proves nothing: most stores answer without being asked.
    if (!live.ok()) return Noted(errand.store, live.status());
    const auto turns = std::make_shared<Turns>(TurnsOf(*errand.catalog, *live));
    for (auto& [target, clients] : errand.clients) {
      for (StoreErrand::Client& client : clients) client.reply.turns = turns;
    }
    return absl::OkStatus();
  }
  if (errand.op != Op::kErase) return Visit(call, *store, errand);
  std::vector<keystore::SubjectId> subjects;
  for (const auto& [target, clients] : errand.clients) {
    for (const auto& client : clients) subjects.push_back(client.subject);
  }
  const DeletionGate::Pass pass(gate_, std::move(subjects));
  KS_RETURN_IF_ERROR(Withhold(errand));
  return Visit(call, *store, errand);
}

void StoreCaller::Run(StoreErrand& errand) {
  const absl::Status status = Perform(errand);
  CountStoreCall(errand, status);
  if (status.ok()) return;
  for (auto& [target, clients] : errand.clients) {
    for (StoreErrand::Client& client : clients) {
      client.reply.call_failed = true;
      client.reply.outcome = {.status = status};
    }
  }
}

}  // namespace keyshred::shredder
