#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "cli/records/layout.h"
#include "cli/records/names.h"
#include "cli/records/readers.h"
#include "crypto/payload.h"

namespace keyshred::cli::records {
namespace {

class TableReader final : public RowReader {
 public:
  TableReader(Window window, Layout layout, const Selection& selection)
      : window_(std::move(window)),
        layout_(std::move(layout)),
        names_(layout_.columns.begin(), layout_.columns.end()),
        selection_(selection) {
    for (const std::string& name : layout_.columns) {
      const auto is_named = [&](const std::string& field) {
        return !field.empty() && FoldName(field) == name;
      };
      uses_.push_back({is_named(selection.subject_field),
                       std::any_of(selection.fields.begin(),
                                   selection.fields.end(), is_named)});
    }
  }

  absl::StatusOr<bool> Next(Row& row) override {
    row.line = window_.line();
    while (!window_.bytes().empty() || !window_.is_last()) {
      const auto size = SplitRow(window_.bytes(), window_.is_last(),
                                 layout_.separator, cells_);
      KS_RETURN_IF_ERROR(AtLine(row.line, size.status()));
      if (*size == 0) {
        KS_RETURN_IF_ERROR(window_.Widen());
        continue;
      }
      row.is_record = row.line > layout_.header_line &&
                      CountFilled(cells_) > 0 && !RepeatsHeader();
      // Finding ciphertexts does not depend on finding the header.
      if (row.is_record || ChoosesAnyColumn()) {
        KS_RETURN_IF_ERROR(AtLine(row.line, Choose(row)));
      }
      row.is_record |= !row.cells.empty();
      row.bytes = window_.Take(*size);
      return true;
    }
    return false;
  }

  std::string SpellCiphertext(const Cell& cell,
                              const std::string& text) const override {
    return SpellCell(text, layout_.separator, cell.marked);
  }

  absl::StatusOr<std::string> SpellPlaintext(
      const Cell& cell, const std::string& plaintext) const override {
    return SpellCiphertext(cell, plaintext);
  }

 private:
  struct ColumnUse {
    bool subject = false;
    bool chosen = false;
  };

  bool ChoosesAnyColumn() const {
    return selection_.ciphertexts && selection_.fields.empty();
  }

  // As in files that were joined. The columns must be in the same order.
  bool RepeatsHeader() const {
    return std::equal(cells_.begin(), cells_.end(), layout_.columns.begin(),
                      layout_.columns.end(),
                      [](const RawCell& cell, const std::string& name) {
                        return FoldName(cell.Value()) == name;
                      });
  }

  // A cell that is out of place may be a chosen one, and would go out as it is.
  absl::Status CheckShape() const {
    if (cells_.size() != uses_.size()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the row has ", cells_.size(), " cells and the header has ",
          uses_.size(), "; quote cells that hold the separator or a new line"));
    }
    if (IsAnotherHeader()) {
      return absl::InvalidArgumentError(
          "the row is a header with its columns in another order");
    }
    for (size_t i = 0; i < cells_.size(); ++i) {
      if (!uses_[i].chosen && MayHoldRows(cells_[i])) {
        return absl::InvalidArgumentError(
            "a quoted cell seems to take in whole rows; double its quotes");
      }
    }
    return absl::OkStatus();
  }

  // Most TSV has no quoting, so two stray quotes can be meant as text.
  bool MayHoldRows(const RawCell& cell) const {
    return layout_.separator == '\t' && cell.quoted &&
           CountLineEnds(cell.bytes) > 0 &&
           std::count(cell.bytes.begin(), cell.bytes.end(), '\t') + 1 >=
               std::ssize(uses_);
  }

  bool IsAnotherHeader() const {
    return std::all_of(cells_.begin(), cells_.end(), [&](const RawCell& cell) {
      return names_.contains(FoldName(cell.Value()));
    });
  }

  absl::Status Choose(Row& row) const {
    const bool any_column = ChoosesAnyColumn();
    if (!any_column) KS_RETURN_IF_ERROR(CheckShape());
    for (size_t i = 0; i < cells_.size(); ++i) {
      const RawCell& raw = cells_[i];
      const ColumnUse use = any_column ? ColumnUse{.chosen = true} : uses_[i];
      if (use.subject) {
        KS_RETURN_IF_ERROR(
            SetSubject(raw.Value(), raw.quoted, selection_, row));
      }
      if (!use.chosen) continue;
      const auto begin =
          static_cast<size_t>(raw.bytes.data() - window_.bytes().data());
      Cell cell{begin, begin + raw.bytes.size(), raw.Value(), raw.quoted};
      if (selection_.ciphertexts) {
        if (!crypto::HasTextPrefix(StripPadding(cell.value))) continue;
        cell.value = std::string(StripPadding(cell.value));
      }
      row.cells.push_back(std::move(cell));
    }
    return absl::OkStatus();
  }

  Window window_;
  const Layout layout_;
  const std::set<std::string> names_;
  const Selection& selection_;
  std::vector<ColumnUse> uses_;
  std::vector<RawCell> cells_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowReader>> ReadTable(
    Window window, const Selection& selection) {
  KS_ASSIGN_OR_RETURN(Layout layout, FindLayout(window, selection));
  return std::make_unique<TableReader>(std::move(window), std::move(layout),
                                       selection);
}

}  // namespace keyshred::cli::records
