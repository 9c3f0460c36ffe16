#include "keystore/health.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/time_text.h"
#include "keystore/custody/custody.h"
#include "keystore/engine.h"
#include "keystore/finality_plan.h"
#include "keystore/ledger.h"
#include "keystore/storage/journal.h"

namespace keyshred::keystore {
namespace {

std::string BackupName(const VaultBackup& backup) {
  return absl::StrCat("vault backup ", ValueOf(backup.number), " of ",
                      Rfc3339(backup.taken));
}

void DescribeRecovery(const FinalityFacts& facts, const Vault& vault,
                      VaultHealth& health) {
  const VaultOptions& options = vault.options();
  const bool shared = vault.parts().shared != nullptr;
  health.recoverable_from.push_back(
      shared
          ? "the database or a synchronous replica, with custody and the "
            "unseal key: everything"
          : absl::StrCat(
                "the journal, with custody and the unseal key: everything, ",
                options.journal_survives ? "also after losing this machine"
                                         : "while this machine's disks last"));
  if (const auto newest = facts.NewestBackup()) {
    health.recoverable_from.push_back(
        absl::StrCat(BackupName(*newest), ", with ",
                     newest->recovery_key_exists ? "its recovery key"
                                                 : "custody and the unseal key",
                     ": the keys made before it"));
  } else if (!options.journal_survives) {
    health.recoverable_from.push_back(absl::StrCat(
        "no vault backup: losing ", shared ? "the database" : "this machine",
        " loses every key; run `keyshred vault backup`"));
  }
}

void DescribeFinality(const FinalityFacts& facts, const VaultOptions& options,
                      VaultHealth& health) {
  constexpr absl::Duration kDay = absl::Hours(24);
  const absl::Duration window = options.safety_window;
  health.finality_delays.push_back(absl::StrCat(
      "the safety window of ",
      window % kDay == absl::ZeroDuration() ? absl::StrCat(window / kDay, "d")
                                            : absl::FormatDuration(window),
      "; `keyshred vault finalize` closes it now"));
  const auto newest = facts.NewestBackup();
  if (newest && !options.journal_survives) {
    const std::string delay = absl::StrCat(
        BackupName(*newest),
        " is the newest, so later erasures wait for another backup");
    health.finality_delays.push_back(delay);
    if (newest->number < facts.at_window) health.alerts.push_back(delay);
  }
  for (const VaultBackup& backup : facts.backups) {
    if (!backup.recovery_key_exists) continue;
    const std::string delay = absl::StrCat(
        "the recovery key of ", BackupName(backup),
        "; destroy it, then run `keyshred vault recovery-key-destroyed ",
        ValueOf(backup.number), "`");
    health.finality_delays.push_back(delay);
    if (backup.number < facts.at_window) health.alerts.push_back(delay);
  }
}

}  // namespace

absl::StatusOr<VaultHealth> ReadHealth(Vault& vault) {
  const VaultParts& parts = vault.parts();
  KS_ASSIGN_OR_RETURN(const FinalityFacts facts, ReadFinalityFacts(vault));
  VaultHealth health{.epoch = facts.current,
                     .final_below = facts.final_below,
                     .journal_bytes = parts.journal == nullptr
                                          ? 0
                                          : parts.journal->SizeInBytes(),
                     .leases = vault.leases().Count()};
  KS_RETURN_IF_ERROR(vault.ReadWithHead(
      [&](Snapshot&, const Head& head, Draft& reader) -> absl::Status {
        health.vault = head.label.vault;
        health.commit = head.label.position.number;
        health.ledger_size = reader.ledger_size();
        KS_ASSIGN_OR_RETURN(health.verifier_key, LedgerVerifierKey(reader));
        return absl::OkStatus();
      }));
  DescribeRecovery(facts, vault, health);
  DescribeFinality(facts, vault.options(), health);
  for (const std::string& problem : parts.custody.Problems()) {
    health.finality_delays.push_back(problem);
    health.alerts.push_back(problem);
  }
  if (const absl::Status problem =
          vault.leads() ? vault.engine().WriteProblem() : vault.CheckStanding();
      !problem.ok()) {
    health.alerts.emplace_back(problem.message());
  }
  return health;
}

}  // namespace keyshred::keystore
