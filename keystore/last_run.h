// What one run of the server leaves for the next about its leases.

#ifndef KEYSHRED_KEYSTORE_LAST_RUN_H_
#define KEYSHRED_KEYSTORE_LAST_RUN_H_

#include "keystore/transaction.h"

namespace keyshred::keystore {

// How long leases from earlier runs may still last. `reserved` is custody's
// highest epoch, and `configured` the lease that the settings give now. A run
// that did not stop cleanly may grant more for `overlap`.
absl::StatusOr<absl::Duration> InheritedLeases(Reader& reader, Epoch reserved,
                                               absl::Duration configured,
                                               absl::Duration overlap = {});

// Before any lease is granted.
absl::Status RecordStart(Writer& writer, absl::Duration lease,
                         absl::Duration inherited);

// No lease lasts longer than `left` from now.
absl::Status RecordStop(Writer& writer, absl::Duration left);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_LAST_RUN_H_
