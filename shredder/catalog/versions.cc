#include "shredder/catalog/versions.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/status.h"
#include "crypto/hash.h"
#include "keyshred/stored/catalog.pb.h"
#include "keystore/ledger.h"
#include "shredder/catalog/parse.h"
#include "shredder/tables.h"

namespace keyshred::shredder {
namespace {

constexpr uint32_t kCatalogFormat = 1;

std::string CatalogHeadKey() {
  return absl::StrCat(table::kSingletons, "catalog");
}

std::string CatalogVersionKey(uint64_t version) {
  return table::kCatalogs + BigEndian(version);
}

}  // namespace

absl::StatusOr<uint64_t> LatestCatalogVersion(keystore::Reader& reader) {
  stored::CatalogHead head;
  KS_RETURN_IF_ERROR(reader.Get(CatalogHeadKey(), head).status());
  return head.version();
}

absl::StatusOr<CatalogFile> LoadCatalogFile(keystore::Reader& reader,
                                            uint64_t version) {
  stored::CatalogVersion record;
  KS_ASSIGN_OR_RETURN(const bool found,
                      reader.Get(CatalogVersionKey(version), record));
  if (!found) {
    return absl::NotFoundError(
        version == 0 ? "there is no catalog yet; run `keyshred catalog apply`"
                     : absl::StrCat("the catalog has no version ", version));
  }
  if (record.format() != kCatalogFormat) {
    return absl::FailedPreconditionError(
        "this catalog was stored by a newer keyshred");
  }
  return CatalogFile{record.yaml(), record.path(),
                     absl::FromUnixMicros(record.applied())};
}

absl::StatusOr<std::shared_ptr<const Catalog>> LoadCatalog(
    keystore::Reader& reader, uint64_t version) {
  if (version == 0) return std::make_shared<const Catalog>(EmptyCatalog());
  KS_ASSIGN_OR_RETURN(const CatalogFile file, LoadCatalogFile(reader, version));
  KS_ASSIGN_OR_RETURN(Catalog catalog, ParseCatalog(file.yaml, file.path));
  catalog.version = version;
  return std::make_shared<const Catalog>(std::move(catalog));
}

absl::StatusOr<uint64_t> SaveCatalog(keystore::Writer& writer,
                                     absl::string_view actor,
                                     const CatalogFile& file) {
  KS_ASSIGN_OR_RETURN(const Catalog catalog,
                      ParseCatalog(file.yaml, file.path));
  KS_ASSIGN_OR_RETURN(uint64_t version, LatestCatalogVersion(writer));
  if (version != 0) {
    KS_ASSIGN_OR_RETURN(const CatalogFile latest,
                        LoadCatalogFile(writer, version));
    if (latest.yaml == file.yaml && latest.path == file.path) return version;
  }
  stored::CatalogVersion record;
  record.set_format(kCatalogFormat);
  record.set_yaml(file.yaml);
  record.set_path(file.path);
  record.set_applied(absl::ToUnixMicros(writer.now()));
  writer.Put(CatalogVersionKey(++version), record);
  stored::CatalogHead head;
  head.set_version(version);
  writer.Put(CatalogHeadKey(), head);
  KS_RETURN_IF_ERROR(
      keystore::AppendToLedger(writer, "catalog.applied", actor,
                               {{"catalog", version},
                                {"sha256", crypto::Sha256({file.yaml}).ToHex()},
                                {"targets", NamesOf(catalog.targets)}})
          .status());
  return version;
}

}  // namespace keyshred::shredder
