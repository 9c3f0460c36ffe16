// How the subjects' cases of a tenant's case stand, and what that makes of it.

#ifndef KEYSHRED_SHREDDER_TENANTS_CENSUS_H_
#define KEYSHRED_SHREDDER_TENANTS_CENSUS_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "keyshred/v1/restores.pb.h"
#include "shredder/tenants/account.h"
#include "shredder/tenants/edit.h"
#include "shredder/tenants/leftovers.h"

namespace keyshred::shredder::tenants {

struct Census {
  // `erasure` is the tenant's case.
  void Add(const Catalog& catalog, const stored::Case& erasure,
           const stored::Case& part);

  std::vector<CaseId> closed;
  // Those that a resume may help.
  std::vector<CaseId> stuck;
  // Those that await a word which the tenant's case has, with the target.
  std::vector<std::pair<CaseId, std::string>> attestable;
  size_t open = 0;
  // Some have yet to make an attempt, or are in one.
  bool running = false;
  // Some could not read all that they should.
  bool blind = false;
  // Of the gravest open case.
  v1::Case::State state = v1::Case::VERIFIED;
  v1::Obstacle obstacle;
  v1::ScanReport sums;
};

// Adds the closed cases to the account's totals, and unfiles them.
absl::Status FoldClosedParts(Edit& edit, const Catalog& catalog,
                             const std::vector<CaseId>& closed);

// Counts a destroyed key. The tenant's case lists only one, and only if a data
// key under it left the vault.
void CountKey(const v1::DestroyedKey& key, Edit& edit, stored::Case& erasure);

// Brings the tenant's case up to date, and closes it if nothing remains. Pass
// `complete` once the stores were read again and the keys have settled.
absl::Status ReportOnTenant(Edit& edit, const Catalog& catalog,
                            const Census& census, bool complete,
                            const Leftovers& leftovers);

}  // namespace keyshred::shredder::tenants

#endif  // KEYSHRED_SHREDDER_TENANTS_CENSUS_H_
