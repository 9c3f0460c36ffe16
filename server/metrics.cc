#include "server/metrics.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/metrics.h"
#include "base/status.h"
#include "keyshred/stored/restores.pb.h"
#include "keyshred/stored/vault.pb.h"
#include "keystore/finality_plan.h"
#include "keystore/health.h"
#include "keystore/tables.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/records.h"
#include "shredder/catalog.h"
#include "shredder/tables.h"

namespace keyshred::server {
namespace {

using metrics::Samples;
using metrics::Series;

// Bounds a scrape. Cases with later deadlines are only counted.
constexpr size_t kMostCasesExamined = 200'000;

struct MetricFamily {
  const char* name;
  const char* type;
  const char* help;
};

constexpr MetricFamily kMetricFamilies[] = {
    {"alerts", "gauge", "Lines under alerts in keyshred status."},
    {"calls_total", "counter", "API calls that have ended."},
    {"case_completion_seconds", "histogram", "From acceptance to VERIFIED."},
    {"catalog_checked_timestamp_seconds", "gauge", "The last catalog check."},
    {"catalog_findings", "gauge", "What the last catalog check found."},
    {"catalog_targets", "gauge", "Targets in the newest catalog."},
    {"erased_bytes_total", "counter", "Bytes of deleted files and objects."},
    {"erased_items_total", "counter", "Items deleted or anonymized."},
    {"erasures_paused", "gauge", "Whether an operator paused all erasures."},
    {"finality_lag_seconds", "gauge", "The age of the oldest epoch not final."},
    {"holds", "gauge", "Legal holds that stand."},
    {"interventions_total", "counter", "Calls by which people steer work."},
    {"leases", "gauge", "Leases of clients."},
    {"ledger_entries", "gauge", "The size of the ledger."},
    {"oldest_open_case_age_seconds", "gauge", "Since it was accepted."},
    {"open_cases", "gauge", "Cases that are neither VERIFIED nor CANCELLED."},
    {"open_offboardings", "gauge", "Tenants in offboarding or under review."},
    {"open_restores", "gauge", "Restored copies that are not yet clean."},
    {"outstanding_receipts", "gauge", "Tasks that await a confirmation."},
    {"overdue_cases", "gauge", "Open cases past their deadline."},
    {"stalled_cases", "gauge", "Open cases that stand still, by cause."},
    {"store_calls_total", "counter", "Calls to stores for erasures."},
    {"store_throttles_total", "counter", "HTTP replies of 429 or 503."},
    {"sweep_failed_targets", "gauge", "Targets that the last sweep missed."},
    {"sweep_residue_items", "gauge", "What the last sweep found and left."},
    {"sweep_timestamp_seconds", "gauge", "The last sweep."},
    {"task_failures_total", "counter", "Failed attempts, by what followed."},
    {"tasks_in_trouble", "gauge", "Tasks that are retried, blocked or dead."},
    {"tenants_in_trouble", "gauge", "Tenants that have such a task."},
    {"writer", "gauge", "1, or 0 on a cluster's follower."},
};

constexpr const char* kInterventions[] = {
    "Erasure/AttestTask",      "Erasure/CancelCase", "Erasure/PauseErasures",
    "Erasure/ResumeCase",      "Holds/PlaceHold",    "Holds/ReleaseHold",
    "Tenants/SteerOffboarding"};

// What the open cases add up to. Samples are made once, at the end.
class CaseCensus {
 public:
  explicit CaseCensus(absl::Time now) : now_(now), oldest_(now) {}

  void Add(const stored::Case& record) {
    ++by_state_[record.state()];
    oldest_ = std::min(oldest_, absl::FromUnixMicros(record.accepted()));
    overdue_ += shredder::IsOverdue(record, now_) ? 1 : 0;
    if (record.has_obstacle()) ++by_cause_[record.obstacle().cause()];
    for (const stored::Task& task : record.tasks()) {
      const v1::Task& report = task.report();
      if (task.awaited()) ++awaited_[report.store()];
      if (report.result() == v1::Task::RETRY ||
          report.result() == v1::Task::BLOCKED ||
          report.result() == v1::Task::DEAD_LETTER) {
        ++tasks_[{report.store(), report.result()}];
        tenants_.insert(record.tenant());
      }
    }
  }

  void Write(Samples& samples) {
    for (const auto state :
         {v1::Case::ACCEPTED, v1::Case::RUNNING, v1::Case::WAITING_RETRY,
          v1::Case::BLOCKED, v1::Case::FAILED}) {
      samples[Series("open_cases", {{"state", v1::Case::State_Name(state)}})] =
          by_state_[state];
    }
    for (const auto& [cause, count] : by_cause_) {
      samples[Series("stalled_cases",
                     {{"cause", v1::Obstacle::Cause_Name(cause)}})] = count;
    }
    for (const auto& [kind, count] : tasks_) {
      samples[Series("tasks_in_trouble",
                     {{"store", kind.first},
                      {"result", v1::Task::Result_Name(kind.second)}})] = count;
    }
    for (const auto& [store, count] : awaited_) {
      samples[Series("outstanding_receipts", {{"store", store}})] = count;
    }
    samples[Series("overdue_cases")] = overdue_;
    samples[Series("tenants_in_trouble")] =
        static_cast<double>(tenants_.size());
    samples[Series("oldest_open_case_age_seconds")] =
        absl::ToDoubleSeconds(now_ - oldest_);
  }

