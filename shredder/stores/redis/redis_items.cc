#include "shredder/stores/redis/redis_items.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "crypto/random.h"
#include "shredder/stores/tally.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kRedisPageSize = 1000;

// The commands for a type of key that has members.
struct Container {
  const char* scan;
  const char* remove;
  const char* value;  // Null if members have none.
};

const Container* ContainerOf(const std::string& type) {
  static const auto* const kAll = new std::map<std::string, Container>{
      {"hash", {"HSCAN", "HDEL", "HGET"}},
      {"set", {"SSCAN", "SREM", nullptr}},
      {"zset", {"ZSCAN", "ZREM", "ZSCORE"}}};
  const auto found = kAll->find(type);
  return found == kAll->end() ? nullptr : &found->second;
}

// A glob in which only '*' is special.
std::string StarGlob(absl::string_view text) {
  return absl::StrReplaceAll(
      text, {{"\\", "\\\\"}, {"?", "\\?"}, {"[", "\\["}, {"]", "\\]"}});
}

std::string PrefixGlob(absl::string_view prefix) {
  return absl::StrReplaceAll(StarGlob(prefix), {{"*", "\\*"}}) + "*";
}

// `places` is sorted and not empty.
std::string CommonPrefix(const std::vector<Pattern::Place>& places) {
  const std::string& first = places.front().text;
  const std::string& last = places.back().text;
  return {first.begin(),
          std::mismatch(first.begin(), first.end(), last.begin(), last.end())
              .first};
}

// Runs SCAN or one of its kin to the end, which only a cursor of zero marks.
absl::Status FollowCursor(
    const Call& call, RedisConnection& node, RedisCommand command,
    const std::string& glob,
    absl::FunctionRef<absl::Status(std::vector<RedisReply>&)> visit) {
  const size_t cursor = command.size();
  command.insert(command.end(),
                 {"0", "MATCH", glob, "COUNT", absl::StrCat(kRedisPageSize)});
  do {
    KS_ASSIGN_OR_RETURN(RedisReply reply, node.Run(call, command));
    if (reply.items.size() != 2) {
      return absl::FailedPreconditionError("Redis gave no cursor");
    }
    command[cursor] = reply.items[0].text;
    if (!reply.items[1].items.empty()) {
      KS_RETURN_IF_ERROR(visit(reply.items[1].items));
    }
  } while (command[cursor] != "0");
  return absl::OkStatus();
}

absl::Status ListByGlob(const Call& call, RedisConnection& node,
                        const std::string& glob, RedisPageVisitor visit) {
  return FollowCursor(call, node, {"SCAN"}, glob, [&](auto& keys) {
    std::vector<RedisItem> page;
    page.reserve(keys.size());
    for (const RedisReply& key : keys) page.push_back({key.text, key.text});
    return visit(page);
  });
}

// Sends `command` for each item, with its key as the first argument.
absl::StatusOr<std::vector<RedisReply>> AskAboutKeys(
    const Call& call, RedisConnection& node, const RedisCommand& command,
    const std::vector<RedisItem>& items) {
  std::vector<RedisCommand> commands(items.size(), command);
  for (size_t i = 0; i < items.size(); ++i) {
    commands[i].insert(commands[i].begin() + 1, items[i].key);
  }
  return node.Pipeline(call, commands);
}

// Visits those of the keys that are on this node, without a scan.
absl::Status ListByName(const Call& call, RedisConnection& node,
                        absl::Span<const Pattern::Place> keys,
                        RedisPageVisitor visit) {
  for (size_t start = 0; start < keys.size(); start += kRedisPageSize) {
    std::vector<RedisItem> asked;
    for (const Pattern::Place& key : keys.subspan(start, kRedisPageSize)) {
      asked.push_back({key.text, key.text});
    }
    KS_ASSIGN_OR_RETURN(const auto replies,
                        AskAboutKeys(call, node, {"EXISTS"}, asked));
    std::vector<RedisItem> page;
    for (size_t i = 0; i < asked.size(); ++i) {
      if (replies[i].Is("MOVED")) continue;  // Its own node is asked too.
      KS_RETURN_IF_ERROR(replies[i].Status("EXISTS"));
      if (replies[i].number > 0) page.push_back(std::move(asked[i]));
    }
    if (!page.empty()) KS_RETURN_IF_ERROR(visit(page));
  }
  return absl::OkStatus();
}

