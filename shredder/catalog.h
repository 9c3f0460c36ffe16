// Where subjects' data lives, and what erasing it means. docs/catalog.md
// describes the file.

#ifndef KEYSHRED_SHREDDER_CATALOG_H_
#define KEYSHRED_SHREDDER_CATALOG_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "shredder/identity.h"
#include "shredder/pattern.h"
#include "shredder/setting.h"

namespace keyshred::shredder {

// Fields that hold an identifier. There are several only for a composite
// identity such as "region+order_no", which the parser makes where one row
// yields identities that a match uses together.
struct Binding {
  std::vector<std::string> fields;
  std::string identity;
};

// The identities in a composite one, or the parts of its value. Anything else
// is one part.
std::vector<std::string> IdentityParts(absl::string_view identity);
std::vector<absl::string_view> ValueParts(absl::string_view value);

// All must hold.
using Match = std::vector<Binding>;

// What anonymizing writes: null, or text in which "{random}" is replaced.
using Assignments = std::map<std::string, std::optional<std::string>>;

enum class Action { kDelete, kAnonymize, kUnlink, kRecompute };
enum class IfReferenced { kBlock, kKeep, kSet };

struct Retention {
  absl::Duration period;
  std::string from;  // The field with the item's date.
  // If set, an item stays as long as the row of this target that links to it.
  // `period` and `from` are then that target's.
  std::string with;
  std::string basis;
  std::string owner;
};

struct Target {
  bool MatchesOn(const std::string& identity) const;
  // Whether one of its matches needs no other identities than these.
  bool CanMatch(const std::set<std::string>& identities) const;

  std::string name;
  std::string store;
  std::string category;  // "default" unless stated.
  std::string owner;     // The store's unless stated. May be empty.
  // Any may hold. A pattern's placeholders are one match, each a field of its
  // own name. Empty only for kRecompute.
  std::vector<Match> matches;
  std::optional<Pattern> pattern;
  std::vector<Binding> yields;
  std::map<std::string, std::string> encrypted;  // Field to context.
  Action action = Action::kDelete;
  Assignments set;
  IfReferenced if_referenced = IfReferenced::kBlock;
  Assignments set_if_referenced;
  std::optional<Retention> retain;
  std::vector<std::string> after;
  Setting settings;  // As written, with the keys that only its kind knows.
};

// How to reach a store. Passwords are only referred to.
struct Location {
  std::string text;  // A path or a URL, unless `env` names where it is.
  std::string env;
  std::string password_env;
  std::string password_file;
};

struct StoreSpec {
  std::string name;
  std::string kind;
  Location location;
  std::vector<Location> replicas;
  std::string owner;  // May be empty.
  // The one tenant whose data it holds. Empty if its targets match on tenant.
  std::string tenant;
  // How long after the last change the store must be read once more.
  absl::Duration settle;
  std::map<std::string, std::string> ignore;  // Table to reason.
  Setting settings;  // As written, with the keys that only its kind knows.
};

struct BackupSet {
  std::string name;
  std::string store;
  absl::Duration keep;
  std::string owner;  // The store's unless stated.
};

struct Policy {
  absl::Duration deadline = absl::Hours(30 * 24);  // From a case's acceptance.
  int64_t max_rows_per_case = 1'000'000;
  int64_t max_cases_per_hour = 0;  // Zero for no limit.
  int64_t max_attempts = 12;       // Before a task is a dead letter.
  std::string notify;      // A URL that hears of dead letters. May be empty.
  std::string notify_env;  // Or the variable that holds it.
};

struct Catalog {
  // Null if there is none.
  const Target* FindTarget(absl::string_view name) const;
  const StoreSpec* FindStore(absl::string_view name) const;

  // Whether `target` can hold data of this tenant.
  bool Serves(const Target& target, absl::string_view tenant) const;

  // Whether `identity` is "subject" or another kind of subject.
  bool IsKind(const std::string& identity) const;

  // The canonical form of a value of `identity`. See Canonical.
  std::optional<std::string> CanonicalOf(const std::string& identity,
                                         absl::string_view value) const;

  // Whether `match` uses a kind of subject, and not only links.
  bool NamesSubject(const Match& match) const;

  // A path from the catalog, made absolute.
  std::string Path(absl::string_view path) const;

  uint64_t version = 0;                        // Zero until it is stored.
  std::string folder;                          // Of the catalog file.
  std::map<std::string, Identity> identities;  // All, declared or not.
  std::vector<StoreSpec> stores;
  std::vector<Target> targets;
  std::vector<BackupSet> backups;
  Policy policy;
};

// No stores, and the built-in identities.
Catalog EmptyCatalog();

template <typename Named>
std::vector<std::string> NamesOf(const std::vector<Named>& all) {
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Named& one : all) names.push_back(one.name);
  return names;
}

// "customer, invoice".
std::string JoinNames(const std::vector<const Target*>& targets);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_CATALOG_H_
