// The signed copy of the erasure log. docs/manifest-format.md describes it.

#ifndef KEYSHRED_SHREDDER_RESTORES_MANIFEST_H_
#define KEYSHRED_SHREDDER_RESTORES_MANIFEST_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/byte_stream.h"
#include "base/ids.h"
#include "keyshred/stored/cases.pb.h"
#include "keystore/tenants.h"
#include "keystore/vault.h"

namespace keyshred::shredder {

// Which backup a manifest is for.
struct BackupMoment {
  absl::Time taken;
  std::optional<KeyId> backup;
};

struct ManifestLine {
  stored::Erasure erasure;
  Ref tenant;
  // Categories whose keys a hold or a retention rule still kept.
  std::vector<std::string> kept;
};

struct Manifest {
  std::string origin;
  BackupMoment moment;
  uint64_t size = 0;
  Digest hash;
  std::vector<ManifestLine> lines;
};

absl::Status ExportManifest(keystore::Vault& vault, absl::string_view actor,
                            const BackupMoment& moment, const ByteSink& out);

// Reason::kTampered unless all of it is as the key's owner signed it. The lines
// are not kept if the origin is `known_origin`, whose log has them already.
absl::StatusOr<Manifest> ReadManifest(const ByteSource& in,
                                      absl::string_view verifier_key,
                                      absl::string_view known_origin);

// The line's tenant is in this vault, and so is the key that made its refs.
absl::StatusOr<bool> IsTenantKnown(keystore::Reader& reader,
                                   const ManifestLine& line);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_RESTORES_MANIFEST_H_
