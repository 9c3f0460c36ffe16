#include <filesystem>

#include <nlohmann/json.hpp>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/command.h"
#include "cli/earlier_vault.h"
#include "cli/locations.h"
#include "cli/unseal_key.h"
#include "crypto/random.h"
#include "keystore/recovery.h"
#include "server/data_dir.h"
#include "server/tls.h"

namespace keyshred::cli {
namespace {

constexpr size_t kGuessableUnsealKeyBytes = 16;

bool PathExists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

// Without the query of a URI, which may hold a PIN.
std::vector<std::string> CustodyNames(const server::Settings& settings) {
  std::vector<std::string> names;
  for (const std::string& location : settings.custody.locations) {
    names.push_back(location.starts_with('/')
                        ? location
                        : location.substr(0, location.find('?')));
  }
  return names;
}

std::string WhatToKeep(const server::Settings& settings,
                       const std::string& verifier_key) {
  return absl::StrCat(
      "Made a vault in ", settings.dir, ". Start it with `keyshred serve`.\n\n",
      "Keep these safe. Without the first two, every key is lost.\n"
      "  The unseal key  Keep a copy away from this machine.\n"
      "  Custody         ",
      absl::StrJoin(CustodyNames(settings), ", "),
      "\n"
      "                  Mirror it to another disk, but never back it up or "
      "snapshot it:\n"
      "                  an old copy could bring erased keys back.\n",
      settings.storage.empty()
          ? absl::StrCat("  The journal     ", settings.journal,
                         "\n                  It rebuilds a lost data "
                         "directory; best on another disk.\n"
                         "                  Against the loss of this machine")
          : "  The database    Replicate it synchronously. More nodes come "
            "with `keyshred init --join`.\n"
            "                  Against the loss of the database",
      ", run `keyshred vault backup`.\n\n"
      "Give auditors the verifier key, which is public:\n  ",
      verifier_key);
}

class InitCommand : public Command {
  void Declare(Flags& flags) override {
    locations_.Declare(flags);
    flags.Add("--listen HOST:PORT", listen_, "Also serve TLS on this address");
    flags.Add("--settings FILE", settings_file_, "Start from these settings");
    flags.Add("--join", join_,
              "Add a node to the vault in --storage, with its --custody");
  }

  absl::Status Run(Context& context) override {
    const auto id = crypto::RandomId<VaultId>();
    KS_ASSIGN_OR_RETURN(const std::string dir, context.DataDir());
    if (PathExists(server::SettingsPath(dir)) ||
        PathExists(server::StoragePath(dir))) {
      return absl::AlreadyExistsError(dir + " already holds a vault");
    }
    KS_ASSIGN_OR_RETURN(const server::Settings settings, Choose(dir, id));
    if (join_) return Join(context, settings);
    KS_RETURN_IF_ERROR(AskBeforeReplacingLostVault(context, dir));
    KS_ASSIGN_OR_RETURN(const crypto::Secret unseal_key, ReadFirstUnsealKey());
    KS_ASSIGN_OR_RETURN(const std::string verifier_key,
                        Create(context, settings, id, unseal_key));
    if (unseal_key.size() < kGuessableUnsealKeyBytes) {
      context.Note(
          "The unseal key is short enough to guess. `keyshred vault rekey` "
          "changes it.");
    }
    context.Print(Json{{"vault", id.ToHex()},
                       {"verifier_key", verifier_key},
                       {"dir", dir},
                       {"custody", CustodyNames(settings)},
                       {"journal", settings.journal},
                       {"storage", settings.storage},
                       {"ca", server::AuthorityPath(dir)}},
                  WhatToKeep(settings, verifier_key));
    return absl::OkStatus();
  }

