// A plain list with one subject a line, or a column of CSV, TSV or JSON Lines.

#ifndef KEYSHRED_CLI_RECORDS_LISTED_SUBJECTS_H_
#define KEYSHRED_CLI_RECORDS_LISTED_SUBJECTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cli/records/rows.h"

namespace keyshred::cli::records {

struct ListedSubject {
  uint64_t line = 0;
  std::string value;
};

// Each value once, in the file's order. `name` is what the values are, such as
// "subject" or "email". If `selection` names no field, a heading or a column of
// that name is understood, and `on_heading` is told of it.
absl::StatusOr<std::vector<ListedSubject>> ParseSubjectList(
    absl::string_view bytes, const std::string& name, Selection selection,
    absl::FunctionRef<void(const std::string&)> on_heading);

}  // namespace keyshred::cli::records

#endif  // KEYSHRED_CLI_RECORDS_LISTED_SUBJECTS_H_
