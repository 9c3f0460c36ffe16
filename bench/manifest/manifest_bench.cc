// manifest_bench SUBJECTS ROWS
//
// Applies a manifest of SUBJECTS erased subjects to a SQLite table of ROWS
// rows, ten for each customer, and compares that with the time that the sqlite3
// program takes to export the identifier column. The column's index hands both
// each customer's rows together, so a last line scans a table without one.

#include <sys/resource.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/files.h"
#include "crypto/random.h"
#include "keystore/tenants.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/catalog/versions.h"
#include "shredder/restores/apply.h"
#include "shredder/restores/manifest.h"
#include "tests/support/matchers.h"
#include "tests/support/test_vault.h"

namespace keyshred {
namespace {

using test::Must;

struct Spent {
  double wall = 0;
  double cpu = 0;  // With that of child processes.
};

Spent SpentSoFar() {
  Spent spent{absl::ToDoubleSeconds(
      absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch()))};
  for (const int who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    spent.cpu +=
        absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                              absl::DurationFromTimeval(usage.ru_stime));
  }
  return spent;
}

Spent SpentOn(absl::FunctionRef<void()> work) {
  const Spent before = SpentSoFar();
  work();
  const Spent after = SpentSoFar();
  return {after.wall - before.wall, after.cpu - before.cpu};
}

// Runs in the current folder.
void RunSqlite(const std::string& file, const std::string& sql) {
  const std::string command =
      absl::StrCat("sqlite3 ", file, " \"", sql, "\" >export.csv");
  if (std::system(command.c_str()) != 0) Must(absl::UnknownError(command));
}

// Customers are numbered from `first`. Nobody's rows are next to each other.
void MakeTable(const std::string& file, int64_t rows, int64_t first) {
  RunSqlite(file,
            absl::StrFormat(
                "CREATE TABLE event (id INTEGER PRIMARY KEY, customer INTEGER, "
                "note TEXT);"
                "INSERT INTO event SELECT value, %d + value * 7919 %% %d, "
                "hex(randomblob(20)) FROM generate_series(1, %d);"
                "CREATE INDEX by_customer ON event (customer)",
                first, rows / 10, rows));
}

// Writes the log's lines as cases would, without running the cases.
void LogErasures(keystore::Vault& vault, int64_t subjects) {
  Must(vault.Write([&](keystore::Writer& writer) {
    const keystore::Tenant tenant = Must(EnsureTenant(writer, "default"));
    for (int64_t i = 0; i < subjects; ++i) {
      stored::Erasure line;
      line.set_tenant(ValueOf(tenant.id));
      line.set_kind("subject");
      line.set_subject(tenant.RefOf("subject", absl::StrCat(i)).ToBytes());
      line.set_case_id(crypto::RandomBytes(CaseId::kSize));
      line.set_time(absl::ToUnixMicros(writer.now()));
      Must(shredder::LogErasure(writer, line));
    }
    return absl::OkStatus();
  }));
}

void RunManifestBench(int64_t subjects, int64_t rows) {
  const test::TempDir folder;
  std::filesystem::current_path(folder.path());
  test::TestVault vault(Clock::System());
  shredder::Coordinator coordinator(*vault);
  const absl::Time taken = vault->clock().Now();
  Must(vault->Write([&](keystore::Writer& writer) {
    return shredder::SaveCatalog(writer, "bench",
                                 {R"(
stores: {shop: {kind: sqlite, location: live}}
targets: {event: {store: shop, table: event, match: {customer: subject}, action: delete}}
)",
                                  folder / "catalog.yaml"})
        .status();
  }));
  LogErasures(*vault, subjects);
  std::string manifest;
  Must(shredder::ExportManifest(*vault, "bench", {taken},
                                SinkToString(manifest)));
  MakeTable("clean", rows, subjects);
  MakeTable("dirty", rows, 0);

  absl::PrintF("%d subjects, %d rows, a manifest of %d bytes\n", subjects, rows,
               manifest.size());
  const auto apply = [&](const char* label, const char* file, bool dry_run) {
    // The quicker of two, so that the file is in the page cache.
    const auto export_ids = [&] {
      RunSqlite(file, "SELECT customer FROM event");
    };
    const Spent first = SpentOn(export_ids);
    const Spent second = SpentOn(export_ids);
    const Spent baseline = first.wall < second.wall ? first : second;
    v1::ApplyManifestRequest request;
    request.add_stores()->set_name("shop");
    request.mutable_stores(0)->set_location(folder / file);
    request.set_dry_run(dry_run);
    v1::ScanReport report;
    const Spent spent = SpentOn([&] {
      report = Must(shredder::ApplyManifest(coordinator, "bench", request,
                                            SourceFromBytes(manifest), {}));
    });
    absl::PrintF(
        "%-35s %6.2f s, export %5.2f s: %4.1fx (CPU %4.1fx)  %s, %d subjects, "
        "%d rows\n",
        label, spent.wall, baseline.wall, spent.wall / baseline.wall,
        spent.cpu / baseline.cpu, report.state(), report.subjects_found(),
        report.targets(0).erased());
  };
  apply("apply, nothing to delete", "clean", false);
  apply("dry run that finds the subjects", "dirty", true);
  apply("apply with deletes and second read", "dirty", false);
  RunSqlite("clean", "DROP INDEX by_customer");
  apply("apply, nothing to delete, no index", "clean", false);
}

}  // namespace
}  // namespace keyshred

int main(int argc, char** argv) {
  int64_t subjects = 0;
  int64_t rows = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &subjects) ||
      !absl::SimpleAtoi(argv[2], &rows) || subjects < 1 || rows < 10) {
    std::fputs("usage: manifest_bench SUBJECTS ROWS\n", stderr);
    return 2;
  }
  keyshred::RunManifestBench(subjects, rows);
  return 0;
}
