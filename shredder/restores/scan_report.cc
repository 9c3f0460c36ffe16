#include "shredder/restores/scan_report.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/proto_time.h"
#include "base/time_text.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/plan.h"

namespace keyshred::shredder {
namespace {

// A row shows the gravest result of any subject.
int GravityOf(v1::Task::Result result) {
  constexpr std::array kOrder = {v1::Task::ALREADY_ABSENT, v1::Task::ERASED,
                                 v1::Task::EXCEPTED,       v1::Task::HELD,
                                 v1::Task::PENDING,        v1::Task::RETRY,
                                 v1::Task::BLOCKED};
  return static_cast<int>(std::find(kOrder.begin(), kOrder.end(), result) -
                          kOrder.begin());
}

void AddToRow(const v1::Task& task, v1::Task& row) {
  row.set_found(row.found() + task.found());
  row.set_erased(row.erased() + task.erased());
  row.set_remaining(row.remaining() + task.remaining());
  row.set_spared(row.spared() + task.spared());
  if (GravityOf(task.result()) <= GravityOf(row.result())) return;
  row.set_result(task.result());
  if (!IsUnfinished(task)) return;
  row.set_verification(v1::Task::NONE);
  *row.mutable_obstacle() = task.obstacle();
}

// Bases and owners are free text, and stay with the subjects' own cases.
void AddScanException(const v1::Exception& exception, v1::ScanReport& report) {
  auto& all = *report.mutable_exceptions();
  const auto same = std::find_if(all.begin(), all.end(), [&](const auto& one) {
    return one.kind() == exception.kind() && one.name() == exception.name() &&
           one.has_until() == exception.has_until();
  });
  v1::Exception& sum = same == all.end() ? *all.Add() : *same;
  sum.set_kind(exception.kind());
  sum.set_name(exception.name());
  sum.set_count(sum.count() + exception.count());
  if (exception.has_until() &&
      TimeOf(exception.until()) > TimeOf(sum.until())) {
    *sum.mutable_until() = exception.until();
  }
}

}  // namespace

v1::Task& RowOfTarget(const Catalog& catalog, const Target& target,
                      v1::ScanReport& report) {
  for (v1::Task& row : *report.mutable_targets()) {
    if (row.target() == target.name) return row;
  }
  v1::Task& row = *report.add_targets();
  row.set_target(target.name);
  row.set_store(target.store);
  row.set_store_kind(catalog.FindStore(target.store)->kind);
  row.set_action(std::string(ActionWord(target.action)));
  row.set_category(target.category);
  row.set_result(v1::Task::ALREADY_ABSENT);
  row.set_verification(v1::Task::RE_READ);
  return row;
}

void BlockTarget(const v1::Obstacle& obstacle, v1::Task& row) {
  v1::Task blocked;
  blocked.set_result(v1::Task::BLOCKED);
  *blocked.mutable_obstacle() = obstacle;
  AddToRow(blocked, row);
}

void AddReplayResult(const Catalog& catalog, const ReplayResult& result,
                     v1::ScanReport& report) {
  const bool held = result.obstacle.cause() == v1::Obstacle::LEGAL_HOLD;
  bool explained = result.state == v1::Case::VERIFIED || held;
  for (const v1::Task& task : result.tasks) explained |= IsUnfinished(task);
  for (v1::Task task : result.tasks) {
    // Held rows keep those that they point at.
    if (held && (task.obstacle().cause() == v1::Obstacle::REFERENCED ||
                 task.obstacle().cause() == v1::Obstacle::DEPENDENCY)) {
      task.set_result(v1::Task::HELD);
    }
    if (!explained) task.set_result(v1::Task::BLOCKED);
    if (!task.has_obstacle()) *task.mutable_obstacle() = result.obstacle;
    AddToRow(task,
             RowOfTarget(catalog, *catalog.FindTarget(task.target()), report));
  }
  for (const v1::Exception& exception : result.exceptions) {
    if (exception.kind() != "backup") AddScanException(exception, report);
  }
}

bool IsUnfinished(const v1::Task& row) {
  return GravityOf(row.result()) > GravityOf(v1::Task::HELD);
}

void ConcludeScan(v1::ScanReport& report) {
  const auto& rows = report.targets();
  if (std::any_of(rows.begin(), rows.end(), IsUnfinished)) {
    report.set_state(kScanBlocked);
  } else if (report.dry_run() &&
             std::any_of(rows.begin(), rows.end(), [](const v1::Task& row) {
               return row.erased() > 0;
             })) {
    report.set_state(kScanResidue);
  } else {
    report.set_state(kScanVerified);
  }
}

nlohmann::json ScanReportAsJson(const v1::ScanReport& report) {
  const auto list = [](const auto& names) {
    return std::vector<std::string>(names.begin(), names.end());
  };
  nlohmann::json fields = {
      {"catalog", report.catalog_version()},
      {"log_lines", report.log_lines()},
      {"erasures", report.erasures()},
      {"newer_than_manifest", report.newer_than_manifest()},
      {"readmitted", report.readmitted()},
      {"scanned", report.scanned()},
      {"subjects_found", report.subjects_found()},
      {"identifiers_spared", report.identifiers_spared()},
      {"targets", nlohmann::json::array()},
      {"exceptions", nlohmann::json::array()},
      {"absent_targets", list(report.absent_targets())},
      {"skipped_targets", list(report.skipped_targets())},
      {"stores_not_checked", list(report.stores_not_checked())}};
  if (report.has_taken_at()) {
    fields["taken_at"] = Rfc3339(TimeOf(report.taken_at()));
  }
  for (const v1::Task& row : report.targets()) {
    fields["targets"].push_back(TaskAsJson(row));
  }
  for (const v1::Exception& exception : report.exceptions()) {
    fields["exceptions"].push_back(ExceptionAsJson(/*salt=*/"", exception));
  }
  return fields;
}

}  // namespace keyshred::shredder
