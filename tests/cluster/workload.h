// Clients that keep a cluster busy while it fails, and the history of it.

#ifndef KEYSHRED_TESTS_CLUSTER_WORKLOAD_H_
#define KEYSHRED_TESTS_CLUSTER_WORKLOAD_H_

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "absl/synchronization/notification.h"
#include "keyshred/v1/case.pb.h"
#include "tests/cluster/callers.h"
#include "tests/cluster/test_cluster.h"

namespace keyshred::test {

// Runs steps on threads of their own, until it is destroyed.
class Routines {
 public:
  ~Routines();
  // Steps with the same `period` start together.
  void Every(absl::Duration period, std::function<void()> step);

 private:
  absl::Notification stopped_;
  std::list<std::thread> threads_;
};

class Workload {
 public:
  // Starts at once. `timeout` is that of the clients which know every node.
  Workload(TestCluster& cluster, absl::Duration timeout);

  // What the clients noticed of one fault.
  struct Outage {
    // The longest time in which no key was made.
    absl::Duration of_calls;
    absl::Duration of_library;
    // The slowest call of a warm client.
    absl::Duration of_warm_client;
    // Until a case that was opened after the fault was VERIFIED.
    absl::Duration of_erasures;
  };

  // Runs `fault` while further clients hold their leases at `victim`. Returns
  // once keys were made, and a subject was erased, from start to end after it.
  Outage Withstand(int victim, const std::function<void()>& fault);

  // Stops, lets the cases end, and reads the final state. Every node must
  // serve.
  History Finish();

 private:
  client::Connection& admin() { return *detours_[victim_]; }
  void Race(const Caller& caller, const Caller& reader);
  void KeepWarm(Routines& routines, const std::string& name, Client client);
  void Doom();
  void EraseNext();
  void FollowCases();
  void Record(const std::string& subject, const v1::Case& view);
  std::vector<SealedName> Doomed();
  std::vector<SealedName> LastErased();
  void TakeCheckpoint(client::Connection& connection);
  std::set<std::string> ReadKeysBack();
  void ReadCases(History& history);
  void ReadLedger(History& history);

  TestCluster& cluster_;
  const absl::Duration timeout_;
  const TestDatabase store_{"postgres"};
  Recorder recorder_;
  const Caller anywhere_;
  // Each leaves out one node. Erasures go round the victim without delay, so
  // that they are reported while its clients could still hold the keys.
  std::vector<std::unique_ptr<client::Connection>> detours_;
  std::atomic<int> victim_ = 0;
  std::vector<SealedName> regulars_;
  std::atomic<int> new_subjects_ = 0;

  std::mutex mutex_;
  std::map<std::string, SealedName> survivors_;  // By key.
  // Subject n is at n - 1. Those from `accepted_` on have no case yet.
  std::vector<SealedName> doomed_;
  size_t accepted_ = 0;
  std::map<std::string, size_t> open_cases_;  // To the place in `doomed_`.
  std::set<size_t> erased_;  // The places of those whose case is VERIFIED.

  std::optional<Routines> routines_;
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_CLUSTER_WORKLOAD_H_
