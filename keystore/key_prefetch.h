// Reading ahead for a batch of keys, in a few round trips to distant storage.

#ifndef KEYSHRED_KEYSTORE_KEY_PREFETCH_H_
#define KEYSHRED_KEYSTORE_KEY_PREFETCH_H_

#include "keystore/keyring.h"

namespace keyshred::keystore {

// Errors are left for the reads that follow to report.
void PrefetchKeys(Reader& reader, const KeyRequest& request);

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_KEY_PREFETCH_H_
