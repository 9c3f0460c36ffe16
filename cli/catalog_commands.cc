// catalog discover, apply, show and check.

#include <filesystem>

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "cli/command.h"
#include "cli/download.h"
#include "cli/exit_code.h"
#include "cli/io.h"
#include "keyshred/v1/catalog.pb.h"
#include "shredder/catalog/draft.h"
#include "shredder/setting.h"

namespace keyshred::cli {
namespace {

absl::StatusOr<v1::CatalogFile> ReadCatalogFile(const std::string& path) {
  v1::CatalogFile file;
  KS_ASSIGN_OR_RETURN(*file.mutable_yaml(),
                      ReadInput(path, shredder::kMaxCatalogBytes));
  std::error_code error;
  file.set_path(std::filesystem::absolute(path == "-" ? "stdin" : path, error));
  return file;
}

std::string FindingLine(const v1::CatalogFinding& finding) {
  return absl::StrCat(finding.where(),
                      finding.error() ? ": error: " : ": warning: ",
                      finding.message(), " [", finding.code(), "]\n");
}

class CatalogDiscover : public Command {
  void Declare(Flags& flags) override {
    flags.Add("LOCATION", request_.location, "The store's path or URL")
        .Required();
    flags.Add("--subjects TABLE", request_.hint,
              "The table with one row for each subject; guessed if left out");
    flags.Add("--name NAME", request_.name, "The store's name in the draft");
    flags.Add("--owner OWNER", request_.owner, "Who answers for the store");
    flags.Add("--password-env NAME", request_.password_env,
              "The variable that holds the store's password");
    flags.Add("--password-file FILE", request_.password_file,
              "The file that holds it; a running server can read this too");
    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const std::string draft,
                        shredder::DraftCatalog(request_));
    if (context.json() && output_.path.empty()) {
      context.Print(Json{{"yaml", draft}});
      return absl::OkStatus();
    }
    KS_RETURN_IF_ERROR(WithReportedOutput(
        context, output_, [&](const ByteSink& out) { return out(draft); }));
    if (!context.json() && !output_.path.empty()) {
      context.Note(
          absl::StrCat("Wrote a draft. Decide what its comments ask, then run "
                       "`keyshred catalog check ",
                       output_.path, "`."));
    }
    return absl::OkStatus();
  }

  shredder::DraftRequest request_;
  OutputFlags output_;
};

class CatalogApply : public Command {
  void Declare(Flags& flags) override {
    flags.Add("FILE", path_, "The catalog, in YAML").Required();
  }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const v1::CatalogFile file, ReadCatalogFile(path_));
    KS_ASSIGN_OR_RETURN(const auto applied, context.Call<v1::CatalogVersion>(
                                                "Catalogs/ApplyCatalog", file));
    context.Print(applied,
                  absl::StrCat("Catalog version ", applied.version(),
                               " is in force. Stores: ", applied.stores_size(),
                               ". Targets: ", applied.targets_size(), "."));
    if (!context.json()) NoteErrors(context);
    return absl::OkStatus();
  }

  // A store that is down must not keep its catalog from being corrected, so
  // this comes afterwards, and is brief.
  static void NoteErrors(Context& context) {
    const auto report = context.Call<v1::CheckCatalogResponse>(
        "Catalogs/CheckCatalog", v1::CheckCatalogRequest(), absl::Seconds(5));
    if (!report.ok()) {
      return context.Note(
          "It was not compared with its stores. Run `keyshred catalog check`.");
    }
    if (report->errors() == 0) return;
    for (const v1::CatalogFinding& finding : report->findings()) {
      if (finding.error()) context.Note(FindingLine(finding));
    }
    context.Note(
        "Until these errors are corrected, erasures may fail or leave data "
        "behind.");
  }

  std::string path_;
};

class CatalogShow : public Command {
  void Declare(Flags& flags) override {
    flags.Add("VERSION", version_, "An earlier version");
    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    v1::GetCatalogRequest request;
    request.set_version(version_);
    KS_ASSIGN_OR_RETURN(const auto got, context.Call<v1::GetCatalogResponse>(
                                            "Catalogs/GetCatalog", request));
    if (!context.json() || !output_.path.empty()) {
      return WithReportedOutput(context, output_, [&](const ByteSink& out) {
        return out(got.file().yaml());
      });
    }
    Json json = ToJson(got.version());
    json["path"] = got.file().path();
    json["yaml"] = got.file().yaml();
    context.Print(json);
    return absl::OkStatus();
  }

  int64_t version_ = 0;
  OutputFlags output_;
};

class CatalogCheck : public Command {
  void Declare(Flags& flags) override {
    flags.Add("FILE", path_, "A catalog to check instead of the one in force");
  }

  absl::Status Run(Context& context) override {
    v1::CheckCatalogRequest request;
    if (!path_.empty()) {
      KS_ASSIGN_OR_RETURN(*request.mutable_file(), ReadCatalogFile(path_));
    }
    KS_ASSIGN_OR_RETURN(
        const auto report,
        context.Call<v1::CheckCatalogResponse>("Catalogs/CheckCatalog", request,
                                               Context::kNoTimeout));
    std::string text;
    for (const v1::CatalogFinding& finding : report.findings()) {
      text += FindingLine(finding);
    }
    context.Print(report, absl::StrCat(text, "Errors: ", report.errors(),
                                       ". Warnings: ", report.warnings(), "."));
    if (report.errors() == 0) return absl::OkStatus();
    return ExitWith(ExitCode::kCheckFailed,
                    "the catalog does not fit its stores");
  }

  std::string path_;
};

}  // namespace

void AddCatalogCommands(Commands& commands) {
  commands.Group("catalog", "Say where subjects' data lives");
  commands.Add<CatalogDiscover>("catalog discover",
                                "Draft a catalog from a live store");
  commands.Add<CatalogCheck>("catalog check",
                             "Compare the catalog with the live stores");
  commands.Add<CatalogApply>("catalog apply", "Put a new version in force");
  commands.Add<CatalogShow>("catalog show", "Print a stored version");
}

}  // namespace keyshred::cli
