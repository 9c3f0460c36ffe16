#include "keystore/storage/postgres_snapshot.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "base/bytes.h"
#include "base/status.h"

namespace keyshred::keystore::postgres {
namespace {

// A standby refuses READ WRITE, even where a pooler hides what it is.
constexpr char kBeginOnPrimary[] =
    "BEGIN ISOLATION LEVEL REPEATABLE READ, READ WRITE, READ ONLY";
constexpr char kBeginAnywhere[] =
    "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY";
constexpr char kGetOne[] =
    "SELECT value FROM keyshred_vault.entries WHERE key = $1::bytea";
// One probe of the index for each key, whatever the planner's statistics say.
constexpr char kGetMany[] =
    "SELECT (SELECT value FROM keyshred_vault.entries WHERE key = wanted) "
    "FROM unnest($1::bytea[]) WITH ORDINALITY u(wanted, n) ORDER BY n";
constexpr char kGetPage[] =
    "SELECT key, value FROM keyshred_vault.entries WHERE key >= $1::bytea "
    "ORDER BY key LIMIT $2::bigint";

constexpr int kFirstPageRows = 8;
constexpr int kMaxPageRows = 4096;

// What a snapshot has read.
struct Fetched {
  absl::node_hash_map<std::string, std::optional<std::string>> values;
  size_t bytes = 0;
};

class PostgresSnapshot final : public Snapshot {
 public:
  PostgresSnapshot(Pool& pool, const char* begin)
      : loan_(pool), begin_(begin) {}
  ~PostgresSnapshot() override { loan_.EndTransaction(); }

  absl::StatusOr<std::optional<absl::string_view>> Get(
      absl::string_view key) override {
    if (!newer_.values.contains(key)) KS_RETURN_IF_ERROR(Fetch({key}));
    return std::optional<absl::string_view>(newer_.values.find(key)->second);
  }

  absl::Status Scan(absl::string_view first, Visitor visit) override {
    std::string from(first);
    for (int limit = kFirstPageRows;;
         limit = std::min(4 * limit, kMaxPageRows)) {
      KS_ASSIGN_OR_RETURN(const Rows page,
                          Ask({kGetPage, {from, BigEndian(limit)}}));
      for (int row = 0; row < page.size(); ++row) {
        KS_ASSIGN_OR_RETURN(const bool go_on,
                            visit(page.At(row, 0), page.At(row, 1)));
        if (!go_on) return absl::OkStatus();
      }
      if (page.size() < limit) return absl::OkStatus();
      from = std::string(page.At(limit - 1, 0)) + '\0';
    }
  }

  void Prefetch(KeyLister list) override {
    const std::vector<std::string> keys = list();
    std::vector<absl::string_view> missing;
    for (const std::string& key : keys) {
      if (!newer_.values.contains(key)) missing.push_back(key);
    }
    for (size_t done = 0; done < missing.size(); done += kMaxPageRows) {
      // The loan keeps an error for the next read.
      Fetch(absl::MakeSpan(missing).subspan(done, kMaxPageRows)).IgnoreError();
    }
  }

 private:
  absl::StatusOr<Rows> Ask(const Statement& query) {
    const char* begin = std::exchange(begin_, nullptr);
    absl::StatusOr<Rows> rows = begin == nullptr
                                    ? loan_.Run({query}, kReadLimit)
                                    : loan_.Run({{begin}, query}, kReadLimit);
    if (!rows.ok()) return absl::UnavailableError(rows.status().message());
    return rows;
  }

  absl::Status Fetch(absl::Span<const absl::string_view> keys) {
    KS_ASSIGN_OR_RETURN(const Rows rows,
                        keys.size() == 1 ? Ask({kGetOne, {keys[0]}})
                                         : Ask({kGetMany, {ByteaArray(keys)}}));
    if (newer_.bytes > kViewLastsForBytes) older_ = std::exchange(newer_, {});
    for (int row = 0; row < static_cast<int>(keys.size()); ++row) {
      std::optional<std::string>& value = newer_.values[keys[row]];
      if (row < rows.size() && !rows.IsNull(row, 0)) {
        value.emplace(rows.At(row, 0));
      }
      newer_.bytes += keys[row].size() + (value ? value->size() : 0);
    }
    return absl::OkStatus();
  }

  Pool::Loan loan_;
  const char* begin_;  // Null once it was sent.
  Fetched newer_;
  Fetched older_;
};

}  // namespace

std::unique_ptr<Snapshot> NewSnapshot(Pool& pool, bool allow_standby) {
  return std::make_unique<PostgresSnapshot>(
      pool, allow_standby ? kBeginAnywhere : kBeginOnPrimary);
}

}  // namespace keyshred::keystore::postgres