absl::Status ListMembers(const Call& call, RedisConnection& node,
                         const std::vector<RedisItem>& keys,
                         const std::string& glob, RedisPageVisitor visit) {
  KS_ASSIGN_OR_RETURN(const auto types,
                      AskAboutKeys(call, node, {"TYPE"}, keys));
  for (size_t i = 0; i < keys.size(); ++i) {
    KS_RETURN_IF_ERROR(types[i].Status("TYPE"));
    const std::string& type = types[i].text;
    if (type == "none") continue;
    const Container* container = ContainerOf(type);
    if (container == nullptr) {
      return absl::FailedPreconditionError(
          absl::StrCat("'members_of' names a key that is no set, sorted set or "
                       "hash",
                       CodeInBrackets(type)));
    }
    const size_t stride = container->value == nullptr ? 1 : 2;
    KS_RETURN_IF_ERROR(FollowCursor(
        call, node, {container->scan, keys[i].key}, glob, [&](auto& members) {
          std::vector<RedisItem> page;
          for (size_t m = 0; m < members.size(); m += stride) {
            page.push_back({keys[i].key, std::move(members[m].text), type});
          }
          return visit(page);
        }));
  }
  return absl::OkStatus();
}

absl::Status ReadHashFields(const Call& call, RedisConnection& node,
                            const Target& target,
                            std::vector<RedisItem>& hashes) {
  const std::vector<std::string> fields = IdentifyingFields(target);
  RedisCommand command = {"HMGET"};
  command.insert(command.end(), fields.begin(), fields.end());
  KS_ASSIGN_OR_RETURN(const auto replies,
                      AskAboutKeys(call, node, command, hashes));
  for (size_t i = 0; i < hashes.size(); ++i) {
    if (replies[i].Is("WRONGTYPE")) {
      return absl::FailedPreconditionError(
          "'hashes' names a key that is no hash");
    }
    KS_RETURN_IF_ERROR(replies[i].Status("HMGET"));
    const std::vector<RedisReply>& values = replies[i].items;
    for (size_t f = 0; f < std::min(fields.size(), values.size()); ++f) {
      if (values[f].type == RedisReply::kText) {
        hashes[i].fields[fields[f]] = values[f].text;
      }
    }
  }
  return absl::OkStatus();
}

RedisCommand RemovalOf(const RedisTarget& target, const RedisItem& item) {
  if (target.shape != RedisTarget::kMembers) return {"UNLINK", item.key};
  return {ContainerOf(item.type)->remove, item.key, item.name};
}

// The key's name does not say whose it is, so it goes only if it is unchanged.
absl::StatusOr<RedisReply> RemoveHash(const Call& call, RedisConnection& node,
                                      const Target& target,
                                      const RedisItem& hash) {
  KS_RETURN_IF_ERROR(node.Run(call, {"WATCH", hash.key}).status());
  std::vector<RedisItem> now = {{hash.key}};
  KS_RETURN_IF_ERROR(ReadHashFields(call, node, target, now));
  if (now[0].fields != hash.fields) return node.Run(call, {"UNWATCH"});
  KS_ASSIGN_OR_RETURN(
      const auto replies,
      node.Pipeline(call, {{"MULTI"}, {"UNLINK", hash.key}, {"EXEC"}}));
  for (const RedisReply& reply : replies) {
    if (reply.type == RedisReply::kError) return reply;
  }
  return replies[2].items.empty() ? replies[2] : replies[2].items[0];
}

void AddReplyFields(const RedisReply& reply, const std::string& name,
                    Item& item) {
  if (reply.type == RedisReply::kText)
    item.fields.emplace_back(name, reply.text);
  for (size_t i = 0; i < reply.items.size(); ++i) {
    AddReplyFields(reply.items[i], absl::StrCat(name, ".", i), item);
  }
}

}  // namespace

absl::StatusOr<RedisTarget> RedisTarget::Of(const Catalog& catalog,
                                            const Target& target) {
  const Setting& entry = target.settings;
  KS_ASSIGN_OR_RETURN(const std::string holders, entry.Text("members_of", ""));
  KS_ASSIGN_OR_RETURN(const std::string hashes, entry.Text("hashes", ""));
  if (target.pattern ? !hashes.empty() : hashes.empty() || !holders.empty()) {
    return entry.Error(
        "a redis target takes 'pattern', or 'members_of' with 'pattern', or "
        "'hashes' with 'match'");
  }
  const std::string keys = holders + hashes;
  for (const auto& identity : catalog.identities) {
    if (absl::StrContains(keys, "{" + identity.first + "}")) {
      return entry.Error(
          "'members_of' and 'hashes' take '*', but no placeholder");
    }
  }
  return RedisTarget{
      &target, keys.empty() ? kKeys : (hashes.empty() ? kMembers : kHashes),
      keys};
}

bool RedisTarget::Covers(const std::string& key) const {
  return shape == kKeys ? !target->pattern->Read(key).empty()
                        : fnmatch(StarGlob(keys).c_str(), key.c_str(), 0) == 0;
}

