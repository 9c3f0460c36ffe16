#include "shredder/cases/open_cases.h"

#include <optional>

#include "absl/algorithm/container.h"
#include "base/status.h"
#include "keystore/whole_tenant.h"
#include "shredder/cases/records.h"
#include "shredder/cases/secrets.h"

namespace keyshred::shredder {

absl::Status ScanOpenCases(
    keystore::Reader& reader, TenantId tenant, SubjectFilter chosen,
    absl::FunctionRef<void(const stored::Case&, const Identifiers&)> visit) {
  std::optional<Ref> cursor;
  return keystore::ScanSubjects(
      reader, tenant, cursor,
      [&](const keystore::SubjectId& id,
          const stored::Subject& subject) -> absl::StatusOr<bool> {
        if (!chosen(subject)) return true;
        KS_ASSIGN_OR_RETURN(const auto cases, CasesFiledUnder(reader, id));
        for (const stored::Case& one : cases) {
          if (!HasWorkLeft(one) || SubjectOf(one) != id) continue;
          KS_ASSIGN_OR_RETURN(const auto secrets, OpenSecrets(reader, one));
          visit(one, secrets.ids);
        }
        return true;
      });
}

absl::StatusOr<std::set<Ref>> RefsOfSubjects(keystore::Reader& reader,
                                             const keystore::Tenant& tenant,
                                             SubjectFilter chosen) {
  std::set<Ref> refs;
  std::optional<Ref> cursor;
  KS_RETURN_IF_ERROR(keystore::ScanSubjects(
      reader, tenant.id, cursor,
      [&](const keystore::SubjectId& id, const stored::Subject& subject) {
        if (chosen(subject)) refs.insert(id.ref);
        return true;
      }));
  if (refs.empty()) return refs;
  KS_RETURN_IF_ERROR(ScanOpenCases(
      reader, tenant.id, chosen, [&](const auto&, const Identifiers& ids) {
        for (const auto& [identity, values] : ids) {
          for (const std::string& value : values) {
            refs.insert(tenant.RefOf(identity, value));
          }
        }
      }));
  return refs;
}

bool HasRestriction(const stored::Subject& subject,
                    stored::Restriction::Kind kind) {
  return absl::c_any_of(subject.restrictions(),
                        [&](const auto& one) { return one.kind() == kind; });
}

}  // namespace keyshred::shredder
