#include "keystore/key_versions.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/status.h"
#include "base/time_text.h"
#include "keyshred/stored/vault.pb.h"
#include "keystore/epochs.h"
#include "keystore/ledger.h"
#include "keystore/subject_keys.h"
#include "keystore/tables.h"
#include "keystore/whole_tenant.h"

namespace keyshred::keystore {
namespace {

constexpr size_t kSubjectsPerCommit = 500;
// How often a key whose expiry is put off is looked at again.
constexpr absl::Duration kExpiryRecheck = absl::Minutes(10);

void ScheduleExpiry(Writer& writer, const KeyId& id, int64_t seconds) {
  stored::KeyExpiry expiry;
  expiry.set_key_id(id.ToBytes());
  writer.Put(tables::Key(tables::kExpiries, seconds, id.bytes()), expiry);
}

// One kind of change to the keys that a filter picks.
struct KeyChange {
  absl::string_view ledger_type;
  nlohmann::json ledger_fields;
  // Whether the change concerns `key`, which is one of `record`'s.
  std::function<bool(const stored::Subject& record,
                     const stored::SubjectKey& key, absl::Time cutoff)>
      wants;
  std::function<absl::Status(Writer&, const SubjectId&, stored::Subject&,
                             const std::set<KeyId>&)>
      apply;
  bool spares_pinned = true;
};

// The subjects of the next page, and their records.
using SubjectPage = std::vector<std::pair<SubjectId, stored::Subject>>;

absl::StatusOr<SubjectPage> ReadSubjectPage(Reader& reader,
                                            const KeyFilter& filter,
                                            std::optional<Ref>& cursor) {
  SubjectPage page;
  if (filter.subject) {
    const SubjectId subject{filter.tenant, *filter.subject};
    KS_ASSIGN_OR_RETURN(stored::Subject record, LoadSubject(reader, subject));
    page.emplace_back(subject, std::move(record));
    return page;
  }
  KS_RETURN_IF_ERROR(ScanSubjects(
      reader, filter.tenant, cursor,
      [&](const SubjectId& subject, const stored::Subject& record) {
        page.emplace_back(subject, record);
        return page.size() < kSubjectsPerCommit;
      }));
  return page;
}

// Goes through the subjects that a filter picks, a commit at a time.
class KeyChanger {
 public:
  KeyChanger(absl::string_view actor, const KeyFilter& filter,
             const KeyChange& change)
      : actor_(actor), filter_(filter), change_(change) {}

  absl::StatusOr<KeyCounts> Run(Vault& vault, bool dry_run) {
    cutoff_ = vault.clock().Now() - filter_.older_than;
    while (more_) {
      KS_RETURN_IF_ERROR(dry_run ? vault.Read([&](Reader& reader) {
        return Page(reader, nullptr);
      })
                                 : vault.Write([&](Writer& writer) {
                                     return Page(writer, &writer);
                                   }));
    }
    return counts_;
  }

 private:
  std::set<KeyId> Choose(const stored::Tenant& tenant,
                         const stored::Subject& record) {
    std::set<KeyId> chosen;
    for (const stored::SubjectKey& key : record.keys()) {
      if (!filter_.scope.AllowsCategory(CategoryOf(key)) ||
          !change_.wants(record, key, cutoff_)) {
        continue;
      }
      if (change_.spares_pinned && IsPinned(tenant, record, CategoryOf(key))) {
        ++counts_.skipped;
      } else {
        chosen.insert(IdOf(key));
      }
    }
    counts_.changed += chosen.size();
    return chosen;
  }

  absl::Status Page(Reader& reader, Writer* writer) {
    stored::Tenant tenant;
    KS_ASSIGN_OR_RETURN(const Ref tenant_ref,
                        LoadTenantRecord(reader, filter_.tenant, tenant));
    KS_ASSIGN_OR_RETURN(SubjectPage page,
                        ReadSubjectPage(reader, filter_, cursor_));
    more_ = page.size() == kSubjectsPerCommit;
    nlohmann::json fields = change_.ledger_fields;
    for (auto& [subject, record] : page) {
      const std::set<KeyId> chosen = Choose(tenant, record);
      if (chosen.empty() || writer == nullptr) continue;
      KS_RETURN_IF_ERROR(change_.apply(*writer, subject, record, chosen));
      SaveSubject(*writer, subject, record);
      for (const KeyId& id : chosen) fields["keys"].push_back(id.ToHex());
    }
    if (!fields.contains("keys")) return absl::OkStatus();
    fields["tenant"] = tenant_ref.ToHex();
    return AppendToLedger(*writer, change_.ledger_type, actor_,
                          std::move(fields))
        .status();
  }

