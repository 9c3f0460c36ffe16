// The `redis` store: keys, members and hashes, on one server or a cluster.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/stores/name_survey.h"
#include "shredder/stores/redis/redis_items.h"
#include "shredder/stores/redis/redis_nodes.h"
#include "shredder/stores/tally.h"

namespace keyshred::shredder {
namespace {

// One call's search for its tasks' items. It scans a node once, however many
// tasks there are.
class RedisSearch {
 public:
  RedisSearch(const Call& call, const Catalog& catalog, RedisTarget target,
              Tasks tasks)
      : call_(call),
        target_(std::move(target)),
        pattern_(target_.target->pattern),
        claims_(call, catalog, *target_.target, tasks) {
    if (pattern_) places_ = PlacesOf(*pattern_, tasks);
  }

  absl::Status Count(RedisConnection& node, Outcomes& outcomes) const {
    SeenItems seen;
    return List(node, [&](std::vector<RedisItem>& page) {
      for (const RedisItem& item : page) {
        const std::vector<Claim> claims = ClaimsTo(item);
        if (claims.empty() || !seen.Add(item)) continue;
        for (const Claim& claim : claims) claims_.Count(claim, outcomes);
      }
      return absl::OkStatus();
    });
  }

  absl::Status Remove(RedisConnection& node, Outcomes& outcomes) const {
    return List(node, [&](std::vector<RedisItem>& page) -> absl::Status {
      std::vector<RedisItem> items;
      std::vector<Owners> owners;
      for (RedisItem& item : page) {
        Owners its = OwnersAmong(ClaimsTo(item), outcomes);
        if (its.empty()) continue;
        items.push_back(std::move(item));
        owners.push_back(std::move(its));
      }
      KS_ASSIGN_OR_RETURN(const auto replies,
                          RemoveRedisItems(call_, node, target_, items));
      for (size_t i = 0; i < items.size(); ++i) {
        const absl::Status status = replies[i].Status("a delete");
        if (!status.ok() || replies[i].number > 0) {
          NoteDeletion(owners[i], status, outcomes);
        }
      }
      return absl::OkStatus();
    });
  }

  absl::Status Read(RedisConnection& node, ItemVisitor visit) const {
    SeenItems seen;
    const Outcomes outcomes(1);
    return List(node, [&](std::vector<RedisItem>& page) {
      for (const RedisItem& item : page) {
        if (!OwnersAmong(ClaimsTo(item), outcomes).empty() && seen.Add(item)) {
          KS_RETURN_IF_ERROR(ReadRedisItem(call_, node, target_, item, visit));
        }
      }
      return absl::OkStatus();
    });
  }

 private:
  // SCAN may repeat an item. Deleting does not depend on this.
  struct SeenItems {
    bool Add(const RedisItem& item) {
      return hashes.insert(absl::HashOf(item.key, item.name)).second;
    }
    absl::flat_hash_set<size_t> hashes;
  };

  absl::Status List(RedisConnection& node, RedisPageVisitor visit) const {
    return ListRedisItems(call_, node, target_, pattern_ ? &places_ : nullptr,
                          visit);
  }

  std::vector<Claim> ClaimsTo(const RedisItem& item) const {
    if (!pattern_) {
      return claims_.OfFields(
          [&](const std::string& field) { return item.Field(field); });
    }
    // Reading a name costs far more than finding that it is in no place.
    const auto after = std::upper_bound(
        places_.begin(), places_.end(), item.name,
        [](const std::string& name, const Pattern::Place& place) {
          return name < place.text;
        });
    if (after == places_.begin() || !item.name.starts_with(after[-1].text)) {
      return {};
    }
    return claims_.OfName(*pattern_, item.name);
  }

