#include "cli/records/split.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/byte_order_mark.h"

namespace keyshred::cli::records {
namespace {

constexpr size_t kMaxColumns = 100'000;

bool EndsCell(char c, char separator) {
  return c == separator || c == '\n' || c == '\r';
}

size_t SkipSpaces(absl::string_view text, size_t at) {
  return std::min(text.find_first_not_of(' ', at), text.size());
}

// Just past the quote that closes the one at `at`, or npos.
size_t SkipQuoted(absl::string_view text, size_t at) {
  do {
    at = text.find('"', at + 1);
    if (at == absl::string_view::npos) return at;
  } while (++at < text.size() && text[at] == '"');
  return at;
}

}  // namespace

std::string RawCell::Value() const {
  if (!quoted) return std::string(bytes);
  return absl::StrReplaceAll(bytes.substr(1, bytes.size() - 2),
                             {{"\"\"", "\""}});
}

absl::StatusOr<size_t> SplitRow(absl::string_view text, bool is_last,
                                char separator, std::vector<RawCell>& cells) {
  cells.clear();
  size_t at =
      absl::StartsWith(text, kByteOrderMark) ? kByteOrderMark.size() : 0;
  for (;; ++at) {
    if (cells.size() == kMaxColumns) {
      return absl::InvalidArgumentError("the row has over 100,000 columns");
    }
    const size_t begin = at;
    const size_t quote = SkipSpaces(text, at);
    if (quote < text.size() && text[quote] == '"') {
      const size_t end = SkipQuoted(text, quote);
      if (end == absl::string_view::npos) {
        if (!is_last) return 0;
        return absl::InvalidArgumentError("a quote is never closed");
      }
      cells.push_back({text.substr(quote, end - quote), true});
      at = SkipSpaces(text, end);
    } else {
      while (at < text.size() && !EndsCell(text[at], separator)) ++at;
      cells.push_back({text.substr(begin, at - begin)});
    }
    // What follows may be the LF of a CRLF.
    if (!is_last && at + 1 >= text.size()) return 0;
    if (at == text.size()) return at;
    if (!EndsCell(text[at], separator)) {
      return absl::InvalidArgumentError(
          "text follows a closing quote; quote the whole cell, and double each "
          "quote inside it");
    }
    if (text[at] != separator) return at + 1 + (text.substr(at, 2) == "\r\n");
  }
}

std::string SpellCell(absl::string_view value, char separator, bool quote) {
  // Most TSV has no quoting, and keeps a quote inside a cell as it is.
  const size_t first_quote = value.find('"');
  quote |= separator == '\t' ? first_quote == SkipSpaces(value, 0)
                             : first_quote != absl::string_view::npos;
  quote |= std::any_of(value.begin(), value.end(),
                       [&](char c) { return EndsCell(c, separator); });
  if (!quote) return std::string(value);
  return absl::StrCat("\"", absl::StrReplaceAll(value, {{"\"", "\"\""}}), "\"");
}

}  // namespace keyshred::cli::records
