#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/proto_time.h"
#include "cli/command.h"
#include "cli/download.h"
#include "cli/producer.h"
#include "crypto/hash.h"
#include "crypto/stream.h"
#include "keyshred/v1/backups.pb.h"
#include "keyshred/v1/restores.pb.h"
#include "shredder/restores/backups.h"

namespace keyshred::cli {
namespace {

// Moves a key out of a reply.
absl::StatusOr<crypto::Key> TakeBackupKey(std::string& bytes) {
  absl::StatusOr<crypto::Key> key = crypto::Key::CopyOf(bytes);
  crypto::Wipe(bytes);
  return key;
}

void DeclareBackupSet(Flags& flags, std::string& set) {
  flags.Add("--set NAME", set, "A backup set of the catalog").Required();
}

class BackupEncrypt : public Command {
  void Declare(Flags& flags) override {
    DeclareBackupSet(flags, *request_.mutable_set());
    flags.Add("--taken-at TIME", taken_,
              "For data that was copied earlier: when the copying began");
    flags.Add("COMMAND", command_,
              "After --, what writes the backup. Without it, stdin is read");
    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    if (taken_) SetTime(*taken_, request_.mutable_taken());
    const absl::Status written = WithOutput(
        output_, [&](const ByteSink& out) { return Encrypt(context, out); });
    if (!written.ok() && !finish_.backup().empty()) Abandon(context);
    KS_RETURN_IF_ERROR(written);
    const auto backup =
        context.Call<v1::Backup>("Backups/FinishBackup", finish_);
    if (!backup.ok()) {
      return Annotate(backup.status(),
                      "the backup is written, but not recorded as complete");
    }
    PrintBeside(context, output_, ToJson(*backup));
    return absl::OkStatus();
  }

  absl::Status Encrypt(Context& context, const ByteSink& out) {
    KS_ASSIGN_OR_RETURN(auto begun, context.Call<v1::BeginBackupResponse>(
                                        "Backups/BeginBackup", request_));
    finish_.set_backup(begun.backup().backup());
    KS_ASSIGN_OR_RETURN(const auto key, TakeBackupKey(*begun.mutable_key()));
    KS_ASSIGN_OR_RETURN(const KeyId id,
                        shredder::ParseBackupId(finish_.backup()));
    KS_ASSIGN_OR_RETURN(ByteSource source, OpenInput(""));
    std::unique_ptr<Producer> producer;
    if (!command_.empty()) {
      KS_ASSIGN_OR_RETURN(producer, Producer::Start(command_));
      source = [&](absl::Span<char> buffer) { return producer->Read(buffer); };
    }
    bool empty = true;
    const auto in = [&](absl::Span<char> buffer) -> absl::StatusOr<size_t> {
      KS_ASSIGN_OR_RETURN(const size_t count, source(buffer));
      empty &= count == 0;
      if (empty) return absl::InvalidArgumentError("the backup is empty");
      return count;
    };
    crypto::Sha256Stream hash;
    KS_RETURN_IF_ERROR(
        crypto::EncryptStream(crypto::Lend(key), id, shredder::kBackupContext,
                              in, [&](absl::string_view bytes) {
                                hash.Add(bytes);
                                finish_.set_size(finish_.size() + bytes.size());
                                return out(bytes);
                              }));
    finish_.set_sha256(hash.Finish().ToBytes());
    return absl::OkStatus();
  }

  void Abandon(Context& context) const {
    v1::AbandonBackupRequest request;
    request.set_backup(finish_.backup());
    if (!context.Call<v1::Backup>("Backups/AbandonBackup", request).ok()) {
      context.Note(absl::StrCat("backup ", finish_.backup(),
                                " stays on record as incomplete"));
    }
  }

  v1::BeginBackupRequest request_;
  v1::FinishBackupRequest finish_;
  std::optional<absl::Time> taken_;
  std::vector<std::string> command_;
  OutputFlags output_;
};

class BackupDecrypt : public Command {
  void Declare(Flags& flags) override {
    flags.Input(path_);
    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const ByteSource in, OpenInput(path_));
    bool released = false;
    absl::Status status = WithOutput(output_, [&](const ByteSink& out) {
      return crypto::DecryptStream(
          [&](const KeyId& id) { return Open(context, id); },
          shredder::kBackupContext, in,
          [&](absl::string_view bytes) {
            released |= !bytes.empty();
            return out(bytes);
          });
    });
    if (opened_.restore().empty()) return status;
    if (!status.ok() && (!released || LeftNoFile())) {
      v1::DiscardRestoreRequest request;
      request.set_restore(opened_.restore());
      context.Call<v1::Restore>("Restores/DiscardRestore", request)
          .IgnoreError();  // It then stays open, which is the safe side.
      return status;
    }
    const v1::Backup& backup = opened_.backup();
    Json summary = {{"restore", opened_.restore()}};
    summary.update(ToJson(backup));
    if (context.json()) PrintBeside(context, output_, summary);
    context.Note(absl::StrCat(
        "restore ", opened_.restore(),
        " is open. Before anyone uses the copy:\n  keyshred manifest export "
        "--backup ",
        backup.backup(), " -o FILE\n  keyshred manifest apply FILE --store ",
        backup.store(), "=LOCATION"));
    return status;
  }

  // A device or a pipe gets its bytes at once, and a file only at the end.
  bool LeftNoFile() const {
    std::error_code ignored;
    return !output_.path.empty() &&
           !std::filesystem::is_other(output_.path, ignored);
  }

  crypto::KeyLoan Open(Context& context, const KeyId& id) {
    v1::OpenBackupRequest request;
    request.set_backup(id.ToHex());
    auto reply =
        context.Call<v1::OpenBackupResponse>("Backups/OpenBackup", request);
    key_ = reply.ok() ? TakeBackupKey(*reply->mutable_key()) : reply.status();
    if (reply.ok()) opened_ = *reply;
    return [this](crypto::KeyUse use) {
      return key_.ok() ? use(*key_) : key_.status();
    };
  }

  std::string path_;
  OutputFlags output_;
  v1::OpenBackupResponse opened_;
  absl::StatusOr<crypto::Key> key_;
};

class BackupRegister : public Command {
  void Declare(Flags& flags) override {
    DeclareBackupSet(flags, *request_.mutable_set());
    flags.Add("--taken-at TIME", taken_,
              "When the copying began (default: now)");
  }

  absl::Status Run(Context& context) override {
    if (taken_) SetTime(*taken_, request_.mutable_taken());
    return context.CallAndPrint<v1::Backup>("Backups/RegisterBackup", request_);
  }

  v1::RegisterBackupRequest request_;
  std::optional<absl::Time> taken_;
};

class BackupList : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--set NAME", *request_.mutable_set(), "Only this set");
  }

  absl::Status Run(Context& context) override {
    return context.PrintList<v1::ListBackupsResponse>("Backups/ListBackups",
                                                      request_);
  }

  v1::ListBackupsRequest request_;
};

}  // namespace

void AddBackupCommands(Commands& commands) {
  commands.Group("backup", "Backups of your stores, each with an end date");
  commands.Add<BackupEncrypt>("backup encrypt",
                              "Encrypt a backup under a key that expires");
  commands.Add<BackupDecrypt>("backup decrypt",
                              "Decrypt a backup, and open a restore");
  commands.Add<BackupRegister>("backup register",
                               "Record a backup that another tool keeps");
  commands.Add<BackupList>("backup list", "List backups and their end dates");
}

}  // namespace keyshred::cli
