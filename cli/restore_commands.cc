#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/proto_time.h"
#include "base/time_text.h"
#include "cli/command.h"
#include "cli/download.h"
#include "cli/exit_code.h"
#include "cli/subject_flags.h"
#include "keyshred/v1/restores.pb.h"

namespace keyshred::cli {
namespace {

std::string ScanReportText(const v1::ScanReport& report) {
  std::string text = absl::StrFormat(
      "%s%s: %d items read, %d of %d erased subjects found\n",
      report.restore().empty() ? "" : "restore " + report.restore() + " ",
      report.state(), report.scanned(), report.subjects_found(),
      report.erasures());
  for (const v1::Task& row : report.targets()) {
    absl::StrAppendFormat(&text, "  %-20s %d %s", row.target(), row.erased(),
                          report.dry_run() ? "to erase" : "erased");
    if (row.remaining() > 0) {
      absl::StrAppend(&text, ", ", row.remaining(), " left");
    }
    if (row.has_obstacle()) {
      absl::StrAppend(&text, ", ", v1::Task::Result_Name(row.result()), ": ",
                      row.obstacle().detail());
    }
    text += "\n";
  }
  for (const v1::Exception& exception : report.exceptions()) {
    absl::StrAppend(
        &text, "exception: ", exception.kind(), " ", exception.name(),
        exception.has_until() ? " until " + Rfc3339(TimeOf(exception.until()))
                              : "",
        "\n");
  }
  for (const auto& [label, count] :
       {std::pair{"erasures newer than the manifest",
                  report.newer_than_manifest()},
        {"erasures lifted by a readmission", report.readmitted()},
        {"identifiers left to their new holders",
         report.identifiers_spared()}}) {
    if (count > 0) absl::StrAppend(&text, label, ": ", count, "\n");
  }
  for (const auto& [label, names] :
       {std::pair{"targets not in the copy", &report.absent_targets()},
        {"targets skipped", &report.skipped_targets()},
        {"stores not checked", &report.stores_not_checked()}}) {
    if (names->empty()) continue;
    absl::StrAppend(&text, label, ": ", absl::StrJoin(*names, ", "), "\n");
  }
  text.pop_back();
  return text;
}

// Shows progress, and keeps the report.
auto FollowScan(Context& context, v1::ScanReport& report) {
  return [&context, &report](const v1::ScanProgress& progress) {
    if (!progress.note().empty()) context.Note(progress.note());
    if (progress.has_report()) report = progress.report();
    return absl::OkStatus();
  };
}

class ManifestExport : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--taken-at TIME", taken_, "When the backup began, in RFC 3339");
    flags.Add("--backup ID", *request_.mutable_backup(),
              "Instead of the time: a backup from `backup list`");
    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    if (taken_) SetTime(*taken_, request_.mutable_taken_at());
    return Download<v1::FilePiece>(context, "Restores/ExportManifest", request_,
                                   output_);
  }

  std::optional<absl::Time> taken_;
  v1::ExportManifestRequest request_;
  OutputFlags output_;
};

class ManifestApply : public Command {
  void Declare(Flags& flags) override {
    flags.Add("FILE", path_, "From `manifest export`").Required();
    flags
        .Add("--store NAME=LOCATION", stores_,
             "A store of the catalog, and its restored copy: a path, a URL, or "
             "env:VARIABLE for a URL with a password")
        .Required();
    flags.Add("--dry-run", dry_run_, "Show what would go, and change nothing");
    flags.Add("--restore ID", *first_.mutable_restore(),
              "The open restore that this copy is, or \"new\"");
    flags.Add("--skip-target TARGET", skip_,
              "Leave out a target that does not fit the copy");
    flags.Add("--old-targets", old_targets_,
              "Also erase in targets that only the backup's catalog has");
  }

  absl::Status Run(Context& context) override {
    for (const std::string& store : stores_) {
      KS_RETURN_IF_ERROR(AddStore(store));
    }
    first_.set_dry_run(dry_run_);
    first_.set_old_targets(old_targets_);
    first_.mutable_skip_targets()->Add(skip_.begin(), skip_.end());
    KS_ASSIGN_OR_RETURN(const ByteSource in, OpenInput(path_));
    bool more = true;
    const auto next =
        [&](v1::ApplyManifestRequest& request) -> absl::StatusOr<bool> {
      if (!more) return false;
      request = std::exchange(first_, {});
      std::string& piece = *request.mutable_piece();
      piece.resize(size_t{1} << 18);
      KS_ASSIGN_OR_RETURN(const size_t count, in(absl::MakeSpan(piece)));
      more = count == piece.size();
      piece.resize(count);
      return true;
    };
    v1::ScanReport report;
    KS_RETURN_IF_ERROR(
        context.Upload<v1::ApplyManifestRequest, v1::ScanProgress>(
            "Restores/ApplyManifest", next, FollowScan(context, report)));
    context.Print(report, ScanReportText(report));
    if (report.state() == "VERIFIED" || report.state() == "RESIDUE") {
      return absl::OkStatus();
    }
    return ExitWith(ExitCode::kCheckFailed,
                    "the copy is not clean; remove the obstacles, and run the "
                    "same command again");
  }

