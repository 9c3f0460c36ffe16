#include "client/failover.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "client/backoff.h"
#include "client/wire_error.h"

namespace keyshred::client {
namespace {

// How long a reply may take before the node is probed, and the probe after it.
constexpr absl::Duration kUsualPatience = absl::Seconds(1);
constexpr absl::Duration kShortestPatience = absl::Milliseconds(100);
// A node may pass probes while it waits for a writer that it cannot reach.
constexpr int kPatiencesPerAttempt = 4;
constexpr absl::Duration kLongestPauseBetweenRounds = absl::Milliseconds(400);
// A node that has failed is probed this often, by a call that passes by.
constexpr absl::Duration kRevisitInterval = absl::Seconds(2);
// A new connection gets this long to come up.
constexpr absl::Duration kReconnectInterval = absl::Seconds(10);

absl::Duration Uptime() { return Clock::System().Uptime(); }

bool MayBeRepeated(absl::string_view method) {
  const auto* found =
      google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(
          "keyshred.v1." + absl::StrReplaceAll(method, {{"/", "."}}));
  return found != nullptr &&
         found->options().idempotency_level() !=
             google::protobuf::MethodOptions::IDEMPOTENCY_UNKNOWN;
}

// What was last seen of each node. Safe from any thread.
class Roster {
 public:
  struct Seen {
    Node* node;
    Health health = Health::kServing;
  };

  explicit Roster(std::vector<std::unique_ptr<Node>> nodes)
      : turn_(FromBigEndian(crypto::RandomBytes(2))) {
    for (auto& node : nodes) members_.push_back({std::move(node)});
  }

  // The healthiest first. Those that serve take turns at the front.
  std::vector<Seen> InOrder() {
    const std::lock_guard lock(mutex_);
    std::vector<Seen> order;
    order.reserve(members_.size());
    for (const Member& one : members_) {
      order.push_back({one.node.get(), one.health});
    }
    std::stable_sort(order.begin(), order.end(),
                     [](Seen a, Seen b) { return a.health < b.health; });
    const auto best = std::count_if(order.begin(), order.end(), [&](Seen one) {
      return one.health == order.front().health;
    });
    std::rotate(order.begin(), order.begin() + turn_++ % best,
                order.begin() + best);
    return order;
  }

  void Record(Node& node, const absl::Status& result) {
    const std::lock_guard lock(mutex_);
    Member& member = *std::find_if(
        members_.begin(), members_.end(),
        [&](const Member& one) { return one.node.get() == &node; });
    member.health = HealthOf(result);
    if (member.health == Health::kServing) return;
    const absl::Duration now = Uptime();
    member.visited = now;
    // TCP can take many minutes to give up on a host that has vanished.
    if (member.health == Health::kSilent &&
        now >= member.connected + kReconnectInterval) {
      member.connected = now;
      node.Reconnect();
    }
  }

  // A node that has failed and is due for a probe, or null.
  Node* TakeOneToRevisit() {
    const std::lock_guard lock(mutex_);
    for (Member& member : members_) {
      if (member.health != Health::kServing &&
          Uptime() >= member.visited + kRevisitInterval) {
        member.visited = Uptime();
        return member.node.get();
      }
    }
    return nullptr;
  }

 private:
  struct Member {
    std::unique_ptr<Node> node;
    Health health = Health::kServing;
    absl::Duration visited;
    absl::Duration connected = Uptime();
  };

  std::mutex mutex_;
  std::vector<Member> members_;
  uint32_t turn_;
};

class FailoverConnection final : public Connection {
 public:
  explicit FailoverConnection(std::vector<std::unique_ptr<Node>> nodes)
      : roster_(std::move(nodes)) {}

  absl::Status Call(absl::string_view method, const Message& request,
                    Message& response, absl::Duration timeout) override {
    if (method == "Admin/Stop") {
      return absl::InvalidArgumentError(
          "several nodes are named, and only one can be stopped at a time; "
          "give its address alone");
    }
    if (!MayBeRepeated(method)) {
      return RunOnce(timeout, [&](Node& node, absl::Duration left) {
        return node.Call(method, request, response, left);
      });
    }
    int64_t patiences = kPatiencesPerAttempt;
    return Persist(timeout, [&](Node& node, const Budget& budget) {
      const absl::Duration last = Uptime() + patiences * budget.patience;
      const auto go_on = [&] {
        absl::Status probed = node.Probe(budget.ForProbe());
        if (!probed.ok() || Uptime() < last) return probed;
        patiences *= 2;  // The call may simply be a long one.
        return NodeError(Health::kSilent, "the vault did not answer in time");
      };
      return Outcome{node.CallWhile(method, request, response, budget.left(),
                                    budget.patience, go_on),
                     /*may_repeat=*/true};
    });
  }

