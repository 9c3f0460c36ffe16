# What the client links. The installed CMake package includes this file too. The
# server's folders find the rest themselves.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(absl CONFIG REQUIRED)
# Only protobuf's own package knows that newer versions need Abseil. Debian 12
# does not ship it.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
