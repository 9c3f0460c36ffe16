// Catalogs and cases in a TestVault, for tests that link the shredder.

#ifndef KEYSHRED_TESTS_SUPPORT_CASES_H_
#define KEYSHRED_TESTS_SUPPORT_CASES_H_

#include <string>

#include "keystore/vault.h"
#include "shredder/cases/records.h"
#include "shredder/cases/views.h"
#include "shredder/catalog/versions.h"
#include "tests/support/matchers.h"

namespace keyshred::test {

// `path` anchors the catalog's relative paths.
inline void PutCatalog(keystore::Vault& vault, const std::string& yaml,
                       const std::string& path) {
  Must(vault.Write([&](keystore::Writer& writer) {
    return shredder::SaveCatalog(writer, "test", {yaml, path}).status();
  }));
}

inline v1::Case ViewCase(keystore::Vault& vault, const std::string& id) {
  v1::Case view;
  Must(vault.Read([&](keystore::Reader& reader) {
    view = Must(shredder::CaseViewer(reader).View(
        Must(shredder::LoadCase(reader, Must(shredder::ParseCaseId(id))))));
    return absl::OkStatus();
  }));
  return view;
}

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_SUPPORT_CASES_H_
