#include "tests/cluster/history.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "crypto/merkle.h"
#include "keyshred/errors.h"

namespace keyshred::test {
namespace {

class HistoryChecker {
 public:
  explicit HistoryChecker(const History& history) : history_(history) {
    for (const History::Use& use : history.uses) {
      if (use.status.ok()) keys_of_[use.subject].insert(use.key);
    }
    for (const History::Report& report : history.reports) {
      cases_of_[report.subject].insert(report.case_id);
      for (const std::string& key : report.destroyed_keys) {
        auto& first = destroyed_.emplace(key, report.received).first->second;
        first = std::min(first, report.received);
      }
    }
  }

  std::vector<std::string> Check() && {
    for (const History::Use& use : history_.uses) CheckUse(use);
    for (const auto& [subject, keys] : keys_of_) CheckKeys(subject, keys);
    for (const auto& [subject, cases] : cases_of_) CheckCases(subject, cases);
    for (const auto& seen : history_.checkpoints) CheckLedger(seen);
    return std::move(found_);
  }

 private:
  template <typename... Words>
  void Report(const Words&... words) {
    found_.push_back(absl::StrCat(words...));
  }

  void CheckUse(const History::Use& use) {
    const auto report = [&](absl::string_view kind) {
      Report(kind, ": ", use.caller, " got ", use.status.ToString(), " for ",
             use.subject, " at ", absl::FormatDuration(use.end));
    };
    if (use.status.ok()) {
      const auto destroyed = destroyed_.find(use.key);
      if (destroyed != destroyed_.end() && use.begin > destroyed->second) {
        report("use after destruction");
      }
      return;
    }
    const Reason reason = ReasonOf(use.status);
    const auto asked = history_.asked.find(use.subject);
    if ((reason == Reason::kErased || reason == Reason::kFrozen) &&
        asked != history_.asked.end() && asked->second <= use.end) {
      return;
    }
    if (!absl::IsUnavailable(use.status)) return report("lost key");
    if (use.warm) report("warm error");
  }

  void CheckKeys(const std::string& subject,
                 const std::set<std::string>& keys) {
    if (keys.size() > 1) {
      Report("second first key: ", subject, " has ", absl::StrJoin(keys, ", "));
    }
    for (const std::string& key : keys) {
      const bool readable = history_.readable_keys.contains(key);
      if (!history_.asked.contains(subject) && !readable) {
        Report("lost key: that of ", subject, " cannot be read at the end");
      }
      if (cases_of_.contains(subject) && !destroyed_.contains(key)) {
        Report("lost case: a key of ", subject, " was never destroyed");
      }
    }
  }

  void CheckCases(const std::string& subject,
                  const std::set<std::string>& cases) {
    if (cases.size() > 1) {
      Report("lost case: ", subject, " has ", absl::StrJoin(cases, ", "));
    } else if (!history_.verified_cases.contains(*cases.begin())) {
      Report("lost case: that of ", subject, " is not VERIFIED at the end");
    } else if (history_.subjects_with_rows.contains(subject)) {
      Report("lost case: ", subject, " still has a row");
    }
  }

  void CheckLedger(const crypto::Checkpoint& seen) {
    if (seen.origin != history_.ledger_origin ||
        seen.size > history_.ledger_leaves.size() ||
        (seen.size > 0 && seen.root != RootOf(0, seen.size))) {
      Report("second ledger: ", seen.origin, " of ", seen.size,
             " entries is not the start of the last one");
    }
  }

  // As RFC 6962 defines it.
  Digest RootOf(uint64_t first, uint64_t count) {
    if (count == 1) return history_.ledger_leaves[first];
    const auto [known, added] = roots_.try_emplace({first, count});
    if (added) {
      const uint64_t left = std::bit_floor(count - 1);
      known->second = crypto::NodeHash(RootOf(first, left),
                                       RootOf(first + left, count - left));
    }
    return known->second;
  }

  const History& history_;
  std::map<std::string, std::set<std::string>> keys_of_;
  std::map<std::string, std::set<std::string>> cases_of_;
  // When each key was first reported destroyed.
  std::map<std::string, absl::Duration> destroyed_;
  std::map<std::pair<uint64_t, uint64_t>, Digest> roots_;
  std::vector<std::string> found_;
};

}  // namespace

std::vector<std::string> Violations(const History& history) {
  return HistoryChecker(history).Check();
}

}  // namespace keyshred::test