  absl::Status AddStore(absl::string_view text) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == text.npos || equals + 1 == text.size() ||
        absl::StrContains(text.substr(0, equals), "/")) {
      return absl::InvalidArgumentError(
          "write --store as NAME=LOCATION, with the store's name in the "
          "catalog");
    }
    std::string location(text.substr(equals + 1));
    if (location.starts_with("env:")) {
      const char* value = std::getenv(location.c_str() + 4);
      if (value == nullptr || *value == '\0') {
        return absl::InvalidArgumentError(
            absl::StrCat("the variable ", location.substr(4), " is not set"));
      }
      location = value;
    }
    if (!absl::StrContains(location, "://")) {
      std::error_code ignored;  // The server refuses an empty location.
      location = std::filesystem::absolute(location, ignored);
    }
    v1::ApplyManifestRequest::Store& store = *first_.add_stores();
    store.set_name(std::string(text.substr(0, equals)));
    store.set_location(location);
    return absl::OkStatus();
  }

  std::string path_;
  std::vector<std::string> stores_;
  std::vector<std::string> skip_;
  bool dry_run_ = false;
  bool old_targets_ = false;
  v1::ApplyManifestRequest first_;
};

class RestoreList : public Command {
  absl::Status Run(Context& context) override {
    return context.PrintList<v1::ListRestoresResponse>(
        "Restores/ListRestores", v1::ListRestoresRequest());
  }
};

class RestoreDiscard : public Command {
  void Declare(Flags& flags) override {
    flags.Add("ID", *request_.mutable_restore(), "The restore").Required();
  }

  absl::Status Run(Context& context) override {
    KS_RETURN_IF_ERROR(context.Confirm(
        "This records, for good, your word that the restored copy is gone."));
    return context.CallAndPrint<v1::Restore>("Restores/DiscardRestore",
                                             request_);
  }

  v1::DiscardRestoreRequest request_;
};

class SweepCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--erase", erase_, "Erase what is found");
  }

  absl::Status Run(Context& context) override {
    if (erase_) {
      KS_RETURN_IF_ERROR(context.Confirm(
          "This erases, in the live stores, all data of erased subjects that "
          "came back. Without --erase, it only lists it."));
    }
    v1::SweepRequest request;
    request.set_erase(erase_);
    v1::ScanReport report;
    KS_RETURN_IF_ERROR(context.Stream<v1::ScanProgress>(
        "Restores/Sweep", request, FollowScan(context, report)));
    context.Print(report, ScanReportText(report));
    if (report.state() == "VERIFIED") return absl::OkStatus();
    return ExitWith(ExitCode::kCheckFailed,
                    report.state() == "RESIDUE"
                        ? "erased subjects' data came back; `keyshred sweep "
                          "--erase` removes it"
                        : "the sweep could not finish every target");
  }

  bool erase_ = false;
};

class SubjectExport : public Command {
  void Declare(Flags& flags) override {
    DeclareSubject(flags, *request_.mutable_subject()).Required();

    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    return Download<v1::FilePiece>(context, "Restores/ExportSubject", request_,
                                   output_);
  }

  v1::ExportSubjectRequest request_;
  OutputFlags output_;
};

}  // namespace

void AddRestoreCommands(Commands& commands) {
  commands.Group("manifest", "Keep erased subjects out of restored copies");
  commands.Add<ManifestExport>("manifest export",
                               "Write the signed list of erasures");
  commands.Add<ManifestApply>("manifest apply",
                              "Repeat every erasure in restored stores");
  commands.Group("restore", "Follow restored copies");
  commands.Add<RestoreList>("restore list", "List restores and their states");
  commands.Add<RestoreDiscard>("restore discard",
                               "Close a restore whose copy is gone");
  commands.Add<SweepCommand>(
      "sweep", "Look for erased subjects' data that came back to live stores");
  commands.Add<SubjectExport>(
      "export", "Write all that the catalog finds of one subject");
}

}  // namespace keyshred::cli
