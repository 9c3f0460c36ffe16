#include "cli/records/pipeline.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace keyshred::cli::records {
namespace {

constexpr size_t kRowsPerBatch = 10'000;
constexpr size_t kBytesPerBatch = 8 << 20;

// Empty at the end.
absl::StatusOr<std::vector<Row>> ReadBatch(RowReader& reader) {
  std::vector<Row> rows;
  for (size_t bytes = 0;
       rows.size() < kRowsPerBatch && bytes < kBytesPerBatch;) {
    Row row;
    KS_ASSIGN_OR_RETURN(const bool read, reader.Next(row));
    if (!read) break;
    bytes += row.bytes.size() + row.cells.size() * kCellWeight;
    rows.push_back(std::move(row));
  }
  return rows;
}

absl::Status AppendRow(const Row& row, std::string& out) {
  const size_t start = out.size();
  size_t copied = 0;
  for (const Cell& cell : row.cells) {
    out.append(row.bytes, copied, cell.begin - copied).append(cell.value);
    copied = cell.end;
  }
  out.append(row.bytes, copied);
  // What is written must be readable again.
  return out.size() - start > kMaxRowBytes ? AtLine(row.line, RowTooLarge())
                                           : absl::OkStatus();
}

absl::Status LeaveOut(const absl::Status& verdict, bool skip_frozen,
                      Counts& counts) {
  switch (ReasonOf(verdict)) {
    case Reason::kErased:
      ++counts.erased;
      return absl::OkStatus();
    case Reason::kExpired:
      ++counts.expired;
      return absl::OkStatus();
    case Reason::kFrozen:
      ++counts.frozen;
      if (skip_frozen) return absl::OkStatus();
      return Error(Reason::kFrozen,
                   absl::StrCat(verdict.message(),
                                "; --skip-frozen leaves such rows out"));
    default:
      return verdict;
  }
}

}  // namespace

absl::StatusOr<Counts> RunPipeline(
    RowReader& reader, Transform transform, bool skip_frozen,
    const ByteSink& out, absl::FunctionRef<void(const Counts&)> progress) {
  Counts counts;
  while (true) {
    KS_ASSIGN_OR_RETURN(std::vector<Row> rows, ReadBatch(reader));
    if (rows.empty()) return counts;
    KS_RETURN_IF_ERROR(reader.CheckFieldsExist());
    KS_ASSIGN_OR_RETURN(const auto verdicts, transform(reader, rows));
    std::string bytes;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!verdicts[i].ok()) {
        KS_RETURN_IF_ERROR(
            AtLine(rows[i].line, LeaveOut(verdicts[i], skip_frozen, counts)));
        continue;
      }
      KS_RETURN_IF_ERROR(AppendRow(rows[i], bytes));
      counts.rows += rows[i].is_record;
      counts.fields += rows[i].cells.size();
    }
    KS_RETURN_IF_ERROR(out(bytes));
    progress(counts);
  }
}

}  // namespace keyshred::cli::records
