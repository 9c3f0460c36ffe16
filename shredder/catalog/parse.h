// Reading a catalog file. docs/catalog.md describes it.

#ifndef KEYSHRED_SHREDDER_CATALOG_PARSE_H_
#define KEYSHRED_SHREDDER_CATALOG_PARSE_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "shredder/catalog.h"

namespace keyshred::shredder {

// `path` is absolute. It names the file in errors and anchors relative paths.
// Reads no file and reaches no store.
absl::StatusOr<Catalog> ParseCatalog(absl::string_view yaml,
                                     absl::string_view path);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CATALOG_PARSE_H_
