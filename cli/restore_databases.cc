#include "cli/restore_databases.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "server/data_dir.h"

namespace keyshred::cli {
namespace {

constexpr absl::string_view kTargetDatabase = "the database";
constexpr absl::string_view kEarlierDatabase = "the earlier database";

using OpenedDatabase = absl::StatusOr<std::unique_ptr<keystore::SharedStorage>>;

OpenedDatabase UnlessForeign(OpenedDatabase database, const VaultId& vault) {
  KS_RETURN_IF_ERROR(database.status());
  KS_ASSIGN_OR_RETURN(const auto sealed, keystore::ReadSealedHead(**database));
  const auto label = keystore::ParseHeadLabel(sealed.value_or(""));
  if (label.ok() && label->vault != vault) {
    return absl::FailedPreconditionError(
        "the database holds another vault, which a restore never replaces");
  }
  return database;
}

}  // namespace

absl::Status RestoreDatabases::Open(const std::string& earlier_url,
                                    const VaultId& vault, bool drill) {
  using keystore::PostgresUse;
  const auto pass_over = [&](absl::string_view name, const absl::Status& why) {
    context_.Note(absl::StrCat("Passed over ", name, ": ", why.message()));
  };
  if (!settings_.storage.empty()) {
    OpenedDatabase target = UnlessForeign(
        server::OpenDatabase(settings_,
                             drill ? PostgresUse::kOpen : PostgresUse::kCreate),
        vault);
    if (drill && (absl::IsNotFound(target.status()) ||
                  absl::IsUnavailable(target.status()))) {
      pass_over(kTargetDatabase, target.status());
    } else {
      KS_ASSIGN_OR_RETURN(target_.storage, std::move(target));
    }
  }
  if (earlier_url.empty() || earlier_url == settings_.storage) {
    return absl::OkStatus();
  }
  // Whatever only it has shows as a gap, since every commit was marked.
  OpenedDatabase earlier = UnlessForeign(
      keystore::OpenPostgresStorage(earlier_url, PostgresUse::kOpen), vault);
  if (earlier.ok()) {
    earlier_.storage = *std::move(earlier);
  } else {
    pass_over(kEarlierDatabase, earlier.status());
  }
  return absl::OkStatus();
}

absl::Status RestoreDatabases::Hold() {
  bool in_use = false;
  for (const Database* database : {&earlier_, &target_}) {
    if (database->storage == nullptr) continue;
    KS_ASSIGN_OR_RETURN(const auto term, database->storage->ReadTerm());
    in_use |= !term.holder.empty();
  }
  if (in_use) {
    KS_RETURN_IF_ERROR(
        context_.Confirm("A node of this vault may still be running. It cannot "
                         "serve during the restore."));
  }
  // The target last, for two URLs may lead to one database.
  for (Database* database : {&earlier_, &target_}) {
    keystore::SharedStorage* const storage = database->storage.get();
    if (storage == nullptr) continue;
    KS_ASSIGN_OR_RETURN(database->held, keystore::HeldDatabase::Hold(
                                            {*storage, nullptr, custody_,
                                             Clock::System(), storage},
                                            settings_.vault.term));
  }
  return absl::OkStatus();
}

void RestoreDatabases::AddTo(keystore::RestoreSources& sources) const {
  for (const auto& [name, database] :
       {std::pair{kTargetDatabase, &target_}, {kEarlierDatabase, &earlier_}}) {
    if (database->storage == nullptr) continue;
    sources.databases.emplace_back(name, database->storage.get());
  }
}

absl::Status RestoreDatabases::Fill(keystore::Storage& scratch,
                                    const keystore::Rebuilt& rebuilt) {
  if (rebuilt.source == kTargetDatabase) return absl::OkStatus();
  KS_ASSIGN_OR_RETURN(const bool used, keystore::HasEntries(held()));
  if (used) {
    KS_ASSIGN_OR_RETURN(const std::string table,
                        keystore::SetPostgresEntriesAside(settings_.storage));
    context_.Note(absl::StrCat("What the database held is now the table ",
                               table, ". Drop it when all is well."));
  }
  return keystore::CopyStorage(scratch, held());
}

keystore::SharedStorage& RestoreDatabases::Release() {
  target_.held.reset();
  return *target_.storage;
}

}  // namespace keyshred::cli
