// `keyshred vault restore`, which runs without a server.

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "cli/command.h"
#include "cli/earlier_vault.h"
#include "cli/folder_lock.h"
#include "cli/io.h"
#include "cli/locations.h"
#include "cli/recovery_key.h"
#include "cli/restore_databases.h"
#include "cli/scratch_storage.h"
#include "cli/unseal_key.h"
#include "keystore/backup.h"
#include "keystore/storage/lmdb_storage.h"
#include "keystore/takeover.h"
#include "server/data_dir.h"
#include "server/tls.h"
#include "shredder/restores/reapply.h"

namespace keyshred::cli {
namespace {

constexpr absl::string_view kRestoreActor = "owner";
// For a server that has just lost its data directory.
constexpr absl::Duration kTimeToStop = absl::Seconds(15);

std::string ReappliedText(const shredder::Reapplied& counts) {
  std::string text = absl::StrCat("\nThe manifest adds ", counts.erasures,
                                  " erasure(s), which destroy ",
                                  counts.keys_destroyed, " of those keys.");
  if (counts.keys_kept > 0) {
    absl::StrAppend(
        &text, "\n", counts.keys_kept,
        " key(s) of erased subjects were under a hold or a retention rule, and "
        "remain. Place the holds and erase those subjects again.");
  }
  if (counts.unknown_tenant > 0) {
    absl::StrAppend(&text, "\n", counts.unknown_tenant,
                    " erasure(s) are of tenants that were lost in the gap, and "
                    "could not be repeated. Erase those subjects again.");
  }
  return text;
}

class VaultRestore : public Command {
  void Declare(Flags& flags) override {
    flags.Add("FILE", backup_,
              "A vault backup. Not needed with the journal or the database");
    flags.Add("--drill", drill_, "Check everything, and change nothing");
    flags.Add("--recovery-key FILE", recovery_key_path_,
              "The backup's recovery key, if custody does not open it");
    flags.Add("--accept-gap", accept_gap_,
              "Go on although erasures and keys may be missing");
    flags.Add("--manifest FILE", manifest_,
              "The newest manifest, whose erasures are applied first");
    locations_.Declare(flags);
  }

  absl::Status Run(Context& context) override {
    KS_RETURN_IF_ERROR(CheckFiles());
    KS_ASSIGN_OR_RETURN(const std::string dir, context.DataDir());
    KS_RETURN_IF_ERROR(ChooseSettings(dir));
    KS_RETURN_IF_ERROR(OpenSources(context));
    KS_RETURN_IF_ERROR(OpenDatabases(context));
    KS_ASSIGN_OR_RETURN(const auto scratch,
                        ScratchStorage::Create(drill_ ? "" : dir));
    KS_ASSIGN_OR_RETURN(const keystore::Rebuilt rebuilt,
                        keystore::Rebuild(Sources(), scratch->storage()));
    for (const std::string& problem : rebuilt.passed_over) {
      context.Note(absl::StrCat("Passed over ", problem));
    }
    const keystore::TakeoverOptions options = Options();
    KS_RETURN_IF_ERROR(keystore::CheckTakeover(
        scratch->storage(), Clock::System(), rebuilt, options));
    const std::string loss = LossOf(rebuilt);
    if (!drill_) {
      if (!loss.empty()) KS_RETURN_IF_ERROR(context.Confirm(loss));
      KS_RETURN_IF_ERROR(Replace(context, *scratch, rebuilt, options));
    }
    Report(context, rebuilt, loss);
    return absl::OkStatus();
  }

  absl::Status CheckFiles() {
    for (const std::string& path : {backup_, manifest_}) {
      if (path.empty()) continue;
      if (path != "-") KS_RETURN_IF_ERROR(OpenInput(path).status());
      if (std::error_code error;
          !std::filesystem::is_regular_file(path, error)) {
        return absl::InvalidArgumentError(
            path + " is read more than once, so it must be a plain file");
      }
    }
    if (recovery_key_path_.empty()) return absl::OkStatus();
    if (backup_.empty()) {
      return absl::InvalidArgumentError("a recovery key needs its backup file");
    }
    KS_ASSIGN_OR_RETURN(recovery_key_, ReadRecoveryKey(recovery_key_path_));
    return absl::OkStatus();
  }

