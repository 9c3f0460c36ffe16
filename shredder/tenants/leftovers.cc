#include "shredder/tenants/leftovers.h"

#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/cases/holds.h"
#include "shredder/cases/open_cases.h"
#include "shredder/cases/records.h"
#include "shredder/cases/replay.h"
#include "shredder/cases/secrets.h"
#include "shredder/cases/store_call.h"
#include "shredder/stores/nameless.h"
#include "shredder/tables.h"

namespace keyshred::shredder::tenants {
namespace {

constexpr size_t kLeftoversPerRead = 1000;

bool HasOpenCase(const stored::Subject& subject) {
  return HasRestriction(subject, stored::Restriction::ERASURE);
}

// "users/a/b/c" is seen as a's and as a/b's. After a's case, it is gone.
bool MayBeMisread(const Target& target, const Identifiers& ids) {
  return target.pattern && absl::c_any_of(ids, [](const auto& entry) {
           return entry.second.begin()->find_first_of("/:") !=
                  std::string::npos;
         });
}

// It is filed under a subject if it names one, so that the holds apply.
Leftover LeftoverOf(const Catalog& catalog, const Identifiers& ids) {
  const auto lead = absl::c_max_element(ids, [&](const auto& a, const auto& b) {
    return std::pair(catalog.IsKind(a.first), a.first != kNamelessIdentity) <
           std::pair(catalog.IsKind(b.first), b.first != kNamelessIdentity);
  });
  return {lead->first, *lead->second.begin(), ids};
}

class LeftoverFinder {
 public:
  LeftoverFinder(const Job& job, const Catalog& catalog)
      : job_(job), account_(job.account), catalog_(catalog) {}

  absl::StatusOr<Leftovers> Run(bool deep) {
    keystore::Vault& vault = job_.coordinator.vault();
    TenantStores stores(catalog_, account_.name,
                        MakeStoreCall(vault, job_.cancelled), job_.stores);
    for (const Target* target : stores.Targets()) {
      result_.emptied.insert(target->name);
      KS_RETURN_IF_ERROR(stores.Scan(*target, [&](Identifiers ids) {
        result_.emptied.erase(target->name);
        See(*target, std::move(ids), deep);
      }));
    }
    KS_RETURN_IF_ERROR(vault.Read(
        [&](keystore::Reader& reader) { return AddKnownToVault(reader); }));
    std::vector<Leftover> seen;
    for (const auto& [kind, ids] : std::exchange(subjects_, {})) {
      for (const std::string& id : ids) seen.push_back({kind, id});
    }
    KS_RETURN_IF_ERROR(Sift(std::exchange(seen, {})));
    // These go alone: what hangs on them is theirs, and retained with them.
    const Identifiers nameless = {{kNamelessIdentity, {kWhollyNameless}}};
    if (others_.erase(nameless) > 0 && result_.wanted.empty()) {
      KS_RETURN_IF_ERROR(Sift({LeftoverOf(catalog_, nameless)}));
    }
    if (result_.wanted.empty() && !others_.empty()) {
      KS_RETURN_IF_ERROR(vault.Read([&](keystore::Reader& reader) {
        return ChooseOthers(reader, seen);
      }));
      KS_RETURN_IF_ERROR(Sift(std::move(seen)));
    }
    return std::move(result_);
  }

 private:
  void See(const Target& target, Identifiers ids, bool deep) {
    // No case can reach it, so the tenant's case must say that it stays.
    if (!ids.contains(kNamelessIdentity) && !FillsAMatch(ids, target) &&
        target.action != Action::kUnlink) {
      ++result_.nameless[target.name];
    }
    if (ids.empty()) return;
    if (!deep && MayBeMisread(target, ids)) return;
    Identifiers named = ids;
    std::erase_if(named, [&](const auto& entry) {
      return !catalog_.IsKind(entry.first);
    });
    Merge(named, subjects_);
    if (!deep) return;
    if (named.empty() || !FillsAMatch(named, target)) {
      others_.insert(std::move(ids));
    } else if (target.action != Action::kUnlink &&
               (named.size() > 1 || named.begin()->second.size() > 1)) {
      others_.insert(std::move(named));
    }
  }

  // Those under a hold, or with a case of their own, may have no item left.
  absl::Status AddKnownToVault(keystore::Reader& reader) {
    KS_RETURN_IF_ERROR(ScanStandingHolds(
        reader, [&](const stored::Hold& hold) -> absl::StatusOr<bool> {
          if (hold.tenant() != ValueOf(account_.tenant.id)) return true;
          KS_ASSIGN_OR_RETURN(const v1::Hold view, ViewHold(reader, hold));
          subjects_[view.kind()].insert(view.subject());
          return true;
        }));
    return ScanOpenCases(reader, account_.tenant.id, HasOpenCase,
                         [&](const stored::Case& one, const Identifiers& ids) {
                           for (const auto& id : ValuesOf(ids, one.kind())) {
                             subjects_[one.kind()].insert(id);
                           }
                         });
  }

