#include "shredder/stores/sql/check.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/stores/sql/filters.h"
#include "shredder/stores/sql/followers.h"
#include "shredder/stores/sql/personal.h"
#include "shredder/stores/sql/row_reader.h"
#include "shredder/stores/sql/table_target.h"

namespace keyshred::shredder::sql {
namespace {

absl::Status ReadNothing(const Session& session, const TableTarget& fitted) {
  return RowReader(session, fitted, RowReader::kDecision)
      .Visit(Sql::Of("1 = 0"), [] { return absl::OkStatus(); });
}

class TableChecker {
 public:
  explicit TableChecker(const Session& session) : session_(session) {}

  absl::StatusOr<std::vector<Finding>> Run() && {
    for (const Target* target : TargetsOf(session_.catalog, session_.spec)) {
      covered_.insert(TableOf(session_.schema, *target));
    }
    for (const Target* target : TargetsOf(session_.catalog, session_.spec)) {
      place_ = &target->settings;
      KS_RETURN_IF_ERROR(CheckTarget(*target));
    }
    place_ = &session_.spec.settings;
    if (!session_.schema.blind_spot.empty()) {
      Error("privilege", session_.schema.blind_spot);
    }
    CheckCoverage();
    KS_RETURN_IF_ERROR(CheckFollowers());
    return std::move(findings_);
  }

 private:
  template <typename... Words>
  void Error(const char* code, const Words&... words) {
    findings_.push_back(
        {Finding::kError, place_->where, code, absl::StrCat(words...)});
  }

  template <typename... Words>
  void Warn(const char* code, const Words&... words) {
    Error(code, words...);
    findings_.back().level = Finding::kWarning;
  }

  // One missing index is one finding, however many reads it would serve.
  void WarnUnindexed(const std::string& columns, absl::string_view why) {
    if (unindexed_.insert(columns).second) Warn("unindexed", columns, " ", why);
  }

  // Passes on only a failure of the connection.
  absl::Status Report(const char* code, const std::string& what,
                      const absl::Status& status) {
    if (status.ok() || IsRetryable(status)) return status;
    Error(code, "cannot ", what, ": ", status.message());
    return absl::OkStatus();
  }

  absl::Status CheckTarget(const Target& target) {
    const absl::StatusOr<TableTarget> fitted = Fit(session_, target);
    if (!fitted.ok()) {
      Error("drift", fitted.status().message());
      return absl::OkStatus();
    }
    const Table& table = *fitted->table;
    const absl::Status read = target.matches.empty()
                                  ? absl::OkStatus()
                                  : ReadNothing(session_, *fitted);
    KS_RETURN_IF_ERROR(Report("privilege", "read '" + table.name + "'", read));
    if (target.action == Action::kRecompute || !read.ok()) {
      return absl::OkStatus();
    }
    CheckIndexes(*fitted);
    CheckLeftovers(*fitted, fitted->set);
    CheckLeftovers(*fitted, fitted->set_if_referenced);
    if (table.has_triggers && target.action == Action::kDelete) {
      Warn("trigger", "'", table.name, "' has a trigger or a rule that may ",
           "copy deleted rows or change others; make the copies a target");
    }
    KS_RETURN_IF_ERROR(CheckCiphertext(*fitted));
    KS_RETURN_IF_ERROR(CheckChanges(*fitted));
    return target.action == Action::kDelete ? CheckChildren(*fitted)
                                            : absl::OkStatus();
  }

  void CheckIndexes(const TableTarget& fitted) {
    for (const Match& match : fitted.target->matches) {
      const Columns exact = ExactColumns(session_.catalog, fitted, match);
      if (CanSeek(session_.schema, *fitted.table, exact)) continue;
      Columns columns;
      for (const Binding& binding : match) {
        for (const Column* column : fitted.ColumnsOf(binding)) {
          columns.push_back(column);
        }
      }
      WarnUnindexed(
          absl::StrCat(fitted.table->name, "(", ColumnNames(columns), ")"),
          absl::StrCat(
              exact.empty() ? "is compared in normalized form" : "has no index",
              ", so each batch reads the whole table"));
    }
  }

  void CheckLeftovers(const TableTarget& fitted, const Masks& masks) {
    if (masks.empty()) return;
    Columns left = PersonalColumns(*fitted.table);
    std::erase_if(left, [&](const Column* column) {
      return HasColumn(ColumnsOf(masks), *column) ||
             fitted.target->encrypted.contains(column->name);
    });
    if (left.empty()) return;
    Warn("leftover", "anonymizing leaves ", fitted.table->name, "(",
         ColumnNames(left), ")");
  }

