#include "shredder/cases/accept.h"

#include <map>

#include "absl/algorithm/container.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "keystore/subjects.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/prefetch.h"
#include "shredder/cases/records.h"
#include "shredder/cases/request.h"
#include "shredder/cases/secrets.h"

namespace keyshred::shredder {
namespace {

bool IsSameScope(const v1::ErasureScope& a, const v1::ErasureScope& b) {
  return absl::c_equal(a.categories(), b.categories()) &&
         absl::c_equal(a.targets(), b.targets());
}

// Accepts the subjects of one request, within one transaction.
class Acceptor {
 public:
  Acceptor(keystore::Writer& writer, absl::string_view actor,
           const Catalog& catalog, const v1::EraseRequest& request,
           const v1::ErasureScope& scope)
      : writer_(writer),
        actor_(actor),
        catalog_(catalog),
        request_(request),
        scope_(scope) {
    if (request.has_not_before() &&
        TimeOf(request.not_before()) > writer.now()) {
      not_before_ = absl::ToUnixMicros(TimeOf(request.not_before()));
    }
  }

  absl::StatusOr<std::vector<stored::Case>> AcceptAll(
      const std::vector<Named>& subjects) {
    for (const Named& named : subjects) {
      KS_RETURN_IF_ERROR(TenantNamed(named).status());
    }
    PrefetchSubjects(writer_, [&] {
      std::vector<keystore::SubjectId> ids;
      ids.reserve(subjects.size());
      for (const Named& named : subjects) {
        ids.push_back(tenants_.at(named.tenant).Subject(named.kind, named.id));
      }
      return ids;
    });
    std::vector<stored::Case> cases;
    for (const Named& named : subjects) {
      KS_ASSIGN_OR_RETURN(cases.emplace_back(), Accept(named));
    }
    return cases;
  }

 private:
  absl::StatusOr<stored::Case> Accept(const Named& named) {
    KS_ASSIGN_OR_RETURN(const keystore::Tenant* tenant, TenantNamed(named));
    const keystore::SubjectId subject = tenant->Subject(named.kind, named.id);
    KS_ASSIGN_OR_RETURN(auto cases, CasesFiledUnder(writer_, subject));
    bool erased_before = false;
    for (auto earlier = cases.rbegin(); earlier != cases.rend(); ++earlier) {
      if (earlier->state() == v1::Case::CANCELLED) continue;
      erased_before |= earlier->started() != 0;
      if (!IsSameScope(earlier->scope(), scope_) ||
          (named.unresolved && earlier->wanted_kind() != named.wanted_kind)) {
        continue;
      }
      KS_ASSIGN_OR_RETURN(const bool repeats,
                          Repeats(*tenant, named, *earlier));
      if (!repeats) break;
      if (HasWorkLeft(*earlier)) KS_RETURN_IF_ERROR(Amend(named, *earlier));
      return *earlier;
    }
    return Open(*tenant, named, erased_before);
  }

  absl::StatusOr<const keystore::Tenant*> TenantNamed(const Named& named) {
    auto known = tenants_.find(named.tenant);
    if (known == tenants_.end()) {
      KS_ASSIGN_OR_RETURN(auto tenant,
                          keystore::EnsureTenant(writer_, named.tenant));
      known = tenants_.emplace(named.tenant, std::move(tenant)).first;
    }
    return &known->second;
  }

  // Whether `earlier` answers the request, or can be made to.
  absl::StatusOr<bool> Repeats(const keystore::Tenant& tenant,
                               const Named& named,
                               const stored::Case& earlier) {
    if (earlier.state() != v1::Case::VERIFIED) return true;
    // An e-mail address may have a new owner, and a new catalog new targets.
    if (request_.again() || named.unresolved ||
        earlier.catalog_version() != catalog_.version) {
      return false;
    }
    KS_ASSIGN_OR_RETURN(const auto subject,
                        keystore::LoadSubject(writer_, SubjectOf(earlier)));
    if (subject.generation() != earlier.generation()) return false;
    // A target has no tombstone, so its data comes back by right.
    if (!scope_.targets().empty()) return false;
    return HasWorkLeft(earlier) ? true : HasErasedAll(tenant, named, earlier);
  }

  absl::StatusOr<bool> HasErasedAll(const keystore::Tenant& tenant,
                                    const Named& named,
                                    const stored::Case& earlier) {
    std::set<std::string> missing;
    for (const auto& [identity, values] : named.ids) {
      if (identity == kTenantIdentity || identity == named.kind) continue;
      for (const std::string& value : values) {
        missing.insert(tenant.RefOf(identity, value).ToBytes());
      }
    }
    if (missing.empty()) return true;
    KS_ASSIGN_OR_RETURN(const auto lines,
                        ErasuresOf(writer_, SubjectOf(earlier)));
    for (const stored::Erasure& line : lines) {
      if (line.case_id() != earlier.id()) continue;
      for (const stored::Erasure::Linked& linked : line.linked()) {
        for (const std::string& ref : linked.refs()) missing.erase(ref);
      }
    }
    return missing.empty();
  }

