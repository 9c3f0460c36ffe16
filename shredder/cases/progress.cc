#include "shredder/cases/progress.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "keystore/subject_keys.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/held_links.h"
#include "shredder/cases/no_return.h"
#include "shredder/cases/resolve.h"
#include "shredder/cases/verdict.h"
#include "shredder/tables.h"

namespace keyshred::shredder {

bool IsIdle(const Attempt& attempt) {
  return attempt.calls_in_flight == 0 && attempt.NextSteps(false).empty();
}

v1::DestroyedKey ListedKey(const stored::SubjectKey& key) {
  v1::DestroyedKey listed;
  listed.set_id(keystore::IdOf(key).ToHex());
  listed.set_category(std::string(keystore::CategoryOf(key)));
  listed.set_version(key.version());
  listed.set_data_keys_released(key.data_keys_released());
  return listed;
}

double Jitter() {
  thread_local std::minstd_rand random(std::random_device{}());
  return std::uniform_real_distribution<>()(random);
}

// A stale attempt decides nothing, but what it did in the stores was done.
absl::Status ProgressWriter::KeepWhatHappened(const Attempt& attempt,
                                              stored::Case current) {
  if (!attempt.progressed || !HasWorkLeft(current)) return absl::OkStatus();
  for (stored::Task& task : *current.mutable_tasks()) {
    v1::Task& report = *task.mutable_report();
    for (const stored::Task& mine : attempt.record.tasks()) {
      if (mine.report().target() != report.target()) continue;
      report.set_found(std::max(report.found(), mine.report().found()));
      report.set_erased(std::max(report.erased(), mine.report().erased()));
    }
  }
  KS_ASSIGN_OR_RETURN(const CaseSecrets secrets, OpenSecrets(writer_, current));
  KS_RETURN_IF_ERROR(
      SealSecrets(writer_, secrets.ids, attempt.adapter_states, current));
  return SaveCase(writer_, current);
}

void ProgressWriter::Notify(const stored::Case& record, const v1::Task* task,
                            size_t number) {
  stored::Notice notice;
  notice.set_case_id(record.id());
  notice.set_catalog_version(record.catalog_version());
  if (task != nullptr) *notice.mutable_task() = *task;
  *notice.mutable_obstacle() =
      task != nullptr ? task->obstacle() : record.obstacle();
  writer_.Put(absl::StrCat(table::kNotices, BigEndian(writer_.ledger_size()),
                           record.id(), BigEndian(number, 2)),
              notice);
}

absl::Status ProgressWriter::SaveResolution(Attempt& attempt) {
  stored::Case& record = attempt.record;
  const Resolution resolution = Resolve(attempt);
  if (resolution.obstacle) {
    *record.mutable_obstacle() = *resolution.obstacle;
    record.set_state(v1::Case::BLOCKED);
    record.clear_due();
    const absl::Status& status = attempt.resolution.value().status();
    if (status.ok()) return Report(record);
    record.set_resolve_attempts(record.resolve_attempts() + 1);
    if (IsRetryable(status) &&
        record.resolve_attempts() < attempt.policy().max_attempts) {
      record.set_state(v1::Case::WAITING_RETRY);
      record.set_due(absl::ToUnixMicros(
          writer_.now() + Backoff(record.resolve_attempts(), Jitter())));
    } else {
      record.set_state(v1::Case::FAILED);
      Notify(record, nullptr, 0);
    }
    return Report(record);
  }
  record.set_unresolved(false);
  MakeDue(writer_.now(), record);
  if (resolution.subject.empty()) return FreezeSubject(writer_, record);

  KS_ASSIGN_OR_RETURN(const auto* tenant, tenants_.Get(record.tenant()));
  const keystore::SubjectId subject =
      tenant->Subject(resolution.kind, resolution.subject);
  record.set_kind(resolution.kind);
  record.set_subject(subject.ref.ToBytes());
  record.set_subject_commitment(
      CommitToSubject(SaltOf(*tenant, record.id()), TenantOf(*attempt.ids),
                      resolution.kind, resolution.subject)
          .ToBytes());
  KS_ASSIGN_OR_RETURN(Identifiers ids, LoadKeptLinks(writer_, subject));
  ids[resolution.kind] = {resolution.subject};
  KS_RETURN_IF_ERROR(AddIdentifiers(writer_, ids, record).status());
  KS_RETURN_IF_ERROR(FileCaseUnder(writer_, subject, IdOf(record)));
  KS_RETURN_IF_ERROR(FreezeSubject(writer_, record));
  return RecordEvent(writer_, "case.resolved", kCoordinatorActor, record);
}

absl::StatusOr<bool> ProgressWriter::TakeHourlyStart(const Policy& policy) {
  if (policy.max_cases_per_hour == 0) return true;
  const auto key = [&](int hours_ago) {
    const int64_t hour = absl::ToInt64Hours(writer_.now() - absl::UnixEpoch());
    return absl::StrCat(table::kHourlyStarts, BigEndian(hour - hours_ago));
  };
  KS_ASSIGN_OR_RETURN(const uint64_t starts, LoadTally(writer_, key(0)));
  if (starts >= static_cast<uint64_t>(policy.max_cases_per_hour)) return false;
  if (starts == 0) writer_.Delete(key(1));
  SaveTally(writer_, key(0), starts + 1);
  return true;
}

// Returns whether a key was revoked.
absl::StatusOr<bool> ProgressWriter::Destroy(Attempt& attempt, bool starts) {
  stored::Case& record = attempt.record;
  const v1::ErasureScope& scope = record.scope();
  if (starts) record.set_started(absl::ToUnixMicros(writer_.now()));
  record.set_state(v1::Case::RUNNING);
  std::vector<stored::SubjectKey> ended;
  if (IsWholeScope(scope) || !scope.categories().empty()) {
    KS_ASSIGN_OR_RETURN(
        ended,
        keystore::DestroyKeys(writer_, SubjectOf(record), record.generation(),
                              {.categories = {scope.categories().begin(),
                                              scope.categories().end()},
                               .keep = CategoriesToKeep(attempt)}));
    KS_ASSIGN_OR_RETURN(attempt.subject,
                        keystore::LoadSubject(writer_, SubjectOf(record)));
  }
  if (!starts && ended.empty()) {
    return absl::InternalError("a case could not destroy its subject's keys");
  }
  nlohmann::json fields;
  nlohmann::json& revoked = fields["revoked"] = nlohmann::json::array();
  for (const stored::SubjectKey& key : ended) {
    const v1::DestroyedKey& listed = *record.add_keys() = ListedKey(key);
    revoked.push_back(listed.id());
    NoteDestruction(vault_, writer_, record);
  }
  KS_RETURN_IF_ERROR(RecordEvent(writer_,
                                 starts ? "case.started" : "case.revoked",
                                 kCoordinatorActor, std::move(fields), record));
  // Another case may have revoked them, and they must settle for this one too.
  return attempt.HadKeys();
}

absl::Status ProgressWriter::LogIdentifiers(Attempt& attempt) {
  stored::Case& record = attempt.record;
  uint64_t count = 0;
  for (const auto& entry : *attempt.ids) count += entry.second.size();
  if (count == record.logged_identifiers()) return absl::OkStatus();
  KS_ASSIGN_OR_RETURN(const auto* tenant, tenants_.Get(record.tenant()));
  stored::Erasure line;
  line.set_event(record.logged_identifiers() == 0
                     ? stored::Erasure::ERASED
                     : stored::Erasure::MORE_IDENTIFIERS);
  line.set_tenant(record.tenant());
  line.set_kind(record.kind());
  line.set_subject(record.subject());
  line.set_generation(record.generation());
  line.set_case_id(record.id());
  line.set_time(record.started());
  *line.mutable_scope() = record.scope();
  for (const auto& [identity, values] : *attempt.ids) {
    if (identity == kTenantIdentity ||
        (identity == record.kind() && values.size() == 1)) {
      continue;
    }
    stored::Erasure::Linked& linked = *line.add_linked();
    linked.set_identity(identity);
    for (const std::string& value : values) {
      linked.add_refs(tenant->RefOf(identity, value).ToBytes());
    }
  }
  record.set_logged_identifiers(count);
  return LogErasure(writer_, line);
}

absl::Status ProgressWriter::CommitReferences(Attempt& attempt) {
  for (size_t i = 0; i < attempt.tasks.size(); ++i) {
    const std::optional<Outcome>& last = attempt.tasks[i].last;
    if (!last || last->reference.empty()) continue;
    KS_ASSIGN_OR_RETURN(const auto* tenant,
                        tenants_.Get(attempt.record.tenant()));
    attempt.task(i).set_reference_commitment(
        CommitToText(SaltOf(*tenant, attempt.record.id()), "reference",
                     last->reference)
            .ToBytes());
  }
  return absl::OkStatus();
}

absl::Status ProgressWriter::Report(stored::Case& record) {
  KS_ASSIGN_OR_RETURN(const absl::Time ends,
                      backups_.Update(record, *record.mutable_exceptions()));
  if (record.state() == v1::Case::VERIFIED && ends != absl::InfiniteFuture()) {
    // A backup outlives its date while it is held, or until its key is gone.
    const absl::Time now = writer_.now();
    const int64_t look = absl::ToUnixMicros(
        ends > now
            ? ends
            : now + std::clamp(now - ends, absl::Seconds(1), absl::Hours(24)));
    record.set_due(record.due() == 0 ? look : std::min(record.due(), look));
  }
  KS_ASSIGN_OR_RETURN(const auto* tenant, tenants_.Get(record.tenant()));
  return RecordReport(writer_, *tenant, custody_, record);
}

// Keeps what the subject's next case could no longer find by itself.
absl::Status ProgressWriter::KeepLinks(const Attempt& attempt) {
  const stored::Case& record = attempt.record;
  Identifiers links;
  if (!IsWholeScope(record.scope())) {
    KS_ASSIGN_OR_RETURN(links, LoadKeptLinks(writer_, SubjectOf(record)));
    for (const std::string& identity : attempt.plan->cut_links) {
      const std::set<std::string>& values = ValuesOf(*attempt.ids, identity);
      if (!values.empty()) links[identity].insert(values.begin(), values.end());
    }
  }
  return ReplaceKeptLinks(writer_, SubjectOf(record), links);
}

absl::Status ProgressWriter::End(Attempt& attempt) {
  stored::Case& record = attempt.record;
  if (!Conclude(attempt, writer_.now())) {
    KS_RETURN_IF_ERROR(KeepLinks(attempt));
    KS_RETURN_IF_ERROR(EndWork(writer_, record));
    NoteDestruction(vault_, writer_, record);
  }
  return Report(record);
}

absl::StatusOr<ProgressWriter::Result> ProgressWriter::Save(Attempt& attempt,
                                                            bool settled,
                                                            bool impatient) {
  stored::Case& record = attempt.record;
  KS_ASSIGN_OR_RETURN(const stored::Case current,
                      LoadCase(writer_, IdOf(record)));
  if (current.revision() != record.revision()) {
    if (attempt.calls_in_flight > 0) return Result::kStale;
    KS_RETURN_IF_ERROR(KeepWhatHappened(attempt, current));
    return Result::kEnded;
  }
  if (!HasWorkLeft(current) || record.unresolved()) {
    // With no work left, only its backups have changed.
    record = current;
    record.clear_due();
    KS_RETURN_IF_ERROR(record.unresolved() ? SaveResolution(attempt)
                                           : Report(record));
    SaveCaseOver(writer_, current, record);
    return Result::kEnded;
  }
  KS_ASSIGN_OR_RETURN(attempt.subject,
                      keystore::LoadSubject(writer_, SubjectOf(record)));
  for (v1::DestroyedKey& key : *record.mutable_keys()) {
    if (settled && !key.has_destroyed()) {
      SetTime(writer_.now(), key.mutable_destroyed());
    }
  }
  bool starts = MayStart(attempt, impatient);
  if (starts) {
    // An erased tenant's many cases must not use up the other tenants' hour.
    KS_ASSIGN_OR_RETURN(const auto* tenant, tenants_.Get(record.tenant()));
    if (!tenant->record.erased()) {
      KS_ASSIGN_OR_RETURN(starts, TakeHourlyStart(attempt.policy()));
    }
  }
  bool revoked = false;
  if (starts || (record.started() != 0 && HasKeysToDestroy(attempt))) {
    KS_ASSIGN_OR_RETURN(revoked, Destroy(attempt, starts));
  }
  if (record.started() != 0) KS_RETURN_IF_ERROR(LogIdentifiers(attempt));
  if (attempt.secrets_changed || starts) {
    KS_ASSIGN_OR_RETURN(const auto* tenant, tenants_.Get(record.tenant()));
    KS_RETURN_IF_ERROR(
        FileHeldLinks(writer_, *tenant, attempt.subject, *attempt.ids));
  }
  if (attempt.secrets_changed) {
    KS_RETURN_IF_ERROR(
        SealSecrets(writer_, *attempt.ids, attempt.adapter_states, record));
  }
  KS_RETURN_IF_ERROR(CommitReferences(attempt));
  for (size_t i = 0; i < attempt.tasks.size(); ++i) {
    if (std::exchange(attempt.tasks[i].new_dead_letter, false)) {
      Notify(record, &attempt.task(i).report(), i);
    }
  }
  attempt.must_save = attempt.secrets_changed = attempt.progressed = false;
  const bool ends = settled && !revoked && IsIdle(attempt);
  if (ends) {
    KS_RETURN_IF_ERROR(End(attempt));
  } else {
    ReportProgress(attempt, writer_.now());
  }
  SaveCaseOver(writer_, current, record);
  if (ends) return Result::kEnded;
  return revoked ? Result::kRevoked : Result::kGoesOn;
}

}  // namespace keyshred::shredder
