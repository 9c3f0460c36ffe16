# LMDB's own build installs no file for pkg-config.
find_library(LMDB_LIBRARY lmdb REQUIRED)
find_path(LMDB_INCLUDE_DIR lmdb.h REQUIRED)
add_library(lmdb::lmdb UNKNOWN IMPORTED)
set_target_properties(lmdb::lmdb PROPERTIES IMPORTED_LOCATION ${LMDB_LIBRARY}
                      INTERFACE_INCLUDE_DIRECTORIES ${LMDB_INCLUDE_DIR})
pkg_check_modules(p11kit REQUIRED IMPORTED_TARGET p11-kit-1)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)

keyshred_library(keystore
  PUBLIC keyshred::crypto keyshred::proto nlohmann_json::nlohmann_json
  PRIVATE absl::cord absl::synchronization lmdb::lmdb PkgConfig::p11kit
          PkgConfig::pq)
