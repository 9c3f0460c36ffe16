#include "shredder/tenants/census.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/cases/attempt.h"
#include "shredder/cases/backup_exceptions.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/obstacles.h"
#include "shredder/cases/plan.h"
#include "shredder/cases/prefetch.h"
#include "shredder/cases/records.h"
#include "shredder/restores/scan_report.h"
#include "shredder/tenants/edit.h"
#include "shredder/tenants/leftovers.h"

namespace keyshred::shredder::tenants {
namespace {

bool IsGraver(v1::Case::State state, v1::Case::State than) {
  constexpr std::array kOrder = {v1::Case::VERIFIED, v1::Case::BLOCKED,
                                 v1::Case::RUNNING, v1::Case::WAITING_RETRY,
                                 v1::Case::FAILED};
  return absl::c_find(kOrder, state) > absl::c_find(kOrder, than);
}

void AddToSums(const Catalog& catalog, const stored::Case& part,
               v1::ScanReport& sums) {
  ReplayResult result{
      .state = part.state(),
      .obstacle = part.obstacle(),
      .exceptions = {part.exceptions().begin(), part.exceptions().end()}};
  for (const stored::Task& task : part.tasks()) {
    if (IsListed(task) && catalog.FindTarget(task.report().target())) {
      result.tasks.push_back(task.report());
    }
  }
  AddReplayResult(catalog, result, sums);
}

const stored::Task* AttestedTask(const stored::Case& erasure,
                                 const std::string& target) {
  const auto found = absl::c_find_if(erasure.tasks(), [&](const auto& task) {
    return task.attested() && task.report().target() == target;
  });
  return found == erasure.tasks().end() ? nullptr : &*found;
}

// Nobody can list such a store, so only its owner knows that all is gone.
void AskForWord(const stored::Case& before, stored::Task& task) {
  v1::Task& report = *task.mutable_report();
  if (const stored::Task* attested = AttestedTask(before, report.target())) {
    task = *attested;
    return;
  }
  task.set_reported(true);
  report.set_result(v1::Task::BLOCKED);
  report.set_verification(v1::Task::NONE);
  *report.mutable_obstacle() = MakeObstacle(
      v1::Obstacle::UNCONFIRMED,
      absl::StrCat(report.target(), " cannot be listed; once its owner has ",
                   "erased the tenant, run `case attest`"));
}

void ListTasks(const Edit& edit, const Catalog& catalog, v1::ScanReport sums,
               bool complete, stored::Case& erasure) {
  const stored::Case before = erasure;
  erasure.clear_tasks();
  for (const Target& target : catalog.targets) {
    if (!catalog.Serves(target, edit.account.name)) continue;
    stored::Task& task = *erasure.add_tasks();
    v1::Task& report = *task.mutable_report() =
        RowOfTarget(catalog, target, sums);
    if (IsReported(*catalog.FindStore(target.store))) {
      AskForWord(before, task);
    } else if (!complete && !report.has_obstacle()) {
      report.set_result(v1::Task::PENDING);
      report.set_verification(v1::Task::NONE);
    }
  }
  v1::Task& keys = *erasure.add_tasks()->mutable_report();
  keys.set_target("(keys)");
  keys.set_store("(vault)");
  keys.set_action("destroy");
  keys.set_found(ClampedCount(edit.record.keys_destroyed()));
  keys.set_erased(keys.found());
  if (complete) {
    keys.set_result(keys.found() > 0 ? v1::Task::ERASED
                                     : v1::Task::ALREADY_ABSENT);
    keys.set_verification(v1::Task::RE_READ);
  }
  *erasure.mutable_exceptions() = sums.exceptions();
  for (v1::Exception& exception : *erasure.mutable_exceptions()) {
    const Target* target = catalog.FindTarget(exception.name());
    if (exception.kind() == "retention" && target && target->retain) {
      exception.set_basis(target->retain->basis);
      exception.set_owner(target->retain->owner);
    } else if (exception.kind() == "referenced") {
      exception.set_basis("referenced by what remains, or shared");
    }
  }
}

// What one case had to leave, a later one may have taken.
void DropSpentExceptions(const std::set<std::string>& emptied,
                         v1::ScanReport& sums) {
  auto& all = *sums.mutable_exceptions();
  all.erase(std::remove_if(all.begin(), all.end(),
                           [&](const v1::Exception& exception) {
                             return exception.kind() == "referenced" &&
                                    emptied.contains(exception.name());
                           }),
            all.end());
  for (v1::Task& row : *sums.mutable_targets()) {
    if (row.result() == v1::Task::EXCEPTED && emptied.contains(row.target()) &&
        absl::c_none_of(all, [&](const v1::Exception& exception) {
          return exception.name() == row.target();
        })) {
      row.set_result(v1::Task::ERASED);
      row.clear_remaining();
    }
  }
}

}  // namespace

void Census::Add(const Catalog& catalog, const stored::Case& erasure,
                 const stored::Case& part) {
  if (!HasWorkLeft(part)) return closed.push_back(IdOf(part));
  ++open;
  const bool runs =
      part.state() == v1::Case::ACCEPTED || part.state() == v1::Case::RUNNING;
  running |= runs;
  if (runs) return;
  AddToSums(catalog, part, sums);
  bool only_held = true;
  for (const stored::Task& task : part.tasks()) {
    const v1::Task& report = task.report();
    blind |= LeavesUnread(report.obstacle());
    only_held &= report.obstacle().cause() == v1::Obstacle::CAUSE_UNSPECIFIED;
    if (task.reported() && !task.attested() && part.started() != 0 &&
        report.result() != v1::Task::HELD &&
        AttestedTask(erasure, report.target())) {
      attestable.emplace_back(IdOf(part), report.target());
    }
  }
  const bool held = part.obstacle().cause() == v1::Obstacle::LEGAL_HOLD;
  if (part.state() != v1::Case::VERIFIED && !(held && only_held)) {
    stuck.push_back(IdOf(part));
  }
  // A hold is named only if nothing else needs a person.
  if (IsGraver(part.state(), state) ||
      (part.state() == state && !held && state != v1::Case::VERIFIED)) {
    state = part.state();
    obstacle = MakeObstacle(part.obstacle().cause(),
                            absl::StrCat("case ", IdOf(part).ToHex(), ": ",
                                         part.obstacle().detail()));
  }
}

void CountKey(const v1::DestroyedKey& key, Edit& edit, stored::Case& erasure) {
  edit.record.set_keys_destroyed(edit.record.keys_destroyed() + 1);
  if (key.data_keys_released() && erasure.keys().empty()) {
    *erasure.add_keys() = key;
  }
}

absl::Status FoldClosedParts(Edit& edit, const Catalog& catalog,
                             const std::vector<CaseId>& closed) {
  KS_ASSIGN_OR_RETURN(stored::Case erasure, CaseOf(edit.writer, edit.account));
  PrefetchCases(edit.writer, [&] { return closed; });
  for (const CaseId& id : closed) {
    KS_ASSIGN_OR_RETURN(const stored::Case part, LoadCase(edit.writer, id));
    AddToSums(catalog, part, *edit.record.mutable_totals());
    for (const v1::DestroyedKey& key : part.keys())
      CountKey(key, edit, erasure);
    edit.writer.Delete(PartKey(erasure.id(), id.bytes()));
  }
  NoteDestruction(edit.coordinator.vault(), edit.writer, erasure);
  return SaveCase(edit.writer, erasure);
}

absl::Status ReportOnTenant(Edit& edit, const Catalog& catalog,
                            const Census& census, bool complete,
                            const Leftovers& leftovers) {
  keystore::Writer& writer = edit.writer;
  keystore::Vault& vault = edit.coordinator.vault();
  KS_ASSIGN_OR_RETURN(stored::Case erasure, CaseOf(writer, edit.account));
  // An operator has changed it since the census.
  if (erasure.due() != 0) return absl::OkStatus();
  const int64_t now = absl::ToUnixMicros(writer.now());
  v1::ScanReport sums = census.sums;
  if (complete) DropSpentExceptions(leftovers.emptied, sums);
  ListTasks(edit, catalog, std::move(sums), complete, erasure);
  for (const auto& [target, count] : leftovers.nameless) {
    v1::Exception& exception = *erasure.add_exceptions();
    exception.set_kind("nameless");
    exception.set_name(target);
    exception.set_basis("the tenant's, but with no identifier to match");
    exception.set_count(count);
  }
  erasure.set_state(census.state);
  *erasure.mutable_obstacle() = census.obstacle;
  for (const stored::Task& task : erasure.tasks()) {
    if (task.reported() && !task.attested() &&
        (!IsGraver(census.state, v1::Case::BLOCKED) && !census.blind)) {
      erasure.set_state(v1::Case::BLOCKED);
      *erasure.mutable_obstacle() = task.report().obstacle();
    }
  }
  if (erasure.state() == v1::Case::VERIFIED && !complete) {
    return absl::InternalError("a tenant's case would close too early");
  }
  if (erasure.state() == v1::Case::VERIFIED) {
    erasure.clear_obstacle();
    if (erasure.verified() == 0) {
      erasure.set_verified(now);
      erasure.set_quiet_since(now);
    }
    if (census.open == 0) {
      KS_RETURN_IF_ERROR(EndWork(writer, erasure));
      NoteDestruction(vault, writer, erasure);
      edit.record.clear_totals();
      KS_RETURN_IF_ERROR(edit.Enter(v1::Offboarding::SANITIZED));
    }
  }
  KS_RETURN_IF_ERROR(BackupExceptions(writer)
                         .Update(erasure, *erasure.mutable_exceptions())
                         .status());
  // With a due time, a report that says nothing new is not written.
  erasure.set_due(now);
  KS_RETURN_IF_ERROR(
      RecordReport(writer, edit.account.tenant, vault.CustodyKind(), erasure));
  erasure.clear_due();
  return SaveCase(writer, erasure);
}

}  // namespace keyshred::shredder::tenants
