#include "shredder/tenants/tenant_export.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"
#include "base/time_text.h"
#include "crypto/chunked.h"
#include "keystore/keyring.h"
#include "keystore/subject_keys.h"
#include "keystore/whole_tenant.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/open_cases.h"
#include "shredder/cases/store_call.h"
#include "shredder/catalog/versions.h"
#include "shredder/exports/lines.h"
#include "shredder/stores/nameless.h"
#include "shredder/tenants/archive.h"
#include "shredder/tenants/edit.h"
#include "shredder/tenants/survey.h"

namespace keyshred::shredder::tenants {
namespace {

using ExportedTarget = v1::Offboarding::Export::Target;

constexpr size_t kExportPartBytes = size_t{8} << 20;

class TenantExporter {
 public:
  explicit TenantExporter(const Job& job)
      : job_(job),
        vault_(job.coordinator.vault()),
        export_(job.account.record.export_()) {}

  absl::Status Open() {
    KS_RETURN_IF_ERROR(vault_.Read([&](keystore::Reader& reader) {
      KS_ASSIGN_OR_RETURN(catalog_, job_.coordinator.CatalogAt(
                                        reader, export_.catalog_version()));
      return absl::OkStatus();
    }));
    const Call call = MakeStoreCall(vault_, job_.cancelled);
    stores_ = std::make_unique<TenantStores>(*catalog_, job_.account.name, call,
                                             job_.stores);
    KS_ASSIGN_OR_RETURN(
        archive_, Archive::Open(job_.rules, job_.account.tenant.ref, call));
    return absl::OkStatus();
  }

  const Catalog& catalog() const { return *catalog_; }

  // Null if all are done.
  const Target* NextTarget() const {
    const std::vector<const Target*> targets = stores_->Targets();
    const size_t done = export_.progress().targets_size();
    return done < targets.size() ? targets[done] : nullptr;
  }

  absl::StatusOr<ExportedTarget> Write(const Target& target) {
    ExportedTarget done;
    done.set_target(target.name);
    crypto::Sha256Stream hash;
    std::string pending;
    const auto flush = [&]() -> absl::Status {
      const std::string name = PartName(done, done.parts());
      const std::string piece = pending.substr(0, kExportPartBytes);
      pending.erase(0, piece.size());
      std::string sealed;
      KS_RETURN_IF_ERROR(crypto::EncryptChunked(
          Key(), name, SourceFromBytes(piece), SinkToString(sealed)));
      hash.Add(piece);
      done.set_bytes(done.bytes() + piece.size());
      done.set_parts(done.parts() + 1);
      return Annotate(archive_->Put(name, std::move(sealed)), "the archive");
    };
    KS_ASSIGN_OR_RETURN(
        const uint64_t items, ReadLive(target, [&](absl::string_view line) {
          absl::StrAppend(&pending, line);
          return pending.size() < kExportPartBytes ? absl::OkStatus() : flush();
        }));
    while (!pending.empty()) KS_RETURN_IF_ERROR(flush());
    done.set_items(items);
    done.set_sha256(hash.Finish().ToBytes());
    KS_RETURN_IF_ERROR(ReadBack(done, Discard));
    return done;
  }

  absl::Status ReadBack(const ExportedTarget& done, const ByteSink& out) {
    crypto::Sha256Stream hash;
    for (uint32_t part = 0; part < done.parts(); ++part) {
      const std::string name = PartName(done, part);
      const absl::StatusOr<std::string> sealed = archive_->Get(name);
      absl::Status status = sealed.status();
      if (sealed.ok()) {
        status = crypto::DecryptChunked(Key(), name, SourceFromBytes(*sealed),
                                        [&](absl::string_view bytes) {
                                          hash.Add(bytes);
                                          return out(bytes);
                                        });
      }
      KS_RETURN_IF_ERROR(Annotate(status, "the archive's part " + name));
    }
    return hash.Finish().bytes() == done.sha256()
               ? absl::OkStatus()
               : Error(Reason::kTampered, "the archive's parts of '" +
                                              done.target() +
                                              "' fail their checksum");
  }

  // Returns the number of items. Subjects whose erasure was asked for are left
  // out, with their links.
  absl::StatusOr<uint64_t> ReadLive(const Target& target, const ByteSink& out) {
    const keystore::Tenant& tenant = job_.account.tenant;
    // As in a restored vault, whose record of the offboarding is behind.
    if (tenant.record.erased()) return 0;
    std::set<Ref> barred;
    KS_RETURN_IF_ERROR(vault_.Read([&](keystore::Reader& reader) {
      KS_ASSIGN_OR_RETURN(
          barred, RefsOfSubjects(reader, tenant, [&](const auto& subject) {
            return keystore::IsErased(subject, target.category) ||
                   keystore::IsRestricted(subject.restrictions(),
                                          stored::Restriction::ERASURE,
                                          target.category);
          }));
      return absl::OkStatus();
    }));
    Identifiers ids;
    KS_RETURN_IF_ERROR(stores_->Scan(
        target, [&](const Identifiers& one) { Merge(one, ids); }));
    for (auto& [identity, values] : ids) {
      std::erase_if(values, [&, &name = identity](const std::string& value) {
        return name != kNamelessIdentity &&
               barred.contains(tenant.RefOf(name, value));
      });
    }
    std::erase_if(ids, [](const auto& entry) { return entry.second.empty(); });
    uint64_t items = 0;
    KS_RETURN_IF_ERROR(
        stores_->Read(target, std::move(ids), [&](const Item& item) {
          ++items;
          return ExportItem(target, item,
                            std::bind_front(&TenantExporter::Decrypt, this),
                            out);
        }));
    return items;
  }

