// Everything that the catalog finds of one subject, for an access request.
// docs/access-requests.md describes the file.

#ifndef KEYSHRED_SHREDDER_EXPORTS_SUBJECT_H_
#define KEYSHRED_SHREDDER_EXPORTS_SUBJECT_H_

#include <atomic>

#include "absl/status/status.h"
#include "base/byte_stream.h"
#include "keyshred/v1/common.pb.h"

namespace keyshred::shredder {

class Coordinator;

struct ExportOptions {
  // May read a subject whose erasure was asked for.
  bool legal = false;
  // Opens the catalog's `encrypted` fields.
  bool decrypt = false;
  const std::atomic<bool>* cancelled = nullptr;
};

// Records the export before it reads a store. A store that fails ends it.
absl::Status ExportSubject(Coordinator& coordinator, absl::string_view actor,
                           const v1::Subject& subject,
                           const ExportOptions& options, const ByteSink& out);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_EXPORTS_SUBJECT_H_
