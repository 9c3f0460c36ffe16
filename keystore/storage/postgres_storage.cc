#include "keystore/storage/postgres_storage.h"

#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/clock.h"
#include "base/status.h"
#include "keystore/storage/entries.h"
#include "keystore/storage/postgres_snapshot.h"

namespace keyshred::keystore {
namespace postgres {
namespace {

constexpr uint64_t kTablesVersion = 1;

constexpr size_t kLinksForReads = 12;
constexpr size_t kLinksForCommits = 2;
constexpr size_t kLinksForTerms = 2;

constexpr absl::Duration kTermLimit = absl::Seconds(2);
constexpr absl::Duration kCommitLimit = absl::Seconds(10);
constexpr absl::Duration kCommitLimitPerByte = absl::Microseconds(1);
constexpr absl::Duration kClearLimit = absl::Hours(24);

// The term's number is a key, which decides who waits for whom: a commit's FOR
// KEY SHARE holds up a new term, and no renewal.
constexpr char kCreateSchema[] = R"(
  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'keyshred_vault') THEN
    CREATE SCHEMA keyshred_vault;
  END IF;
  CREATE TABLE keyshred_vault.format (version bigint PRIMARY KEY);
  INSERT INTO keyshred_vault.format VALUES (1);
  CREATE TABLE keyshred_vault.term (
    number bigint PRIMARY KEY, holder bytea NOT NULL, beat bigint NOT NULL)
    WITH (vacuum_truncate = false);
  INSERT INTO keyshred_vault.term VALUES (0, '', 0);)";
// Sealed values do not compress, so they stay as they are, in their rows.
constexpr char kCreateEntries[] = R"(
  CREATE TABLE keyshred_vault.entries (
    key bytea PRIMARY KEY, value bytea NOT NULL)
    WITH (toast_tuple_target = 8160, vacuum_truncate = false,
          autovacuum_vacuum_scale_factor = 0.02);
  ALTER TABLE keyshred_vault.entries ALTER value SET STORAGE EXTERNAL;)";

constexpr char kHasTables[] =
    "SELECT to_regclass('keyshred_vault.format') IS NOT NULL";

// Goes before each change, in its transaction. The time limit ends a statement
// that its sender has given up on.
constexpr char kChangeSettings[] = R"(SELECT
  set_config('statement_timeout', $1::text, true),
  set_config('client_min_messages', 'warning', true),
  set_config('jit', 'off', true),
  set_config('synchronous_commit', CASE current_setting('synchronous_commit')
    WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true))";

// Follows a definition of `allowed`. A repeat writes its rows again, and so
// waits for the standby again.
constexpr char kApplyBatch[] = R"(,
  put AS (
    INSERT INTO keyshred_vault.entries
    SELECT * FROM unnest($1::bytea[], $2::bytea[]) WHERE EXISTS (TABLE allowed)
    ON CONFLICT (key) DO UPDATE SET value = excluded.value),
  removed AS (
    DELETE FROM keyshred_vault.entries
    WHERE key = ANY($3::bytea[]) AND EXISTS (TABLE allowed))
  TABLE allowed)";
constexpr char kAlways[] = "WITH allowed AS (SELECT)";
constexpr char kBehindFence[] = R"(WITH allowed AS MATERIALIZED (
  SELECT FROM keyshred_vault.term
  WHERE number = $4::bigint
    AND coalesce((SELECT value FROM keyshred_vault.entries
                  WHERE key = $5::bytea FOR NO KEY UPDATE), '')
        IN ($6::bytea, $7::bytea)
  FOR KEY SHARE))";

constexpr char kReadTerm[] =
    "SELECT number, holder, beat FROM keyshred_vault.term";
constexpr char kTakeTerm[] = R"(
  UPDATE keyshred_vault.term SET number = number + 1, holder = $4::bytea, beat = 0
  WHERE number = $1::bigint AND holder = $2::bytea AND beat = $3::bigint
  RETURNING 1)";
constexpr char kRenewTerm[] = R"(
  UPDATE keyshred_vault.term SET holder = $2::bytea, beat = beat + 1
  WHERE number = $1::bigint RETURNING 1)";
// Fails on a standby.
constexpr char kRequirePrimary[] = "SELECT pg_current_wal_lsn()";

