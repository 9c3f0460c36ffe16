// Keys that a node has handed out lately, so that using one again does not ask
// the database. Like a client's cache, it is kept true by revocations.

#ifndef KEYSHRED_KEYSTORE_CLUSTER_KEY_CACHE_H_
#define KEYSHRED_KEYSTORE_CLUSTER_KEY_CACHE_H_

#include <array>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "keystore/keyring.h"

namespace keyshred::keystore {

// Safe from any thread.
class KeyCache {
 public:
  // Changes with each Drop.
  enum class Stamp : uint64_t {};

  explicit KeyCache(size_t capacity) : half_(capacity / 2) {}

  // Whether a caller may have the key is not checked here.
  std::optional<IssuedKey> Find(const KeyName& name);
  std::optional<IssuedKey> Find(const KeyId& id);

  Stamp stamp();
  // `stamp` is from before the key was read. A key whose read crossed a
  // revocation is not kept. `name` is set if it is the key to encrypt with.
  void Add(Stamp stamp, const IssuedKey& key, const KeyName* name);

  void Drop(absl::Span<const KeyId> keys, bool everything);

 private:
  struct Entry {
    IssuedKey key;
    std::optional<Digest> name;
  };
  // Every name leads to an entry of the same shelf.
  struct Shelf {
    absl::flat_hash_map<KeyId, Entry> entries;
    absl::flat_hash_map<Digest, KeyId> names;
  };

  Digest DigestOf(const KeyName& name) const;
  std::optional<IssuedKey> Use(KeyId id);
  std::optional<Entry> Remove(const KeyId& id);
  void Insert(Entry entry);

  const size_t half_;
  const crypto::Key naming_ = crypto::Key::Random();
  std::mutex mutex_;
  uint64_t drops_ = 0;
  // What was used lately, and before that. When the first fills, the second
  // goes.
  std::array<Shelf, 2> shelves_;
};

}  // namespace keyshred::keystore

#endif  // KEYSHRED_KEYSTORE_CLUSTER_KEY_CACHE_H_
