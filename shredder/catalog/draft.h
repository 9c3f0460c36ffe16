#ifndef KEYSHRED_SHREDDER_CATALOG_DRAFT_H_
#define KEYSHRED_SHREDDER_CATALOG_DRAFT_H_

#include <string>

#include "absl/status/statusor.h"

namespace keyshred::shredder {

struct DraftRequest {
  std::string location;  // A path or a URL, which tells the kind of store.
  // These may be empty.
  std::string hint;  // See Store::Discover.
  std::string name;
  std::string owner;
  std::string password_env;
  std::string password_file;
};

// A commented catalog of one live store, for a person to review. It holds no
// password and no value from the store's items.
absl::StatusOr<std::string> DraftCatalog(const DraftRequest& request);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CATALOG_DRAFT_H_