  absl::Status ForEachReply(absl::string_view method, const Message& request,
                            Message& response,
                            absl::FunctionRef<absl::Status()> each,
                            absl::Duration timeout) override {
    // An error of `each` says nothing of the node, or of whether this call ran.
    absl::Status own;
    const absl::Status status =
        RunOnce(timeout, [&](Node& node, absl::Duration left) {
          const absl::Status ended = node.ForEachReply(
              method, request, response, [&] { return own = each(); }, left);
          return own.ok() ? ended : absl::OkStatus();
        });
    return own.ok() ? status : own;
  }

  absl::StatusOr<std::unique_ptr<Stream>> OpenWith(
      absl::string_view method, const Headers& headers,
      absl::Duration timeout) override {
    absl::StatusOr<std::unique_ptr<Stream>> stream;
    KS_RETURN_IF_ERROR(RunOnce(timeout, [&](Node& node, absl::Duration left) {
      return (stream = node.OpenWith(method, headers, left)).status();
    }));
    return stream;
  }

  Choice Choose(const Node* last) override {
    Choice best;
    Round(kUsualPatience, last, [&](Node& node) {
      absl::Status state = node.Probe(kUsualPatience);
      if (best.node == nullptr || HealthOf(state) < HealthOf(best.state)) {
        best = {&node, state};
      }
      return Outcome{std::move(state), /*may_repeat=*/true};
    });
    return best;
  }

  void Reconnect() override {
    for (const Roster::Seen one : roster_.InOrder()) one.node->Reconnect();
  }

 private:
  struct Budget {
    absl::Duration left() const { return end - Uptime(); }
    absl::Duration ForProbe() const { return std::min(patience, left()); }

    absl::Duration end;
    absl::Duration patience;
  };

  struct Outcome {
    bool IsFinal() const { return !may_repeat || !absl::IsUnavailable(status); }

    absl::Status status;
    bool may_repeat;
  };

  // Tries the nodes, `last` after the others, until an outcome is final.
  // Without one, returns that of the healthiest node.
  Outcome Round(absl::Duration patience, const Node* last,
                absl::FunctionRef<Outcome(Node&)> attempt) {
    if (Node* const failed = roster_.TakeOneToRevisit()) {
      roster_.Record(*failed, failed->Probe(patience / 4));
    }
    std::vector<Roster::Seen> order = roster_.InOrder();
    std::stable_partition(order.begin(), order.end(),
                          [&](Roster::Seen one) { return one.node != last; });
    std::optional<Outcome> best;
    for (const auto [node, health] : order) {
      // A node that answers will serve sooner than one that does not.
      if (best && health == Health::kSilent &&
          HealthOf(best->status) < Health::kSilent) {
        continue;
      }
      Outcome outcome = attempt(*node);
      roster_.Record(*node, outcome.status);
      if (outcome.IsFinal()) return outcome;
      if (!best || HealthOf(outcome.status) < HealthOf(best->status)) {
        best = std::move(outcome);
      }
    }
    return *std::move(best);
  }

  absl::Status Persist(
      absl::Duration timeout,
      absl::FunctionRef<Outcome(Node&, const Budget&)> attempt) {
    Budget budget{Uptime() + timeout,
                  std::clamp(timeout / 8, kShortestPatience, kUsualPatience)};
    absl::Duration give_up = budget.end;
    bool all_were_gone = false;
    for (Backoff backoff(kLongestPauseBetweenRounds);;) {
      const Outcome outcome = Round(budget.patience, nullptr, [&](Node& node) {
        Outcome one = attempt(node, budget);
        // With no time left, every other node would seem silent.
        if (budget.left() <= absl::ZeroDuration()) one.may_repeat = false;
        return one;
      });
      if (outcome.IsFinal()) return outcome.status;
      const Health health = HealthOf(outcome.status);
      // Perhaps this machine or the network is the slow one.
      if (health == Health::kSilent) budget.patience *= 2;
      // The first round may only have found connections that had gone stale.
      if (health == Health::kGone && all_were_gone) return outcome.status;
      all_were_gone = health == Health::kGone;
      give_up = std::min(give_up, Uptime() + kLongestFailover);
      absl::SleepFor(std::min(backoff.Next(), give_up - Uptime()));
      if (Uptime() >= give_up) return outcome.status;
    }
  }

  // Sends a call only to a node that has just passed a probe, since it cannot
  // be taken back from one that is paused.
  absl::Status RunOnce(
      absl::Duration timeout,
      absl::FunctionRef<absl::Status(Node&, absl::Duration left)> call) {
    return Persist(timeout, [&](Node& node, const Budget& budget) {
      absl::Status status = node.Probe(budget.ForProbe());
      if (!status.ok()) return Outcome{status, /*may_repeat=*/true};
      status = call(node, budget.left());
      return Outcome{status, WasNotRun(status)};
    });
  }

  Roster roster_;
};

}  // namespace

std::unique_ptr<Connection> WithFailover(
    std::vector<std::unique_ptr<Node>> nodes) {
  return std::make_unique<FailoverConnection>(std::move(nodes));
}

}  // namespace keyshred::client