  absl::Status ChooseOthers(keystore::Reader& reader,
                            std::vector<Leftover>& chosen) {
    const keystore::Tenant& tenant = account_.tenant;
    KS_ASSIGN_OR_RETURN(const auto covered,
                        RefsOfSubjects(reader, tenant, HasOpenCase));
    KS_ASSIGN_OR_RETURN(const auto held,
                        RefsOfSubjects(reader, tenant, [](const auto& subject) {
                          return HasRestriction(subject,
                                                stored::Restriction::HOLD);
                        }));
    for (const Identifiers& ids : others_) {
      Leftover leftover = LeftoverOf(catalog_, ids);
      const auto& spared = catalog_.IsKind(leftover.kind) ? held : covered;
      bool spare = false;
      for (const auto& [identity, values] : ids) {
        if (identity == kNamelessIdentity) continue;
        for (const std::string& value : values) {
          spare |= spared.contains(tenant.RefOf(identity, value));
        }
      }
      if (!spare) chosen.push_back(std::move(leftover));
    }
    return absl::OkStatus();
  }

  enum class Need { kNothing, kCase, kLook };

  absl::StatusOr<Need> NeedOf(keystore::Reader& reader, const Leftover& one) {
    KS_ASSIGN_OR_RETURN(
        const auto cases,
        CasesFiledUnder(reader, account_.tenant.Subject(one.kind, one.id)));
    Need need = Need::kCase;
    for (const stored::Case& earlier : cases) {
      if (!IsWholeScope(earlier.scope())) continue;
      if (earlier.accepted() >= started_ && earlier.verified() != 0) {
        need = Need::kLook;
      }
      stored::Tally none;
      KS_ASSIGN_OR_RETURN(
          const bool is_part,
          reader.Get(PartKey(account_.record.case_id(), earlier.id()), none));
      if (!is_part || !HasWorkLeft(earlier)) continue;
      KS_ASSIGN_OR_RETURN(CaseSecrets secrets, OpenSecrets(reader, earlier));
      if (!Merge(one.more, secrets.ids)) return Need::kNothing;
    }
    return need;
  }

  // What a closed case anonymized or kept is seen again, and needs nothing.
  absl::Status Sift(std::vector<Leftover> seen) {
    for (size_t next = 0; next < seen.size();) {
      std::vector<Leftover> doubtful;
      KS_RETURN_IF_ERROR(
          job_.coordinator.vault().Read([&](keystore::Reader& reader) {
            KS_ASSIGN_OR_RETURN(const auto erasure, CaseOf(reader, account_));
            started_ = erasure.started();
            const size_t end = std::min(seen.size(), next + kLeftoversPerRead);
            for (; next < end; ++next) {
              KS_ASSIGN_OR_RETURN(const Need need, NeedOf(reader, seen[next]));
              if (need == Need::kNothing) continue;
              (need == Need::kCase ? result_.wanted : doubtful)
                  .push_back(std::move(seen[next]));
            }
            return absl::OkStatus();
          }));
      if (!doubtful.empty()) KS_RETURN_IF_ERROR(Look(std::move(doubtful)));
    }
    return absl::OkStatus();
  }

  absl::Status Look(std::vector<Leftover> doubtful) {
    std::vector<ReplaySubject> subjects;
    subjects.reserve(doubtful.size());
    for (const Leftover& one : doubtful) {
      subjects.push_back({account_.tenant.Subject(one.kind, one.id),
                          IdentifiersOf(one, account_.name)});
    }
    KS_ASSIGN_OR_RETURN(const auto results,
                        Replay(job_.coordinator, catalog_, subjects,
                               {.dry_run = true, .cancelled = job_.cancelled}));
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].state != v1::Case::VERIFIED ||
          absl::c_any_of(results[i].tasks, [](const v1::Task& task) {
            return task.erased() > 0 && task.action() != "recompute";
          })) {
        result_.wanted.push_back(std::move(doubtful[i]));
      }
    }
    return absl::OkStatus();
  }

  const Job& job_;
  const Account& account_;
  const Catalog& catalog_;
  int64_t started_ = 0;
  Identifiers subjects_;
  std::set<Identifiers> others_;
  Leftovers result_;
};

}  // namespace

Identifiers IdentifiersOf(const Leftover& leftover, const std::string& tenant) {
  Identifiers ids = leftover.more;
  ids[leftover.kind].insert(leftover.id);
  ids[kTenantIdentity] = {tenant};
  return ids;
}

std::string PartKey(absl::string_view tenant_case, absl::string_view part) {
  return absl::StrCat(table::kTenantCaseParts, tenant_case, part);
}

absl::StatusOr<Leftovers> FindLeftovers(const Job& job, const Catalog& catalog,
                                        bool deep) {
  return LeftoverFinder(job, catalog).Run(deep);
}

}  // namespace keyshred::shredder::tenants
