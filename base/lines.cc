#include "base/lines.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/byte_order_mark.h"
#include "base/status.h"

namespace keyshred {

absl::Status LineSplitter::Add(absl::string_view piece, Visit visit) {
  while (!piece.empty()) {
    const size_t end = piece.find('\n');
    const absl::string_view part = piece.substr(0, end);
    if (pending_.size() + part.size() > limit_) {
      return absl::InvalidArgumentError(absl::StrCat(
          "line ", lines_ + 1, " is longer than ", limit_, " bytes"));
    }
    pending_.append(part.data(), part.size());
    if (end == absl::string_view::npos) break;
    piece.remove_prefix(end + 1);
    KS_RETURN_IF_ERROR(Emit(visit));
  }
  return absl::OkStatus();
}

absl::Status LineSplitter::Finish(Visit visit) {
  return pending_.empty() ? absl::OkStatus() : Emit(visit);
}

absl::Status LineSplitter::Emit(Visit visit) {
  absl::string_view line = absl::StripSuffix(pending_, "\r");
  if (++lines_ == 1) line = WithoutByteOrderMark(line);
  const absl::Status status = visit(line);
  pending_.clear();
  return status.ok() ? status : Annotate(status, absl::StrCat("line ", lines_));
}

}  // namespace keyshred
