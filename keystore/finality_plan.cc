#include "keystore/finality_plan.h"

#include <algorithm>

#include "base/status.h"
#include "keyshred/stored/vault.pb.h"
#include "keystore/epochs.h"
#include "keystore/tables.h"

namespace keyshred::keystore {
namespace {

// How long a backup that is not yet complete is taken to be under way.
constexpr absl::Duration kBackupGrace = absl::Hours(24);

absl::StatusOr<Epoch> EpochAt(Reader& reader, absl::Time time, Epoch oldest) {
  Epoch epoch = oldest;
  KS_RETURN_IF_ERROR(reader.Scan(
      tables::kEpochs, tables::Key(tables::kEpochs, oldest),
      [&](absl::string_view key,
          absl::string_view value) -> absl::StatusOr<bool> {
        stored::EpochRecord record;
        KS_RETURN_IF_ERROR(ParseRecord(value, record));
        const absl::Time began = absl::FromUnixMicros(record.began());
        // One from a clock that ran ahead ends with a later one.
        if (began > time) return began > reader.now();
        epoch = Epoch{tables::NumberIn(key)};
        return true;
      }));
  return epoch;
}

}  // namespace

std::optional<VaultBackup> FinalityFacts::NewestBackup() const {
  for (auto backup = backups.rbegin(); backup != backups.rend(); ++backup) {
    if (backup->complete &&
        (backup->number >= oldest || backup->recovery_key_exists)) {
      return *backup;
    }
  }
  return std::nullopt;
}

Epoch FinalityFacts::FinalBelow(Epoch new_oldest) const {
  Epoch below = new_oldest;
  for (const VaultBackup& backup : backups) {
    if (backup.recovery_key_exists) below = std::min(below, backup.number);
  }
  return below < after_gap ? final_below : below;
}

Epoch FinalityFacts::AutomaticOldest(bool journal_survives) const {
  Epoch limit = at_window;
  const std::optional<VaultBackup> newest = NewestBackup();
  if (newest && !journal_survives) limit = std::min(limit, newest->number);
  for (const VaultBackup& backup : backups) {
    const bool under_way = !backup.complete &&
                           now < backup.taken + kBackupGrace &&
                           (!newest || backup.number > newest->number);
    if (under_way) limit = std::min(limit, backup.number);
  }
  // Custody is behind what is final only if an old copy of it was put back.
  return std::max({limit, oldest, final_below});
}

absl::StatusOr<std::vector<VaultBackup>> ReadVaultBackups(Reader& reader) {
  std::vector<VaultBackup> backups;
  KS_RETURN_IF_ERROR(reader.Scan(
      tables::kBackups, "",
      [&](absl::string_view key,
          absl::string_view value) -> absl::StatusOr<bool> {
        stored::VaultBackupRecord record;
        KS_RETURN_IF_ERROR(ParseRecord(value, record));
        backups.push_back({Epoch{tables::NumberIn(key)},
                           absl::FromUnixMicros(record.taken()),
                           record.complete(), record.recovery_key_exists()});
        return true;
      }));
  return backups;
}

void SaveVaultBackup(Writer& writer, const VaultBackup& backup) {
  stored::VaultBackupRecord record;
  record.set_taken(absl::ToUnixMicros(backup.taken));
  record.set_complete(backup.complete);
  record.set_recovery_key_exists(backup.recovery_key_exists);
  writer.Put(tables::Key(tables::kBackups, backup.number), record);
}

absl::StatusOr<FinalityFacts> ReadFinalityFacts(Vault& vault) {
  FinalityFacts facts;
  KS_ASSIGN_OR_RETURN(facts.oldest, vault.OldestEpoch());
  KS_RETURN_IF_ERROR(vault.Read([&](Reader& reader) -> absl::Status {
    facts.now = reader.now();
    facts.current = reader.epoch();
    stored::EpochRecord epoch;
    KS_RETURN_IF_ERROR(
        reader.Get(tables::Key(tables::kEpochs, facts.current), epoch)
            .status());
    facts.current_began = absl::FromUnixMicros(epoch.began());
    stored::FinalitySummary summary;
    KS_RETURN_IF_ERROR(reader.Get(tables::kFinalitySummary, summary).status());
    facts.final_below = Epoch{summary.final_below()};
    facts.after_gap = Epoch{summary.after_gap()};
    KS_ASSIGN_OR_RETURN(
        facts.at_window,
        EpochAt(reader, facts.now - vault.options().safety_window,
                facts.oldest));
    KS_ASSIGN_OR_RETURN(facts.backups, ReadVaultBackups(reader));
    return absl::OkStatus();
  }));
  return facts;
}

}  // namespace keyshred::keystore
