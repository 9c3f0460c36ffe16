// `keyshred audit scan`: tries to recover destroyed keys from copies.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/descriptor.h"
#include "cli/command.h"
#include "cli/exit_code.h"
#include "cli/scratch_storage.h"
#include "cli/unseal_key.h"
#include "keystore/rebuild.h"
#include "keystore/recovery.h"
#include "keystore/scan.h"
#include "server/data_dir.h"

namespace keyshred::cli {
namespace {

// Files and disks, mapped for reading.
class MappedCopies {
 public:
  MappedCopies() = default;
  MappedCopies(const MappedCopies&) = delete;
  MappedCopies& operator=(const MappedCopies&) = delete;
  ~MappedCopies() {
    for (const absl::string_view copy : copies_) {
      munmap(const_cast<char*>(copy.data()), copy.size());
    }
  }

  // A file, a disk, every file in and below a folder, or a database.
  absl::Status Add(const std::string& path) {
    if (keystore::IsPostgresUrl(path)) return AddDatabase(path);
    namespace fs = std::filesystem;
    std::error_code error;
    if (!fs::is_directory(path, error)) return AddFile(path);
    for (fs::recursive_directory_iterator entry(path, error), end;
         !error && entry != end; entry.increment(error)) {
      std::error_code gone;
      if (entry->is_regular_file(gone)) {
        KS_RETURN_IF_ERROR(AddFile(entry->path()));
      }
    }
    return error ? SystemError("read all of", path, error.value())
                 : absl::OkStatus();
  }

  const std::vector<absl::string_view>& copies() const { return copies_; }

 private:
  absl::Status AddFile(const std::string& path) {
    KS_ASSIGN_OR_RETURN(const Descriptor file,
                        Descriptor::Open(path, O_RDONLY | O_NONBLOCK));
    return Map(file.get(), path);
  }

  // Its head and key tree go through a nameless file, since they may be larger
  // than memory.
  absl::Status AddDatabase(const std::string& url) {
    KS_ASSIGN_OR_RETURN(
        const auto database,
        keystore::OpenPostgresStorage(url, keystore::PostgresUse::kInspect));
    KS_ASSIGN_OR_RETURN(const auto snapshot, database->Read());
    const char* const name = "a temporary file";
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(),
                                                     std::fclose);
    if (file == nullptr) return SystemError("make", name);
    KS_RETURN_IF_ERROR(keystore::ScanTree(
        *snapshot, [&](absl::string_view, absl::string_view value) {
          std::ignore = std::fwrite(value.data(), 1, value.size(), file.get());
        }));
    if (std::fflush(file.get()) != 0 || std::ferror(file.get()) != 0) {
      return SystemError("write", name);
    }
    return Map(fileno(file.get()), name);
  }

  absl::Status Map(int file, const std::string& path) {
    const off_t size = lseek(file, 0, SEEK_END);
    if (size == 0) return absl::OkStatus();
    void* const bytes =
        size < 0 ? MAP_FAILED
                 : mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
    if (bytes == MAP_FAILED) return SystemError("map", path);
    copies_.emplace_back(static_cast<const char*>(bytes), size);
    return absl::OkStatus();
  }

