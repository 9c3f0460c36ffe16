// Erasing subjects, and asking who was erased.
//
//   absl::StatusOr<keyshred::Erasures> erasures = keyshred::Erasures::Create();
//   auto accepted = erasures->Erase({.subject = {"42"}});
//   auto ended = erasures->Await(accepted->id, absl::Minutes(1));
//
// Every call may be repeated, as after Reason::kUnreachable.

#ifndef KEYSHRED_ERASURE_H_
#define KEYSHRED_ERASURE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "keyshred/endpoint.h"
#include "keyshred/errors.h"

namespace keyshred {

// Empty parts mean the default tenant and kind.
struct SubjectName {
  std::string id;
  std::string tenant;
  std::string kind;
};

// One subject: an id, other identifiers such as {"email", "ada@example.com"},
// or both.
struct ErasureRequest {
  SubjectName subject;
  std::vector<std::pair<std::string, std::string>> identifiers;
};

struct EraseOptions {
  // With both empty, everything is erased.
  std::vector<std::string> categories;
  std::vector<std::string> targets;
  // The keys are frozen at once, but nothing is erased before this time.
  std::optional<absl::Time> not_before;
  // Go on even if no key and no row is found.
  bool allow_unknown = false;
};

struct ErasureCase {
  enum class State {
    kUnknown,  // To this version of the library.
    kAccepted,
    kRunning,
    kWaitingRetry,
    kBlocked,
    kVerified,
    kFailed,
    kCancelled,
  };

  std::string id;
  State state = State::kUnknown;
  // No copy of the vault's storage, however old, yields the destroyed keys.
  bool final = false;
  bool overdue = false;
  // Why work stands still, such as "LEGAL_HOLD", and the same for people.
  std::string cause;
  std::string detail;
};

struct CaseReceipt {
  std::string json;  // For VerifyReceipt.
  // In hex. Whoever has it can tie the receipt to its subject, so an auditor
  // does not get it.
  std::string salt;
};

// What the subject may be told.
struct SubjectStatus {
  // "processing", "completed", "legally held" or "cancelled".
  std::string status;
  absl::Time received;
  std::optional<absl::Time> due;
  std::optional<absl::Time> completed;
  std::optional<absl::Time> some_data_kept_until;
};

struct Suppression {
  // An erasure was accepted, and neither cancelled nor followed by a
  // readmission.
  bool erased = false;
  // The subject's name in the feed. Empty if the tenant does not exist.
  std::string subject_ref;
  uint32_t generation = 0;
};

struct ErasureFeedPage {
  struct Event {
    bool readmitted = false;  // Otherwise erased.
    std::string tenant;
    std::string kind;
    std::string subject_ref;
    uint32_t generation = 0;
    // Both empty unless the erasure was partial.
    std::vector<std::string> categories;
    std::vector<std::string> targets;
    std::string case_id;
    absl::Time time;
  };

  std::vector<Event> events;
  // Store it with the effects of the events, and pass it to go on.
  std::string cursor;
  bool caught_up = false;
};

// Safe from any thread. A forked child creates its own.
class Erasures {
 public:
  // The first call connects. `timeout` is for each request to the vault.
  static absl::StatusOr<Erasures> Create(
      const Endpoint& endpoint = Endpoint::FromEnvironment(),
      absl::Duration timeout = absl::Seconds(30));

  // Returns once the case is durable and the subject's keys are frozen.
  absl::StatusOr<ErasureCase> Erase(const ErasureRequest& request,
                                    const EraseOptions& options = {}) const;
  // One case for each request. After an error, some may have been accepted.
  absl::StatusOr<std::vector<ErasureCase>> EraseBatch(
      std::span<const ErasureRequest> requests,
      const EraseOptions& options = {}) const;

  absl::StatusOr<ErasureCase> Get(std::string_view case_id) const;
  // The case once it is verified, blocked, failed or cancelled, or as it is
  // after `patience`.
  absl::StatusOr<ErasureCase> Await(std::string_view case_id,
                                    absl::Duration patience) const;
  // Refused once anything was destroyed or deleted.
  absl::StatusOr<ErasureCase> Cancel(std::string_view case_id) const;
  // In whatever state the case is.
  absl::StatusOr<CaseReceipt> GetReceipt(std::string_view case_id) const;

  // These three also take a `service` token.
  absl::StatusOr<SubjectStatus> StatusOf(std::string_view case_id) const;
  // One for each subject. With `category`, its erasure alone counts too.
  absl::StatusOr<std::vector<Suppression>> Check(
      std::span<const SubjectName> subjects,
      std::string_view category = {}) const;
  // An empty cursor starts at the beginning.
  absl::StatusOr<ErasureFeedPage> ReadFeed(std::string_view cursor) const;

 private:
  class Link;

  explicit Erasures(std::shared_ptr<Link> link) : link_(std::move(link)) {}

  std::shared_ptr<Link> link_;
};

}  // namespace keyshred

#endif  // KEYSHRED_ERASURE_H_
