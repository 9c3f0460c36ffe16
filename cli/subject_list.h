// Files that name many subjects.

#ifndef KEYSHRED_CLI_SUBJECT_LIST_H_
#define KEYSHRED_CLI_SUBJECT_LIST_H_

#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/records/listed_subjects.h"

namespace keyshred::cli {

using records::ListedSubject;

class SubjectList {
 public:
  // --from and the options that say how to read it.
  void Declare(Flags& flags);

  bool given() const { return !path_.empty(); }

  // See records::ParseSubjectList.
  absl::StatusOr<std::vector<ListedSubject>> Read(
      Context& context, const std::string& name) const;

 private:
  std::string path_;
  std::string field_;
  bool exact_ = false;
};

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_SUBJECT_LIST_H_