  // On a new machine the settings are those that `init` would choose.
  absl::Status ChooseSettings(const std::string& dir) {
    absl::StatusOr<server::Settings> found = server::RecoverSettings(dir);
    const bool is_new = absl::IsNotFound(found.status());
    if (is_new && backup_.empty() && !locations_.NamesBoth()) {
      return absl::NotFoundError(absl::StrCat(
          found.status().message(),
          ". Name the directory that the vault was in, or give a backup file, "
          "or --custody with --storage or --journal. By default, custody and "
          "the journal are below ",
          server::StateDir().value_or("the state directory")));
    }
    if (!is_new) {
      KS_ASSIGN_OR_RETURN(settings_, std::move(found));
    }
    settings_.dir = dir;
    earlier_url_ = settings_.storage;
    if (locations_.NamesStorage()) journal_folder_ = locations_.TakeJournal();
    if (journal_folder_.empty()) journal_folder_ = settings_.journal;
    keystore::HeadLabel label;
    if (!backup_.empty()) {
      KS_ASSIGN_OR_RETURN(const ByteSource source, OpenInput(backup_));
      KS_ASSIGN_OR_RETURN(const auto header,
                          keystore::BackupHeader::Read(source));
      KS_ASSIGN_OR_RETURN(label, keystore::ParseHeadLabel(header.head));
    }
    vault_ = label.vault;
    KS_RETURN_IF_ERROR(locations_.Apply(vault_, settings_));
    if (settings_.storage.empty()) journal_folder_ = settings_.journal;
    return absl::OkStatus();
  }

  absl::Status OpenSources(Context& context) {
    FileSystem& files = FileSystem::System();
    if (!drill_) {
      KS_RETURN_IF_ERROR(MakeFolders(files, settings_.dir));
      auto lock = server::LockServer(settings_.dir);
      KS_RETURN_IF_ERROR(
          Annotate(lock.status(), "stop the server before restoring"));
      lock_ = *std::move(lock);
      if (!journal_folder_.empty() &&
          !AwaitUnlocked(journal_folder_, kTimeToStop)) {
        return absl::FailedPreconditionError(absl::StrCat(
            "stop the server before restoring: it still writes the journal in ",
            journal_folder_));
      }
    }
    KS_ASSIGN_OR_RETURN(const crypto::Secret unseal_key, ReadUnsealKey());
    KS_ASSIGN_OR_RETURN(custody_, server::OpenCustody(settings_, unseal_key));
    if (!journal_folder_.empty()) KS_RETURN_IF_ERROR(OpenJournal());

    // A drill asks what would be left without the data directory.
    if (drill_ || !HasStorage()) return absl::OkStatus();
    auto storage =
        keystore::OpenLmdbStorage(server::StoragePath(settings_.dir));
    if (ReasonOf(storage.status()) == Reason::kTampered) {
      context.Note("Passed over storage, which is damaged");
      return absl::OkStatus();
    }
    KS_ASSIGN_OR_RETURN(storage_, std::move(storage));
    return absl::OkStatus();
  }

  absl::Status OpenJournal() {
    auto journal = keystore::Journal::Open(
        FileSystem::System(), journal_folder_, {.read_only = drill_});
    if (!journal.ok()) {
      return absl::Status(
          journal.status().code(),
          absl::StrCat(journal.status().message(),
                       ". To go on without this journal, name a new folder "
                       "with --journal"));
    }
    journal_ = *std::move(journal);
    return absl::OkStatus();
  }

  absl::Status OpenDatabases(Context& context) {
    databases_.emplace(context, settings_, *custody_);
    if (settings_.storage.empty() && earlier_url_.empty()) {
      return absl::OkStatus();
    }
    const absl::StatusOr<keystore::CustodyState> custody = custody_->Load();
    if (custody.ok()) {
      vault_ = custody->vault;
    } else if (!absl::IsNotFound(custody.status()) || !recovery_key_) {
      return custody.status();
    }
    KS_RETURN_IF_ERROR(databases_->Open(earlier_url_, vault_, drill_));
    return drill_ ? absl::OkStatus() : databases_->Hold();
  }

  bool HasStorage() const {
    std::error_code ignored;
    return std::filesystem::exists(server::StoragePath(settings_.dir), ignored);
  }

  keystore::RestoreSources Sources() const {
    keystore::RestoreSources sources{*custody_, journal_.get(), storage_.get()};
    if (!backup_.empty())
      sources.backup = [this] { return OpenInput(backup_); };
    if (recovery_key_) sources.recovery_key = &*recovery_key_;
    databases_->AddTo(sources);
    return sources;
  }

  keystore::TakeoverOptions Options() {
    keystore::TakeoverOptions options{.actor = kRestoreActor,
                                      .accept_gap = accept_gap_ || drill_,
                                      .lease = settings_.vault.leases.duration};
    if (manifest_.empty()) return options;
    options.reapply = [this](keystore::Writer& writer) -> absl::Status {
      KS_ASSIGN_OR_RETURN(const ByteSource source, OpenInput(manifest_));
      KS_ASSIGN_OR_RETURN(
          reapplied_, shredder::ReapplyManifest(writer, kRestoreActor, source));
      return absl::OkStatus();
    };
    return options;
  }

  std::string LossOf(const keystore::Rebuilt& rebuilt) const {
    if (!rebuilt.gap.empty()) {
      return absl::StrCat(
          "There is a gap: ", rebuilt.gap,
          ". Keys, holds and token revocations from after it are lost, and "
          "subjects erased after ",
          manifest_.empty() ? "it" : "the manifest", " are back.");
    }
    if (rebuilt.ends_with_journal || rebuilt.from_database) return "";
    return absl::StrCat("No journal goes on from ", rebuilt.source,
                        ". Keys made after it, if any, are lost.");
  }

