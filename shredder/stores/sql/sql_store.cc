#include "shredder/stores/sql/sql_store.h"

#include <deque>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/stores/sql/check.h"
#include "shredder/stores/sql/draft.h"
#include "shredder/stores/sql/erase.h"
#include "shredder/stores/sql/followers.h"
#include "shredder/stores/sql/listing.h"
#include "shredder/stores/sql/precedence.h"
#include "shredder/stores/sql/recompute.h"

namespace keyshred::shredder::sql {
namespace {

absl::StatusOr<std::vector<Outcomes>> ReadAllOf(const Session& session,
                                                absl::Span<const Work> works,
                                                Goal goal = Goal::kJudge) {
  KS_ASSIGN_OR_RETURN(std::vector<Outcomes> all, Process(session, works, goal));
  for (size_t w = 0; w < works.size(); ++w) {
    if (works[w].target->action != Action::kRecompute) continue;
    for (size_t i = 0; i < all[w].size(); ++i) {
      NoteRecomputed(*works[w].target,
                     Mark::FromState(works[w].tasks[i].state).left, all[w][i]);
    }
  }
  return all;
}

absl::StatusOr<Outcomes> OnlyOne(absl::StatusOr<std::vector<Outcomes>> all) {
  if (!all.ok()) return all.status();
  return std::move(all->front());
}

// Marks each clean outcome as waiting for what `lagging` names, if anything.
absl::Status AwaitMarks(
    const std::vector<Mark>& marks, Outcomes& outcomes,
    absl::FunctionRef<absl::StatusOr<std::string>(const Mark&)> lagging) {
  std::map<std::string, std::string> answers;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (!outcomes[i].clean()) continue;
    const auto [answer, is_new] = answers.try_emplace(marks[i].ToState());
    if (is_new) {
      KS_ASSIGN_OR_RETURN(answer->second, lagging(marks[i]));
    }
    if (!answer->second.empty()) {
      outcomes[i].waiting = answer->second + " has not passed the delete";
    }
  }
  return absl::OkStatus();
}

absl::Status VerifyReplica(const Session& session, const std::string& name,
                           const Work& work, const std::vector<Mark>& marks,
                           Outcomes& outcomes) {
  KS_RETURN_IF_ERROR(AwaitMarks(
      marks, outcomes, [&](const Mark& mark) -> absl::StatusOr<std::string> {
        KS_ASSIGN_OR_RETURN(const bool passed,
                            session.db.HasReplayed(mark.position));
        return passed ? "" : name;
      }));
  KS_ASSIGN_OR_RETURN(const Outcomes copy, OnlyOne(ReadAllOf(session, {work})));
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (!outcomes[i].clean()) continue;
    outcomes[i].status = Annotate(copy[i].status, name);
    if (copy[i].due > 0 || copy[i].found > outcomes[i].found) {
      outcomes[i].waiting = name + " still has the rows";
    }
  }
  return absl::OkStatus();
}

class SqlStore final : public Store {
 public:
  SqlStore(const StoreContext& context, Connector connect)
      : spec_(context.spec),
        followed_(!context.is_copy && HasFollowers(context.spec)),
        second_(context, context.endpoint, connect),
        primary_(context, context.endpoint, connect, &second_) {
    for (const Endpoint& replica : context.replicas) {
      replicas_.emplace_back(context, replica, connect);
    }
  }

  absl::StatusOr<Outcomes> Find(const Call& call, const Target& target,
                                Tasks tasks) override {
    return primary_.Get(call, Access::kRead, [&](const Session& session) {
      return OnlyOne(ReadAllOf(session, {{&target, tasks}}, Goal::kFind));
    });
  }

  absl::StatusOr<std::vector<Outcomes>> Preview(
      const Call& call, absl::Span<const Work> all) override {
    return primary_.Get(call, Access::kRead, [&](const Session& session) {
      return ReadAllOf(session, all);
    });
  }

  absl::StatusOr<Outcomes> Erase(const Call& call, const Target& target,
                                 Tasks tasks) override {
    return OnlyOne(EraseTogether(call, {{&target, tasks}}));
  }

  absl::StatusOr<std::vector<Outcomes>> EraseTogether(
      const Call& call, absl::Span<const Work> group) override {
    return primary_.Get(call, Access::kWrite, [&](const Session& session) {
      return EraseAndMark(session, group);
    });
  }

  absl::StatusOr<Outcomes> Verify(const Call& call, const Target& target,
                                  Tasks tasks) override {
    const Work work{&target, tasks};
    std::vector<Mark> marks;
    KS_ASSIGN_OR_RETURN(
        Outcomes outcomes,
        primary_.Get(call, Access::kRead, [&](const Session& session) {
          return VerifyPrimary(session, work, marks);
        }));
    for (size_t i = 0; i < replicas_.size(); ++i) {
      const std::string name = absl::StrCat("replica ", i + 1);
      const absl::Status status =
          replicas_[i].Use(call, Access::kRead, [&](const Session& session) {
            return VerifyReplica(session, name, work, marks, outcomes);
          });
      KS_RETURN_IF_ERROR(Annotate(status, name));
    }
    return outcomes;
  }

  absl::StatusOr<std::vector<Precedence>> Order(const Call& call) override {
    return primary_.Get(call, Access::kRead, [](const Session& session) {
      return absl::StatusOr<std::vector<Precedence>>(LivePrecedence(session));
    });
  }

  absl::Status Scan(const Call& call, const Target& target,
                    SightingVisitor visit) override {
    return primary_.Use(call, Access::kRead, [&](const Session& session) {
      return ScanRows(session, target, visit);
    });
  }