  const Call& call_;
  const RedisTarget target_;
  const std::optional<Pattern>& pattern_;
  const Claims claims_;
  std::vector<Pattern::Place> places_;
};

class RedisStore final : public Store {
 public:
  static absl::StatusOr<std::unique_ptr<Store>> Open(
      const StoreContext& context) {
    auto store = std::make_unique<RedisStore>(context.catalog, context.spec);
    KS_ASSIGN_OR_RETURN(store->transport_,
                        Transport::Read(context.catalog, context.spec));
    KS_ASSIGN_OR_RETURN(store->address_, RedisAddress::Parse(context.endpoint));
    for (const Endpoint& replica : context.replicas) {
      KS_ASSIGN_OR_RETURN(store->replicas_.emplace_back(),
                          RedisAddress::Parse(replica));
      store->replicas_.back().database = store->address_.database;
    }
    if (!context.is_copy) {
      KS_ASSIGN_OR_RETURN(store->min_replicas_,
                          context.spec.settings.Count("min_replicas", 0));
    }
    return store;
  }

  RedisStore(const Catalog& catalog, const StoreSpec& spec)
      : catalog_(catalog), spec_(spec) {}

  absl::StatusOr<Outcomes> Find(const Call& call, const Target& target,
                                Tasks tasks) override {
    const RedisSearch search(call, catalog_, Shape(target), tasks);
    Outcomes outcomes(tasks.size());
    KS_RETURN_IF_ERROR(OnPrimaries(call, [&](const RedisPrimary& primary) {
      return search.Count(primary.connection, outcomes);
    }));
    return outcomes;
  }

  absl::StatusOr<Outcomes> Erase(const Call& call, const Target& target,
                                 Tasks tasks) override {
    KS_ASSIGN_OR_RETURN(Outcomes outcomes, Find(call, target, tasks));
    if (!ApplyCaps(tasks, outcomes)) return outcomes;
    const RedisSearch search(call, catalog_, Shape(target), tasks);
    KS_RETURN_IF_ERROR(OnPrimaries(call, [&](const RedisPrimary& primary) {
      return search.Remove(primary.connection, outcomes);
    }));
    return outcomes;
  }

  absl::StatusOr<Outcomes> Verify(const Call& call, const Target& target,
                                  Tasks tasks) override {
    KS_ASSIGN_OR_RETURN(Outcomes outcomes, Find(call, target, tasks));
    KS_ASSIGN_OR_RETURN(const std::string lag, AwaitReplicas(call));
    const RedisSearch search(call, catalog_, Shape(target), tasks);
    for (Outcome& outcome : outcomes) outcome.waiting = lag;
    for (size_t i = 0; i < replicas_.size() && lag.empty(); ++i) {
      RedisConnection node(transport_, replicas_[i]);
      Outcomes there(tasks.size());
      const std::string name = absl::StrCat("replica ", i + 1);
      KS_RETURN_IF_ERROR(Annotate(search.Count(node, there), name));
      for (size_t task = 0; task < tasks.size(); ++task) {
        if (there[task].due == 0) continue;
        outcomes[task].waiting = name + " still has the subject's data";
      }
    }
    return outcomes;
  }

  absl::Status Scan(const Call& call, const Target& target,
                    SightingVisitor visit) override {
    const auto sight = [&](const RedisItem& item) {
      if (target.pattern) return SightName(*target.pattern, item.name, visit);
      Sighting sighting;
      SightFields(
          catalog_, target,
          [&](const std::string& field) { return item.Field(field); },
          sighting);
      return visit(sighting);
    };
    return OnPrimaries(call, [&](const RedisPrimary& primary) {
      return ListRedisItems(call, primary.connection, Shape(target), nullptr,
                            [&](std::vector<RedisItem>& page) {
                              for (const RedisItem& item : page) {
                                KS_RETURN_IF_ERROR(sight(item));
                              }
                              return absl::OkStatus();
                            });
    });
  }

  absl::Status Read(const Call& call, const Target& target, const Task& task,
                    ItemVisitor visit) override {
    const RedisSearch search(call, catalog_, Shape(target), {&task, 1});
    return OnPrimaries(call, [&](const RedisPrimary& primary) {
      return search.Read(primary.connection, visit);
    });
  }

  absl::StatusOr<std::string> Discover(const Call& call,
                                       absl::string_view) override {
    KS_ASSIGN_OR_RETURN(const NameSurvey survey, Survey(call, {}));
    return survey.Draft(spec_);
  }

