#include "shredder/cases/backup_exceptions.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "shredder/cases/records.h"
#include "shredder/load_all.h"
#include "shredder/tables.h"

namespace keyshred::shredder {
namespace {

// The unexpired backups, oldest first, that may hold data of `tenant` from
// before `time`. One that is still being written counts. A hold can keep a
// backup past `expires`.
absl::StatusOr<std::vector<stored::Backup>> BackupsTakenBefore(
    keystore::Reader& reader, const Ref& tenant, absl::Time time) {
  KS_ASSIGN_OR_RETURN(auto backups,
                      LoadAll<stored::Backup>(reader, table::kLiveBackups));
  std::erase_if(backups, [&](const stored::Backup& backup) {
    return absl::FromUnixMicros(backup.taken()) > time ||
           (!backup.tenant_ref().empty() &&
            backup.tenant_ref() != tenant.bytes());
  });
  return backups;
}

bool MayHoldSubject(const stored::Backup& backup, const stored::Case& record) {
  const auto is_its_store = [&](const stored::Task& task) {
    return !task.source_only() && task.report().store() == backup.store();
  };
  if (!IsWholeScope(record.scope()) &&
      absl::c_none_of(record.tasks(), is_its_store)) {
    return false;
  }
  return record.state() != v1::Case::VERIFIED ||
         backup.taken() <= std::max(record.started(), record.quiet_since());
}

}  // namespace

absl::StatusOr<absl::Time> BackupExceptions::Update(const stored::Case& record,
                                                    Exceptions& exceptions) {
  exceptions.erase(std::remove_if(exceptions.begin(), exceptions.end(),
                                  [](const v1::Exception& exception) {
                                    return exception.kind() == "backup";
                                  }),
                   exceptions.end());
  absl::Time first_end = absl::InfiniteFuture();
  if (record.started() == 0) return first_end;
  const auto [backups, unread] = by_tenant_.try_emplace(record.tenant_ref());
  if (unread) {
    KS_ASSIGN_OR_RETURN(
        backups->second,
        BackupsTakenBefore(reader_,
                           Ref::FromBytes(record.tenant_ref()).value_or(Ref()),
                           reader_.now() + absl::Microseconds(1)));
  }
  std::map<std::string, v1::Exception> sets;
  for (const stored::Backup& backup : backups->second) {
    if (!MayHoldSubject(backup, record)) continue;
    v1::Exception& set = sets[backup.set()];
    set.set_kind("backup");
    set.set_name(backup.set());
    set.set_basis("backups that have not expired");
    set.set_count(set.count() + 1);
    SetTime(
        std::max(TimeOf(set.until()), absl::FromUnixMicros(backup.expires())),
        set.mutable_until());
  }
  for (auto& [name, set] : sets) {
    first_end = std::min(first_end, TimeOf(set.until()));
    *exceptions.Add() = std::move(set);
  }
  return first_end;
}

}  // namespace keyshred::shredder
