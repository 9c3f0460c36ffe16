#include "keystore/cluster/key_cache.h"

#include <utility>

#include "crypto/hash.h"
#include "keystore/names.h"

namespace keyshred::keystore {

Digest KeyCache::DigestOf(const KeyName& name) const {
  return crypto::Mac(naming_, {OrDefault(name.tenant, kDefaultTenant),
                               OrDefault(name.kind, kDefaultKind), name.subject,
                               OrDefault(name.category, kDefaultCategory)});
}

std::optional<IssuedKey> KeyCache::Find(const KeyName& name) {
  const Digest digest = DigestOf(name);
  const std::lock_guard lock(mutex_);
  for (const Shelf& shelf : shelves_) {
    const auto found = shelf.names.find(digest);
    if (found != shelf.names.end()) return Use(found->second);
  }
  return std::nullopt;
}

std::optional<IssuedKey> KeyCache::Find(const KeyId& id) {
  const std::lock_guard lock(mutex_);
  return Use(id);
}

std::optional<IssuedKey> KeyCache::Use(KeyId id) {
  const auto& recent = shelves_.front().entries;
  if (const auto found = recent.find(id); found != recent.end()) {
    return found->second.key.Clone();
  }
  std::optional<Entry> older = Remove(id);
  if (!older) return std::nullopt;
  IssuedKey key = older->key.Clone();
  Insert(*std::move(older));
  return key;
}

KeyCache::Stamp KeyCache::stamp() {
  const std::lock_guard lock(mutex_);
  return Stamp{drops_};
}

void KeyCache::Add(Stamp stamp, const IssuedKey& key, const KeyName* name) {
  Entry entry{key.Clone()};
  if (name != nullptr) entry.name = DigestOf(*name);
  const std::lock_guard lock(mutex_);
  if (stamp != Stamp{drops_} || half_ == 0) return;
  if (const auto earlier = Remove(key.id); earlier && !entry.name) {
    entry.name = earlier->name;
  }
  // The name may have stood for a key that has since expired.
  for (const Shelf& shelf : shelves_) {
    const auto other = shelf.names.find(entry.name.value_or(Digest()));
    if (other != shelf.names.end()) Remove(KeyId(other->second));
  }
  Insert(std::move(entry));
}

void KeyCache::Drop(absl::Span<const KeyId> keys, bool everything) {
  const std::lock_guard lock(mutex_);
  ++drops_;
  if (everything) shelves_ = {};
  for (const KeyId& id : keys) Remove(id);
}

std::optional<KeyCache::Entry> KeyCache::Remove(const KeyId& id) {
  for (Shelf& shelf : shelves_) {
    auto held = shelf.entries.extract(id);
    if (!held) continue;
    shelf.names.erase(held.mapped().name.value_or(Digest()));
    return std::move(held.mapped());
  }
  return std::nullopt;
}

void KeyCache::Insert(Entry entry) {
  Shelf& recent = shelves_.front();
  if (recent.entries.size() >= half_) {
    shelves_.back() = std::exchange(recent, {});
  }
  const KeyId id = entry.key.id;
  if (entry.name) recent.names.emplace(*entry.name, id);
  recent.entries.emplace(id, std::move(entry));
}

}  // namespace keyshred::keystore