  absl::StatusOr<std::vector<Finding>> Check(const Call& call) override {
    std::vector<Finding> findings;
    CheckTls(spec_, address_.url, findings);
    std::vector<RedisTarget> targets;
    for (const Target* target : TargetsOf(catalog_, spec_)) {
      targets.push_back(Shape(*target));
    }
    KS_ASSIGN_OR_RETURN(const NameSurvey survey, Survey(call, targets));
    survey.ReportUncovered(spec_, findings);
    for (const RedisTarget& target : targets) {
      const absl::Status status = OnPrimaries(call, [&](const auto& primary) {
        return Probe(call, primary.connection, target);
      });
      if (IsRetryable(status)) return status;
      if (!status.ok()) {
        findings.push_back(FailureFinding(target.target->settings, status));
      }
    }
    KS_ASSIGN_OR_RETURN(const std::string lag, AwaitReplicas(call));
    if (!lag.empty()) {
      findings.push_back({Finding::kWarning, spec_.settings.where, "replica",
                          "cases would wait: " + lag});
    }
    return findings;
  }

 private:
  // The catalog was validated.
  RedisTarget Shape(const Target& target) const {
    return *RedisTarget::Of(catalog_, target);
  }

  absl::Status OnPrimaries(
      const Call& call,
      absl::FunctionRef<absl::Status(const RedisPrimary&)> visit) const {
    return ForEachPrimary(call, transport_, address_, visit);
  }

  absl::StatusOr<std::string> AwaitReplicas(const Call& call) const {
    std::string lag;
    KS_RETURN_IF_ERROR(
        OnPrimaries(call, [&](const RedisPrimary& primary) -> absl::Status {
          if (!lag.empty()) return absl::OkStatus();
          KS_ASSIGN_OR_RETURN(lag,
                              AwaitRedisReplicas(call, primary, min_replicas_));
          return absl::OkStatus();
        }));
    return lag;
  }

  // Of the keys that none of `targets` covers.
  absl::StatusOr<NameSurvey> Survey(
      const Call& call, const std::vector<RedisTarget>& targets) const {
    NameSurvey survey(':');
    const auto add = [&](std::vector<RedisItem>& page) {
      for (const RedisItem& item : page) {
        if (std::none_of(targets.begin(), targets.end(), [&](const auto& one) {
              return one.Covers(item.key);
            })) {
          survey.Add(item.key);
        }
      }
      return absl::OkStatus();
    };
    KS_RETURN_IF_ERROR(OnPrimaries(call, [&](const RedisPrimary& primary) {
      return ListRedisKeys(call, primary.connection, "", add);
    }));
    return survey;
  }

  // Lists the target, and has Redis judge the right to delete its first item.
  static absl::Status Probe(const Call& call, RedisConnection& node,
                            const RedisTarget& target) {
    bool probed = false;
    return ListRedisItems(
        call, node, target, nullptr, [&](std::vector<RedisItem>& page) {
          if (probed || !target.Covers(page[0].key)) return absl::OkStatus();
          probed = true;
          return CheckRightToRemove(call, node, target, page[0]);
        });
  }

  const Catalog& catalog_;
  const StoreSpec& spec_;
  Transport transport_;
  RedisAddress address_;
  std::vector<RedisAddress> replicas_;
  int64_t min_replicas_ = 0;
};

absl::Status ValidateRedis(const Catalog& catalog, const StoreSpec& spec) {
  KS_RETURN_IF_ERROR(Transport::Read(catalog, spec).status());
  KS_RETURN_IF_ERROR(spec.settings.Count("min_replicas", 0).status());
  for (const Target* target : TargetsOf(catalog, spec)) {
    KS_RETURN_IF_ERROR(RedisTarget::Of(catalog, *target).status());
  }
  return absl::OkStatus();
}

}  // namespace

StoreKind RedisKind() {
  return {.name = "redis",
          .schemes = {"redis", "rediss"},
          .store_keys = Transport::Keys({"replicas", "min_replicas"}),
          .target_keys = {"pattern", "members_of", "hashes", "match"},
          .validate = ValidateRedis,
          .open = RedisStore::Open};
}

}  // namespace keyshred::shredder
