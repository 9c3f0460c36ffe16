#include "cli/records/rows.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/byte_order_mark.h"
#include "base/status.h"
#include "cli/records/readers.h"

namespace keyshred::cli::records {
namespace {

// Also behind a comment or a fence, so that the error is about that line.
bool LooksLikeJsonLines(absl::string_view start) {
  return start.front() == '{' ||
         (absl::StrContains("#/`", start.front()) &&
          absl::StrContains(start.substr(0, 1024), "\n{\""));
}

}  // namespace

absl::StatusOr<std::unique_ptr<RowReader>> RowReader::Open(
    ByteSource source, const Selection& selection) {
  Window window(std::move(source));
  KS_RETURN_IF_ERROR(window.Widen());
  if (absl::StrContains(window.bytes().substr(0, 32), '\0')) {
    return absl::InvalidArgumentError(
        "the file is UTF-16, compressed or a workbook; save it as CSV, TSV or "
        "JSON Lines in UTF-8");
  }
  absl::string_view start =
      absl::StripLeadingAsciiWhitespace(WithoutByteOrderMark(window.bytes()));
  if (start.empty() || (LooksLikeJsonLines(start) && !selection.separator)) {
    return ReadJsonLines(std::move(window), selection);
  }
  if (absl::ConsumePrefix(&start, "[") &&
      absl::StartsWith(absl::StripLeadingAsciiWhitespace(start), "{")) {
    return absl::InvalidArgumentError(
        "the file is one JSON array; JSON Lines has an object on each line, as "
        "`jq -c '.[]'` writes");
  }
  return ReadTable(std::move(window), selection);
}

absl::Status AtLine(uint64_t line, const absl::Status& status) {
  if (status.ok()) return status;
  return Annotate(status, absl::StrCat("line ", line));
}

}  // namespace keyshred::cli::records
