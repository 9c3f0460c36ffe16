#include "shredder/cases/resolve.h"

#include "absl/strings/str_cat.h"
#include "shredder/cases/obstacles.h"

namespace keyshred::shredder {
namespace {

// Encrypted fields cannot be searched, so finding nobody in them means nothing.
std::optional<v1::Obstacle> ObstacleOfEncryption(const Attempt& attempt) {
  const Catalog& catalog = *attempt.plan->catalog;
  for (const Target& target : catalog.targets) {
    if (!catalog.Serves(target, TenantOf(*attempt.ids))) continue;
    for (const Binding& yield : target.yields) {
      if (attempt.ids->contains(yield.identity) &&
          target.encrypted.contains(yield.fields[0])) {
        return MakeObstacle(
            v1::Obstacle::UNKNOWN_SUBJECT,
            absl::StrCat("'", yield.identity, "' is encrypted in ", target.name,
                         " and cannot be searched: cancel the case and name ",
                         "the subject, or approve it if there is none"));
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Resolution Resolve(const Attempt& attempt) {
  const absl::StatusOr<Identifiers>& found = attempt.resolution.value();
  if (!found.ok()) return {ObstacleOfFailure(found.status())};
  const std::string& wanted = attempt.record.wanted_kind();
  Resolution resolution;
  size_t matches = 0;
  for (const auto& [kind, subjects] : *found) {
    if (!wanted.empty() && kind != wanted) continue;
    for (const std::string& subject : subjects) {
      resolution = {.kind = kind, .subject = subject};
      ++matches;
    }
  }
  if (matches == 1) return resolution;
  if (!found->empty()) {
    return {MakeObstacle(
        v1::Obstacle::AMBIGUOUS,
        absl::StrCat("the request leads to ",
                     matches == 0 ? "another kind of subject"
                                  : absl::StrCat(matches, " subjects"),
                     ": cancel the case and name the subject"))};
  }
  if (attempt.record.allow_unknown()) return {};
  return {ObstacleOfEncryption(attempt)};
}

}  // namespace keyshred::shredder
