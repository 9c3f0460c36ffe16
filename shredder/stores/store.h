// What every adapter does for the targets of one store.
//
// An "item" is a row, file, key, object or document. No error, remainder or
// finding contains an identifier or a secret, so a store's own error text is
// never passed on. A missing table, folder, bucket or index is NOT_FOUND.

#ifndef KEYSHRED_SHREDDER_STORES_STORE_H_
#define KEYSHRED_SHREDDER_STORES_STORE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "base/byte_stream.h"
#include "shredder/catalog.h"

namespace keyshred::shredder {

// Whether trying again can help: UNAVAILABLE, DEADLINE_EXCEEDED, ABORTED,
// RESOURCE_EXHAUSTED and CANCELLED. Anything else needs a person.
bool IsRetryable(const absl::Status& status);

// What holds for a whole call.
struct Call {
  // An error once the call should end. Adapters ask between steps.
  absl::Status Continue() const;

  absl::Time now;  // By the vault's clock, for retention and locks.
  absl::Time deadline = absl::InfiniteFuture();  // By the system's clock.
  const std::atomic<bool>* cancelled = nullptr;
  // A writer whose term has lapsed must stop deleting, since the next one may
  // place holds. It never waits, and any thread may ask.
  std::function<absl::Status()> may_go_on;
  // Opens a payload from an `encrypted` field, also under a frozen key. A
  // failure with the reason kErased means that the field yields nothing.
  std::function<absl::StatusOr<std::string>(const Identifiers& ids,
                                            absl::string_view ciphertext,
                                            absl::string_view context)>
      decrypt;
  // Whether the vault ever had a key for this subject. It decides whose
  // "users/a/b/c" is. Unset means that it knows nobody.
  std::function<bool(absl::string_view tenant, absl::string_view kind,
                     absl::string_view subject)>
      is_known;
};

// One subject's part in a call.
struct Task {
  // All that is saved of the subject: its tenant, its own identifier under its
  // kind, and what was yielded.
  const Identifiers* ids = nullptr;
  // Those of `ids` that another subject's data yields too. See MarkShared.
  Identifiers shared;
  // Erase changes nothing for a subject with more items than this.
  uint64_t max_items = std::numeric_limits<uint64_t>::max();
  // The same for each attempt on one case, target and generation.
  std::string idempotency_key;
  // The last Outcome::state for this subject and target.
  std::string state;
};

const std::string& TenantOf(const Identifiers& ids);
inline const std::string& TenantOf(const Task& task) {
  return TenantOf(*task.ids);
}

// Items that match and stay.
struct Remainder {
  enum Why {
    kReferenced,  // Rows that remain point at them.
    kShared,      // They may be another subject's too.
    kRetained,    // By the target's `retain`.
    kLocked,      // By the store, such as an object lock.
    kBystander,   // Linked to the subject, but they name another. No exception.
  };

  Why why = kReferenced;
  uint64_t count = 0;
  // The catalog does not say what to do, so a person must. Otherwise this is
  // an exception to record.
  bool blocks = false;
  bool anonymized = false;  // `if_referenced: {set}` has been applied.
  std::string detail;       // Such as "referenced by payment(rental_id)".
  // When the first and the last of them can go, if that is known.
  std::optional<absl::Time> first_end;
  std::optional<absl::Time> last_end;
};

enum class Evidence {
  kReread,    // We read the store.
  kReported,  // Its owner or its API told us.
  kNotAsked,  // It cannot be read, and we have no identifier to ask about.
};

struct Outcome {
  // Whether the target needs no more work for now. It may have remainders.
  bool clean() const { return status.ok() && due == 0 && waiting.empty(); }

  // Adds to the remainder of the same kind, if there is one.
  void Add(const Remainder& remainder);