  const absl::string_view actor_;
  const KeyFilter& filter_;
  const KeyChange& change_;
  absl::Time cutoff_;
  std::optional<Ref> cursor_;
  bool more_ = true;
  KeyCounts counts_;
};

bool CreatedBy(const stored::SubjectKey& key, absl::Time time) {
  return absl::FromUnixSeconds(key.created()) <= time;
}

absl::Status AddSuccessors(Writer& writer, const SubjectId& subject,
                           stored::Subject& record,
                           const std::set<KeyId>& chosen) {
  const auto before = record.keys();
  for (const stored::SubjectKey& key : before) {
    if (!chosen.contains(IdOf(key))) continue;
    KS_RETURN_IF_ERROR(AddKey(writer, subject, record, CategoryOf(key)));
    stored::SubjectKey& added = *record.mutable_keys()->rbegin();
    added.set_expires(key.expires());
    if (key.expires() != 0) ScheduleExpiry(writer, IdOf(added), key.expires());
    writer.Revoke(IdOf(key));  // So that clients stop encrypting with it.
  }
  return absl::OkStatus();
}

// Returns whether the key ended.
absl::StatusOr<bool> ExpireKey(Writer& writer, const KeyId& id) {
  KS_ASSIGN_OR_RETURN(const KeyOwner owner, OwnerOf(writer, id));
  stored::Tenant tenant;
  KS_RETURN_IF_ERROR(
      LoadTenantRecord(writer, owner.subject.tenant, tenant).status());
  KS_ASSIGN_OR_RETURN(stored::Subject record,
                      LoadSubject(writer, owner.subject));
  const auto is_due = [&](const stored::SubjectKey& key) {
    if (IdOf(key) != id || !IsPastExpiry(key, writer.now())) return false;
    if (!IsPinned(tenant, record, CategoryOf(key))) return true;
    writer.Revoke(id);  // So that clients stop encrypting with it.
    ScheduleExpiry(writer, id,
                   absl::ToUnixSeconds(writer.now() + kExpiryRecheck));
    return false;
  };
  KS_ASSIGN_OR_RETURN(
      const auto ended,
      EndKeys(writer, record, stored::KeyOwner::EXPIRED, is_due));
  if (!ended.empty()) SaveSubject(writer, owner.subject, record);
  return !ended.empty();
}

// By storage key.
using DueExpiries = std::map<std::string, KeyId>;

absl::Status ReadDueExpiries(Reader& reader, DueExpiries& due) {
  const auto now = static_cast<uint64_t>(absl::ToUnixSeconds(reader.now()));
  return reader.Scan(
      tables::kExpiries, "",
      [&](absl::string_view key,
          absl::string_view value) -> absl::StatusOr<bool> {
        if (tables::NumberIn(key) > now) return false;
        stored::KeyExpiry expiry;
        KS_RETURN_IF_ERROR(ParseRecord(value, expiry));
        due.emplace(key, KeyId::FromBytes(expiry.key_id()).value_or(KeyId()));
        return due.size() < kSubjectsPerCommit;
      });
}

absl::Status ExpireKeys(Writer& writer, const DueExpiries& due) {
  nlohmann::json keys;
  for (const auto& [storage_key, id] : due) {
    writer.Delete(storage_key);
    KS_ASSIGN_OR_RETURN(const bool ended, ExpireKey(writer, id));
    if (ended) keys.push_back(id.ToHex());
  }
  if (keys.empty()) return absl::OkStatus();
  return AppendToLedger(writer, "keys.expired", kVaultActor, {{"keys", keys}})
      .status();
}

}  // namespace

absl::Time ExpiryOf(const stored::SubjectKey& key) {
  return key.expires() == 0 ? absl::InfiniteFuture()
                            : absl::FromUnixSeconds(key.expires());
}

bool IsPastExpiry(const stored::SubjectKey& key, absl::Time now) {
  return ExpiryOf(key) <= now;
}

bool IsPinned(const stored::Tenant& tenant, const stored::Subject& record,
              absl::string_view category) {
  using stored::Restriction;
  const auto stands = [&](Restriction::Kind kind) {
    return IsRestricted(tenant.restrictions(), kind, category) ||
           IsRestricted(record.restrictions(), kind, category);
  };
  return tenant.erased() || IsErased(record, category) ||
         stands(Restriction::FREEZE) || stands(Restriction::ERASURE) ||
         stands(Restriction::HOLD);
}

absl::StatusOr<KeyCounts> RotateKeys(Vault& vault, absl::string_view actor,
                                     const KeyFilter& filter, bool dry_run) {
  const KeyChange change{
      .ledger_type = "keys.rotated",
      .wants =
          [](const stored::Subject& record, const stored::SubjectKey& key,
             absl::Time cutoff) {
            return &key == CurrentKey(record, CategoryOf(key)) &&
                   CreatedBy(key, cutoff);
          },
      .apply = AddSuccessors};
  return KeyChanger(actor, filter, change).Run(vault, dry_run);
}

absl::StatusOr<KeyCounts> RetireKeys(Vault& vault, absl::string_view actor,
                                     const KeyFilter& filter, bool dry_run) {
  const KeyChange change{
      .ledger_type = "keys.retired",
      .wants =
          [](const stored::Subject& record, const stored::SubjectKey& key,
             absl::Time cutoff) {
            return std::any_of(record.keys().begin(), record.keys().end(),
                               [&](const stored::SubjectKey& later) {
                                 return later.category() == key.category() &&
                                        later.version() > key.version() &&
                                        CreatedBy(later, cutoff);
                               });
          },
      .apply =
          [](Writer& writer, const SubjectId&, stored::Subject& record,
             const std::set<KeyId>& chosen) {
            return EndKeys(writer, record, stored::KeyOwner::RETIRED,
                           [&](const stored::SubjectKey& key) {
                             return chosen.contains(IdOf(key));
                           })
                .status();
          }};
  return KeyChanger(actor, filter, change).Run(vault, dry_run);
}

absl::StatusOr<KeyCounts> SetKeyExpiry(Vault& vault, absl::string_view actor,
                                       const KeyFilter& filter,
                                       std::optional<absl::Time> time,
                                       bool dry_run) {
  if (time && *time <= vault.clock().Now()) {
    return absl::InvalidArgumentError("the time of expiry has already passed");
  }
  // Rounded up, so that no key goes early.
  const int64_t seconds =
      time ? absl::ToUnixSeconds(*time - absl::Nanoseconds(1)) + 1 : 0;
  const KeyChange change{
      .ledger_type = "keys.expiry_set",
      .ledger_fields = {{"expires", time ? nlohmann::json(Rfc3339(*time))
                                         : nlohmann::json()}},
      .wants = [&](const stored::Subject&, const stored::SubjectKey& key,
                   absl::Time) { return key.expires() != seconds; },
      .apply =
          [&](Writer& writer, const SubjectId&, stored::Subject& record,
              const std::set<KeyId>& chosen) {
            for (stored::SubjectKey& key : *record.mutable_keys()) {
              if (!chosen.contains(IdOf(key))) continue;
              key.set_expires(seconds);
              writer.Revoke(IdOf(key));  // Nodes cache it with its expiry.
              if (time) ScheduleExpiry(writer, IdOf(key), seconds);
            }
            return absl::OkStatus();
          },
      // An expiry can always be called off.
      .spares_pinned = time.has_value()};
  return KeyChanger(actor, filter, change).Run(vault, dry_run);
}

absl::Status ExpireDueKeys(Vault& vault) {
  for (;;) {
    DueExpiries due;
    KS_RETURN_IF_ERROR(vault.Read(
        [&](Reader& reader) { return ReadDueExpiries(reader, due); }));
    if (due.empty()) return absl::OkStatus();
    KS_RETURN_IF_ERROR(
        vault.Write([&](Writer& writer) { return ExpireKeys(writer, due); }));
  }
}

}  // namespace keyshred::keystore
