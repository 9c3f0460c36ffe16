#include "shredder/cases/holds.h"

#include <nlohmann/json.hpp>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "base/time_text.h"
#include "keystore/forgettable.h"
#include "keystore/ledger.h"
#include "keystore/subjects.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/gate.h"
#include "shredder/cases/held_links.h"
#include "shredder/cases/records.h"
#include "shredder/cases/request.h"
#include "shredder/cases/secrets.h"
#include "shredder/tables.h"

namespace keyshred::shredder {
namespace {

constexpr absl::string_view kHoldSecretsLabel = "keyshred hold secrets";
constexpr size_t kMaxHoldTextBytes = 4096;

std::string StandingHoldKey(const stored::Hold& record) {
  return absl::StrCat(table::kStandingHolds, BigEndian(record.review()),
                      record.id());
}

nlohmann::json HoldAsJson(const stored::Hold& record) {
  return {{"hold", absl::BytesToHexString(record.id())},
          {"tenant", absl::BytesToHexString(record.tenant_ref())},
          {"subject", absl::BytesToHexString(record.subject())},
          {"category", record.category()}};
}

absl::Status CheckHoldText(absl::string_view what, absl::string_view text) {
  if (!absl::StripAsciiWhitespace(text).empty() &&
      text.size() <= kMaxHoldTextBytes) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "a hold needs its ", what, ", in at most ", kMaxHoldTextBytes, " bytes"));
}

// A hold on a misspelt name would protect nothing.
absl::Status CheckHoldAim(const Catalog& catalog, const Named& named,
                          const stored::Subject& subject,
                          const std::string& category) {
  if (!catalog.identities.contains(named.kind) && subject.keys().empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", named.kind, "' is not a kind of subject in the ",
                     "catalog, and the subject has no key"));
  }
  if (catalog.identities.contains(named.kind) && !catalog.IsKind(named.kind)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", named.kind, "' is not a kind of subject"));
  }
  return category.empty() ? absl::OkStatus()
                          : CheckKnownCategory(catalog, subject, category);
}

absl::Status CheckHoldTenant(keystore::Reader& reader, const Catalog& catalog,
                             const Named& named) {
  KS_ASSIGN_OR_RETURN(const auto subject, FindNamed(reader, named));
  if (subject || catalog.targets.empty() ||
      absl::c_any_of(catalog.targets, [&](const Target& target) {
        return catalog.Serves(target, named.tenant);
      })) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "the tenant has no key, and no store of the catalog holds its data, so "
      "the hold would protect nothing; check the tenant's name");
}

absl::StatusOr<stored::Hold> AddHold(keystore::Writer& writer,
                                     absl::string_view actor,
                                     const Catalog& catalog,
                                     const v1::PlaceHoldRequest& request) {
  KS_ASSIGN_OR_RETURN(const Named named, NameOf(catalog, request.subject()));
  KS_ASSIGN_OR_RETURN(const auto keys, LoadNamedSubject(writer, named));
  KS_RETURN_IF_ERROR(CheckHoldAim(catalog, named, keys, request.category()));
  KS_RETURN_IF_ERROR(CheckHoldTenant(writer, catalog, named));
  KS_ASSIGN_OR_RETURN(const auto tenant,
                      keystore::EnsureTenant(writer, named.tenant));
  stored::Hold record;
  record.set_id(NewOrderedId(writer.now()));
  record.set_tenant(ValueOf(tenant.id));
  record.set_tenant_ref(tenant.ref.ToBytes());
  record.set_kind(named.kind);
  record.set_subject(tenant.RefOf(named.kind, named.id).ToBytes());
  record.set_category(request.category());
  record.set_placed(absl::ToUnixMicros(writer.now()));
  record.set_review(absl::ToUnixMicros(TimeOf(request.review())));
  stored::HoldSecrets secrets;
  secrets.set_subject(named.id);
  secrets.set_basis(request.basis());
  secrets.set_owner(request.owner());
  record.set_slot(ValueOf(writer.AddSlot(crypto::Key::Random())));
  KS_ASSIGN_OR_RETURN(
      *record.mutable_sealed_secrets(),
      keystore::SealUnder(writer, Slot{record.slot()}, kHoldSecretsLabel,
                          secrets.SerializeAsString()));
  writer.Put(absl::StrCat(table::kHolds, record.id()), record);
  writer.Put(StandingHoldKey(record), stored::Tally());

  stored::Restriction restriction;
  restriction.set_kind(stored::Restriction::HOLD);
  restriction.set_id(record.id());
  restriction.set_category(record.category());
  KS_RETURN_IF_ERROR(
      keystore::Restrict(writer, SubjectOf(record), restriction));

  const std::string salt = SaltOf(tenant, record.id());
  nlohmann::json entry = HoldAsJson(record);
  entry["review"] = Rfc3339(TimeOf(request.review()));
  entry["basis_commitment"] =
      CommitToText(salt, "basis", request.basis()).ToHex();
  entry["owner_commitment"] =
      CommitToText(salt, "owner", request.owner()).ToHex();
  KS_RETURN_IF_ERROR(
      keystore::AppendToLedger(writer, "hold.placed", actor, std::move(entry))
          .status());
  return record;
}

