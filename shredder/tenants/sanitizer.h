// Erases a tenant that has passed its point of no return, in rounds: read the
// stores, open a case for each subject a batch at a time, destroy the keys of
// subjects that no store names, and wait. It ends when a round finds nothing.
// What it remembers only saves work: a new one starts with a fresh round.

#ifndef KEYSHRED_SHREDDER_TENANTS_SANITIZER_H_
#define KEYSHRED_SHREDDER_TENANTS_SANITIZER_H_

#include <optional>
#include <vector>

#include "shredder/tenants/census.h"
#include "shredder/tenants/edit.h"
#include "shredder/tenants/leftovers.h"

namespace keyshred::shredder::tenants {

class Sanitizer {
 public:
  explicit Sanitizer(Coordinator& coordinator) : coordinator_(coordinator) {}

  // Does a bounded piece of work. False if it must wait.
  absl::StatusOr<bool> Step(const Job& job);

 private:
  enum class Phase { kSurvey, kFeed, kKeys, kWait };

  absl::Status Change(EditBody body);
  absl::Status Survey();
  absl::StatusOr<bool> Feed();
  absl::Status DestroySomeKeys();
  absl::StatusOr<bool> Wait();
  // Of the last batch, or of all.
  absl::StatusOr<Census> TakeCensus(bool all);
  // Folds closed cases and passes on attestations. False if there were none.
  absl::StatusOr<bool> Tidy(const Census& census);
  absl::Status ResumeParts(const std::vector<CaseId>& parts, bool by_operator);
  absl::Status Report(const Census& census, bool complete);

  Coordinator& coordinator_;
  // These three are as of this step.
  const Job* job_ = nullptr;
  const Catalog* catalog_ = nullptr;
  stored::Case erasure_;

  Phase phase_ = Phase::kSurvey;
  Leftovers leftovers_;
  std::vector<CaseId> batch_;
  std::optional<Ref> key_cursor_;
  std::optional<keystore::Leases::Ticket> ticket_;
  // Whether the next survey may be deep.
  bool deep_ = false;
  // A deep survey found nothing, and nothing has changed since.
  bool quiet_ = false;
  // Something was erased that blocked cases may have waited for.
  bool unblocked_ = false;
  int rounds_ = 0;
  absl::Time next_look_ = absl::InfinitePast();
  std::string last_report_;
};

}  // namespace keyshred::shredder::tenants

#endif  // KEYSHRED_SHREDDER_TENANTS_SANITIZER_H_
