// How followers find the writer, and show that they are nodes. Each term has a
// secret of its own in the key tree, so only custody's key leads to it.

#ifndef KEYSHRED_SERVER_CLUSTER_ANNOUNCEMENT_H_
#define KEYSHRED_SERVER_CLUSTER_ANNOUNCEMENT_H_

#include <cstdint>
#include <string>

#include "keystore/vault.h"

namespace keyshred::server {

struct Announcement {
  uint64_t term = 0;
  std::string address;
  crypto::Secret token;
};

absl::StatusOr<Announcement> Announce(keystore::Vault& vault, uint64_t term,
                                      const std::string& address);

// The term is zero if there has been none.
absl::StatusOr<Announcement> ReadAnnouncement(keystore::Vault& vault);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_CLUSTER_ANNOUNCEMENT_H_