  absl::StatusOr<server::Settings> Choose(const std::string& dir,
                                          const VaultId& id) const {
    std::error_code ignored;
    const std::string here = std::filesystem::current_path(ignored);
    server::Settings settings;
    if (!settings_file_.empty()) {
      const auto given = server::ReadSettingsFile(
          server::ResolveLocation(settings_file_, here));
      if (!given.ok())
        return absl::InvalidArgumentError(given.status().message());
      settings = *given;
    }
    settings.dir = dir;
    if (!listen_.empty()) settings.listen = listen_;
    const bool has_custody =
        locations_.NamesCustody() || !settings.custody.locations.empty();
    KS_RETURN_IF_ERROR(locations_.Apply(id, settings));
    if (join_ && (settings.storage.empty() || !has_custody)) {
      return absl::InvalidArgumentError(
          "--join needs the vault's --storage and --custody");
    }
    return settings;
  }

  static absl::Status Join(Context& context, const server::Settings& settings) {
    KS_ASSIGN_OR_RETURN(const crypto::Secret unseal_key, ReadUnsealKey());
    KS_ASSIGN_OR_RETURN(const server::OpenedParts opened,
                        server::OpenParts(settings, unseal_key));
    VaultId id;
    KS_RETURN_IF_ERROR(keystore::WithCurrentHead(
        opened.parts(), [&](keystore::Snapshot&, const keystore::Head& head) {
          id = head.label.vault;
          return absl::OkStatus();
        }));
    KS_RETURN_IF_ERROR(SaveNewSettings(context, settings));
    context.Print(Json{{"vault", id.ToHex()}, {"dir", settings.dir}},
                  absl::StrCat("Made a node in ", settings.dir,
                               ". Start it with `keyshred serve`."));
    return absl::OkStatus();
  }

  static absl::Status SaveNewSettings(Context& context,
                                      const server::Settings& settings) {
    KS_RETURN_IF_ERROR(server::CreateSettings(settings));
    const std::string advice = EarlierVaultAdvice(settings);
    if (!advice.empty()) context.Note(advice);
    return absl::OkStatus();
  }

  // Returns the verifier key.
  static absl::StatusOr<std::string> Create(Context& context,
                                            const server::Settings& settings,
                                            const VaultId& id,
                                            const crypto::Secret& unseal_key) {
    KS_RETURN_IF_ERROR(MakeFolders(FileSystem::System(), settings.dir));
    KS_ASSIGN_OR_RETURN(const auto lock, server::LockServer(settings.dir));
    const std::string storage = server::StoragePath(settings.dir);
    if (settings.storage.empty()) {
      KS_RETURN_IF_ERROR(FileSystem::System().MakeFolder(storage));
    }
    // No key has been issued, so a failure can leave room for another try.
    absl::Cleanup undo = [&] {
      std::error_code ignored;
      std::filesystem::remove_all(storage, ignored);
      std::filesystem::remove(server::SettingsPath(settings.dir), ignored);
    };
    KS_ASSIGN_OR_RETURN(const server::OpenedParts opened,
                        server::OpenParts(settings, unseal_key,
                                          keystore::PostgresUse::kCreate));
    if (opened.shared != nullptr) {
      KS_ASSIGN_OR_RETURN(const auto head,
                          keystore::ReadSealedHead(*opened.shared));
      if (head) {
        return absl::AlreadyExistsError(
            "the database already holds a vault; `keyshred init --join` adds a "
            "node to it");
      }
    }
    KS_ASSIGN_OR_RETURN(std::string verifier_key,
                        keystore::Vault::Create(opened.parts(), id));
    KS_RETURN_IF_ERROR(SaveNewSettings(context, settings));
    std::move(undo).Cancel();
    KS_ASSIGN_OR_RETURN(const auto vault,
                        keystore::Vault::Open(opened.parts(), settings.vault));
    KS_RETURN_IF_ERROR(server::PublishAuthority(*vault, settings.dir));
    KS_RETURN_IF_ERROR(vault->Close());
    return verifier_key;
  }

  LocationFlags locations_;
  std::string listen_;
  std::string settings_file_;
  bool join_ = false;
};

}  // namespace

void AddInitCommands(Commands& commands) {
  commands.Add<InitCommand>("init", "Make a new vault");
}

}  // namespace keyshred::cli
