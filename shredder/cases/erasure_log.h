// The ordered log of erasures that passed their point of no return, and of
// readmissions. Manifests and the feed are made from it. It holds only refs.

#ifndef KEYSHRED_SHREDDER_CASES_ERASURE_LOG_H_
#define KEYSHRED_SHREDDER_CASES_ERASURE_LOG_H_

#include <cstdint>
#include <string>
#include <vector>

#include "keyshred/stored/cases.pb.h"
#include "keystore/tenants.h"

namespace keyshred::shredder {

absl::Status LogErasure(keystore::Writer& writer, const stored::Erasure& line);

// `generation` is the new one.
absl::Status LogReadmission(keystore::Writer& writer,
                            const keystore::SubjectId& subject,
                            const std::string& kind, uint32_t generation);

// The number of the last line. The first is 1.
absl::StatusOr<uint64_t> ErasureLogSize(keystore::Reader& reader);

// Visits the lines after number `after`, while `visit` returns true.
absl::Status ScanErasureLog(keystore::Reader& reader, uint64_t after,
                            absl::FunctionRef<absl::StatusOr<bool>(
                                uint64_t number, const stored::Erasure&)>
                                visit);

// One subject's lines, oldest first.
absl::StatusOr<std::vector<stored::Erasure>> ErasuresOf(
    keystore::Reader& reader, const keystore::SubjectId& subject);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CASES_ERASURE_LOG_H_
