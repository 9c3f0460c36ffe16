#include "shredder/tenants/offboarder.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/cases/attempt.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/tables.h"
#include "shredder/tenants/archive.h"
#include "shredder/tenants/edit.h"
#include "shredder/tenants/notices.h"

namespace keyshred::shredder::tenants {
namespace {

absl::Status ScanOpenOffboardings(
    keystore::Reader& reader,
    absl::FunctionRef<void(const Ref&, const stored::Offboarding&)> visit) {
  stored::Offboarding record;
  return reader.Scan(
      table::kOpenOffboardings, "",
      [&](absl::string_view key, absl::string_view) -> absl::StatusOr<bool> {
        const Ref ref = RefAtEndOf(key);
        KS_RETURN_IF_ERROR(
            reader.Get(absl::StrCat(table::kOffboardings, ref.bytes()), record)
                .status());
        visit(ref, record);
        return true;
      });
}

// Does nothing if an operator has moved the tenant to another stage meanwhile.
absl::Status EditSameStage(const Job& job, EditBody body) {
  return EditAccount(job.coordinator, kCoordinatorActor, job.account.tenant.ref,
                     [&](Edit& edit) {
                       if (edit.record.stage() != job.account.record.stage()) {
                         return absl::OkStatus();
                       }
                       return body(edit);
                     });
}

// Every precondition is checked again, in the commit that makes the move.
absl::Status Advance(Edit& edit) {
  KS_ASSIGN_OR_RETURN(const std::string awaited,
                      Awaited(edit.writer, edit.rules, edit.record));
  if (!awaited.empty() || NextChore(edit.record, edit.rules,
                                    edit.writer.now()) != Chore::kAdvance) {
    return absl::OkStatus();
  }
  return edit.Enter(StageAfter(edit.record.stage()));
}

absl::Status NoteDelivery(Edit& edit) {
  const int64_t now = absl::ToUnixMicros(edit.writer.now());
  if (edit.record.noticed() == 0) edit.record.set_since(now);
  edit.record.set_noticed(now);
  edit.record.set_notices(edit.record.notices() + 1);
  return edit.Record("notified", {{"notices", edit.record.notices()}});
}

absl::Status NoteFailure(Chore chore, const absl::Status& failure, Edit& edit) {
  stored::Offboarding& record = edit.record;
  const std::map<Chore, const char*> names = {
      {Chore::kAnnounce, "hook"},         {Chore::kNotify, "notice"},
      {Chore::kDiscard, "cleanup"},       {Chore::kExport, "export"},
      {Chore::kAdvance, "advance"},       {Chore::kSanitize, "sanitizing"},
      {Chore::kCheckRecovery, "recovery"}};
  record.set_trouble(absl::StrCat(names.at(chore), ": ", failure.message()));
  record.set_retry_at(absl::ToUnixMicros(
      edit.writer.now() +
      std::max(absl::Seconds(1), Backoff(record.failures() + 1, 0.5))));
  record.set_failures(record.failures() + 1);
  if (record.failures() == 1) {
    KS_RETURN_IF_ERROR(edit.Record("failed", {{"step", names.at(chore)}}));
  }
  if (chore == Chore::kExport) return edit.CountFailure(kFailedExports);
  return chore == Chore::kCheckRecovery ? edit.CountFailure(kFailedRecoveries)
                                        : absl::OkStatus();
}

}  // namespace

absl::Status Offboarder::Perform(Chore chore, const Job& job) {
  const Ref& ref = job.account.tenant.ref;
  const Stage stage = job.account.record.stage();
  switch (chore) {
    case Chore::kAnnounce:
      if (stage == v1::Offboarding::ARCHIVED ||
          stage == v1::Offboarding::RECOVERING ||
          stage == v1::Offboarding::SANITIZED) {
        KS_RETURN_IF_ERROR(revoke_tokens_(ref));
      }
      KS_RETURN_IF_ERROR(CallHook(job));
      break;
    case Chore::kNotify:
      KS_RETURN_IF_ERROR(SendNotice(job));
      break;
    case Chore::kDiscard: {
      KS_ASSIGN_OR_RETURN(
          const auto archive,
          Archive::Open(job.rules, ref, {.cancelled = cancelled_}));
      KS_RETURN_IF_ERROR(archive->Clear());
      break;
    }
    case Chore::kCheckRecovery:
      KS_RETURN_IF_ERROR(CheckRecovery(job));
      break;
    case Chore::kExport:
      return ExportSome(job);
    default:
      return EditSameStage(job, Advance);
  }
  return EditSameStage(job, [&](Edit& edit) {
    edit.Succeed();
    if (chore == Chore::kAnnounce) edit.record.clear_unannounced();
    if (chore == Chore::kDiscard) edit.record.clear_litter();
    if (chore == Chore::kNotify) return NoteDelivery(edit);
    return chore == Chore::kCheckRecovery ? edit.Reactivate()
                                          : absl::OkStatus();
  });
}

absl::StatusOr<bool> Offboarder::Serve(const Rules& rules, const Ref& ref) {
  std::optional<Account> account;
  Chore chore = Chore::kNone;
  bool stale = false;
  KS_RETURN_IF_ERROR(coordinator_.vault().Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(account, LoadAccount(reader, ref));
    const stored::Offboarding& record = account->record;
    KS_ASSIGN_OR_RETURN(
        stale,
        IsExportStale(reader, *account, checked_[record.export_().slot()]));
    chore = NextChore(record, rules, reader.now());
    if (chore != Chore::kAdvance) return absl::OkStatus();
    KS_ASSIGN_OR_RETURN(const std::string awaited,
                        Awaited(reader, rules, record));
    if (!awaited.empty()) chore = Chore::kNone;
    return absl::OkStatus();
  }));
  const Job job{coordinator_, rules, account.value(), cancelled_, &stores_};
  if (stale) {
    KS_RETURN_IF_ERROR(
        EditSameStage(job, [](Edit& edit) { return edit.DropExport(); }));
    return true;
  }
  if (chore == Chore::kNone) return false;
  absl::StatusOr<bool> result = true;
  if (chore == Chore::kSanitize) {
    result = sanitizers_.try_emplace(ref, coordinator_).first->second.Step(job);
  } else {
    sanitizers_.erase(ref);
    if (absl::Status done = Perform(chore, job); !done.ok()) result = done;
  }
  if (result.ok() || absl::IsCancelled(result.status()))
    return result.value_or(false);
  KS_RETURN_IF_ERROR(EditSameStage(job, [&](Edit& edit) {
    return NoteFailure(chore, result.status(), edit);
  }));
  return true;
}

