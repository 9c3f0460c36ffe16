// The Catalogs service.

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/metrics.h"
#include "base/proto_time.h"
#include "keyshred/v1/catalog.pb.h"
#include "server/router.h"
#include "shredder/catalog/check.h"
#include "shredder/catalog/parse.h"
#include "shredder/catalog/versions.h"

namespace keyshred::server {
namespace {

absl::StatusOr<shredder::CatalogFile> CatalogFileOf(
    const v1::CatalogFile& file) {
  constexpr size_t kMaxPathBytes = 4096;
  if (!absl::StartsWith(file.path(), "/") ||
      file.path().size() > kMaxPathBytes || !shredder::IsUtf8(file.path()) ||
      file.path().find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(
        "the catalog's path must be absolute, and in UTF-8");
  }
  return shredder::CatalogFile{file.yaml(), file.path()};
}

absl::StatusOr<v1::GetCatalogResponse> GetCatalog(
    Call& call, const v1::GetCatalogRequest& request) {
  uint64_t number = request.version();
  shredder::CatalogFile file;
  KS_RETURN_IF_ERROR(
      call.vault().Read([&](keystore::Reader& reader) -> absl::Status {
        if (number == 0) {
          KS_ASSIGN_OR_RETURN(number, shredder::LatestCatalogVersion(reader));
        }
        KS_ASSIGN_OR_RETURN(file, shredder::LoadCatalogFile(reader, number));
        return absl::OkStatus();
      }));
  KS_ASSIGN_OR_RETURN(const shredder::Catalog catalog,
                      shredder::ParseCatalog(file.yaml, file.path));
  v1::GetCatalogResponse response;
  response.mutable_file()->set_yaml(file.yaml);
  response.mutable_file()->set_path(file.path);
  v1::CatalogVersion& version = *response.mutable_version();
  version.set_version(number);
  SetTime(file.applied, version.mutable_applied());
  for (const auto& store : catalog.stores) version.add_stores(store.name);
  for (const auto& target : catalog.targets) version.add_targets(target.name);
  return response;
}

absl::StatusOr<v1::CatalogVersion> ApplyCatalog(
    Call& call, const v1::CatalogFile& request) {
  KS_ASSIGN_OR_RETURN(const shredder::CatalogFile file, CatalogFileOf(request));
  v1::GetCatalogRequest saved;
  KS_RETURN_IF_ERROR(
      call.vault().Write([&](keystore::Writer& writer) -> absl::Status {
        KS_ASSIGN_OR_RETURN(const uint64_t version,
                            shredder::SaveCatalog(writer, call.actor(), file));
        saved.set_version(version);
        return absl::OkStatus();
      }));
  KS_ASSIGN_OR_RETURN(const auto response, GetCatalog(call, saved));
  return response.version();
}

absl::StatusOr<v1::CheckCatalogResponse> CheckCatalog(
    Call& call, const v1::CheckCatalogRequest& request) {
  v1::GetCatalogResponse latest;
  if (!request.has_file()) {
    KS_ASSIGN_OR_RETURN(latest, GetCatalog(call, {}));
  }
  KS_ASSIGN_OR_RETURN(
      const shredder::CatalogFile file,
      CatalogFileOf(request.has_file() ? request.file() : latest.file()));
  KS_ASSIGN_OR_RETURN(const shredder::Catalog catalog,
                      shredder::ParseCatalog(file.yaml, file.path));
  v1::CheckCatalogResponse response;
  for (const shredder::Finding& finding :
       shredder::CheckCatalog({.now = absl::Now(),
       .deadline = call.deadline(),
       .cancelled = &call.backend().stopping},
                              catalog)) {
    v1::CatalogFinding& out = *response.add_findings();
    out.set_error(finding.level == shredder::Finding::kError);
    out.set_where(finding.where);
    out.set_code(finding.code);
    out.set_message(finding.message);
    if (out.error()) response.set_errors(response.errors() + 1);
  }
  response.set_warnings(response.findings_size() - response.errors());
  if (!request.has_file()) {
    metrics::Set("catalog_findings", {{"level", "error"}},
                 static_cast<double>(response.errors()));
    metrics::Set("catalog_findings", {{"level", "warning"}},
                 static_cast<double>(response.warnings()));
    metrics::Set("catalog_checked_timestamp_seconds", {},
                 absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  }
  return response;
}

}  // namespace

void AddCatalogHandlers(Router& router) {
  router.Add("Catalogs/ApplyCatalog", ApplyCatalog);
  router.Add("Catalogs/GetCatalog", GetCatalog);
  router.Add("Catalogs/CheckCatalog", CheckCatalog, Lane::kLong);
}

}  // namespace keyshred::server
