#include "shredder/stores/sql/plan.h"

#include <map>

#include "base/status.h"
#include "shredder/stores/sql/filters.h"

namespace keyshred::shredder::sql {
namespace {

void TallyClaim(const Sheet& sheet, const PlannedRow& row, const Claim& claim,
                bool done, Outcome& outcome) {
  const auto remain = [&](Remainder remainder) {
    remainder.count = row.copies;
    outcome.Add(remainder);
  };
  if (claim.kind == Claim::kBystander) return remain(BystanderRemainder());
  outcome.found += row.copies;
  if (claim.kind == Claim::kShared && row.remainder == nullptr) {
    // Unless it goes as the row of another subject of the batch.
    if (row.fate == PlannedRow::kStays) {
      remain(SharedRemainder(*sheet.fitted.target));
    }
    return;
  }
  if (row.remainder != nullptr) remain(*row.remainder);
  if (row.fate == PlannedRow::kStays) return;
  (!done || row.postponed             ? outcome.due
   : row.fate == PlannedRow::kDeleted ? outcome.deleted
                                      : outcome.changed) += row.copies;
}

Outcomes TallySheet(const Sheet& sheet, bool done) {
  Outcomes outcomes = sheet.outcomes;
  for (const PlannedRow& row : sheet.rows) {
    for (const Claim& claim : row.claims) {
      TallyClaim(sheet, row, claim, done, outcomes[claim.task]);
    }
  }
  return outcomes;
}

// Nothing changes for a task that is over its cap or has failed.
void PostponeFailures(Sheet& sheet) {
  const Outcomes counts = TallySheet(sheet, false);
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i].due > sheet.tasks[i].max_items) {
      sheet.outcomes[i].status = OverCapError(counts[i].due, sheet.tasks[i]);
    }
  }
  for (PlannedRow& row : sheet.rows) {
    for (const Claim& claim : row.claims) {
      row.postponed |= claim.kind != Claim::kBystander &&
                       !sheet.outcomes[claim.task].status.ok();
    }
  }
}

}  // namespace

Columns Sheet::Written(const PlannedRow& row) const {
  if (row.fate == PlannedRow::kMasked) {
    return ColumnsOf(fitted.set_if_referenced);
  }
  if (row.fate != PlannedRow::kChanged) return {};
  return fitted.target->action == Action::kUnlink ? fitted.Unlinked(row.matches)
                                                  : ColumnsOf(fitted.set);
}

void Sheet::Hold(PlannedRow& row, Remainder::Why why,
                 std::string detail) const {
  const IfReferenced rule = fitted.target->if_referenced;
  const bool masks = rule == IfReferenced::kSet;
  row.fate =
      masks && !row.was_masked ? PlannedRow::kMasked : PlannedRow::kStays;
  row.remainder = std::make_unique<Remainder>(
      Remainder{.why = why,
                .blocks = rule == IfReferenced::kBlock,
                .anonymized = masks,
                .detail = std::move(detail)});
}

uint64_t Plan::Pending() const {
  uint64_t count = 0;
  for (const Sheet& sheet : sheets) {
    for (const PlannedRow& row : sheet.rows) {
      if (row.IsPending()) count += row.copies;
    }
  }
  return count;
}

std::vector<Outcomes> Plan::Tally(bool done) const {
  std::vector<Outcomes> all;
  all.reserve(sheets.size());
  for (const Sheet& sheet : sheets) all.push_back(TallySheet(sheet, done));
  return all;
}

absl::StatusOr<Plan> MakePlan(const Session& session,
                              absl::Span<const Work> works, Goal goal,
                              uint64_t max_rows) {
  Plan plan;
  for (const Work& work : works) {
    Sheet& sheet = plan.sheets.emplace_back();
    KS_ASSIGN_OR_RETURN(sheet.fitted, Fit(session, *work.target));
    sheet.tasks = work.tasks;
    KS_RETURN_IF_ERROR(Survey(session, goal, max_rows, sheet));
  }
  if (goal == Goal::kFind) return plan;
  KS_RETURN_IF_ERROR(RespectReferences(session, plan, [&] {
    if (goal != Goal::kErase) return;
    for (Sheet& sheet : plan.sheets) PostponeFailures(sheet);
  }));
  return plan;
}

std::vector<Sql> FiltersFor(const Connection& db, const Sheet& sheet,
                            const std::vector<const PlannedRow*>& rows) {
  const Table& table = *sheet.fitted.table;
  std::map<size_t, std::vector<absl::string_view>> keys;
  for (const PlannedRow* row : rows) {
    keys[table.keyless ? row->filter : 0].push_back(row->key);
  }
  std::vector<Sql> filters;
  for (const auto& [found_by, some] : keys) {
    for (Sql& filter : KeyFilters(db, table, some)) {
      // Without a key, only the first search can use an index.
      filters.push_back(table.keyless ? Sql::Of(sheet.filters[found_by],
                                                " AND (", filter, ")")
                                      : std::move(filter));
    }
  }
  return filters;
}

}  // namespace keyshred::shredder::sql
