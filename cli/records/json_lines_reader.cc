#include <algorithm>
#include <utility>

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/byte_order_mark.h"
#include "base/status.h"
#include "cli/records/json_walk.h"
#include "cli/records/names.h"
#include "cli/records/readers.h"
#include "crypto/payload.h"

namespace keyshred::cli::records {
namespace {

// Goes before the ciphertext of a value that is not a string.
constexpr absl::string_view kJsonMark = "json:";

// Whether the two agree after their last dots. `path` may be very long.
bool HaveSameLastKey(absl::string_view field, absl::string_view path) {
  return absl::ConsumeSuffix(&path, field.substr(field.rfind('.') + 1)) &&
         (path.empty() || path.back() == '.');
}

class JsonLinesReader final : public RowReader {
 public:
  JsonLinesReader(Window window, const Selection& selection)
      : window_(std::move(window)),
        selection_(selection),
        subject_path_(FoldName(selection.subject_field)) {
    for (const std::string& name : selection.fields) {
      fields_.push_back({name, FoldName(name)});
    }
  }

  absl::StatusOr<bool> Next(Row& row) override {
    row.line = window_.line();
    size_t end = 0;
    while ((end = window_.bytes().find('\n')) == absl::string_view::npos &&
           !window_.is_last()) {
      KS_RETURN_IF_ERROR(window_.Widen());
    }
    row.bytes = window_.Take(std::max(end, end + 1));
    const absl::string_view line =
        absl::StripAsciiWhitespace(WithoutByteOrderMark(row.bytes));
    row.is_record = !line.empty();
    if (row.is_record) KS_RETURN_IF_ERROR(AtLine(row.line, Choose(line, row)));
    return !row.bytes.empty();
  }

  absl::Status CheckFieldsExist() const override {
    for (const Field& field : fields_) {
      if (field.found_on == 0 && has_records_ && !selection_.allow_missing) {
        return absl::InvalidArgumentError(absl::StrCat(
            "none of the first rows has a field \"", field.name,
            "\"; write a nested one as a.b, or pass --allow-missing"));
      }
    }
    return absl::OkStatus();
  }

  std::string SpellCiphertext(const Cell& cell,
                              const std::string& text) const override {
    return absl::StrCat("\"", cell.marked ? kJsonMark : "", text, "\"");
  }

  absl::StatusOr<std::string> SpellPlaintext(
      const Cell& cell, const std::string& plaintext) const override {
    if (!cell.marked) {
      using nlohmann::json;
      const json text(plaintext);
      std::string spelled =
          text.dump(-1, ' ', false, json::error_handler_t::ignore);
      if (spelled ==
          text.dump(-1, ' ', false, json::error_handler_t::replace)) {
        return spelled;
      }
    } else if (nlohmann::json::accept(plaintext) &&
               plaintext.find_first_of("\n\0", 0, 2) == std::string::npos) {
      return plaintext;
    }
    return absl::InvalidArgumentError("a plaintext does not fit in JSON");
  }

 private:
  struct Field {
    std::string name;
    std::string path;
    // The last lines that had it, and that had its key in another place.
    uint64_t found_on = 0;
    uint64_t elsewhere_on = 0;
  };

  absl::Status Choose(absl::string_view line, Row& row) {
    has_records_ = true;
    KS_RETURN_IF_ERROR(WalkJson(
        line, [&](const JsonValue& value) { return Visit(value, row); }));
    if (!subject_path_.empty() && row.subject.empty()) {
      return NoSubject(selection_);
    }
    for (const Field& field : fields_) {
      if (field.elsewhere_on == row.line && field.found_on != row.line &&
          !selection_.allow_missing && !selection_.ciphertexts) {
        return absl::InvalidArgumentError(absl::StrCat(
            "the row has no \"", field.name,
            "\" but has that key at another depth; add its path to --fields, "
            "or pass --allow-missing"));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Visit(const JsonValue& value, Row& row) {
    const auto begin =
        static_cast<size_t>(value.bytes.data() - row.bytes.data());
    if (IsChosen(value.path, row.line) &&
        (selection_.ciphertexts || !value.in_array)) {
      Cell cell{begin, begin + value.bytes.size()};
      if (!selection_.ciphertexts) {
        // A container takes the place of what it holds.
        while (!row.cells.empty() && row.cells.back().begin > begin) {
          row.cells.pop_back();
        }
        cell.marked = value.text == nullptr;
        cell.value = cell.marked ? std::string(value.bytes) : *value.text;
        row.cells.push_back(std::move(cell));
      } else if (value.text != nullptr) {
        absl::string_view text = *value.text;
        cell.marked = absl::ConsumePrefix(&text, kJsonMark);
        cell.value = std::string(text);
        if (crypto::HasTextPrefix(text)) row.cells.push_back(std::move(cell));
      }
    }
    if (row.cells.size() * kCellWeight > kMaxRowBytes) return RowTooLarge();
    if (subject_path_.empty() || value.path != subject_path_) {
      return absl::OkStatus();
    }
    if (value.text != nullptr) {
      return SetSubject(*value.text, true, selection_, row);
    }
    if (value.bytes[0] != '-' && !absl::ascii_isdigit(value.bytes[0])) {
      return NoSubject(selection_);
    }
    return SetSubject(value.bytes, false, selection_, row);
  }

  bool IsChosen(absl::string_view path, uint64_t line) {
    bool chosen = selection_.ciphertexts && fields_.empty();
    for (Field& field : fields_) {
      if (field.path != path) continue;
      field.found_on = line;
      chosen = true;
    }
    for (Field& field : fields_) {
      if (!chosen && path != subject_path_ &&
          HaveSameLastKey(field.path, path)) {
        field.elsewhere_on = line;
      }
    }
    return chosen;
  }

  Window window_;
  const Selection& selection_;
  const std::string subject_path_;
  std::vector<Field> fields_;
  bool has_records_ = false;
};

}  // namespace

std::unique_ptr<RowReader> ReadJsonLines(Window window,
                                         const Selection& selection) {
  return std::make_unique<JsonLinesReader>(std::move(window), selection);
}

}  // namespace keyshred::cli::records
