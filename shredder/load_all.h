// Reading a table that is known to be short.

#ifndef KEYSHRED_SHREDDER_LOAD_ALL_H_
#define KEYSHRED_SHREDDER_LOAD_ALL_H_

#include <vector>

#include "base/status.h"
#include "keystore/transaction.h"

namespace keyshred::shredder {

// The records whose keys start with `prefix`, in the order of their keys.
template <typename Record>
absl::StatusOr<std::vector<Record>> LoadAll(keystore::Reader& reader,
                                            absl::string_view prefix) {
  std::vector<Record> records;
  KS_RETURN_IF_ERROR(reader.Scan(
      prefix, "",
      [&](absl::string_view, absl::string_view value) -> absl::StatusOr<bool> {
        KS_RETURN_IF_ERROR(
            keystore::ParseRecord(value, records.emplace_back()));
        return true;
      }));
  return records;
}

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_LOAD_ALL_H_