  absl::Status ScanYielding(const Call& call, const Target& target,
                            const std::string& identity,
                            const std::set<std::string>& values,
                            SightingVisitor visit) override {
    return primary_.Use(call, Access::kRead, [&](const Session& session) {
      return ScanRowsYielding(session, target, identity, values, visit);
    });
  }

  absl::Status Read(const Call& call, const Target& target, const Task& task,
                    ItemVisitor visit) override {
    return primary_.Use(call, Access::kRead, [&](const Session& session) {
      return ReadRows(session, target, task, visit);
    });
  }

  absl::StatusOr<std::string> Discover(const Call& call,
                                       absl::string_view hint) override {
    return primary_.Get(call, Access::kRead, [&](const Session& session) {
      return DraftTables(session, hint);
    });
  }

  absl::StatusOr<std::vector<Finding>> Check(const Call& call) override {
    KS_ASSIGN_OR_RETURN(std::vector<Finding> findings,
                        primary_.Get(call, Access::kRead, CheckTables));
    for (size_t i = 0; i < replicas_.size(); ++i) {
      const absl::Status status =
          replicas_[i].Use(call, Access::kRead, CheckReplica);
      if (status.ok()) continue;
      findings.push_back(
          {Finding::kError, spec_.settings.Find("replicas")->where, "follower",
           absl::StrCat("replica ", i + 1, ": ", status.message())});
    }
    return findings;
  }

 private:
  absl::StatusOr<std::vector<Outcomes>> EraseAndMark(
      const Session& session, absl::Span<const Work> group) const {
    std::vector<Work> plain;
    for (const Work& work : group) {
      if (work.target->action != Action::kRecompute) plain.push_back(work);
    }
    KS_ASSIGN_OR_RETURN(std::vector<Outcomes> all,
                        Process(session, plain, Goal::kErase));
    for (size_t w = 0; w < group.size(); ++w) {
      if (group[w].target->action != Action::kRecompute) continue;
      KS_ASSIGN_OR_RETURN(Outcomes outcomes, Recompute(session, group[w]));
      all.insert(all.begin() + static_cast<ptrdiff_t>(w), std::move(outcomes));
    }
    KS_RETURN_IF_ERROR(session.db.DropOldPages().status());
    KS_ASSIGN_OR_RETURN(Mark mark, followed_ ? MarkNow(session) : Mark());
    for (size_t w = 0; w < group.size(); ++w) {
      const bool derived = group[w].target->action == Action::kRecompute;
      for (Outcome& outcome : all[w]) {
        mark.left = derived ? outcome.due : 0;
        if (derived) NoteRecomputed(*group[w].target, mark.left, outcome);
        if (derived || followed_) outcome.state = mark.ToState();
      }
    }
    return all;
  }

  absl::StatusOr<Outcomes> VerifyPrimary(const Session& session,
                                         const Work& work,
                                         std::vector<Mark>& marks) const {
    KS_ASSIGN_OR_RETURN(Outcomes outcomes, OnlyOne(ReadAllOf(session, {work})));
    KS_ASSIGN_OR_RETURN(const bool dropped, session.db.DropOldPages());
    for (Outcome& outcome : outcomes) {
      if (dropped || !outcome.clean()) continue;
      outcome.waiting = "a reader keeps old pages in the write-ahead log";
    }
    if (!followed_) return outcomes;
    KS_ASSIGN_OR_RETURN(const Mark now, MarkNow(session));
    for (size_t i = 0; i < outcomes.size(); ++i) {
      Mark& mark = marks.emplace_back(Mark::FromState(work.tasks[i].state));
      if (mark.is_set()) continue;
      mark = now;
      outcomes[i].state = now.ToState();
    }
    KS_RETURN_IF_ERROR(AwaitMarks(marks, outcomes, [&](const Mark& mark) {
      return LaggingConsumer(session, mark);
    }));
    return outcomes;
  }

  const StoreSpec& spec_;
  const bool followed_;
  Database second_;  // To the primary too.
  Database primary_;
  std::deque<Database> replicas_;
};

absl::Status ValidateSqlTarget(const Target& target) {
  const Setting& entry = target.settings;
  KS_RETURN_IF_ERROR(entry.Text("table").status());
  KS_ASSIGN_OR_RETURN(const auto statements, entry.Texts("sql"));
  if (target.action != Action::kRecompute) {
    return statements.empty() ? absl::OkStatus()
                              : entry.Find("sql")->Error(
                                    "'sql' goes with 'action: recompute'");
  }
  if (target.retain || !target.yields.empty() ||
      target.if_referenced == IfReferenced::kSet) {
    return entry.Error(
        "recomputed rows follow their sources, so they take no 'retain', "
        "'yields' or 'set'");
  }
  return absl::OkStatus();
}

}  // namespace

std::unique_ptr<Store> NewSqlStore(const StoreContext& context,
                                   Connector connect) {
  return std::make_unique<SqlStore>(context, connect);
}

absl::Status ValidateSqlStore(const Catalog& catalog, const StoreSpec& spec) {
  const Setting& entry = spec.settings;
  KS_RETURN_IF_ERROR(entry.Count("batch_rows", kDefaultBatchRows).status());
  KS_RETURN_IF_ERROR(entry.Texts("slots").status());
  if (const Setting* watermarks = entry.Find("watermarks")) {
    if (watermarks->type != Setting::kMap) {
      return watermarks->Error("'watermarks' takes 'name: query' pairs");
    }
    for (const Setting& query : watermarks->items) {
      KS_RETURN_IF_ERROR(watermarks->Text(query.key).status());
    }
  }
  for (const Target* target : TargetsOf(catalog, spec)) {
    KS_RETURN_IF_ERROR(ValidateSqlTarget(*target));
  }
  return absl::OkStatus();
}

}  // namespace keyshred::shredder::sql