  // Looks at a few rows. An erasure looks at each of the subject's.
  absl::Status CheckCiphertext(const TableTarget& fitted) {
    for (const auto& entry : fitted.fields) {
      if (fitted.target->encrypted.contains(entry.first)) continue;
      bool found = false;
      KS_RETURN_IF_ERROR(
          session_.db.Query(Sql::Of("SELECT ", entry.second->read, " FROM ",
                                    fitted.table->sql, " LIMIT 100"),
                            [&](Cells row) {
                              found |= CiphertextIn(row[0]).has_value();
                              return absl::OkStatus();
                            }));
      if (!found) continue;
      Error("encrypted", "'", entry.first, "' holds ciphertext, so it cannot ",
            "match, and yields only if it is listed under 'encrypted'");
    }
    return absl::OkStatus();
  }

  // EXPLAIN needs the statement's privileges, but fires no trigger.
  absl::Status CheckChanges(const TableTarget& fitted) {
    const Table& table = *fitted.table;
    const Action action = fitted.target->action;
    if (action == Action::kDelete) {
      KS_RETURN_IF_ERROR(
          Report("privilege", "delete from '" + table.name + "'",
                 session_.db.Execute("EXPLAIN DELETE FROM " + table.sql +
                                     " WHERE 1 = 0")));
    }
    Sql set;
    for (const Column* column :
         action == Action::kUnlink
             ? fitted.Unlinked(UINT64_MAX)
             : ColumnsOf(action == Action::kDelete ? fitted.set_if_referenced
                                                   : fitted.set)) {
      set.Join(", ", column->sql, " = ", column->sql);
    }
    if (set.empty()) return absl::OkStatus();
    return Report("privilege", "update '" + table.name + "'",
                  session_.db
                      .Change(Sql::Of("EXPLAIN UPDATE ", table.sql, " SET ",
                                      set, " WHERE 1 = 0"))
                      .status());
  }

  absl::Status CheckChildren(const TableTarget& fitted) {
    for (const ForeignKey& key : session_.schema.keys) {
      if (key.parent != fitted.table->root) continue;
      KS_RETURN_IF_ERROR(
          Report("privilege", "read " + key.Describe() + ", which points here",
                 session_.db.Execute(absl::StrCat("SELECT ", key.from[0]->sql,
                                                  " FROM ", key.child->sql,
                                                  " WHERE 1 = 0"))));
      if (!CanSeek(session_.schema, *key.child, key.from)) {
        WarnUnindexed(key.Describe(),
                      "points here and has no index, so "
                      "each deleted row makes the database read that table");
      }
      if (!covered_.contains(key.child) &&
          fitted.target->if_referenced == IfReferenced::kBlock) {
        Warn("referenced", key.Describe(), " points here and is no target, so ",
             "its rows will block erasures; see 'if_referenced'");
      }
    }
    return absl::OkStatus();
  }

  void CheckCoverage() {
    for (const auto& entry : session_.spec.ignore) {
      const absl::StatusOr<const Table*> table =
          NeedTable(session_.schema, entry.first);
      if (table.ok()) {
        covered_.insert(*table);
      } else {
        Warn("drift", "in 'ignore': ", table.status().message());
      }
    }
    for (const Table& table : session_.schema.tables) {
      if (!NeedsCover(table) || covered_.contains(&table)) continue;
      const std::string personal = ColumnNames(PersonalColumns(table));
      Error("uncovered", "'", table.name, "' is neither a target nor ignored",
            personal.empty() ? "" : "; likely personal: ", personal);
    }
  }

  absl::Status CheckFollowers() {
    KS_ASSIGN_OR_RETURN(const std::vector<std::string> slots,
                        session_.spec.settings.Texts("slots"));
    KS_ASSIGN_OR_RETURN(const std::vector<std::string> followers,
                        session_.db.Followers());
    size_t replicas = 0;
    for (const std::string& slot : followers) {
      if (slot.empty()) {
        ++replicas;
      } else if (std::count(slots.begin(), slots.end(), slot) == 0) {
        Warn("follower", "the replication slot '", slot,
             "' is not in 'slots', so no erasure waits for it");
      }
    }
    if (replicas > session_.spec.replicas.size()) {
      Warn("follower", replicas, " replicas follow this database, but ",
           "'replicas' lists ", session_.spec.replicas.size());
    }
    const Mark long_ago = {.time = "1970-01-01", .position = "0/0"};
    return Report("follower", "follow changes",
                  LaggingConsumer(session_, long_ago).status());
  }

  const Session& session_;
  const Setting* place_ = nullptr;  // What is being checked.
  std::set<const Table*> covered_;
  std::set<std::string> unindexed_;
  std::vector<Finding> findings_;
};

}  // namespace

absl::StatusOr<std::vector<Finding>> CheckTables(const Session& session) {
  return TableChecker(session).Run();
}

absl::Status CheckReplica(const Session& session) {
  for (const Target* target : TargetsOf(session.catalog, session.spec)) {
    KS_ASSIGN_OR_RETURN(const TableTarget fitted, Fit(session, *target));
    if (target->matches.empty()) continue;
    KS_RETURN_IF_ERROR(ReadNothing(session, fitted));
  }
  return absl::OkStatus();
}

}  // namespace keyshred::shredder::sql
