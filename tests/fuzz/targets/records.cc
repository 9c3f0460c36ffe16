// The input is a file with the subject "id" and the fields "a" and "b.c". It is
// encrypted and decrypted, with the text form standing in for encryption, and
// is also read as a list of subjects.

#include <set>

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/status.h"
#include "cli/records/listed_subjects.h"
#include "cli/records/pipeline.h"
#include "cli/records/split.h"
#include "crypto/payload.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/fuzz/targets/tools.h"

namespace keyshred::fuzz {
namespace {

namespace records = cli::records;

struct RecordsPass {
  std::string out;
  // The plaintexts, in the file's order.
  std::vector<std::string> values;
};

absl::Status ConvertCell(const records::RowReader& reader, bool decrypt,
                         records::Cell& cell, RecordsPass& pass) {
  if (!decrypt) {
    pass.values.push_back(cell.value);
    cell.value = reader.SpellCiphertext(cell, crypto::ToText("." + cell.value));
    return absl::OkStatus();
  }
  KS_ASSIGN_OR_RETURN(const std::string bytes, crypto::FromText(cell.value));
  pass.values.push_back(bytes.substr(1));
  KS_ASSIGN_OR_RETURN(cell.value,
                      reader.SpellPlaintext(cell, pass.values.back()));
  return absl::OkStatus();
}

absl::StatusOr<RecordsPass> Convert(absl::string_view file,
                                    const records::Selection& selection) {
  KS_ASSIGN_OR_RETURN(const auto reader, records::RowReader::Open(
                                             SourceFromBytes(file), selection));
  RecordsPass pass;
  std::string read;
  const auto convert = [&](const records::RowReader&,
                           std::vector<records::Row>& rows)
      -> absl::StatusOr<std::vector<absl::Status>> {
    for (records::Row& row : rows) {
      read += row.bytes;
      FUZZ_CHECK(selection.ciphertexts || row.is_record != row.subject.empty());
      size_t end = 0;
      for (records::Cell& cell : row.cells) {
        FUZZ_CHECK(end <= cell.begin && cell.begin <= cell.end &&
                   cell.end <= row.bytes.size());
        end = cell.end;
        KS_RETURN_IF_ERROR(
            ConvertCell(*reader, selection.ciphertexts, cell, pass));
      }
    }
    return std::vector<absl::Status>(rows.size());
  };
  KS_RETURN_IF_ERROR(records::RunPipeline(*reader, convert, false,
                                          SinkToString(pass.out),
                                          [](const records::Counts&) {})
                         .status());
  FUZZ_CHECK(read == file);
  return pass;
}

void CheckRoundTrip(absl::string_view file) {
  records::Selection selection{.subject_field = "id", .fields = {"a"}};
  if (absl::StrContains(file, "b.c") || absl::StrContains(file, "\"c\"")) {
    selection.fields.emplace_back("b.c");
  }
  const auto encrypted = Convert(file, selection);
  if (!encrypted.ok()) return;
  const RecordsPass decrypted =
      Sure(Convert(encrypted->out, {.ciphertexts = true}));
  FUZZ_CHECK(decrypted.values == encrypted->values);
  // A value may be spelled anew, with quotes or without an escape.
  FUZZ_CHECK(decrypted.out == file ||
             file.find_first_of("\"\\") != absl::string_view::npos);
}

// Where a read happens to end makes no difference.
void CheckSplit(absl::string_view text) {
  std::vector<records::RawCell> cells;
  const auto whole = records::SplitRow(text, true, ',', cells);
  const size_t count = cells.size();
  const size_t size = whole.value_or(text.size() / 2);
  for (const size_t cut : {size / 2, size - 1, size, size + 1}) {
    const auto part = records::SplitRow(text.substr(0, cut), false, ',', cells);
    if (part.ok() && *part == 0) continue;
    FUZZ_CHECK(part.value_or(0) == whole.value_or(0) && cells.size() == count);
  }
}

void ReadAsList(absl::string_view file) {
  const auto list =
      records::ParseSubjectList(file, "id", {}, [](const std::string&) {});
  if (!list.ok()) return;
  std::set<std::string> seen;
  for (const records::ListedSubject& one : *list) {
    FUZZ_CHECK(!one.value.empty() && seen.insert(one.value).second);
  }
  FUZZ_CHECK(!seen.empty());
}

}  // namespace

void FuzzRecords(absl::string_view input) {
  if (absl::StrContains(input, "ks1") || absl::StrContains(input, "\\u00")) {
    // It may hold ciphertexts already, which would not come back as they are.
    Convert(input, {.ciphertexts = true}).IgnoreError();
  } else {
    CheckRoundTrip(input);
  }
  CheckSplit(input);
  ReadAsList(input);
}

}  // namespace keyshred::fuzz
