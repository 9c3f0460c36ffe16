#include "shredder/stores/sql/listing.h"

#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "crypto/payload.h"
#include "shredder/stores/sql/filters.h"
#include "shredder/stores/sql/row_reader.h"
#include "shredder/stores/sql/values.h"

namespace keyshred::shredder::sql {
namespace {

constexpr size_t kFiltersPerTransaction = 8;

// Fills one Identifiers for row after row, without allocating nodes each time.
class IdentifierFiller {
 public:
  explicit IdentifierFiller(Identifiers& ids) : ids_(ids) {}

  void Start() {
    for (auto& entry : ids_) {
      std::set<std::string>& values = entry.second;
      while (!values.empty()) spare_.push_back(values.extract(values.begin()));
    }
  }

  void Add(const std::string& identity, std::optional<std::string> value) {
    if (!value) return;
    if (spare_.empty()) {
      ids_[identity].insert(*std::move(value));
      return;
    }
    spare_.back().value() = *std::move(value);
    ids_[identity].insert(std::move(spare_.back()));
    spare_.pop_back();
  }

  void Finish() {
    std::erase_if(ids_, [](const auto& entry) { return entry.second.empty(); });
  }

 private:
  Identifiers& ids_;
  std::vector<std::set<std::string>::node_type> spare_;
};

absl::Status ScanFiltered(const Session& session, const TableTarget& fitted,
                          absl::Span<const Sql> filters,
                          SightingVisitor visit) {
  RowReader reader(session, fitted, RowReader::kIdentifiers);
  Sighting sighting;
  IdentifierFiller matched(sighting.matched);
  IdentifierFiller yielded(sighting.yielded);
  const auto sight = [&] {
    matched.Start();
    for (const Match& match : fitted.target->matches) {
      for (const Binding& binding : match) {
        matched.Add(binding.identity, reader.Identifier(binding));
      }
    }
    matched.Finish();
    yielded.Start();
    for (const Binding& yield : fitted.target->yields) {
      // It fails only in decrypting, which needs an owner.
      yielded.Add(yield.identity, *reader.Yield(yield, nullptr));
    }
    yielded.Finish();
    return visit(sighting);
  };
  return session.db.Transact(Access::kRead, [&] {
    for (const Sql& filter : filters) {
      KS_RETURN_IF_ERROR(reader.Visit(filter, sight));
    }
    return absl::OkStatus();
  });
}

std::optional<std::string> ExportedText(const Column& column,
                                        const Cell& cell) {
  if (cell.null()) return std::nullopt;
  if (cell.type != ValueType::kBytes || crypto::HasTextPrefix(cell.data)) {
    return std::string(cell.data);
  }
  if (CiphertextIn(cell)) return crypto::ToText(cell.data);
  // Hex could not be told from text. A column of UUIDs reads best as those.
  return column.length == 16 && cell.data.size() == 16
             ? TextOfBytes(column, cell.data)
             : std::string(cell.data);
}

}  // namespace

absl::Status ScanRows(const Session& session, const Target& target,
                      SightingVisitor visit) {
  KS_ASSIGN_OR_RETURN(const TableTarget fitted, Fit(session, target));
  if (target.matches.empty()) return absl::OkStatus();
  return ScanFiltered(session, fitted, {Sql()}, visit);
}

absl::Status ScanRowsYielding(const Session& session, const Target& target,
                              const std::string& identity,
                              const std::set<std::string>& values,
                              SightingVisitor visit) {
  KS_ASSIGN_OR_RETURN(const TableTarget fitted, Fit(session, target));
  std::vector<Sql> filters;
  for (const Binding& yield : target.yields) {
    if (yield.identity != identity) continue;
    for (Sql& filter : BindingFilters(session, fitted, yield, values)) {
      filters.push_back(std::move(filter));
    }
  }
  std::mutex mutex;
  const auto visit_in_turn = [&](const Sighting& sighting) {
    const std::lock_guard lock(mutex);
    return visit(sighting);
  };
  return ShareOut(
      session, Access::kRead,
      (filters.size() + kFiltersPerTransaction - 1) / kFiltersPerTransaction,
      [&](const Session& own, size_t i) {
        return ScanFiltered(
            own, fitted,
            absl::MakeConstSpan(filters).subspan(i * kFiltersPerTransaction,
                                                 kFiltersPerTransaction),
            visit_in_turn);
      });
}

absl::Status ReadRows(const Session& session, const Target& target,
                      const Task& task, ItemVisitor visit) {
  KS_ASSIGN_OR_RETURN(const TableTarget fitted, Fit(session, target));
  // Rows that only point at the subject are other people's.
  if (target.action == Action::kUnlink || target.matches.empty()) {
    return absl::OkStatus();
  }
  const Tasks tasks(&task, 1);
  RowReader reader(session, fitted, RowReader::kEverything);
  absl::flat_hash_map<std::string, size_t> found_by;
  const auto read = [&](const std::vector<Claim>& claims, size_t filter) {
    if (claims[0].kind != Claim::kOwn ||
        found_by.try_emplace(reader.Key(), filter).first->second != filter) {
      return absl::OkStatus();
    }
    Item item;
    for (const Column& column : fitted.table->columns) {
      item.fields.emplace_back(column.name,
                               ExportedText(column, reader.CellOf(column)));
    }
    return visit(item);
  };
  return session.db.Transact(Access::kRead, [&] {
    return reader.VisitClaimed(tasks, CandidateFilters(session, fitted, tasks),
                               read);
  });
}

}  // namespace keyshred::shredder::sql