  std::vector<absl::string_view> copies_;
};

using StateView =
    absl::FunctionRef<absl::Status(keystore::Snapshot&, keystore::Draft&)>;

absl::Status ReadTodayFromDatabase(const server::Settings& settings,
                                   keystore::Custody& custody, StateView view) {
  KS_ASSIGN_OR_RETURN(const auto database,
                      keystore::OpenPostgresStorage(
                          settings.storage, keystore::PostgresUse::kOpen));
  const Clock& clock = Clock::System();
  return keystore::WithCurrentHead(
      {*database, nullptr, custody, clock, database.get()},
      [&](keystore::Snapshot& snapshot, const keystore::Head& head) {
        return keystore::WithDraft(snapshot, head, clock.Now(), view);
      });
}

// A running server lets us read its journal, and not its LMDB.
absl::Status ReadTodayFromJournal(const server::Settings& settings,
                                  keystore::Custody& custody, StateView view) {
  KS_ASSIGN_OR_RETURN(const keystore::Position mark, custody.LoadMark());
  KS_ASSIGN_OR_RETURN(
      const auto journal,
      keystore::Journal::Open(FileSystem::System(), settings.journal,
                              {.read_only = true}));
  if (journal->End().value_or(keystore::Position()).number < mark.number) {
    return absl::FailedPreconditionError(
        "the journal is missing or behind custody's mark, so it does not show "
        "which keys were destroyed; run `keyshred vault restore` first");
  }
  KS_ASSIGN_OR_RETURN(const auto scratch, ScratchStorage::Create());
  KS_ASSIGN_OR_RETURN(
      const keystore::Rebuilt today,
      keystore::Rebuild({custody, journal.get()}, scratch->storage()));
  return keystore::WithDraft(scratch->storage(), today.head,
                             Clock::System().Now(), view);
}

absl::StatusOr<keystore::ScanReport> ScanAgainstToday(
    const server::Settings& settings, const MappedCopies& mapped) {
  KS_ASSIGN_OR_RETURN(const crypto::Secret unseal_key, ReadUnsealKey());
  KS_ASSIGN_OR_RETURN(const auto custody,
                      server::OpenCustody(settings, unseal_key));
  KS_ASSIGN_OR_RETURN(const keystore::CustodyState state, custody->Load());
  absl::StatusOr<keystore::ScanReport> report;
  const auto scan = [&](keystore::Snapshot& snapshot, keystore::Draft& reader) {
    report = keystore::ScanCopies(mapped.copies(), state, snapshot, reader);
    return report.status();
  };
  KS_RETURN_IF_ERROR(settings.storage.empty()
                         ? ReadTodayFromJournal(settings, *custody, scan)
                         : ReadTodayFromDatabase(settings, *custody, scan));
  return report;
}

class AuditScan : public Command {
  void Declare(Flags& flags) override {
    flags
        .Add("PATH", paths_,
             "Copies of storage, journals or vault backups: files, folders, "
             "disks or PostgreSQL URLs")
        .Required();
  }

  absl::Status Run(Context& context) override {
    MappedCopies mapped;
    std::vector<std::ptrdiff_t> ends;
    for (const std::string& path : paths_) {
      if (const absl::Status added = mapped.Add(path); !added.ok()) {
        return absl::IsUnavailable(added)
                   ? added
                   : absl::InvalidArgumentError(added.message());
      }
      ends.push_back(std::ssize(mapped.copies()));
    }
    KS_ASSIGN_OR_RETURN(const std::string dir, context.DataDir());
    KS_ASSIGN_OR_RETURN(const server::Settings settings,
                        server::RecoverSettings(dir));
    KS_ASSIGN_OR_RETURN(const keystore::ScanReport report,
                        ScanAgainstToday(settings, mapped));

    uint64_t nodes = 0;
    for (size_t i = 0; i < paths_.size(); ++i) {
      const auto counts = report.nodes_found.begin();
      const uint64_t so_far =
          std::accumulate(counts, counts + ends[i], uint64_t{0});
      if (std::exchange(nodes, so_far) == so_far && report.recovered.empty()) {
        return absl::InvalidArgumentError(absl::StrCat(
            paths_[i],
            " holds no node of a key tree, so a scan proves nothing about it. "
            "Unpack a copy that is compressed or encrypted"));
      }
    }
    context.Print(Describe(report, nodes));
    if (report.recovered.empty()) return absl::OkStatus();
    return ExitWith(ExitCode::kCheckFailed,
                    absl::StrCat("recovered ", report.recovered.size(),
                                 " destroyed key(s). That is possible until "
                                 "their destruction is final"));
  }

  static Json Describe(const keystore::ScanReport& report, uint64_t nodes) {
    Json keys = Json::array();
    for (const keystore::RecoveredKey& key : report.recovered) {
      if (!key.id) continue;
      keys.push_back({{"key_id", key.id->ToHex()},
                      {"reported_final", key.reported_final}});
    }
    return {{"heads_found", report.heads_found},
            {"heads_opened", report.heads_opened},
            {"nodes_found", nodes},
            {"nodes_opened", report.nodes_opened},
            {"recovered", report.recovered.size()},
            {"subject_keys", keys},
            {"other_keys", report.recovered.size() - keys.size()}};
  }

  std::vector<std::string> paths_;
};

}  // namespace

void AddScanCommands(Commands& commands) {
  commands.Add<AuditScan>("audit scan",
                          "Try to recover destroyed keys from copies");
}

}  // namespace keyshred::cli
