// `catalog discover` and `catalog check` for stores of named items.

#ifndef KEYSHRED_SHREDDER_STORES_NAME_SURVEY_H_
#define KEYSHRED_SHREDDER_STORES_NAME_SURVEY_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "shredder/stores/store.h"

namespace keyshred::shredder {

// Groups a store's names by their first segment. A name can be an identifier,
// so a group is shown only if that segment is a plain word with more after it.
class NameSurvey {
 public:
  explicit NameSurvey(char separator) : separator_(separator) {}

  void Add(absl::string_view name);

  // The draft of "targets", with a commented pattern for each group.
  std::string Draft(const StoreSpec& spec) const;

  // Reports the groups that `spec` does not ignore.
  void ReportUncovered(const StoreSpec& spec,
                       std::vector<Finding>& findings) const;

 private:
  const char separator_;
  // By group, then by whether the names go on past their second segment.
  std::map<std::string, std::map<bool, uint64_t>> groups_;
  uint64_t ungrouped_ = 0;
};

// The finding for a store or a target that could not be read. `status` is not
// retryable.
Finding FailureFinding(const Setting& place, const absl::Status& status);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_STORES_NAME_SURVEY_H_
