// One place that keeps custody: a file, or objects in a PKCS#11 token. It has
// four slots and knows nothing of what is in them.

#ifndef KEYSHRED_KEYSTORE_CUSTODY_MEDIUM_H_
#define KEYSHRED_KEYSTORE_CUSTODY_MEDIUM_H_

#include <array>
#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/file_system.h"

namespace keyshred::keystore {

// Two for the state, then two for the mark. One never written is empty.
using CustodySlots = std::array<std::string, 4>;
inline constexpr size_t kFirstStateSlot = 0;
inline constexpr size_t kFirstMarkSlot = 2;
inline constexpr size_t kMaxCustodySlotBytes = 2048;

// For one thread at a time.
class Medium {
 public:
  // Only kCreate makes a medium that is missing. It and kWrite keep other
  // writers out until Close, where the medium has locks.
  enum class Access { kRead, kWrite, kWriteUnlocked, kCreate };

  virtual ~Medium() = default;

  virtual std::string Kind() const = 0;
  // For messages. It holds no secret.
  virtual std::string Name() const = 0;

  // NOT_FOUND if the medium is missing, and ALREADY_EXISTS if something else is
  // in its place. Close follows, also after an error.
  virtual absl::StatusOr<CustodySlots> Open(Access access) = 0;
  virtual void Close() = 0;

  // Durable on return, and the slot's earlier bytes are gone. An interruption
  // may tear the slot, unless it already held `bytes`.
  virtual absl::Status Write(size_t slot, absl::string_view bytes) = 0;
};

std::unique_ptr<Medium> MakeFileMedium(FileSystem& files, std::string path);

bool IsPkcs11Uri(absl::string_view location);

// The location itself, or for a token the file with its PIN. Empty if none.
std::string FileOfCustody(const std::string& location);

// `uri` follows RFC 7512. `files` is for the file that holds the PIN.
absl::StatusOr<std::unique_ptr<Medium>> MakePkcs11Medium(
    FileSystem& files, const std::string& uri);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CUSTODY_MEDIUM_H_
