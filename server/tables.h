// The server's part of the storage key space.

#ifndef KEYSHRED_SERVER_TABLES_H_
#define KEYSHRED_SERVER_TABLES_H_

#include "absl/strings/string_view.h"

namespace keyshred::server::tables {

inline constexpr absl::string_view kTokens = "0";  // id
inline constexpr absl::string_view kTlsAuthority = "1";
inline constexpr absl::string_view kWriter = "2";

}  // namespace keyshred::server::tables

#endif  // KEYSHRED_SERVER_TABLES_H_
