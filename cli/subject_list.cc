#include "cli/subject_list.h"

#include "absl/strings/str_cat.h"
#include "cli/io.h"

namespace keyshred::cli {

void SubjectList::Declare(Flags& flags) {
  flags.Add("--from FILE", path_,
            "Many subjects: one a line, or CSV, TSV or JSON Lines");
  flags.Add("--subject-field NAME", field_, "The file's column of subjects");
  flags.Add("--exact-subjects", exact_,
            "Take the file's subjects as written, however odd");
}

absl::StatusOr<std::vector<ListedSubject>> SubjectList::Read(
    Context& context, const std::string& name) const {
  constexpr size_t kMaxListBytes = size_t{256} << 20;
  KS_ASSIGN_OR_RETURN(const std::string bytes, ReadInput(path_, kMaxListBytes));
  return records::ParseSubjectList(
      bytes, name, {.subject_field = field_, .exact_subjects = exact_},
      [&](const std::string& heading) {
        context.Note(absl::StrCat("Reading the column \"", heading, "\"."));
      });
}

}  // namespace keyshred::cli