// Earlier cases may have taken the rows that yield these.
absl::Status FileKnownLinks(keystore::Writer& writer,
                            const keystore::SubjectId& subject,
                            const stored::Subject& keys,
                            const std::vector<stored::Case>& cases) {
  KS_ASSIGN_OR_RETURN(Identifiers ids, LoadKeptLinks(writer, subject));
  for (const stored::Case& one : cases) {
    KS_ASSIGN_OR_RETURN(const CaseSecrets secrets, OpenSecrets(writer, one));
    Merge(secrets.ids, ids);
  }
  KS_ASSIGN_OR_RETURN(const auto tenant,
                      keystore::LoadTenant(writer, subject.tenant));
  return FileHeldLinks(writer, tenant, keys, ids);
}

absl::Status EndHold(keystore::Writer& writer, absl::string_view actor,
                     stored::Hold& record) {
  writer.ClearSlot(Slot{record.slot()});
  record.clear_slot();
  record.clear_sealed_secrets();
  record.set_released(absl::ToUnixMicros(writer.now()));
  writer.Put(absl::StrCat(table::kHolds, record.id()), record);
  writer.Delete(StandingHoldKey(record));
  KS_RETURN_IF_ERROR(keystore::Lift(writer, SubjectOf(record),
                                    stored::Restriction::HOLD, record.id()));
  KS_ASSIGN_OR_RETURN(auto cases, CasesFiledUnder(writer, SubjectOf(record)));
  KS_ASSIGN_OR_RETURN(const auto tenant,
                      keystore::LoadTenant(writer, TenantId{record.tenant()}));
  if (tenant.record.erased()) {
    KS_ASSIGN_OR_RETURN(const std::string name, keystore::TenantName(tenant));
    KS_ASSIGN_OR_RETURN(
        const auto whole,
        CasesFiledUnder(writer, tenant.Subject(kTenantIdentity, name)));
    for (const stored::Case& one : whole) {
      if (one.started() != 0) cases.push_back(one);
    }
  }
  for (stored::Case& stopped : cases) {
    if (!HasWorkLeft(stopped) || stopped.state() == v1::Case::VERIFIED) {
      continue;
    }
    MakeDue(writer.now(), stopped);
    KS_RETURN_IF_ERROR(SaveCase(writer, stopped));
  }
  return keystore::AppendToLedger(writer, "hold.released", actor,
                                  HoldAsJson(record))
      .status();
}

}  // namespace