  // This subject's own failure, such as the cap. The others are unaffected.
  absl::Status status;
  // The subject's items before the call: due, remaining or already anonymized.
  uint64_t found = 0;
  // Items that Erase has yet to delete or change.
  uint64_t due = 0;
  // What Erase deleted, and what it anonymized or unlinked.
  uint64_t deleted = 0;
  uint64_t changed = 0;
  std::vector<Remainder> remains;
  // Identifiers in the subject's items that Task::ids lacks. Erase leaves such
  // items due: save these and call again.
  Identifiers yields;
  // The evidence that is still missing, such as "replica 1 has not passed the
  // delete". Ask again later; this is no failure.
  std::string waiting;
  Evidence evidence = Evidence::kReread;
  std::string reference;  // With kReported: their receipt. Free text.
  // If not empty, save it under the case's key for the next Task::state.
  std::string state;
};

// One for each task, in the same order.
using Outcomes = std::vector<Outcome>;
using Tasks = absl::Span<const Task>;

struct Work {
  const Target* target = nullptr;
  Tasks tasks;
};

// The identifiers of one item, in canonical form.
struct Sighting {
  Identifiers matched;  // In the fields of the target's matches.
  Identifiers yielded;  // In its `yields` fields, but for encrypted ones.
};
using SightingVisitor = absl::FunctionRef<absl::Status(const Sighting&)>;

// One of a subject's items, for an access request. Valid during the visit.
struct Item {
  std::string name;  // A path, key or id. Empty for a row.
  std::vector<std::pair<std::string, std::optional<std::string>>> fields;
  ByteSource content;  // Set for a file or an object.
};
using ItemVisitor = absl::FunctionRef<absl::Status(const Item&)>;

// `first` is erased before `then`. Both are names of targets.
struct Precedence {
  std::string first;
  std::string then;
};

struct Finding {
  enum Level { kWarning, kError };

  Level level = kError;
  std::string where;  // "FILE:LINE".
  std::string code;   // Such as "uncovered" or "unindexed".
  std::string message;
};

// `text` as a YAML scalar for a draft, in quotes if it needs them.
std::string YamlText(absl::string_view text);

// A name for a target or an identity that is like `text`.
std::string DraftName(absl::string_view text);

// For one thread at a time. It connects when first used, and again after a
// failure. Every method may be repeated, also after a crash. An error status
// is the whole batch's.
class Store {
 public:
  virtual ~Store() = default;

  // A fresh read that changes nothing. It need not look for references, so a
  // row can be due although Erase would hold it back.
  virtual absl::StatusOr<Outcomes> Find(const Call& call, const Target& target,
                                        Tasks tasks) = 0;

  // Applies the target's action. Call it at least once for each task, even if
  // nothing was found: a webhook is sent, or an aggregate recomputed, here.
  virtual absl::StatusOr<Outcomes> Erase(const Call& call, const Target& target,
                                         Tasks tasks) = 0;

  // Find, and also whatever else evidence needs: replicas, watermarks, replies.
  virtual absl::StatusOr<Outcomes> Verify(const Call& call,
                                          const Target& target, Tasks tasks);

  // Erase for one group from ErasureOrder, whose rows may point at each other.
  virtual absl::StatusOr<std::vector<Outcomes>> EraseTogether(
      const Call& call, absl::Span<const Work> group);

  // Find for a dry run of all of this store's targets: rows that would go do
  // not count as references.
  virtual absl::StatusOr<std::vector<Outcomes>> Preview(
      const Call& call, absl::Span<const Work> all);

  // The order that the live schema demands. It may have cycles.
  virtual absl::StatusOr<std::vector<Precedence>> Order(const Call& call);

  // Visits every item in bounded memory, some perhaps twice. `visit` must not
  // use this store. UNIMPLEMENTED, as are the next three by default, if the
  // store cannot be listed.
  virtual absl::Status Scan(const Call& call, const Target& target,
                            SightingVisitor visit);

  // Scan, for at least the items that yield one of `values`. By default, all.
  virtual absl::Status ScanYielding(const Call& call, const Target& target,
                                    const std::string& identity,
                                    const std::set<std::string>& values,
                                    SightingVisitor visit);

  // Visits the items that are this subject's alone.
  virtual absl::Status Read(const Call& call, const Target& target,
                            const Task& task, ItemVisitor visit);

  // A commented draft of the catalog's "identities" and "targets", as YAML.
  // `hint` is the user's word on where subjects are, such as a table. It may be
  // empty. The draft's first lines may continue the store's entry, indented by
  // four spaces.
  virtual absl::StatusOr<std::string> Discover(const Call& call,
                                               absl::string_view hint);

  // Compares the catalog with the live store.
  virtual absl::StatusOr<std::vector<Finding>> Check(const Call& call) = 0;
};

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_STORES_STORE_H_
