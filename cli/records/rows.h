// Files of records, read so that every byte outside the chosen cells can be
// written back as it was. No error repeats a value from the file.

#ifndef KEYSHRED_CLI_RECORDS_ROWS_H_
#define KEYSHRED_CLI_RECORDS_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/byte_stream.h"

namespace keyshred::cli::records {

inline constexpr size_t kMaxRowBytes = size_t{64} << 20;
// About what a cell grows by when it is encrypted.
inline constexpr size_t kCellWeight = 128;

// What to find in each row, and what the user has said about the file.
struct Selection {
  std::string subject_field;  // Empty for none.
  std::vector<std::string> fields;
  // Chooses only ciphertexts, and without `fields` all of them.
  bool ciphertexts = false;
  // Takes each subject as it is written.
  bool exact_subjects = false;
  // For JSON Lines.
  bool allow_missing = false;
  // For tables. Both are found if they are not given.
  std::optional<char> separator;
  std::optional<int64_t> header_line;
};

struct Cell {
  // Where it is in its row's bytes.
  size_t begin = 0;
  size_t end = 0;
  std::string value;
  // In a table, it was quoted. In JSON, the plaintext is JSON and not a string.
  bool marked = false;
};

struct Row {
  uint64_t line = 0;
  std::string bytes;  // With its line end.
  // False for a title, a header or an empty row.
  bool is_record = false;
  std::string subject;
  std::vector<Cell> cells;  // In the order of the bytes.
};

class RowReader {
 public:
  // Tells JSON Lines from a table by the content.
  static absl::StatusOr<std::unique_ptr<RowReader>> Open(
      ByteSource source, const Selection& selection);

  virtual ~RowReader() = default;

  // Fills an empty row. False at the end.
  virtual absl::StatusOr<bool> Next(Row& row) = 0;

  // Fails if a field has matched nothing so far. Ask before the first output.
  virtual absl::Status CheckFieldsExist() const { return absl::OkStatus(); }

  // The bytes to put in a cell's place.
  virtual std::string SpellCiphertext(const Cell& cell,
                                      const std::string& text) const = 0;
  virtual absl::StatusOr<std::string> SpellPlaintext(
      const Cell& cell, const std::string& plaintext) const = 0;
};

absl::Status AtLine(uint64_t line, const absl::Status& status);

inline absl::Status RowTooLarge() {
  return absl::InvalidArgumentError("the row would be over 64 MiB");
}

}  // namespace keyshred::cli::records

#endif  // KEYSHRED_CLI_RECORDS_ROWS_H_