  absl::Status Amend(const Named& named, stored::Case& record) {
    KS_ASSIGN_OR_RETURN(bool amended,
                        AddIdentifiers(writer_, named.ids, record));
    if (record.started() == 0 && not_before_ < record.not_before()) {
      record.set_not_before(not_before_);
      amended = true;
    }
    if (record.started() == 0 && request_.allow_unknown() &&
        !record.allow_unknown()) {
      record.set_allow_unknown(true);
      amended = true;
    }
    // Whoever repeats a blocked request has probably removed the obstacle.
    if (!amended && record.state() != v1::Case::BLOCKED) {
      return absl::OkStatus();
    }
    MakeDue(writer_.now(), record);
    if (amended) {
      KS_RETURN_IF_ERROR(
          RecordRequest(writer_, "case.amended", actor_, record));
    }
    return SaveCase(writer_, record);
  }

  absl::StatusOr<stored::Case> Open(const keystore::Tenant& tenant,
                                    const Named& named, bool erased_before) {
    const keystore::SubjectId subject = tenant.Subject(named.kind, named.id);
    const absl::Time now = writer_.now();
    stored::Case record;
    record.set_id(NewOrderedId(now));
    record.set_tenant(ValueOf(tenant.id));
    record.set_tenant_ref(tenant.ref.ToBytes());
    record.set_kind(named.kind);
    record.set_subject(subject.ref.ToBytes());
    record.set_unresolved(named.unresolved);
    record.set_wanted_kind(named.wanted_kind);
    record.set_subject_commitment(CommitToSubject(SaltOf(tenant, record.id()),
                                                  named.tenant, named.kind,
                                                  named.id)
                                      .ToBytes());
    *record.mutable_scope() = scope_;
    record.set_catalog_version(catalog_.version);
    record.set_allow_unknown(request_.allow_unknown() || erased_before);
    record.set_accepted(absl::ToUnixMicros(now));
    record.set_not_before(not_before_);
    record.set_deadline(absl::ToUnixMicros(now + catalog_.policy.deadline));
    MakeDue(now, record);

    KS_ASSIGN_OR_RETURN(Identifiers ids, LoadKeptLinks(writer_, subject));
    Merge(named.ids, ids);
    record.set_slot(ValueOf(writer_.AddSlot(crypto::Key::Random())));
    KS_RETURN_IF_ERROR(SealSecrets(writer_, ids, {}, record));
    if (!named.unresolved) KS_RETURN_IF_ERROR(FreezeSubject(writer_, record));
    KS_RETURN_IF_ERROR(FileCaseUnder(writer_, subject, IdOf(record)));
    KS_RETURN_IF_ERROR(RecordRequest(writer_, "case.accepted", actor_, record));
    SaveCaseOver(writer_, {}, record);
    return record;
  }

  keystore::Writer& writer_;
  const absl::string_view actor_;
  const Catalog& catalog_;
  const v1::EraseRequest& request_;
  const v1::ErasureScope& scope_;
  int64_t not_before_ = 0;
  std::map<std::string, keystore::Tenant> tenants_;
};

}  // namespace

absl::StatusOr<std::vector<stored::Case>> AcceptErasures(
    Coordinator& coordinator, absl::string_view actor,
    const v1::EraseRequest& request) {
  const Catalog* catalog = nullptr;
  CheckedRequest checked;
  const auto check = [&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(catalog, coordinator.LatestCatalog(reader));
    KS_ASSIGN_OR_RETURN(checked, CheckRequest(*catalog, request));
    constexpr absl::Duration kLatestStart = absl::Hours(100 * 365 * 24);
    if (TimeOf(request.not_before()) > reader.now() + kLatestStart) {
      return absl::InvalidArgumentError("not_before is over 100 years away");
    }
    return request.allow_unknown()
               ? absl::OkStatus()
               : CheckScopeCategories(reader, *catalog, checked);
  };
  std::vector<stored::Case> cases;
  if (request.validate_only()) {
    KS_RETURN_IF_ERROR(coordinator.vault().Read(check));
    return cases;
  }
  KS_RETURN_IF_ERROR(coordinator.Change([&](keystore::Writer& writer) {
    KS_RETURN_IF_ERROR(check(writer));
    Acceptor acceptor(writer, actor, *catalog, request, checked.scope);
    KS_ASSIGN_OR_RETURN(cases, acceptor.AcceptAll(checked.subjects));
    return absl::OkStatus();
  }));
  return cases;
}

absl::StatusOr<std::vector<stored::Case>> AcceptNamed(
    keystore::Writer& writer, absl::string_view actor, const Catalog& catalog,
    const std::vector<Named>& subjects) {
  v1::EraseRequest request;
  request.set_allow_unknown(true);
  request.set_again(true);
  return Acceptor(writer, actor, catalog, request, request.scope())
      .AcceptAll(subjects);
}

}  // namespace keyshred::shredder
