// The offboarding policy. docs/tenants.md describes its file.

#ifndef KEYSHRED_SHREDDER_TENANTS_RULES_H_
#define KEYSHRED_SHREDDER_TENANTS_RULES_H_

#include <map>
#include <optional>
#include <string>

#include "keyshred/v1/tenants.pb.h"
#include "keystore/transaction.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder::tenants {

inline constexpr absl::Duration kDay = absl::Hours(24);

// What the breaker counts.
inline constexpr char kFailedExports[] = "failed_exports";
inline constexpr char kFailedRecoveries[] = "failed_recoveries";
inline constexpr char kWrongful[] = "wrongful_offboardings";

struct Rules {
  // Follows the references to the place's location and password.
  absl::StatusOr<StoreContext> Reach(const StoreSpec& place) const;

  absl::Duration notified = 30 * kDay;
  absl::Duration suspended = 30 * kDay;
  absl::Duration archived = 30 * kDay;
  absl::Duration recovery_window = 30 * kDay;
  absl::Duration notice_every = 7 * kDay;
  absl::Duration inactive = 180 * kDay;
  int64_t min_notices = 2;
  int64_t high_value = 10'000;
  int64_t max_per_day = 50;  // Zero for no cap.
  bool approval = true;
  // How many tenants' failures within a week trip it.
  std::map<std::string, int64_t> breaker = {
      {kFailedExports, 3}, {kFailedRecoveries, 1}, {kWrongful, 1}};
  std::string appeal;
  std::string export_url;
  std::optional<StoreSpec> archive;
  std::optional<StoreSpec> notices;
  std::optional<StoreSpec> hook;

  std::string yaml;
  Catalog anchor;  // Only its folder is set, for relative paths.
};

// The defaults, if no policy was set.
absl::StatusOr<Rules> LoadRules(keystore::Reader& reader);

// Refuses a file that does not parse.
absl::Status SaveRules(keystore::Writer& writer, absl::string_view actor,
                       const v1::OffboardingPolicy& file);

}  // namespace keyshred::shredder::tenants

#endif  // KEYSHRED_SHREDDER_TENANTS_RULES_H_
