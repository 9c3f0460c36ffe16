#include "shredder/exports/subject.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/time_text.h"
#include "crypto/hash.h"
#include "keystore/ledger.h"
#include "keystore/names.h"
#include "keystore/subjects.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/obstacles.h"
#include "shredder/cases/replay.h"
#include "shredder/cases/store_call.h"
#include "shredder/catalog/versions.h"
#include "shredder/exports/lines.h"
#include "shredder/stores/links.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kExportPieceBytes = size_t{256} << 10;

bool IsOffLimits(const stored::Tenant& tenant, const stored::Subject& record) {
  const auto stops_use = [](const stored::Restriction& restriction) {
    return restriction.kind() != stored::Restriction::HOLD &&
           restriction.kind() != stored::Restriction::READ_ONLY;
  };
  return tenant.erased() || record.erased() ||
         std::any_of(record.restrictions().begin(), record.restrictions().end(),
                     stops_use) ||
         std::any_of(tenant.restrictions().begin(), tenant.restrictions().end(),
                     stops_use);
}

class SubjectExporter {
 public:
  SubjectExporter(Coordinator& coordinator, const v1::Subject& subject,
                  const ExportOptions& options, const ByteSink& out)
      : coordinator_(coordinator),
        tenant_(
            keystore::OrDefault(subject.tenant(), keystore::kDefaultTenant)),
        kind_(keystore::OrDefault(subject.kind(), keystore::kDefaultKind)),
        id_(subject.id()),
        options_(options),
        out_(out),
        call_(MakeStoreCall(coordinator.vault(), options.cancelled)) {}

  absl::Status Run(absl::string_view actor) {
    KS_RETURN_IF_ERROR(keystore::CheckIdentifier("subject", id_));
    KS_RETURN_IF_ERROR(coordinator_.vault().Write(
        [&](keystore::Writer& writer) { return Admit(writer, actor); }));
    KS_RETURN_IF_ERROR(Discover());
    KS_RETURN_IF_ERROR(Emit(ExportLine({{"keyshred_export", 1},
                                        {"tenant", ExportValue(tenant_)},
                                        {"kind", kind_},
                                        {"subject", ExportValue(id_)},
                                        {"time", Rfc3339(call_.now)},
                                        {"catalog", catalog_->version}})));
    ExportJson last = {{"items", ExportJson::object()},
                       {"targets_not_read", ExportJson::array()}};
    for (const Target& target : catalog_->targets) {
      // An item that only points at the subject is someone else's.
      if (target.matches.empty() || target.action == Action::kUnlink ||
          !catalog_->Serves(target, tenant_)) {
        continue;
      }
      const absl::StatusOr<uint64_t> count = ExportTarget(target);
      if (count.ok()) {
        last["items"][target.name] = *count;
      } else if (absl::IsUnimplemented(count.status())) {
        last["targets_not_read"].push_back(target.name);
      } else {
        return Annotate(count.status(),
                        absl::StrCat("target '", target.name, "'"));
      }
    }
    last["sha256"] = hash_.Finish().ToHex();
    return out_(pending_ + last.dump() + "\n");
  }

 private:
  absl::Status Admit(keystore::Writer& writer, absl::string_view actor) {
    KS_ASSIGN_OR_RETURN(catalog_, coordinator_.LatestCatalog(writer));
    KS_RETURN_IF_ERROR(LoadCatalogFile(writer, catalog_->version).status());
    if (!catalog_->IsKind(kind_)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the catalog has no kind of subject '", kind_, "'"));
    }
    KS_ASSIGN_OR_RETURN(const auto tenant, EnsureTenant(writer, tenant_));
    subject_ = tenant.Subject(kind_, id_);
    KS_ASSIGN_OR_RETURN(const auto record, LoadSubject(writer, subject_));
    if (!options_.legal && IsOffLimits(tenant.record, record)) {
      return Error(record.erased() ? Reason::kErased : Reason::kFrozen,
                   "the subject is frozen, erased or being erased; only the "
                   "legal role may export what remains");
    }
    return AppendToLedger(writer, "subject.exported", actor,
                          {{"tenant", tenant.ref.ToHex()},
                           {"subject", subject_.ref.ToHex()},
                           {"catalog", catalog_->version}})
        .status();
  }

  // Follows the subject's links, as an erasure would.
  absl::Status Discover() {
    KS_ASSIGN_OR_RETURN(
        auto results,
        Replay(coordinator_, *catalog_,
               {{.subject = subject_,
                 .ids = {{kTenantIdentity, {tenant_}}, {kind_, {id_}}}}},
               {.dry_run = true, .cancelled = options_.cancelled}));
    for (const v1::Task& task : results.front().tasks) {
      if (LeavesUnread(task.obstacle())) {
        return absl::FailedPreconditionError(absl::StrCat(
            "target '", task.target(), "': ", task.obstacle().detail()));
      }
    }
    ids_ = std::move(results.front().ids);
    return call_.Continue();
  }

  absl::StatusOr<Store*> StoreNamed(const std::string& name) {
    std::unique_ptr<Store>& store = stores_[name];
    if (store == nullptr) {
      KS_ASSIGN_OR_RETURN(store,
                          OpenStore(*catalog_, *catalog_->FindStore(name)));
    }
    return store.get();
  }

  absl::StatusOr<uint64_t> ExportTarget(const Target& target) {
    Task task{.ids = &ids_};
    KS_RETURN_IF_ERROR(
        MarkShared(call_, *catalog_,
                   [&](const std::string& name) { return StoreNamed(name); },
                   target, {&task, 1}));
    KS_ASSIGN_OR_RETURN(Store* const store, StoreNamed(target.store));
    const FieldOpener open =
        options_.decrypt ? std::bind_front(call_.decrypt, std::cref(ids_))
                         : FieldOpener();
    const ByteSink emit = std::bind_front(&SubjectExporter::Emit, this);
    uint64_t count = 0;
    KS_RETURN_IF_ERROR(store->Read(call_, target, task, [&](const Item& item) {
      ++count;
      return ExportItem(target, item, open, emit);
    }));
    return count;
  }

  absl::Status Emit(absl::string_view text) {
    hash_.Add(text);
    absl::StrAppend(&pending_, text);
    return pending_.size() < kExportPieceBytes
               ? absl::OkStatus()
               : out_(std::exchange(pending_, {}));
  }

  Coordinator& coordinator_;
  const std::string tenant_;
  const std::string kind_;
  const std::string id_;
  const ExportOptions& options_;
  const ByteSink& out_;
  const Call call_;
  const Catalog* catalog_ = nullptr;
  keystore::SubjectId subject_;
  Identifiers ids_;
  std::map<std::string, std::unique_ptr<Store>> stores_;
  crypto::Sha256Stream hash_;
  std::string pending_;
};

}  // namespace

absl::Status ExportSubject(Coordinator& coordinator, absl::string_view actor,
                           const v1::Subject& subject,
                           const ExportOptions& options, const ByteSink& out) {
  return SubjectExporter(coordinator, subject, options, out).Run(actor);
}

}  // namespace keyshred::shredder
