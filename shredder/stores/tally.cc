#include "shredder/stores/tally.h"

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "base/status.h"

namespace keyshred::shredder {

bool ApplyCaps(Tasks tasks, Outcomes& outcomes) {
  bool any_due = false;
  for (size_t i = 0; i < tasks.size(); ++i) {
    Outcome& outcome = outcomes[i];
    if (outcome.due > tasks[i].max_items) {
      outcome.status.Update(OverCapError(outcome.due, tasks[i]));
    }
    any_due |= outcome.status.ok() && outcome.due > 0;
  }
  return any_due;
}

Owners OwnersAmong(const std::vector<Claim>& claims, const Outcomes& outcomes) {
  Owners owners;
  for (const Claim& claim : claims) {
    if (claim.kind == Claim::kOwn && outcomes[claim.task].status.ok()) {
      owners.push_back(claim.task);
    }
  }
  return owners;
}

void NoteDeletion(const Owners& owners, const absl::Status& status,
                  Outcomes& outcomes) {
  for (const size_t task : owners) {
    Outcome& outcome = outcomes[task];
    outcome.status.Update(status);
    if (!status.ok()) continue;
    ++outcome.deleted;
    if (outcome.due > 0) --outcome.due;
  }
}

absl::Status SightName(const Pattern& pattern, absl::string_view name,
                       SightingVisitor visit) {
  for (Pattern::Reading& reading : pattern.Read(name)) {
    KS_RETURN_IF_ERROR(visit({std::move(reading.ids)}));
  }
  return absl::OkStatus();
}

void SightFields(const Catalog& catalog, const Target& target,
                 FieldReader fields, Sighting& sighting) {
  const auto add = [&](const std::vector<Binding>& bindings, Identifiers& ids) {
    for (const Binding& binding : bindings) {
      if (std::optional<std::string> value =
              ValueOf(catalog, binding, fields)) {
        ids[binding.identity].insert(*std::move(value));
      }
    }
  };
  for (const Match& match : target.matches) add(match, sighting.matched);
  add(target.yields, sighting.yielded);
}

std::vector<std::string> IdentifyingFields(const Target& target) {
  std::set<std::string> fields;
  const auto add = [&](const std::vector<Binding>& bindings) {
    for (const Binding& binding : bindings) {
      fields.insert(binding.fields.begin(), binding.fields.end());
    }
  };
  for (const Match& match : target.matches) add(match);
  add(target.yields);
  return {fields.begin(), fields.end()};
}

std::vector<Pattern::Place> PlacesOf(const Pattern& pattern, Tasks tasks) {
  std::map<std::string, bool> exact_by_text;
  for (const Task& task : tasks) {
    for (Pattern::Place& place : pattern.Locate(*task.ids)) {
      exact_by_text.emplace(std::move(place.text), place.exact);
    }
  }
  std::vector<Pattern::Place> places;
  for (const auto& [text, exact] : exact_by_text) {
    if (exact || places.empty() ||
        !absl::StartsWith(text, places.back().text)) {
      places.push_back({text, exact});
    }
  }
  return places;
}

}  // namespace keyshred::shredder
