// The PostgreSQL databases that `vault restore` reads and writes.

#ifndef KEYSHRED_CLI_RESTORE_DATABASES_H_
#define KEYSHRED_CLI_RESTORE_DATABASES_H_

#include <memory>
#include <string>

#include "cli/context.h"
#include "keystore/held_database.h"
#include "keystore/rebuild.h"
#include "server/settings.h"

namespace keyshred::cli {

// Either may be absent: the target, which the settings name, and the earlier
// one that the vault is moving from. The arguments must outlive this.
class RestoreDatabases {
 public:
  RestoreDatabases(Context& context, const server::Settings& settings,
                   keystore::Custody& custody)
      : context_(context), settings_(settings), custody_(custody) {}

  // Changes nothing that a vault uses. A target that holds another vault than
  // `vault` is refused.
  absl::Status Open(const std::string& earlier_url, const VaultId& vault,
                    bool drill);

  // Fences the nodes of both. Asks first if any may be running.
  absl::Status Hold();

  void AddTo(keystore::RestoreSources& sources) const;

  // Makes the target hold what `scratch` does.
  absl::Status Fill(keystore::Storage& scratch,
                    const keystore::Rebuilt& rebuilt);

  // The target, which only this restore can write.
  keystore::Storage& held() { return *target_.held; }
  // Ends the hold on the target, and returns it.
  keystore::SharedStorage& Release();

 private:
  struct Database {
    std::unique_ptr<keystore::SharedStorage> storage;
    std::unique_ptr<keystore::HeldDatabase> held;
  };

  Context& context_;
  const server::Settings& settings_;
  keystore::Custody& custody_;
  Database earlier_;
  Database target_;
};

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_RESTORE_DATABASES_H_
