#include "shredder/cases/coordinator.h"

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/status.h"
#include "shredder/cases/gate.h"
#include "shredder/cases/records.h"
#include "shredder/cases/scheduler.h"
#include "shredder/catalog/versions.h"
#include "shredder/tables.h"

namespace keyshred::shredder {
namespace {

// Adds a line if `index` has keys; with `by_time`, keys whose time has passed.
absl::Status WarnOfIndex(keystore::Reader& reader, absl::string_view index,
                         bool by_time, absl::string_view what,
                         std::vector<std::string>& warnings) {
  constexpr size_t kMostCounted = 1000;
  const std::string now = BigEndian(absl::ToUnixMicros(reader.now()));
  size_t count = 0;
  KS_RETURN_IF_ERROR(reader.Scan(
      index, "",
      [&](absl::string_view key, absl::string_view) -> absl::StatusOr<bool> {
        if (by_time && key.substr(1, now.size()) >= now) return false;
        return ++count < kMostCounted;
      }));
  if (count > 0) {
    warnings.push_back(absl::StrCat(what, ": ", count,
                                    count < kMostCounted ? "" : " or more"));
  }
  return absl::OkStatus();
}

}  // namespace

Coordinator::Coordinator(keystore::Vault& vault)
    : vault_(vault),
      gate_(std::make_unique<DeletionGate>()),
      scheduler_(std::make_unique<Scheduler>(*this, work_)) {}

Coordinator::~Coordinator() { Stop(); }

void Coordinator::Start() {
  stopping_ = false;
  thread_ = std::thread(&Coordinator::Loop, this);
}

void Coordinator::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_.Ring();
  if (thread_.joinable()) thread_.join();
  // Only now, so that no interrupted call is taken for a store's failure.
  scheduler_->Interrupt();
  scheduler_->Join();
}

void Coordinator::Loop() {
  while (true) {
    const uint64_t seen = work_.rings();
    const absl::StatusOr<bool> active =
        scheduler_->TakeTurn(/*in_background=*/true);
    {
      const std::lock_guard lock(mutex_);
      last_turn_ = active.status();
      if (stopping_) return;
    }
    if (!active.ok()) {
      work_.Await(seen, absl::Seconds(1));
    } else if (!*active) {
      scheduler_->AwaitWork(seen);
    }
  }
}

absl::Status Coordinator::RunDue(int max_turns) {
  for (bool active = true; active && max_turns > 0; --max_turns) {
    KS_ASSIGN_OR_RETURN(active, scheduler_->TakeTurn(/*in_background=*/false));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Coordinator::Warnings() {
  std::vector<std::string> warnings;
  if (const std::lock_guard lock(mutex_); !last_turn_.ok()) {
    warnings.push_back(
        absl::StrCat("erasures are held up: ", last_turn_.message()));
  }
  KS_RETURN_IF_ERROR(vault_.Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(const bool paused, AreErasuresPaused(reader));
    if (paused) {
      warnings.emplace_back("erasures are paused (see `erasures resume`)");
    }
    KS_RETURN_IF_ERROR(
        WarnOfIndex(reader, table::kFailedCases, false,
                    "failed cases (see `case list --state FAILED`)", warnings));
    KS_RETURN_IF_ERROR(WarnOfIndex(reader, table::kOpenCases, true,
                                   "overdue cases (see `case list --overdue`)",
                                   warnings));
    return WarnOfIndex(reader, table::kStandingHolds, true,
                       "holds past their review date (see `hold list`)",
                       warnings);
  }));
  return warnings;
}

absl::Status Coordinator::Change(
    absl::FunctionRef<absl::Status(keystore::Writer&)> body) {
  absl::Status status = vault_.Write(body);
  work_.Ring();
  changes_.Ring();
  return status;
}

absl::StatusOr<const Catalog*> Coordinator::CatalogAt(keystore::Reader& reader,
                                                      uint64_t version) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Catalog>& catalog = catalogs_[version];
  if (!catalog) {
    KS_ASSIGN_OR_RETURN(catalog, LoadCatalog(reader, version));
  }
  return catalog.get();
}

absl::StatusOr<const Catalog*> Coordinator::LatestCatalog(
    keystore::Reader& reader) {
  KS_ASSIGN_OR_RETURN(const uint64_t version, LatestCatalogVersion(reader));
  return CatalogAt(reader, version);
}

void Coordinator::CloseBreakers() { scheduler_->CloseBreakers(); }

}  // namespace keyshred::shredder
