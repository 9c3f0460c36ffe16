#ifndef KEYSHRED_SHREDDER_CATALOG_CHECK_H_
#define KEYSHRED_SHREDDER_CATALOG_CHECK_H_

#include <vector>

#include "shredder/stores/store.h"

namespace keyshred::shredder {

// Compares the catalog with its live stores, and changes nothing. A store that
// cannot be reached is a finding. They come in the order of the file.
std::vector<Finding> CheckCatalog(const Call& call, const Catalog& catalog);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CATALOG_CHECK_H_