std::optional<absl::string_view> RedisItem::Field(
    const std::string& field) const {
  const auto found = fields.find(field);
  if (found == fields.end()) return std::nullopt;
  return found->second;
}

absl::Status ListRedisKeys(const Call& call, RedisConnection& node,
                           absl::string_view prefix, RedisPageVisitor visit) {
  return ListByGlob(call, node, PrefixGlob(prefix), visit);
}

absl::Status ListRedisItems(const Call& call, RedisConnection& node,
                            const RedisTarget& target,
                            const std::vector<Pattern::Place>* places,
                            RedisPageVisitor visit) {
  if (places != nullptr && places->empty()) return absl::OkStatus();
  const std::optional<Pattern>& pattern = target.target->pattern;
  const std::string prefix = places != nullptr ? CommonPrefix(*places)
                             : pattern         ? pattern->Prefix()
                                               : "";
  if (target.shape == RedisTarget::kKeys) {
    return places != nullptr && places->front().exact
               ? ListByName(call, node, *places, visit)
               : ListRedisKeys(call, node, prefix, visit);
  }
  const auto look_inside = [&](std::vector<RedisItem>& keys) {
    if (target.shape == RedisTarget::kMembers) {
      return ListMembers(call, node, keys, PrefixGlob(prefix), visit);
    }
    KS_RETURN_IF_ERROR(ReadHashFields(call, node, *target.target, keys));
    return visit(keys);
  };
  return absl::StrContains(target.keys, '*')
             ? ListByGlob(call, node, StarGlob(target.keys), look_inside)
             : ListByName(call, node, {{target.keys, true}}, look_inside);
}

absl::StatusOr<std::vector<RedisReply>> RemoveRedisItems(
    const Call& call, RedisConnection& node, const RedisTarget& target,
    const std::vector<RedisItem>& items) {
  if (target.shape != RedisTarget::kHashes) {
    std::vector<RedisCommand> commands;
    commands.reserve(items.size());
    for (const RedisItem& item : items) {
      commands.push_back(RemovalOf(target, item));
    }
    return node.Pipeline(call, commands);
  }
  std::vector<RedisReply> replies;
  for (const RedisItem& hash : items) {
    KS_ASSIGN_OR_RETURN(replies.emplace_back(),
                        RemoveHash(call, node, *target.target, hash));
  }
  return replies;
}

absl::Status CheckRightToRemove(const Call& call, RedisConnection& node,
                                const RedisTarget& target,
                                const RedisItem& item) {
  // A key or a member beside it that does not exist.
  RedisCommand command = RemovalOf(target, item);
  command.back() += absl::BytesToHexString(crypto::RandomBytes(16));
  KS_ASSIGN_OR_RETURN(const auto replies, node.Pipeline(call, {command}));
  return replies[0].Is("MOVED") ? absl::OkStatus()
                                : replies[0].Status("a delete");
}

absl::Status ReadRedisItem(const Call& call, RedisConnection& node,
                           const RedisTarget& target, const RedisItem& item,
                           ItemVisitor visit) {
  const std::string& key = item.key;
  Item result{.name = key};
  if (target.shape == RedisTarget::kMembers) {
    result.fields = {{"member", item.name}};
    if (const char* command = ContainerOf(item.type)->value) {
      KS_ASSIGN_OR_RETURN(const RedisReply value,
                          node.Run(call, {command, key, item.name}));
      AddReplyFields(value, "value", result);
    }
    return visit(result);
  }
  KS_ASSIGN_OR_RETURN(const RedisReply type, node.Run(call, {"TYPE", key}));
  if (type.text == "none") return absl::OkStatus();
  const std::map<std::string, RedisCommand> readers = {
      {"hash", {"HGETALL", key}},
      {"list", {"LRANGE", key, "0", "-1"}},
      {"ReJSON-RL", {"JSON.GET", key}},
      {"set", {"SMEMBERS", key}},
      {"stream", {"XRANGE", key, "-", "+"}},
      {"string", {"GET", key}},
      {"zset", {"ZRANGE", key, "0", "-1", "WITHSCORES"}}};
  const auto reader = readers.find(type.text);
  KS_ASSIGN_OR_RETURN(
      const RedisReply value,
      node.Run(call, reader == readers.end() ? RedisCommand{"DUMP", key}
                                             : reader->second));
  if (type.text == "hash" || type.text == "zset") {
    for (size_t i = 0; i + 1 < value.items.size(); i += 2) {
      result.fields.emplace_back(value.items[i].text, value.items[i + 1].text);
    }
  } else {
    AddReplyFields(value, "value", result);
  }
  return visit(result);
}

}  // namespace keyshred::shredder
