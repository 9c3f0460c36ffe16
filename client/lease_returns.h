// Hands leases back to the nodes that granted them, on streams of their own, so
// that erasures need not wait for them to run out.

#ifndef KEYSHRED_CLIENT_LEASE_RETURNS_H_
#define KEYSHRED_CLIENT_LEASE_RETURNS_H_

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "client/node.h"
#include "keyshred/v1/leases.pb.h"

namespace keyshred::client {

struct HeldLease {
  Node* node = nullptr;  // Null if there is no lease.
  std::string id;
  absl::Duration term;
};

// For one thread.
class LeaseReturns {
 public:
  // Every key of `lease` must be wiped. A silent node is waited for as long as
  // the lease could last.
  void Add(const HeldLease& lease);
  // Does what can be done within `timeout`.
  void Advance(absl::Duration timeout);

 private:
  struct Return {
    std::unique_ptr<Stream> stream;
    std::optional<v1::LeaseRequest> unsent;
  };

  std::list<Return> pending_;
};

}  // namespace keyshred::client

#endif  // KEYSHRED_CLIENT_LEASE_RETURNS_H_
