// What the clients of a cluster saw, and whether the guarantees allow it.

#ifndef KEYSHRED_TESTS_CLUSTER_HISTORY_H_
#define KEYSHRED_TESTS_CLUSTER_HISTORY_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "crypto/note.h"

namespace keyshred::test {

// Times are uptimes of one clock. No key is rotated, frozen or readmitted.
struct History {
  // One encryption, or one decryption of what an encryption gave.
  struct Use {
    std::string caller;
    std::string subject;
    // In hex. Empty for an encryption that failed.
    std::string key;
    absl::Duration begin;
    absl::Duration end;
    absl::Status status;
    // The caller knows every node, and has had the key in its cache.
    bool warm = false;
  };

  // One reply about a case.
  struct Report {
    std::string subject;
    std::string case_id;
    absl::Duration received;
    std::vector<std::string> destroyed_keys;
  };

  std::vector<Use> uses;
  // When each subject's erasure was first asked for, with or without a reply.
  std::map<std::string, absl::Duration> asked;
  std::vector<Report> reports;
  std::vector<crypto::Checkpoint> checkpoints;

  // What was found once the faults were over.
  std::set<std::string> readable_keys;  // At every node.
  std::set<std::string> verified_cases;
  std::set<std::string> subjects_with_rows;
  std::string ledger_origin;
  std::vector<Digest> ledger_leaves;
};

// One line for each, which starts with its kind: "lost key", "second first
// key", "use after destruction", "second ledger", "lost case" or "warm error".
std::vector<std::string> Violations(const History& history);

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_CLUSTER_HISTORY_H_
