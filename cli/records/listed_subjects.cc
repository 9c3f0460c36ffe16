#include "cli/records/listed_subjects.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/byte_order_mark.h"
#include "base/files.h"
#include "base/status.h"
#include "cli/records/layout.h"
#include "cli/records/names.h"
#include "keystore/names.h"
#include "shredder/identity.h"

namespace keyshred::cli::records {
namespace {

using ListedSubjects = std::vector<ListedSubject>;

constexpr size_t kMaxListedSubjects = 1'000'000;
constexpr int kLinesSearchedForHeading = 10;
constexpr size_t kBytesSearchedInLine = size_t{1} << 20;

absl::Status DoubtOfLine(uint64_t line, absl::string_view doubt) {
  return AtLine(
      line, absl::InvalidArgumentError(absl::StrCat(
                doubt, "; remove it, name the column with --subject-field, or ",
                "pass --exact-subjects if each line is a subject")));
}

bool HasDigit(absl::string_view text) {
  return absl::c_any_of(text, absl::ascii_isdigit);
}
bool HasAtSign(absl::string_view text) { return absl::StrContains(text, '@'); }
bool HasNoSpace(absl::string_view text) {
  return absl::c_none_of(text, absl::ascii_isspace);
}

// "id", "customer_id" or "UserID", but not "david".
bool IsIdHeading(absl::string_view text) {
  absl::ConsumeSuffix(&text, "s");
  if (HasDigit(text) || !absl::EndsWithIgnoreCase(text, "id")) return false;
  if (text.size() == 2) return true;
  const char before = text[text.size() - 3];
  return absl::StrContains(" _-", before) ||
         (absl::ascii_islower(before) && text[text.size() - 2] == 'I');
}

// Empty if there is none. In a table of several columns, only `name` will do:
// its "id" could be a request's.
std::string FindListHeading(absl::string_view text, const std::string& name) {
  const std::string wanted = FoldName(name);
  int searched = 0;
  for (const absl::string_view line :
       absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    if (++searched > kLinesSearchedForHeading) break;
    const std::vector<absl::string_view> cells =
        absl::StrSplit(line.substr(0, kBytesSearchedInLine),
                       absl::ByAnyChar(",;\t|\""), absl::SkipWhitespace());
    for (absl::string_view cell : cells) {
      cell = StripPadding(cell);
      const std::string folded = FoldName(cell);
      if (folded == wanted || folded == wanted + "s" ||
          folded == wanted + "id" || (cells.size() == 1 && IsIdHeading(cell))) {
        return std::string(cell);
      }
    }
  }
  return "";
}

absl::StatusOr<ListedSubjects> ReadListColumn(absl::string_view text,
                                              const Selection& selection) {
  KS_ASSIGN_OR_RETURN(const auto reader,
                      RowReader::Open(SourceFromBytes(text), selection));
  ListedSubjects subjects;
  while (subjects.size() <= kMaxListedSubjects) {
    Row row;
    KS_ASSIGN_OR_RETURN(const bool more, reader->Next(row));
    if (!more) break;
    const absl::string_view bytes = StripPadding(row.bytes);
    if (row.is_record) {
      subjects.push_back({row.line, std::move(row.subject)});
    } else if (bytes.find_first_of(" ,;\t|") == absl::string_view::npos &&
               (HasDigit(bytes) || HasAtSign(bytes)) &&
               !absl::StrContains(FoldName(bytes),
                                  FoldName(selection.subject_field))) {
      return DoubtOfLine(row.line, "this may be a subject above the heading");
    }
  }
  return subjects;
}

absl::StatusOr<ListedSubjects> ReadPlainList(absl::string_view text,
                                             const Selection& selection) {
  const size_t first = text.find_first_of(",;\t");
  const char separator =
      first == absl::string_view::npos || selection.exact_subjects
          ? '\0'
          : text[first];
  ListedSubjects subjects;
  std::vector<RawCell> cells;
  for (uint64_t line = 1;
       !text.empty() && subjects.size() <= kMaxListedSubjects;) {
    const auto size = SplitRow(text, true, separator, cells);
    KS_RETURN_IF_ERROR(AtLine(line, size.status()));
    if (const size_t filled = CountFilled(cells); filled > 0) {
      const std::string value = cells[0].Value();
      if (filled > 1 || value.empty()) {
        return DoubtOfLine(line, "this has several columns");
      }
      Row row;
      KS_RETURN_IF_ERROR(
          AtLine(line, SetSubject(value, cells[0].quoted, selection, row)));
      subjects.push_back({line, std::move(row.subject)});
    }
    line += CountLineEnds(text.substr(0, *size));
    text.remove_prefix(*size);
  }
  return subjects;
}

// A title or a heading lacks what most subjects share, and a total or a comment
// has spaces.
absl::Status RefuseOddLines(const ListedSubjects& subjects) {
  const auto is_mark = [](char c) {
    return absl::ascii_ispunct(c) || c == ' ';
  };
  for (const auto& [line, value] : subjects) {
    if (absl::c_any_of(value, absl::ascii_iscntrl)) {
      return DoubtOfLine(line, "this has a control character");
    }
    if (absl::c_all_of(value, is_mark)) {
      return DoubtOfLine(line, "this is only punctuation");
    }
  }
  for (bool (*const trait)(absl::string_view) :
       {HasNoSpace, HasDigit, HasAtSign}) {
    const auto usual = absl::c_count_if(
        subjects, [&](const ListedSubject& one) { return trait(one.value); });
    if (usual * 2 <= std::ssize(subjects)) continue;
    for (const ListedSubject& one : subjects) {
      const bool may_be_note =
          trait == HasNoSpace &&
          (&one == &subjects.back() || one.value.front() == '#');
      if (!trait(one.value) && (&one == &subjects.front() || may_be_note)) {
        return DoubtOfLine(one.line,
                           "this is unlike the other lines, and may be a "
                           "heading or a note");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ListedSubjects> ParseSubjectList(
    absl::string_view bytes, const std::string& name, Selection selection,
    absl::FunctionRef<void(const std::string&)> on_heading) {
  const absl::string_view text = WithoutByteOrderMark(bytes);
  if (selection.subject_field.empty() && !selection.exact_subjects) {
    const absl::string_view start = absl::StripLeadingAsciiWhitespace(text);
    // The reader of tables says what is wrong with an array or with UTF-16.
    const bool is_no_list = start.find_first_of("{[") == 0 ||
                            absl::StrContains(start.substr(0, 32), '\0');
    selection.subject_field = is_no_list ? name : FindListHeading(text, name);
    if (!is_no_list && !selection.subject_field.empty()) {
      on_heading(selection.subject_field);
    }
  }
  KS_ASSIGN_OR_RETURN(ListedSubjects subjects,
                      selection.subject_field.empty()
                          ? ReadPlainList(text, selection)
                          : ReadListColumn(text, selection));
  if (subjects.empty() || subjects.size() > kMaxListedSubjects) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the file must name 1 to ", kMaxListedSubjects, " subjects"));
  }
  for (const auto& [line, value] : subjects) {
    KS_RETURN_IF_ERROR(AtLine(
        line, shredder::IsUtf8(value)
                  ? keystore::CheckIdentifier(name, value)
                  : absl::InvalidArgumentError("save the file as UTF-8")));
  }
  if (!selection.exact_subjects) KS_RETURN_IF_ERROR(RefuseOddLines(subjects));
  absl::flat_hash_set<std::string> seen;
  std::erase_if(subjects, [&](const ListedSubject& one) {
    return !seen.insert(one.value).second;
  });
  return subjects;
}

}  // namespace keyshred::cli::records
