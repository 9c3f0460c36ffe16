// Summing up what a scan did for many subjects.

#ifndef KEYSHRED_SHREDDER_RESTORES_SCAN_REPORT_H_
#define KEYSHRED_SHREDDER_RESTORES_SCAN_REPORT_H_

#include <nlohmann/json_fwd.hpp>

#include "keyshred/v1/restores.pb.h"
#include "shredder/cases/replay.h"
#include "shredder/catalog.h"

namespace keyshred::shredder {

inline constexpr char kScanVerified[] = "VERIFIED";
inline constexpr char kScanResidue[] = "RESIDUE";
inline constexpr char kScanBlocked[] = "BLOCKED";

// The target's row. A new one says that it was read and had nothing.
v1::Task& RowOfTarget(const Catalog& catalog, const Target& target,
                      v1::ScanReport& report);

void BlockTarget(const v1::Obstacle& obstacle, v1::Task& row);

// Data under a hold is an exception, as it also stays in the live store.
void AddReplayResult(const Catalog& catalog, const ReplayResult& result,
                     v1::ScanReport& report);

// Whether the row keeps its report from being VERIFIED.
bool IsUnfinished(const v1::Task& row);

// Sets the state from the rows.
void ConcludeScan(v1::ScanReport& report);

// The fields of the report's ledger entry.
nlohmann::json ScanReportAsJson(const v1::ScanReport& report);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_RESTORES_SCAN_REPORT_H_
