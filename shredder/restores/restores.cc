#include "shredder/restores/restores.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "base/time_text.h"
#include "keystore/ledger.h"
#include "shredder/cases/records.h"
#include "shredder/load_all.h"
#include "shredder/restores/found_links.h"
#include "shredder/tables.h"

namespace keyshred::shredder {

absl::StatusOr<stored::Restore> OpenRestore(
    keystore::Writer& writer, absl::string_view actor,
    const BackupMoment& moment, const std::vector<std::string>& stores) {
  stored::Restore restore;
  restore.set_id(NewOrderedId(writer.now()));
  restore.mutable_stores()->Add(stores.begin(), stores.end());
  restore.set_taken(absl::ToUnixMicros(moment.taken));
  restore.set_opened(absl::ToUnixMicros(writer.now()));
  nlohmann::json fields = {{"taken_at", Rfc3339(moment.taken)},
                           {"stores", stores}};
  if (moment.backup) {
    restore.set_backup(moment.backup->ToBytes());
    fields["backup"] = moment.backup->ToHex();
  }
  KS_RETURN_IF_ERROR(AdvanceRestore(writer, "restore.opened", actor,
                                    std::move(fields), stored::Restore::OPEN,
                                    restore));
  return restore;
}

absl::StatusOr<stored::Restore> LoadRestore(keystore::Reader& reader,
                                            absl::string_view id) {
  const std::optional<CaseId> bytes = CaseId::FromHex(id);
  if (!bytes) return absl::InvalidArgumentError("an id is 32 hex digits");
  stored::Restore restore;
  KS_ASSIGN_OR_RETURN(const bool found,
                      reader.Get(table::kRestores + bytes->ToBytes(), restore));
  if (!found) return absl::NotFoundError("there is no such restore");
  return restore;
}

bool IsClosed(const stored::Restore& restore) {
  return restore.state() == stored::Restore::VERIFIED ||
         restore.state() == stored::Restore::DISCARDED;
}

absl::StatusOr<std::vector<stored::Restore>> UnclosedRestores(
    keystore::Reader& reader) {
  return LoadAll<stored::Restore>(reader, table::kOpenRestores);
}

absl::Status AdvanceRestore(keystore::Writer& writer, absl::string_view type,
                            absl::string_view actor, nlohmann::json fields,
                            stored::Restore::State state,
                            stored::Restore& restore) {
  const std::string id = absl::BytesToHexString(restore.id());
  if (IsClosed(restore)) {
    return absl::FailedPreconditionError(
        absl::StrCat("restore ", id, " is already ",
                     stored::Restore::State_Name(restore.state())));
  }
  restore.set_state(state);
  fields["restore"] = id;
  fields["state"] = stored::Restore::State_Name(state);
  fields["seq"] = restore.entries_size();
  if (restore.entries_size() > 0) {
    fields["prev"] = absl::BytesToHexString(restore.last_leaf_hash());
  }
  KS_ASSIGN_OR_RETURN(const keystore::LedgerEntry entry,
                      AppendToLedger(writer, type, actor, std::move(fields)));
  restore.add_entries(entry.index);
  restore.set_last_leaf_hash(entry.leaf_hash.ToBytes());
  if (IsClosed(restore)) {
    restore.set_closed(absl::ToUnixMicros(writer.now()));
    writer.Delete(table::kOpenRestores + restore.id());
    KS_RETURN_IF_ERROR(DropFoundLinks(writer, restore.id()));
  } else {
    writer.Put(table::kOpenRestores + restore.id(), restore);
  }
  writer.Put(table::kRestores + restore.id(), restore);
  return absl::OkStatus();
}

absl::StatusOr<stored::Restore> DiscardRestore(keystore::Writer& writer,
                                               absl::string_view actor,
                                               absl::string_view id) {
  KS_ASSIGN_OR_RETURN(stored::Restore restore, LoadRestore(writer, id));
  if (restore.state() != stored::Restore::DISCARDED) {
    KS_RETURN_IF_ERROR(AdvanceRestore(writer, "restore.discarded", actor, {},
                                      stored::Restore::DISCARDED, restore));
  }
  return restore;
}

v1::Restore ViewRestore(const stored::Restore& restore) {
  v1::Restore view;
  view.set_restore(absl::BytesToHexString(restore.id()));
  view.set_state(stored::Restore::State_Name(restore.state()));
  view.set_backup(absl::BytesToHexString(restore.backup()));
  *view.mutable_stores() = restore.stores();
  SetTime(absl::FromUnixMicros(restore.taken()), view.mutable_taken_at());
  SetTime(absl::FromUnixMicros(restore.opened()), view.mutable_opened());
  if (IsClosed(restore)) {
    SetTime(absl::FromUnixMicros(restore.closed()), view.mutable_closed());
  }
  return view;
}

absl::StatusOr<std::vector<std::string>> RestoreWarnings(
    keystore::Reader& reader) {
  KS_ASSIGN_OR_RETURN(const auto restores, UnclosedRestores(reader));
  std::vector<std::string> warnings;
  warnings.reserve(restores.size());
  for (const stored::Restore& restore : restores) {
    warnings.push_back(absl::StrCat(
        "restore ", absl::BytesToHexString(restore.id()), " of ",
        absl::StrJoin(restore.stores(), ", "), " is not verified since ",
        Rfc3339(absl::FromUnixMicros(restore.opened())),
        " and may hold erased subjects; run `keyshred manifest apply`, or "
        "`keyshred restore discard` if the copy is gone"));
  }
  return warnings;
}

}  // namespace keyshred::shredder