  absl::Status Replace(Context& context, ScratchStorage& scratch,
                       const keystore::Rebuilt& rebuilt,
                       const keystore::TakeoverOptions& options) {
    const std::string folder = server::StoragePath(settings_.dir);
    const bool to_database = !settings_.storage.empty();
    storage_.reset();
    if (to_database) {
      KS_RETURN_IF_ERROR(databases_->Fill(scratch.storage(), rebuilt));
    }
    if (HasStorage()) {
      const std::string aside = absl::StrCat(
          folder, ".replaced-", absl::ToUnixMillis(Clock::System().Now()));
      KS_RETURN_IF_ERROR(FileSystem::System().Rename(folder, aside));
      context.Note(absl::StrCat("The earlier storage is now ", aside,
                                ". Delete it when all is well."));
    }
    if (!to_database) KS_RETURN_IF_ERROR(scratch.MoveTo(folder));
    // Not sooner, so that a second try still finds where the vault was.
    KS_RETURN_IF_ERROR(server::SaveSettings(settings_));
    const Clock& clock = Clock::System();
    if (to_database) {
      KS_RETURN_IF_ERROR(keystore::TakeOver(
          {databases_->held(), nullptr, *custody_, clock}, rebuilt, options));
      keystore::SharedStorage& database = databases_->Release();
      return StartOnce({database, nullptr, *custody_, clock, &database});
    }
    KS_ASSIGN_OR_RETURN(storage_, keystore::OpenLmdbStorage(folder));
    const keystore::VaultParts parts{*storage_, journal_.get(), *custody_,
                                     clock};
    KS_RETURN_IF_ERROR(keystore::TakeOver(parts, rebuilt, options));
    return StartOnce(parts);
  }

  absl::Status StartOnce(const keystore::VaultParts& parts) const {
    KS_ASSIGN_OR_RETURN(const auto vault,
                        keystore::Vault::Open(parts, settings_.vault));
    KS_RETURN_IF_ERROR(server::PublishAuthority(*vault, settings_.dir));
    return vault->Close();
  }

  void Report(Context& context, const keystore::Rebuilt& rebuilt,
              const std::string& loss) const {
    const keystore::VaultContents& contents = rebuilt.contents;
    Json report = {{"drill", drill_},
                   {"source", rebuilt.source},
                   {"commit", rebuilt.head.label.position.number},
                   {"subjects", contents.subjects},
                   {"keys", contents.live_keys},
                   {"ledger_entries", contents.ledger_entries},
                   {"gap", !rebuilt.gap.empty()},
                   {"loss", loss}};
    const std::string earlier = EarlierVaultAdvice(settings_);
    std::string text = absl::StrCat(
        drill_ ? "A restore would bring back " : "Restored ",
        contents.live_keys, " key(s) and ", contents.ledger_entries,
        " ledger entries from ", rebuilt.source, ". ",
        loss.empty() && earlier.empty() ? "Nothing is lost." : loss);
    if (rebuilt.backup) {
      report["backup"] = ValueOf(*rebuilt.backup);
      absl::StrAppend(&text, "\nVault backup ", ValueOf(*rebuilt.backup),
                      " opens and is sound.");
    }
    if (reapplied_) {
      report["manifest"] = {{"erasures", reapplied_->erasures},
                            {"keys_destroyed", reapplied_->keys_destroyed},
                            {"keys_kept", reapplied_->keys_kept},
                            {"unknown_tenant", reapplied_->unknown_tenant}};
      text += ReappliedText(*reapplied_);
    }
    if (!drill_) absl::StrAppend(&text, "\nStart it with `keyshred serve`.");
    context.Print(report, text);
    if (!earlier.empty()) context.Note(earlier);
  }

  std::string backup_;
  std::string recovery_key_path_;
  std::string manifest_;
  bool drill_ = false;
  bool accept_gap_ = false;
  LocationFlags locations_;

  server::Settings settings_;
  // Where the vault is now. In a move, the settings name only its new place.
  std::string journal_folder_;
  std::string earlier_url_;
  VaultId vault_;
  std::optional<crypto::Key> recovery_key_;
  std::unique_ptr<File> lock_;
  std::unique_ptr<keystore::Custody> custody_;
  std::unique_ptr<keystore::Journal> journal_;
  std::unique_ptr<keystore::Storage> storage_;
  std::optional<RestoreDatabases> databases_;
  std::optional<shredder::Reapplied> reapplied_;
};

}  // namespace

void AddVaultRestoreCommands(Commands& commands) {
  commands.Add<VaultRestore>(
      "vault restore", "Bring the vault back, or move it to other storage");
}

}  // namespace keyshred::cli