// Any role may read these columns. A base backup under way is no replica, nor
// is a logical slot of another database.
constexpr char kDurability[] = R"(SELECT
  current_setting('fsync')::boolean,
  current_setting('synchronous_standby_names') <> '',
  EXISTS (SELECT FROM pg_replication_slots WHERE NOT temporary
          AND (slot_type = 'physical' OR database = current_database()))
  OR EXISTS (SELECT FROM pg_stat_replication r
             WHERE application_name <> 'pg_basebackup'
             AND NOT EXISTS (SELECT FROM pg_replication_slots
                             WHERE active_pid = r.pid
                             AND slot_type = 'logical')))";

absl::StatusOr<libpq::Options> OptionsOfUrl(const std::string& url) {
  absl::StatusOr<libpq::Options> options = libpq::ParseLocation(url);
  if (!IsPostgresUrl(url) || !options.ok()) {
    return absl::InvalidArgumentError(
        "storage must be a URL like postgresql://USER@HOST:PORT/DATABASE");
  }
  if (options->contains("password") || options->contains("sslpassword")) {
    return absl::InvalidArgumentError(
        "the URL of storage must hold no password; use PGPASSFILE or "
        "PGPASSWORD");
  }
  return options;
}

class PostgresStorage final : public SharedStorage {
 public:
  PostgresStorage(const libpq::Options& options, PostgresUse use)
      : database_(options), use_(use) {}