 private:
  const absl::Time now_;
  absl::Time oldest_;
  int overdue_ = 0;
  std::map<int, int> by_state_;
  std::map<int, int> by_cause_;
  std::map<std::pair<std::string, int>, int> tasks_;
  std::map<std::string, int> awaited_;
  std::set<uint64_t> tenants_;
};

absl::Status SampleCases(keystore::Reader& reader, Samples& samples) {
  CaseCensus census(reader.now());
  size_t seen = 0;
  KS_RETURN_IF_ERROR(reader.Scan(
      shredder::table::kOpenCases, "",
      [&](absl::string_view key, absl::string_view) -> absl::StatusOr<bool> {
        if (++seen > kMostCasesExamined) return true;
        KS_ASSIGN_OR_RETURN(
            const stored::Case record,
            shredder::LoadCase(reader, shredder::CaseIdAtEndOf(key)));
        census.Add(record);
        return true;
      }));
  census.Write(samples);
  if (seen > kMostCasesExamined) {
    samples[Series("open_cases", {{"state", "UNEXAMINED"}})] =
        static_cast<double>(seen - kMostCasesExamined);
  }
  return absl::OkStatus();
}

absl::Status SampleShredder(Call& call, keystore::Reader& reader,
                            Samples& samples) {
  namespace table = shredder::table;
  for (const auto& [name, index] :
       {std::pair{"holds", +table::kStandingHolds},
        {"open_offboardings", table::kOpenOffboardings},
        {"open_restores", table::kOpenRestores}}) {
    double& count = samples[Series(name)];
    KS_RETURN_IF_ERROR(reader.Scan(
        index, "",
        [&](absl::string_view, absl::string_view) -> absl::StatusOr<bool> {
          ++count;
          return true;
        }));
  }
  KS_ASSIGN_OR_RETURN(const bool paused, shredder::AreErasuresPaused(reader));
  samples[Series("erasures_paused")] = paused ? 1 : 0;
  KS_ASSIGN_OR_RETURN(const shredder::Catalog* catalog,
                      call.coordinator().LatestCatalog(reader));
  for (const shredder::Target& target : catalog->targets) {
    ++samples[Series("catalog_targets", {{"store", target.store}})];
  }
  stored::SweepResult sweep;
  KS_RETURN_IF_ERROR(reader.Get(table::kLastSweep, sweep).status());
  samples[Series("sweep_timestamp_seconds")] =
      static_cast<double>(sweep.time()) / 1e6;
  samples[Series("sweep_residue_items")] = static_cast<double>(sweep.residue());
  samples[Series("sweep_failed_targets")] = sweep.failed_targets();
  return SampleCases(reader, samples);
}

// What was destroyed since then is not final.
absl::StatusOr<absl::Time> FinalUntil(keystore::Reader& reader,
                                      Epoch final_below) {
  stored::EpochRecord first;
  KS_RETURN_IF_ERROR(
      reader.Scan(keystore::tables::kEpochs, "",
                  [&](absl::string_view key,
                      absl::string_view value) -> absl::StatusOr<bool> {
                    KS_RETURN_IF_ERROR(keystore::ParseRecord(value, first));
                    return Epoch{keystore::tables::NumberIn(key)} < final_below;
                  }));
  absl::Time until = absl::FromUnixMicros(first.began());
  // A recovery key outlasts the record of its epoch.
  KS_ASSIGN_OR_RETURN(const auto backups, keystore::ReadVaultBackups(reader));
  for (const keystore::VaultBackup& backup : backups) {
    if (backup.recovery_key_exists) until = std::min(until, backup.taken);
  }
  return until;
}

// Infinite for a series that is no bucket.
double BucketBound(const std::string& series) {
  const size_t label = series.find("{le=");
  return label == series.npos ? HUGE_VAL
                              : std::strtod(&series[label + 5], nullptr);
}

}  // namespace

absl::StatusOr<v1::Metrics> ReadMetrics(Call& call,
                                        const v1::GetMetricsRequest&) {
  Samples samples = metrics::Counted();
  for (const char* method : kInterventions) {
    samples[Series("interventions_total", {{"method", method}})] =
        samples[Series("calls_total", {{"method", method}, {"code", "OK"}})];
  }
  KS_ASSIGN_OR_RETURN(const keystore::VaultHealth health,
                      keystore::ReadHealth(call.vault()));
  samples[Series("alerts")] = static_cast<double>(
      health.alerts.size() + call.backend().warnings().size());
  samples[Series("writer")] = call.vault().leads() ? 1 : 0;
  samples[Series("leases")] = static_cast<double>(health.leases);
  samples[Series("ledger_entries")] = static_cast<double>(health.ledger_size);
  KS_RETURN_IF_ERROR(call.vault().Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(const absl::Time until,
                        FinalUntil(reader, health.final_below));
    samples[Series("finality_lag_seconds")] =
        absl::ToDoubleSeconds(reader.now() - until);
    return SampleShredder(call, reader, samples);
  }));
  // The text format wants buckets in rising order.
  std::multimap<double, const Samples::value_type*> ordered;
  for (const auto& one : samples) ordered.emplace(BucketBound(one.first), &one);
  v1::Metrics all;
  for (const auto& [bound, one] : ordered) {
    v1::Metrics::Sample& sample = *all.add_samples();
    sample.set_series(one->first);
    sample.set_value(one->second);
  }
  return all;
}

std::string MetricsText(const v1::Metrics& all) {
  std::string text;
  for (const MetricFamily& family : kMetricFamilies) {
    const std::string name = Series(family.name);
    absl::StrAppendFormat(&text, "# HELP %1$s %2$s\n# TYPE %1$s %3$s\n", name,
                          family.help, family.type);
    // No family's name begins with another's.
    for (const v1::Metrics::Sample& sample : all.samples()) {
      if (!absl::StartsWith(sample.series(), name)) continue;
      absl::StrAppendFormat(&text, "%s %.15g\n", sample.series(),
                            sample.value());
    }
  }
  return text;
}

}  // namespace keyshred::server
