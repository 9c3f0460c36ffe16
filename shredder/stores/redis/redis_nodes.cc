#include "shredder/stores/redis/redis_nodes.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status.h"

namespace keyshred::shredder {
namespace {

// Replicas report their offset once a second.
constexpr absl::Duration kReplicaPatience = absl::Milliseconds(1500);

using RedisInfo = std::map<std::string, std::string>;

absl::StatusOr<RedisInfo> ReadRedisInfo(const Call& call, RedisConnection& node,
                                        const RedisCommand& command) {
  KS_ASSIGN_OR_RETURN(const RedisReply reply, node.Run(call, command));
  RedisInfo info;
  for (const absl::string_view line : absl::StrSplit(reply.text, "\r\n")) {
    info.insert(absl::StrSplit(line, absl::MaxSplits(':', 1)));
  }
  return info;
}

int64_t NumberIn(const std::string& text) {
  int64_t number = 0;
  return absl::SimpleAtoi(text, &number) ? number : 0;
}

// One primary in the reply to CLUSTER NODES.
struct Shard {
  std::string address;  // "ip:port@bus,hostname".
  std::vector<std::string> slots;
  int64_t replicas = 0;
};
using Shards = std::map<std::string, Shard>;  // By node id.

absl::Status SlotsMoveError() {
  return absl::AbortedError("the Redis cluster is moving slots");
}

absl::StatusOr<Shards> ReadShards(const Call& call, RedisConnection& node) {
  KS_ASSIGN_OR_RETURN(const RedisReply reply,
                      node.Run(call, {"CLUSTER", "NODES"}));
  // A node shows its own slots in transit as "[slot->-node]".
  if (absl::StrContains(reply.text, " [")) return SlotsMoveError();
  Shards shards;
  for (const absl::string_view line : absl::StrSplit(reply.text, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    if (words.size() > 8) {
      shards[words[0]].address = words[1];
      shards[words[0]].slots.assign(words.begin() + 8, words.end());
    } else if (words.size() == 8 && absl::StrContains(words[2], "slave")) {
      ++shards[words[3]].replicas;
    }
  }
  std::erase_if(shards,
                [](const auto& shard) { return shard.second.slots.empty(); });
  return shards;
}

bool HaveSameSlots(const Shards& a, const Shards& b) {
  return std::equal(
      a.begin(), a.end(), b.begin(), b.end(), [](const auto& x, const auto& y) {
        return x.first == y.first && x.second.slots == y.second.slots;
      });
}

RedisAddress AddressOfShard(const Shard& shard, RedisAddress address) {
  const std::vector<std::string> parts = absl::StrSplit(shard.address, ',');
  const std::string socket = parts[0].substr(0, parts[0].find('@'));
  const size_t colon = socket.rfind(':');
  const std::string ip = socket.substr(0, colon);
  address.url.port = socket.substr(colon + 1);
  if (parts.size() > 1 && !parts[1].empty()) {
    address.url.host = parts[1];
  } else if (!ip.empty()) {  // A node that is alone does not know its address.
    address.url.host = absl::StrContains(ip, ':') ? "[" + ip + "]" : ip;
  }
  return address;
}

absl::Status ForEachShard(
    const Call& call, const Transport& transport, RedisConnection& seed,
    absl::FunctionRef<absl::Status(const RedisPrimary&)> visit) {
  KS_ASSIGN_OR_RETURN(RedisInfo cluster,
                      ReadRedisInfo(call, seed, {"CLUSTER", "INFO"}));
  if (cluster["cluster_slots_ok"] != "16384") {
    return absl::UnavailableError("the Redis cluster does not serve all slots");
  }
  KS_ASSIGN_OR_RETURN(const Shards shards, ReadShards(call, seed));
  const auto check = [&](const Shard& shard) -> absl::Status {
    RedisConnection node(transport, AddressOfShard(shard, seed.address()));
    KS_ASSIGN_OR_RETURN(const Shards view, ReadShards(call, node));
    return HaveSameSlots(view, shards) ? absl::OkStatus() : SlotsMoveError();
  };
  for (const auto& [id, shard] : shards) KS_RETURN_IF_ERROR(check(shard));
  for (const auto& [id, shard] : shards) {
    RedisConnection node(transport, AddressOfShard(shard, seed.address()));
    KS_RETURN_IF_ERROR(visit({node, shard.replicas}));
  }
  for (const auto& [id, shard] : shards) KS_RETURN_IF_ERROR(check(shard));
  return absl::OkStatus();
}

// How many replicas have reported that they passed `offset`.
int64_t ReplicasPast(RedisInfo& info, int64_t offset) {
  int64_t count = 0;
  for (int64_t i = 0; i < NumberIn(info["connected_slaves"]); ++i) {
    RedisInfo replica;
    for (const absl::string_view pair :
         absl::StrSplit(info[absl::StrCat("slave", i)], ',')) {
      replica.insert(absl::StrSplit(pair, '='));
    }
    if (replica["state"] == "online" && NumberIn(replica["offset"]) >= offset) {
      ++count;
    }
  }
  return count;
}

}  // namespace

absl::Status ForEachPrimary(
    const Call& call, const Transport& transport, const RedisAddress& address,
    absl::FunctionRef<absl::Status(const RedisPrimary&)> visit) {
  RedisConnection seed(transport, address);
  KS_ASSIGN_OR_RETURN(RedisInfo info, ReadRedisInfo(call, seed, {"INFO"}));
  if (info["cluster_enabled"] == "1") {
    return ForEachShard(call, transport, seed, visit);
  }
  if (info["role"] == "slave") {
    // It passes when a failover has moved the name.
    return absl::UnavailableError(
        "the location is a Redis replica, not the primary");
  }
  return visit({seed});
}

absl::StatusOr<std::string> AwaitRedisReplicas(const Call& call,
                                               const RedisPrimary& primary,
                                               int64_t minimum) {
  RedisConnection& node = primary.connection;
  const RedisCommand ask = {"INFO", "replication"};
  KS_ASSIGN_OR_RETURN(RedisInfo info, ReadRedisInfo(call, node, ask));
  const int64_t offset = NumberIn(info["master_repl_offset"]);
  const int64_t wanted = std::max(
      {minimum, primary.known_replicas, NumberIn(info["connected_slaves"])});
  if (wanted == 0) return "";
  // WAIT has the replicas report at once. From Redis 7.2 on it covers only
  // this connection's writes, so a full count is confirmed by the offsets.
  const absl::Time limit = absl::Now() + kReplicaPatience;
  KS_ASSIGN_OR_RETURN(
      const RedisReply waited,
      node.Run(call, {"WAIT", absl::StrCat(wanted),
                      absl::StrCat(absl::ToInt64Milliseconds(std::min(
                                       kReplicaPatience, node.timeout() / 2)) +
                                   1)}));
  int64_t past = waited.number;
  while (waited.number >= wanted) {
    KS_ASSIGN_OR_RETURN(info, ReadRedisInfo(call, node, ask));
    past = ReplicasPast(info, offset);
    if (past >= wanted) return "";
    if (absl::Now() > limit) break;
    KS_RETURN_IF_ERROR(Pause(call, absl::Milliseconds(100)));
  }
  const Url& url = node.address().url;
  return absl::StrCat("only ", past, " of ", wanted, " replicas of ", url.host,
                      ":", url.port, " have confirmed the delete");
}

}  // namespace keyshred::shredder
