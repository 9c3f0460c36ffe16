// The values in one line of JSON, with their paths and their places.

#ifndef KEYSHRED_CLI_RECORDS_JSON_WALK_H_
#define KEYSHRED_CLI_RECORDS_JSON_WALK_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace keyshred::cli::records {

struct JsonValue {
  // The folded keys that lead to it, joined by dots. Arrays add nothing.
  absl::string_view path;
  absl::string_view bytes;  // Within the line.
  const std::string* text;  // Null unless it is a string.
  bool in_array;            // Directly, so the array has the same path.
};

// `line` must be one object. A container is visited after what it holds.
absl::Status WalkJson(absl::string_view line,
                      absl::FunctionRef<absl::Status(const JsonValue&)> visit);

}  // namespace keyshred::cli::records

#endif  // KEYSHRED_CLI_RECORDS_JSON_WALK_H_
