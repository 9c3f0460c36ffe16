#include "keystore/key_prefetch.h"

#include <map>

#include "keystore/names.h"
#include "keystore/subject_keys.h"
#include "keystore/tables.h"

namespace keyshred::keystore {
namespace {

struct WantedKey {
  SubjectId subject;
  absl::string_view category;
};

std::vector<WantedKey> WantedByName(Reader& reader,
                                    absl::Span<const KeyName> names) {
  std::map<absl::string_view, std::optional<Tenant>> tenants;
  std::vector<WantedKey> wanted;
  for (const KeyName& name : names) {
    const auto [entry, added] =
        tenants.try_emplace(OrDefault(name.tenant, kDefaultTenant));
    std::optional<Tenant>& tenant = entry->second;
    if (added) {
      tenant = FindTenant(reader, TenantRef(reader, entry->first))
                   .value_or(std::nullopt);
    }
    if (!tenant) continue;
    wanted.push_back(
        {tenant->Subject(OrDefault(name.kind, kDefaultKind), name.subject),
         OrDefault(name.category, kDefaultCategory)});
  }
  return wanted;
}

}  // namespace

void PrefetchKeys(Reader& reader, const KeyRequest& request) {
  if (request.current.size() + request.by_id.size() < 2) return;
  std::vector<Slot> slots;
  reader.Prefetch([&] {
    std::vector<std::string> owners;
    for (const KeyId& id : request.by_id) {
      owners.push_back(tables::Key(tables::kKeyOwners,
                                   slots.emplace_back(SlotOf(reader, id))));
    }
    return owners;
  });
  std::vector<WantedKey> wanted;
  reader.Prefetch([&] {
    wanted = WantedByName(reader, request.current);
    std::vector<std::string> subjects;
    subjects.reserve(wanted.size() + slots.size());
    for (const WantedKey& key : wanted) {
      subjects.push_back(SubjectRecordKey(key.subject));
    }
    for (const Slot slot : slots) {
      const auto owner = OwnerOfSlot(reader, slot).value_or(std::nullopt);
      if (owner) subjects.push_back(SubjectRecordKey(owner->subject));
    }
    return subjects;
  });
  reader.PrefetchSlots([&] {
    for (const WantedKey& key : wanted) {
      const auto record = LoadSubject(reader, key.subject);
      const stored::SubjectKey* const current =
          record.ok() ? CurrentKey(*record, key.category) : nullptr;
      if (current != nullptr) slots.push_back(SlotOf(reader, IdOf(*current)));
    }
    return slots;
  });
}

}  // namespace keyshred::keystore
