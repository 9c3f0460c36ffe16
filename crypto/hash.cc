#include "crypto/hash.h"

#include <endian.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <sodium/crypto_verify_32.h>

#include <array>
#include <cstring>

#include "crypto/openssl.h"
#include "crypto/ref_maker.h"

// The EVP interface allocates for each hash, which costs several times as much
// as hashing an identifier.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace keyshred::crypto {

class Sha256State {
 public:
  Sha256State() { Require(SHA256_Init(&context_)); }
  ~Sha256State() { explicit_bzero(&context_, sizeof(context_)); }

  void Add(absl::string_view bytes) {
    Require(SHA256_Update(&context_, bytes.data(), bytes.size()));
  }
  Digest Finish() {
    Digest digest;
    Require(SHA256_Final(digest.data(), &context_));
    return digest;
  }

 private:
  SHA256_CTX context_;
};

#pragma GCC diagnostic pop

// RFC 2104.
class HmacSha256 {
 public:
  explicit HmacSha256(absl::string_view key) {
    std::array<char, SHA256_CBLOCK> block = {};
    if (key.size() > block.size()) {
      Sha256({key}).bytes().copy(block.data(), Digest::kSize);
    } else {
      key.copy(block.data(), key.size());
    }
    for (char& byte : block) byte ^= 0x36;
    inner_.Add({block.data(), block.size()});
    for (char& byte : block) byte ^= 0x36 ^ 0x5c;
    outer_.Add({block.data(), block.size()});
    explicit_bzero(block.data(), block.size());
  }

  void Add(absl::string_view bytes) { inner_.Add(bytes); }
  void AddPart(absl::string_view part) {
    const uint32_t length = htobe32(part.size());
    Add({reinterpret_cast<const char*>(&length), sizeof(length)});
    Add(part);
  }
  Digest Finish() {
    Digest inner = inner_.Finish();
    outer_.Add(inner.bytes());
    explicit_bzero(inner.data(), Digest::kSize);
    return outer_.Finish();
  }

 private:
  Sha256State inner_;
  Sha256State outer_;
};

namespace {

HmacSha256 HmacUnder(const Key& key) {
  Require(key.Reveal().size() == Key::kSize);
  return HmacSha256(key.Reveal());
}

// A ref is made in these two steps, so that RefMaker can keep the first.
HmacSha256 BeginRef(const Key& ref_key, absl::string_view identity) {
  HmacSha256 hmac = HmacUnder(ref_key);
  hmac.AddPart(identity);
  return hmac;
}

Ref FinishRef(HmacSha256 hmac, absl::string_view canonical_value) {
  hmac.AddPart(canonical_value);
  return *Ref::FromBytes(hmac.Finish().bytes().substr(0, Ref::kSize));
}

}  // namespace

Digest Sha256(Parts parts) {
  Sha256State state;
  for (const absl::string_view part : parts) state.Add(part);
  return state.Finish();
}

struct Sha256Stream::State {
  Sha256State hash;
};

Sha256Stream::Sha256Stream() : state_(std::make_unique<State>()) {}
Sha256Stream::~Sha256Stream() = default;
void Sha256Stream::Add(absl::string_view bytes) { state_->hash.Add(bytes); }
Digest Sha256Stream::Finish() { return state_->hash.Finish(); }

Digest Mac(const Key& key, Parts parts) {
  Require(key.Reveal().size() == Key::kSize);
  return Commit(key.Reveal(), parts);
}

Ref MakeRef(const Key& ref_key, absl::string_view identity,
            absl::string_view canonical_value) {
  return FinishRef(BeginRef(ref_key, identity), canonical_value);
}

struct RefMaker::State {
  HmacSha256 hmac;
};

RefMaker::RefMaker(const Key& ref_key, absl::string_view identity)
    : state_(new State{BeginRef(ref_key, identity)}) {}

RefMaker::~RefMaker() = default;

Ref RefMaker::Of(absl::string_view canonical_value) const {
  return FinishRef(state_->hmac, canonical_value);
}

Key DeriveKey(const Key& key, absl::string_view label) {
  HmacSha256 hmac = HmacUnder(key);
  hmac.Add(label);
  hmac.Add("\1");
  Digest block = hmac.Finish();
  Key derived = *Key::CopyOf(block.bytes());
  explicit_bzero(block.data(), Digest::kSize);
  return derived;
}

Digest Commit(absl::string_view salt, Parts parts) {
  HmacSha256 hmac(salt);
  for (const absl::string_view part : parts) hmac.AddPart(part);
  return hmac.Finish();
}

bool SecretsEqual(absl::string_view a, absl::string_view b) {
  if (a.size() != b.size()) return false;
  // Keys and digests have this size, which libsodium compares a word at a time.
  if (a.size() == crypto_verify_32_BYTES) {
    return crypto_verify_32(Bytes(a.data()), Bytes(b.data())) == 0;
  }
  return CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace keyshred::crypto
