#include "shredder/cases/preview.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "base/time_text.h"
#include "keystore/subjects.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/no_return.h"
#include "shredder/cases/records.h"
#include "shredder/cases/request.h"
#include "shredder/cases/resolve.h"
#include "shredder/cases/run_now.h"
#include "shredder/cases/verdict.h"

namespace keyshred::shredder {
namespace {

std::string NoteForPreview(const Attempt& attempt, size_t i) {
  const v1::Task& task = attempt.task(i).report();
  std::vector<std::string> notes;
  if (task.result() == v1::Task::HELD) notes.emplace_back("on legal hold");
  if (attempt.planned(i).reported) {
    notes.emplace_back("cannot be read; its owner will be asked");
  }
  if (task.has_obstacle()) notes.push_back(task.obstacle().detail());
  for (const v1::Exception& exception : attempt.record.exceptions()) {
    if (exception.name() != task.target()) continue;
    notes.push_back(absl::StrCat(
        exception.kind(), ": ", exception.basis(),
        exception.has_until() ? ", until " + Rfc3339(TimeOf(exception.until()))
                              : ""));
  }
  if (task.spared() > 0) {
    notes.push_back(absl::StrCat(task.spared(), " of other subjects spared"));
  }
  return absl::StrJoin(notes, "; ");
}

v1::Preview PreviewOf(Attempt& attempt, absl::Time now) {
  v1::Preview preview;
  Conclude(attempt, now);
  if (attempt.record.has_obstacle()) {
    *preview.mutable_obstacle() = attempt.record.obstacle();
  }
  for (size_t i = 0; i < attempt.tasks.size(); ++i) {
    if (!IsListed(attempt.task(i))) continue;
    const v1::Task& task = attempt.task(i).report();
    v1::Preview::Target& target = *preview.add_targets();
    target.set_target(task.target());
    target.set_store(task.store());
    target.set_action(task.action());
    target.set_erase(task.erased());
    target.set_remain(task.remaining());
    target.set_note(NoteForPreview(attempt, i));
  }
  std::set<std::string> categories;
  for (const stored::SubjectKey& key : attempt.subject.keys()) {
    categories.emplace(keystore::CategoryOf(key));
  }
  const std::vector<std::string> keep = CategoriesToKeep(attempt);
  for (const std::string& category : categories) {
    if (MayDestroy(attempt, keep, category)) {
      preview.add_destroy_keys(category);
    } else {
      preview.add_keep_keys(category);
    }
  }
  return preview;
}

class Previewer {
 public:
  Previewer(Coordinator& coordinator, const v1::EraseRequest& request,
            const std::atomic<bool>* cancelled)
      : coordinator_(coordinator),
        request_(request),
        options_{.dry_run = true, .cancelled = cancelled} {}

  absl::StatusOr<v1::PreviewErasureResponse> Run() {
    KS_RETURN_IF_ERROR(coordinator_.vault().Read([&](keystore::Reader& reader) {
      KS_ASSIGN_OR_RETURN(catalog_, coordinator_.LatestCatalog(reader));
      KS_ASSIGN_OR_RETURN(checked_, CheckRequest(*catalog_, request_));
      return request_.allow_unknown()
                 ? absl::OkStatus()
                 : CheckScopeCategories(reader, *catalog_, checked_);
    }));
    v1::PreviewErasureResponse response;
    std::vector<size_t> unresolved;
    for (size_t i = 0; i < checked_.subjects.size(); ++i) {
      response.add_previews();
      if (checked_.subjects[i].unresolved) unresolved.push_back(i);
    }
    const auto preview = [&](size_t i) -> v1::Preview& {
      return *response.mutable_previews(static_cast<int>(i));
    };
    KS_ASSIGN_OR_RETURN(std::vector<Runner> runners, RunSome(unresolved));
    for (size_t i = 0; i < runners.size(); ++i) {
      const Resolution found = Resolve(runners[i].attempt);
      Named& named = checked_.subjects[unresolved[i]];
      named.unresolved = found.obstacle.has_value();
      if (found.obstacle) {
        *preview(unresolved[i]).mutable_obstacle() = *found.obstacle;
      } else if (!found.subject.empty()) {
        named.kind = found.kind;
        named.id = found.subject;
        named.ids[found.kind] = {found.subject};
      }
    }
    std::vector<size_t> resolved;
    for (size_t i = 0; i < checked_.subjects.size(); ++i) {
      if (!checked_.subjects[i].unresolved) resolved.push_back(i);
    }
    KS_ASSIGN_OR_RETURN(runners, RunSome(resolved));
    for (size_t i = 0; i < runners.size(); ++i) {
      preview(resolved[i]) =
          PreviewOf(runners[i].attempt, coordinator_.vault().clock().Now());
    }
    return response;
  }

 private:
  absl::StatusOr<Attempt> AttemptFor(keystore::Reader& reader,
                                     const Named& named) {
    KS_ASSIGN_OR_RETURN(const auto found, FindNamed(reader, named));
    const keystore::SubjectId subject = found.value_or(keystore::SubjectId());
    stored::Case record;
    record.set_tenant(ValueOf(subject.tenant));
    record.set_subject(subject.ref.ToBytes());
    record.set_unresolved(named.unresolved);
    record.set_wanted_kind(named.wanted_kind);
    record.set_allow_unknown(request_.allow_unknown());
    *record.mutable_scope() = checked_.scope;
    KS_ASSIGN_OR_RETURN(Identifiers ids, LoadKeptLinks(reader, subject));
    Merge(named.ids, ids);
    auto plan = plans_.Get(*catalog_, ids, checked_.scope);
    Attempt attempt(std::move(plan), std::move(record), {.ids = std::move(ids)},
                    {}, reader.now());
    attempt.dry_run = true;
    attempt.pins_generation = false;
    return attempt;
  }

  absl::StatusOr<std::vector<Runner>> RunSome(const std::vector<size_t>& some) {
    std::vector<Runner> runners;
    KS_RETURN_IF_ERROR(coordinator_.vault().Read([&](keystore::Reader& reader) {
      for (const size_t i : some) {
        KS_ASSIGN_OR_RETURN(Attempt attempt,
                            AttemptFor(reader, checked_.subjects[i]));
        runners.push_back({std::move(attempt)});
      }
      return absl::OkStatus();
    }));
    KS_RETURN_IF_ERROR(RunNow(coordinator_, runners, options_));
    return runners;
  }

  Coordinator& coordinator_;
  const v1::EraseRequest& request_;
  const ReplayOptions options_;
  const Catalog* catalog_ = nullptr;
  CheckedRequest checked_;
  PlanCache plans_;
};

}  // namespace

absl::StatusOr<v1::PreviewErasureResponse> PreviewErasures(
    Coordinator& coordinator, const v1::EraseRequest& request,
    const std::atomic<bool>* cancelled) {
  return Previewer(coordinator, request, cancelled).Run();
}

}  // namespace keyshred::shredder