absl::StatusOr<bool> Offboarder::TakeTurn() {
  std::vector<Ref> due;
  Rules rules;
  KS_RETURN_IF_ERROR(coordinator_.vault().Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(rules, LoadRules(reader));
    KS_ASSIGN_OR_RETURN(const uint64_t lines, ErasureLogSize(reader));
    const bool erased_more = std::exchange(log_lines_, lines) != lines;
    return ScanOpenOffboardings(
        reader, [&](const Ref& ref, const auto& record) {
          if (NextChore(record, rules, reader.now()) != Chore::kNone ||
              (erased_more && record.has_export_())) {
            due.push_back(ref);
          }
        });
  }));
  bool active = false;
  absl::Status status;
  for (const Ref& ref : due) {
    if (cancelled_ != nullptr && *cancelled_) return false;
    const absl::StatusOr<bool> served = Serve(rules, ref);
    status.Update(served.status());
    active |= served.value_or(false);
  }
  if (!status.ok()) log_lines_ = 0;
  if (!active) stores_.clear();
  if (!active) KS_RETURN_IF_ERROR(status);
  return active;
}

absl::Status Drill(const Job& job, absl::string_view actor) {
  if (!job.account.record.export_().progress().finished()) {
    return absl::FailedPreconditionError(
        "a drill needs a tenant whose export has finished");
  }
  absl::Status result = CheckRecovery(job);
  if (absl::IsCancelled(result)) return result;
  KS_RETURN_IF_ERROR(EditAccount(
      job.coordinator, actor, job.account.tenant.ref, [&](Edit& edit) {
        KS_RETURN_IF_ERROR(edit.Record("drilled", {{"passed", result.ok()}}));
        return result.ok() ? result : edit.CountFailure(kFailedRecoveries);
      }));
  return result.ok()
             ? result
             : Error(Reason::kTampered,
                     absl::StrCat("the drill failed: ", result.message()));
}

absl::StatusOr<std::vector<std::string>> OffboardingWarnings(
    keystore::Reader& reader) {
  KS_ASSIGN_OR_RETURN(const Rules rules, LoadRules(reader));
  std::map<std::string, size_t> counts;
  KS_RETURN_IF_ERROR(
      ScanOpenOffboardings(reader, [&](const Ref&, const auto& record) {
        if (!record.trouble().empty()) ++counts["with a failing step"];
        if (!record.review().empty()) ++counts["in the review queue"];
        if (AwaitsApproval(record, rules)) ++counts["awaiting approval"];
      }));
  std::vector<std::string> warnings;
  warnings.reserve(counts.size() + 1);
  for (const auto& [what, count] : counts) {
    warnings.push_back(
        absl::StrCat("tenants ", what, " (see `tenant list`): ", count));
  }
  KS_ASSIGN_OR_RETURN(const std::string tripped, BreakerReason(reader));
  if (!tripped.empty()) {
    warnings.push_back("offboarding has stopped (see `tenant breaker`): " +
                       tripped);
  }
  return warnings;
}

}  // namespace keyshred::shredder::tenants
