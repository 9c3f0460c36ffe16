// A tenant's subjects with cases under way, and what those cases have found.

#ifndef KEYSHRED_SHREDDER_CASES_OPEN_CASES_H_
#define KEYSHRED_SHREDDER_CASES_OPEN_CASES_H_

#include <set>

#include "absl/functional/function_ref.h"
#include "keyshred/stored/cases.pb.h"
#include "keyshred/stored/keys.pb.h"
#include "keystore/tenants.h"
#include "shredder/identity.h"

namespace keyshred::shredder {

using SubjectFilter = absl::FunctionRef<bool(const stored::Subject&)>;

// Visits the cases with work left of the subjects that `chosen` picks.
absl::Status ScanOpenCases(
    keystore::Reader& reader, TenantId tenant, SubjectFilter chosen,
    absl::FunctionRef<void(const stored::Case&, const Identifiers&)> visit);

// The refs of those subjects, and of all that their open cases have found.
absl::StatusOr<std::set<Ref>> RefsOfSubjects(keystore::Reader& reader,
                                             const keystore::Tenant& tenant,
                                             SubjectFilter chosen);

bool HasRestriction(const stored::Subject& subject,
                    stored::Restriction::Kind kind);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CASES_OPEN_CASES_H_
