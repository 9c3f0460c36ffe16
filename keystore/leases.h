// Who may still hold a key in memory, and when nobody does.

#ifndef KEYSHRED_KEYSTORE_LEASES_H_
#define KEYSHRED_KEYSTORE_LEASES_H_

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/clock.h"
#include "base/ids.h"

namespace keyshred::keystore {

struct Revocation {
  uint64_t sequence = 0;
  std::vector<KeyId> keys;
  bool everything = false;
};

// The way to one client. Its functions run under the lock of Leases, in order,
// so they only queue: they neither block nor call back.
struct LeaseChannel {
  std::function<void(const Revocation&)> revoke;
  // A grant or a renewal. It follows every revocation up to `sequence`.
  std::function<void(const LeaseId&, uint64_t ask, absl::Duration duration,
                     uint64_t sequence)>
      grant;
};

// Safe from any thread.
class Leases {
 public:
  struct Options {
    absl::Duration duration = absl::Seconds(30);
    size_t max_leases = 10'000;
  };

  // Stands for every revocation so far. Good only within this process.
  enum class Ticket : uint64_t {};

  // Held by a call on this server while it has keys in hand.
  using Pin = std::shared_ptr<const void>;

  // Asked before each grant and renewal, for the longest that it may be.
  using GrantLimit = std::function<absl::StatusOr<absl::Duration>()>;

  Leases(const Clock& clock, Options options, GrantLimit limit)
      : clock_(clock), options_(options), limit_(std::move(limit)) {}

  // Nothing settles during `inherited`, while an earlier server's leases may
  // still run.
  void Inherit(absl::Duration inherited);

  // `holder` names the credential. Only the same one may use the lease.
  absl::StatusOr<LeaseId> Grant(absl::string_view holder, uint64_t ask,
                                LeaseChannel channel);
  // Fails once the lease has lapsed, or has left a revocation unconfirmed for
  // a whole term.
  absl::Status Renew(const LeaseId& id, uint64_t ask);
  void Confirm(const LeaseId& id, uint64_t applied);
  // The client has wiped every key.
  void Release(const LeaseId& id, absl::string_view holder);
  // The stream is gone and its channel is not called again. The lease runs on.
  void Detach(const LeaseId& id);
  // Whether keys may be fetched under this lease. ABORTED if not.
  absl::Status Check(const LeaseId& id, absl::string_view holder);

  // The vault calls these just before and just after a commit that revokes
  // becomes visible, so that a ticket taken in between covers it.
  void ExpectRevocation();
  void Revoke(std::vector<KeyId> keys, bool everything);

  Pin PinKeys();

  Ticket TakeTicket();
  // Whether every key revoked before the ticket is out of all hands.
  bool IsSettled(Ticket ticket);
  // As IsSettled, after waiting at most `timeout` of real time.
  bool AwaitSettled(Ticket ticket, absl::Duration timeout);

  size_t Count();

  // Grants nothing more. Returns how long some lease may still run.
  absl::Duration Close();

  // How long a lease of `duration` can last by this machine's clock.
  static absl::Duration WithDrift(absl::Duration duration);

 private:
  struct Unconfirmed {
    uint64_t sequence;
    // When the lease would have run out had it not been renewed since.
    absl::Duration deadline;
  };
  struct Lease {
    std::string holder;
    LeaseChannel channel;
    absl::Duration expires;
    std::deque<Unconfirmed> unconfirmed;
  };

  void DropLapsed();
  Lease* FindLive(const LeaseId& id);
  bool IsSettledLocked(Ticket ticket);

  const Clock& clock_;
  const Options options_;
  const GrantLimit limit_;

  std::mutex mutex_;
  std::condition_variable changed_;
  absl::Duration inherited_until_ = -absl::InfiniteDuration();
  bool closed_ = false;
  bool expecting_ = false;
  uint64_t sequence_ = 0;
  std::map<LeaseId, Lease> leases_;
  // How many pins were taken at each sequence.
  std::map<uint64_t, size_t> pins_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_LEASES_H_