  absl::Status CheckTables() {
    KS_ASSIGN_OR_RETURN(const Rows found, Query({kHasTables}));
    if (!found.IsTrue(0, 0)) {
      if (use_ != PostgresUse::kCreate) {
        return absl::NotFoundError("the PostgreSQL database holds no vault");
      }
      KS_RETURN_IF_ERROR(CreateEntriesAfter(kCreateSchema));
    }
    KS_ASSIGN_OR_RETURN(const Rows format,
                        Query({"SELECT version FROM keyshred_vault.format"}));
    if (format.size() == 1 && format.At(0, 0) == BigEndian(kTablesVersion)) {
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError(
        absl::StrCat("the vault's tables are not of version ", kTablesVersion,
                     ", which this keyshred reads"));
  }

  absl::Status CreateEntriesAfter(absl::string_view steps) {
    const std::string block =
        absl::StrCat("DO $$ BEGIN ", steps, kCreateEntries, " END $$");
    return Change(commits_, {block.c_str()}, kCommitLimit).status();
  }

  absl::StatusOr<std::unique_ptr<Snapshot>> Read() override {
    return NewSnapshot(reads_, use_ == PostgresUse::kInspect);
  }

  absl::Status Commit(const Batch& batch) override {
    return Apply(kAlways, {}, batch).status();
  }

  absl::Status CommitBehind(const Fence& fence, const Batch& batch) override {
    const auto after = batch.find(fence.key);
    if (after == batch.end() || !after->second) {
      return absl::InvalidArgumentError("a batch must write its fence's key");
    }
    KS_ASSIGN_OR_RETURN(
        const bool allowed,
        Apply(kBehindFence,
              {BigEndian(fence.term), fence.key, fence.value, *after->second},
              batch));
    if (allowed) return absl::OkStatus();
    return absl::AbortedError("another node has written, or begun a term");
  }

  absl::Status Sync() override { return absl::OkStatus(); }

  // TRUNCATE would wait for snapshots, and empty those that it did not.
  absl::Status Clear() override {
    return Change(commits_, {"DELETE FROM keyshred_vault.entries"}, kClearLimit)
        .status();
  }

  absl::StatusOr<Term> ReadTerm() override {
    KS_ASSIGN_OR_RETURN(
        const Rows rows,
        Pool::Loan(terms_).Run({{kRequirePrimary}, {kReadTerm}}, kTermLimit));
    if (rows.size() != 1) {
      return absl::DataLossError("keyshred_vault.term must have one row");
    }
    return Term{FromBigEndian(rows.At(0, 0)), std::string(rows.At(0, 1)),
                FromBigEndian(rows.At(0, 2))};
  }

  absl::StatusOr<bool> TakeTerm(const Term& seen,
                                const std::string& holder) override {
    return Change(
        terms_,
        {kTakeTerm,
         {BigEndian(seen.number), seen.holder, BigEndian(seen.beat), holder}},
        kTermLimit);
  }

  absl::StatusOr<bool> RenewTerm(uint64_t number,
                                 const std::string& holder) override {
    return Change(terms_, {kRenewTerm, {BigEndian(number), holder}},
                  kTermLimit);
  }

  absl::Status CheckDurable() override {
    KS_ASSIGN_OR_RETURN(
        const Rows facts,
        Pool::Loan(terms_).Run({{kRequirePrimary}, {kDurability}}, kTermLimit));
    if (!facts.IsTrue(0, 0)) {
      return absl::FailedPreconditionError(
          "PostgreSQL runs with fsync=off, so a power loss could lose keys");
    }
    if (facts.IsTrue(0, 2) && !facts.IsTrue(0, 1)) {
      return absl::FailedPreconditionError(
          "PostgreSQL has replicas or replication slots but no synchronous "
          "commit (synchronous_standby_names is empty), so a failover could "
          "lose keys");
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Rows> Query(const Statement& query) {
    return Pool::Loan(reads_).Run({query}, kReadLimit);
  }

  // One statement that commits by itself, so that its locks never wait for this
  // process. Returns whether it gave a row.
  static absl::StatusOr<bool> Change(Pool& pool, const Statement& change,
                                     absl::Duration limit) {
    const std::string timeout = absl::StrCat(absl::ToInt64Milliseconds(limit));
    Pool::Loan loan(pool);
    KS_ASSIGN_OR_RETURN(
        const Rows rows,
        loan.Run({{kChangeSettings, {timeout}}, change}, limit));
    // What refused the repeat may have come after the first took effect.
    if (rows.size() == 0 && rows.is_query() && loan.repeated()) {
      return absl::UnavailableError("the connection to PostgreSQL was lost");
    }
    return rows.size() > 0;
  }

  // `values` are those of `condition`, from $4 on.
  absl::StatusOr<bool> Apply(absl::string_view condition,
                             std::vector<absl::string_view> values,
                             const Batch& batch) {
    KS_RETURN_IF_ERROR(CheckBatch(batch));
    std::vector<absl::string_view> put_keys;
    std::vector<absl::string_view> put_values;
    std::vector<absl::string_view> removed_keys;
    for (const auto& [key, value] : batch) {
      (value ? put_keys : removed_keys).push_back(key);
      if (value) put_values.push_back(*value);
    }
    const std::string keys = ByteaArray(put_keys);
    const std::string put = ByteaArray(put_values);
    const std::string removed = ByteaArray(removed_keys);
    values.insert(values.begin(), {keys, put, removed});
    const size_t bytes = keys.size() + put.size() + removed.size();
    return Change(commits_,
                  {absl::StrCat(condition, kApplyBatch).c_str(), values},
                  kCommitLimit + bytes * kCommitLimitPerByte);
  }

  Database database_;
  const PostgresUse use_;
  Pool reads_{database_, kLinksForReads};
  Pool commits_{database_, kLinksForCommits};
  Pool terms_{database_, kLinksForTerms};
};

absl::StatusOr<std::unique_ptr<PostgresStorage>> OpenUrl(const std::string& url,
                                                         PostgresUse use) {
  KS_ASSIGN_OR_RETURN(libpq::Options options, OptionsOfUrl(url));
  options.try_emplace("connect_timeout", "3");  // For each host.
  options.try_emplace("keepalives_interval", "5");
  options["target_session_attrs"] =
      use == PostgresUse::kInspect ? "any" : "primary";
  for (const auto& [key, variable] :
       {std::pair{"password", "PGPASSWORD"}, {"passfile", "PGPASSFILE"}}) {
    if (const char* value = std::getenv(variable)) {
      options.try_emplace(key, value);
    }
  }
  auto storage = std::make_unique<PostgresStorage>(options, use);
  KS_RETURN_IF_ERROR(storage->CheckTables());
  return storage;
}

}  // namespace
}  // namespace postgres

bool IsPostgresUrl(absl::string_view location) {
  return absl::StartsWith(location, "postgresql://") ||
         absl::StartsWith(location, "postgres://");
}

absl::Status CheckPostgresUrl(const std::string& url) {
  return postgres::OptionsOfUrl(url).status();
}

absl::StatusOr<std::unique_ptr<SharedStorage>> OpenPostgresStorage(
    const std::string& url, PostgresUse use) {
  return postgres::OpenUrl(url, use);
}

absl::StatusOr<std::string> SetPostgresEntriesAside(const std::string& url) {
  KS_ASSIGN_OR_RETURN(const auto storage,
                      postgres::OpenUrl(url, PostgresUse::kOpen));
  const std::string name =
      absl::StrCat("replaced_", absl::ToUnixMillis(Clock::System().Now()));
  KS_RETURN_IF_ERROR(storage->CreateEntriesAfter(absl::StrCat(
      "ALTER TABLE keyshred_vault.entries RENAME TO ", name, ";")));
  return "keyshred_vault." + name;
}

}  // namespace keyshred::keystore