absl::StatusOr<v1::Hold> PlaceHold(Coordinator& coordinator,
                                   absl::string_view actor,
                                   const v1::PlaceHoldRequest& request) {
  KS_RETURN_IF_ERROR(CheckHoldText("basis", request.basis()));
  KS_RETURN_IF_ERROR(CheckHoldText("owner", request.owner()));
  constexpr int64_t kYear10000 = 253'402'300'800;
  if (request.review().seconds() <= 0 ||
      request.review().seconds() >= kYear10000) {
    return absl::InvalidArgumentError("a hold needs a review date");
  }
  keystore::SubjectId subject;
  v1::Hold view;
  KS_RETURN_IF_ERROR(coordinator.Change([&](keystore::Writer& writer) {
    KS_ASSIGN_OR_RETURN(const Catalog* catalog,
                        coordinator.LatestCatalog(writer));
    KS_ASSIGN_OR_RETURN(const stored::Hold record,
                        AddHold(writer, actor, *catalog, request));
    subject = SubjectOf(record);
    KS_ASSIGN_OR_RETURN(view, ViewHold(writer, record));
    KS_ASSIGN_OR_RETURN(const auto keys,
                        keystore::LoadSubject(writer, subject));
    KS_ASSIGN_OR_RETURN(const auto cases, CasesFiledUnder(writer, subject));
    view.set_erasure_had_begun(
        absl::c_any_of(cases, [&](const stored::Case& one) {
          return one.started() != 0 && one.generation() == keys.generation();
        }));
    return FileKnownLinks(writer, subject, keys, cases);
  }));
  coordinator.gate().Drain(subject);
  return view;
}

absl::StatusOr<v1::Hold> ReleaseHold(Coordinator& coordinator,
                                     absl::string_view actor,
                                     absl::string_view hold) {
  v1::Hold view;
  KS_RETURN_IF_ERROR(coordinator.Change([&](keystore::Writer& writer) {
    KS_ASSIGN_OR_RETURN(stored::Hold record, LoadHold(writer, hold));
    if (record.released() == 0) {
      KS_RETURN_IF_ERROR(EndHold(writer, actor, record));
    }
    KS_ASSIGN_OR_RETURN(view, ViewHold(writer, record));
    return absl::OkStatus();
  }));
  return view;
}

absl::Status NoSuchHold() {
  return absl::NotFoundError("there is no such hold");
}

absl::StatusOr<stored::Hold> LoadHold(keystore::Reader& reader,
                                      absl::string_view hold) {
  const std::optional<CaseId> id = CaseId::FromHex(hold);
  if (!id) {
    return absl::InvalidArgumentError("a hold id is 32 hexadecimal digits");
  }
  stored::Hold record;
  KS_ASSIGN_OR_RETURN(
      const bool found,
      reader.Get(absl::StrCat(table::kHolds, id->bytes()), record));
  if (!found) return NoSuchHold();
  return record;
}

absl::StatusOr<v1::Hold> ViewHold(keystore::Reader& reader,
                                  const stored::Hold& record) {
  v1::Hold view;
  view.set_hold(absl::BytesToHexString(record.id()));
  KS_ASSIGN_OR_RETURN(const auto tenant,
                      keystore::LoadTenant(reader, TenantId{record.tenant()}));
  KS_ASSIGN_OR_RETURN(*view.mutable_tenant(), keystore::TenantName(tenant));
  view.set_kind(record.kind());
  view.set_subject_ref(absl::BytesToHexString(record.subject()));
  view.set_category(record.category());
  SetTime(absl::FromUnixMicros(record.placed()), view.mutable_placed());
  SetTime(absl::FromUnixMicros(record.review()), view.mutable_review());
  if (record.released() != 0) {
    SetTime(absl::FromUnixMicros(record.released()), view.mutable_released());
    return view;
  }
  view.set_review_overdue(absl::FromUnixMicros(record.review()) < reader.now());
  KS_ASSIGN_OR_RETURN(
      const auto bytes,
      keystore::OpenUnder(reader, Slot{record.slot()}, kHoldSecretsLabel,
                          record.sealed_secrets()));
  stored::HoldSecrets secrets;
  KS_RETURN_IF_ERROR(keystore::ParseRecord(bytes.value_or(""), secrets));
  view.set_subject(secrets.subject());
  view.set_basis(secrets.basis());
  view.set_owner(secrets.owner());
  return view;
}

absl::Status ScanStandingHolds(
    keystore::Reader& reader,
    absl::FunctionRef<absl::StatusOr<bool>(const stored::Hold&)> visit) {
  return reader.Scan(
      table::kStandingHolds, "",
      [&](absl::string_view key, absl::string_view) -> absl::StatusOr<bool> {
        KS_ASSIGN_OR_RETURN(const stored::Hold record,
                            LoadHold(reader, CaseIdAtEndOf(key).ToHex()));
        return visit(record);
      });
}

}  // namespace keyshred::shredder
