// Reading ahead for many cases, in a few round trips to distant storage. With
// any other storage these cost nothing. Errors are left for the reads that
// follow to report.

#ifndef KEYSHRED_SHREDDER_CASES_PREFETCH_H_
#define KEYSHRED_SHREDDER_CASES_PREFETCH_H_

#include <vector>

#include "shredder/cases/records.h"

namespace keyshred::shredder {

using CaseLister = absl::FunctionRef<std::vector<CaseId>()>;
using SubjectLister = absl::FunctionRef<std::vector<keystore::SubjectId>()>;

// Their records and dossiers.
void PrefetchSubjects(keystore::Reader& reader, SubjectLister list);

// The records alone.
void PrefetchCases(keystore::Reader& reader, CaseLister list);

// Also their slots, their subjects, and the owners of those subjects' keys.
void PrefetchCasesToRun(keystore::Reader& reader, CaseLister list);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CASES_PREFETCH_H_