  static absl::Status Discard(absl::string_view) { return absl::OkStatus(); }

 private:
  // It is also the part's context, so that none can stand in for another.
  std::string PartName(const ExportedTarget& target, uint32_t part) const {
    return absl::StrCat("v1-", export_.slot(), "-", target.target(), "-", part);
  }

  // Asks again for each run of chunks, so an expiry ends a download.
  crypto::KeyLoan Key() const {
    return [this](crypto::KeyUse use) -> absl::Status {
      std::optional<crypto::Key> key;
      KS_RETURN_IF_ERROR(vault_.Read([&](keystore::Reader& reader) {
        KS_ASSIGN_OR_RETURN(key, reader.ReadSlot(Slot{export_.slot()}));
        return absl::OkStatus();
      }));
      return key ? use(*key)
                 : Error(Reason::kExpired, "the export has expired");
    };
  }

  absl::StatusOr<std::string> Decrypt(absl::string_view field,
                                      absl::string_view context) const {
    return OpenField(
        vault_, field, context, [&](const keystore::IssuedKey& key) {
          return key.tenant == job_.account.tenant.id
                     ? absl::OkStatus()
                     : absl::FailedPreconditionError(
                           "an encrypted field is under another tenant's key");
        });
  }

  const Job& job_;
  keystore::Vault& vault_;
  const stored::TenantExport& export_;
  const Catalog* catalog_ = nullptr;
  std::unique_ptr<TenantStores> stores_;
  std::unique_ptr<Archive> archive_;
};

absl::Status BeginExport(Edit& edit) {
  stored::TenantExport& begun = *edit.record.mutable_export_();
  KS_ASSIGN_OR_RETURN(const uint64_t version,
                      LatestCatalogVersion(edit.writer));
  KS_ASSIGN_OR_RETURN(const uint64_t lines, ErasureLogSize(edit.writer));
  begun.set_slot(ValueOf(edit.writer.AddSlot(crypto::Key::Random())));
  begun.set_catalog_version(version);
  begun.set_log_lines(lines);
  begun.set_began(absl::ToUnixMicros(edit.writer.now()));
  return absl::OkStatus();
}

absl::Status FinishExport(Edit& edit) {
  auto& progress = *edit.record.mutable_export_()->mutable_progress();
  progress.set_finished(true);
  nlohmann::json items = nlohmann::json::object();
  for (const auto& done : progress.targets())
    items[done.target()] = done.items();
  return edit.Record("exported", {{"items", std::move(items)}});
}

absl::Status CheckKeysAreThere(keystore::Reader& reader, TenantId tenant) {
  std::optional<Ref> cursor;
  return keystore::ScanSubjects(
      reader, tenant, cursor,
      [&](const auto&, const stored::Subject& subject) -> absl::StatusOr<bool> {
        for (const stored::SubjectKey& key : subject.keys()) {
          KS_ASSIGN_OR_RETURN(
              const auto secret,
              reader.ReadSlot(keystore::SlotOf(reader, keystore::IdOf(key))));
          if (!secret) return Error(Reason::kTampered, "a key is missing");
        }
        return true;
      });
}

// Whether an erasure was accepted after the export began. One that is held or
// scheduled has no line in the log yet. It reads all of the tenant's subjects.
absl::StatusOr<bool> IsExportOvertaken(const Job& job) {
  bool overtaken = false;
  if (!job.account.record.has_export_()) return overtaken;
  KS_RETURN_IF_ERROR(
      job.coordinator.vault().Read([&](keystore::Reader& reader) {
        return ScanOpenCases(
            reader, job.account.tenant.id,
            [](const stored::Subject& subject) {
              return HasRestriction(subject, stored::Restriction::ERASURE);
            },
            [&](const stored::Case& one, const Identifiers&) {
              overtaken |=
                  one.accepted() > job.account.record.export_().began();
            });
      }));
  return overtaken;
}

}  // namespace

absl::Status ExportSome(const Job& job) {
  const stored::Offboarding& seen = job.account.record;
  std::optional<ExportedTarget> written;
  if (seen.has_export_()) {
    TenantExporter exporter(job);
    KS_RETURN_IF_ERROR(exporter.Open());
    if (const Target* target = exporter.NextTarget()) {
      KS_ASSIGN_OR_RETURN(written, exporter.Write(*target));
    }
  }
  return EditAccount(
      job.coordinator, kCoordinatorActor, job.account.tenant.ref,
      [&](Edit& edit) {
        if (edit.record.stage() != seen.stage() ||
            edit.record.export_().slot() != seen.export_().slot()) {
          return absl::OkStatus();
        }
        edit.Succeed();
        if (!seen.has_export_()) return BeginExport(edit);
        if (!written) return FinishExport(edit);
        *edit.record.mutable_export_()->mutable_progress()->add_targets() =
            *written;
        return absl::OkStatus();
      });
}

absl::StatusOr<bool> IsExportStale(keystore::Reader& reader,
                                   const Account& account, uint64_t& checked) {
  if (!account.record.has_export_()) return false;
  checked = std::max(checked, account.record.export_().log_lines());
  bool stale = false;
  KS_RETURN_IF_ERROR(ScanErasureLog(
      reader, checked, [&](uint64_t number, const stored::Erasure& line) {
        stale = line.tenant() == ValueOf(account.tenant.id);
        if (!stale) checked = number;
        return !stale;
      }));
  return stale;
}

absl::Status ReadExport(const Job& job, absl::string_view actor,
                        const ByteSink& out) {
  const stored::Offboarding& record = job.account.record;
  if (job.account.tenant.record.erased()) {
    return Error(Reason::kErased, "the tenant was erased, and its export too");
  }
  KS_ASSIGN_OR_RETURN(const bool overtaken, IsExportOvertaken(job));
  if (overtaken) {
    KS_RETURN_IF_ERROR(EditAccount(
        job.coordinator, actor, job.account.tenant.ref, [&](Edit& edit) {
          return edit.record.export_().slot() == record.export_().slot()
                     ? edit.DropExport()
                     : absl::OkStatus();
        }));
    return absl::FailedPreconditionError(
        "the export has a subject whose erasure was asked for since, so it is "
        "being made anew; see `keyshred tenant status`");
  }
  KS_RETURN_IF_ERROR(EditAccount(
      job.coordinator, actor, job.account.tenant.ref, [&](Edit& edit) {
        uint64_t checked = 0;
        KS_ASSIGN_OR_RETURN(const bool stale,
                            IsExportStale(edit.writer, job.account, checked));
        if (stale || !record.export_().progress().finished()) {
          return absl::FailedPreconditionError(
              "the tenant has no finished export; see `keyshred tenant "
              "status`");
        }
        return edit.Record("export_read");
      }));
  TenantExporter exporter(job);
  KS_RETURN_IF_ERROR(exporter.Open());
  crypto::Sha256Stream hash;
  const ByteSink hashed = [&](absl::string_view bytes) {
    hash.Add(bytes);
    return out(bytes);
  };
  ExportJson first = {
      {"keyshred_export", 1},
      {"tenant", ExportValue(job.account.name)},
      {"time", Rfc3339(absl::FromUnixMicros(record.export_().began()))},
      {"catalog", record.export_().catalog_version()}};
  KS_RETURN_IF_ERROR(hashed(ExportLine(first)));
  ExportJson last = {{"items", ExportJson::object()},
                     {"targets_not_read", ExportJson::array()}};
  for (const ExportedTarget& done : record.export_().progress().targets()) {
    KS_RETURN_IF_ERROR(exporter.ReadBack(done, hashed));
    last["items"][done.target()] = done.items();
  }
  for (const Target& target : exporter.catalog().targets) {
    if (!last["items"].contains(target.name) && !target.matches.empty() &&
        exporter.catalog().Serves(target, job.account.name)) {
      last["targets_not_read"].push_back(target.name);
    }
  }
  last["sha256"] = hash.Finish().ToHex();
  return out(ExportLine(last));
}

absl::Status CheckRecovery(const Job& job) {
  KS_RETURN_IF_ERROR(
      job.coordinator.vault().Read([&](keystore::Reader& reader) {
        return CheckKeysAreThere(reader, job.account.tenant.id);
      }));
  if (!job.account.record.has_export_()) return absl::OkStatus();
  KS_ASSIGN_OR_RETURN(const bool overtaken, IsExportOvertaken(job));
  TenantExporter exporter(job);
  KS_RETURN_IF_ERROR(exporter.Open());
  for (const auto& done : job.account.record.export_().progress().targets()) {
    KS_RETURN_IF_ERROR(exporter.ReadBack(done, TenantExporter::Discard));
    KS_ASSIGN_OR_RETURN(
        const uint64_t items,
        exporter.ReadLive(*exporter.catalog().FindTarget(done.target()),
                          TenantExporter::Discard));
    if (items < done.items() && !overtaken) {
      return Error(
          Reason::kTampered,
          absl::StrCat("target '", done.target(), "' has ", items, " of the ",
                       done.items(), " items that were exported"));
    }
  }
  return absl::OkStatus();
}

}  // namespace keyshred::shredder::tenants
