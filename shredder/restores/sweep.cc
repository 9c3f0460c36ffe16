#include "shredder/restores/sweep.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/time_text.h"
#include "keyshred/stored/restores.pb.h"
#include "keystore/epochs.h"
#include "keystore/ledger.h"
#include "shredder/cases/coordinator.h"
#include "shredder/catalog/versions.h"
#include "shredder/restores/found_links.h"
#include "shredder/restores/scan_report.h"
#include "shredder/tables.h"

namespace keyshred::shredder {
namespace {

constexpr char kSweepName[] = "the live stores ";

absl::Status RecordSweep(keystore::Writer& writer, absl::string_view actor,
                         const v1::ScanReport& report) {
  stored::SweepResult result;
  result.set_time(absl::ToUnixMicros(writer.now()));
  for (const v1::Task& row : report.targets()) {
    if (report.dry_run()) result.set_residue(result.residue() + row.erased());
    if (!IsUnfinished(row)) continue;
    result.set_failed_targets(result.failed_targets() + 1);
  }
  writer.Put(table::kLastSweep, result);
  if (!report.dry_run() && report.state() == kScanVerified) {
    KS_RETURN_IF_ERROR(DropFoundLinks(writer, kSweepName));
  }
  nlohmann::json fields = ScanReportAsJson(report);
  fields["state"] = report.state();
  fields["erase"] = !report.dry_run();
  return AppendToLedger(writer, "sweep.report", actor, std::move(fields))
      .status();
}

}  // namespace

absl::StatusOr<v1::ScanReport> Sweep(Coordinator& coordinator,
                                     absl::string_view actor, bool erase,
                                     const ScanWatcher& watcher) {
  const Catalog* catalog = nullptr;
  KS_RETURN_IF_ERROR(
      coordinator.vault().Read([&](keystore::Reader& reader) -> absl::Status {
        KS_ASSIGN_OR_RETURN(catalog, coordinator.LatestCatalog(reader));
        return LoadCatalogFile(reader, catalog->version).status();
      }));
  ScanPlan plan{.dry_run = !erase, .name = kSweepName, .watcher = watcher};
  for (const StoreSpec& store : catalog->stores) plan.locations[store.name];
  KS_ASSIGN_OR_RETURN(v1::ScanReport report,
                      ScanForErased(coordinator, *catalog, plan));
  KS_RETURN_IF_ERROR(coordinator.vault().Write([&](keystore::Writer& writer) {
    return RecordSweep(writer, actor, report);
  }));
  return report;
}

absl::Status SweepIfDue(Coordinator& coordinator, absl::Duration every,
                        bool erase, const ScanWatcher& watcher) {
  bool due = false;
  KS_RETURN_IF_ERROR(
      coordinator.vault().Read([&](keystore::Reader& reader) -> absl::Status {
        stored::SweepResult last;
        KS_RETURN_IF_ERROR(reader.Get(table::kLastSweep, last).status());
        KS_ASSIGN_OR_RETURN(const uint64_t version,
                            LatestCatalogVersion(reader));
        due = version != 0 &&
              absl::FromUnixMicros(last.time()) + every <= reader.now();
        return absl::OkStatus();
      }));
  return due ? Sweep(coordinator, keystore::kVaultActor, erase, watcher)
                   .status()
             : absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> SweepWarnings(
    keystore::Reader& reader) {
  stored::SweepResult last;
  KS_RETURN_IF_ERROR(reader.Get(table::kLastSweep, last).status());
  const std::string sweep =
      "the sweep at " + Rfc3339(absl::FromUnixMicros(last.time()));
  std::vector<std::string> warnings;
  if (last.residue() > 0) {
    warnings.push_back(
        absl::StrCat(sweep, " found erased subjects' data in live stores (",
                     last.residue(), " items); run `keyshred sweep --erase`"));
  }
  if (last.failed_targets() > 0) {
    warnings.push_back(
        absl::StrCat(sweep, " could not finish ", last.failed_targets(),
                     " of its targets; `keyshred sweep` says why"));
  }
  return warnings;
}

}  // namespace keyshred::shredder
