#include "crypto/xaes.h"

#include <endian.h>

#include <array>
#include <cstdint>
#include <cstring>

#include "crypto/aead.h"
#include "crypto/hash.h"
#include "crypto/random.h"
#include "keyshred/errors.h"

namespace keyshred::crypto::internal {
namespace {

constexpr size_t kHalfNonce = kXaesNonceSize / 2;
constexpr size_t kXaesCommitmentSize = 32;

using CmacBlock = std::array<uint64_t, 2>;

CmacBlock Xor(const CmacBlock& a, const CmacBlock& b) {
  return {a[0] ^ b[0], a[1] ^ b[1]};
}

// CMAC's subkey step (NIST SP 800-38B, 6.1), with no branch on the secret.
CmacBlock Double(const CmacBlock& block) {
  const uint64_t high = be64toh(block[0]);
  const uint64_t low = be64toh(block[1]);
  return {htobe64(high << 1 | low >> 63),
          htobe64(low << 1 ^ (-(high >> 63) & 0x87))};
}

// Two pieces that have 16 bytes between them.
CmacBlock Join(absl::string_view first, absl::string_view second) {
  CmacBlock block;
  char* bytes = reinterpret_cast<char*>(block.data());
  std::memcpy(bytes, first.data(), first.size());
  std::memcpy(bytes + first.size(), second.data(), second.size());
  return block;
}

// The four CMACs that a key and a nonce give, computed side by side.
class MessageKeys {
 public:
  MessageKeys(const Key& key, const char* nonce) {
    const absl::string_view front(nonce, kHalfNonce);
    const absl::string_view back(nonce + kHalfNonce, kHalfNonce);
    AesBlocks aes(key.Reveal().data(), Direction::kEncrypt);

    blocks_[0] = {};
    blocks_[1] = Join("XCMT", front);
    aes.Apply(bytes(), 2 * sizeof(CmacBlock));

    const CmacBlock subkey = Double(blocks_[0]);
    const CmacBlock chained = Xor(blocks_[1], subkey);
    blocks_[0] = Xor(subkey, Join({"\0\1X\0", 4}, front));
    blocks_[1] = Xor(subkey, Join({"\0\2X\0", 4}, front));
    blocks_[2] = Xor(chained, Join(back, {"\0\1\0\1", 4}));
    blocks_[3] = Xor(chained, Join(back, {"\0\1\0\2", 4}));
    aes.Apply(bytes(), sizeof(blocks_));
  }
  ~MessageKeys() { explicit_bzero(bytes(), sizeof(blocks_)); }

  const char* gcm_key() { return bytes(); }
  absl::string_view commitment() {
    return {bytes() + Key::kSize, kXaesCommitmentSize};
  }

 private:
  char* bytes() { return reinterpret_cast<char*>(blocks_.data()); }

  std::array<CmacBlock, 4> blocks_;
};

}  // namespace

void XaesSeal(const Key& key, AesGcm::Associated associated,
              absl::string_view plaintext, char* out) {
  FillRandom({out, kXaesNonceSize});
  XaesSealWithNonce(key, associated, plaintext, out);
}

void XaesSealWithNonce(const Key& key, AesGcm::Associated associated,
                       absl::string_view plaintext, char* out) {
  MessageKeys keys(key, out);
  char* body = out + kXaesNonceSize;
  AesGcm(keys.gcm_key()).Seal(out + kHalfNonce, associated, plaintext, body);
  std::memcpy(body + plaintext.size() + AesGcm::kTagSize,
              keys.commitment().data(), kXaesCommitmentSize);
}

size_t XaesOpenedSize(absl::string_view sealed) {
  return sealed.size() < kSealOverhead ? 0 : sealed.size() - kSealOverhead;
}

absl::Status XaesOpen(const Key& key, AesGcm::Associated associated,
                      absl::string_view sealed, char* out) {
  if (sealed.size() < kSealOverhead) {
    return Error(Reason::kTampered, "the ciphertext is truncated");
  }
  MessageKeys keys(key, sealed.data());
  const size_t body_end = sealed.size() - kXaesCommitmentSize;
  if (SecretsEqual(keys.commitment(), sealed.substr(body_end)) &&
      AesGcm(keys.gcm_key())
          .Open(sealed.data() + kHalfNonce, associated,
                sealed.substr(kXaesNonceSize, body_end - kXaesNonceSize),
                out)) {
    return absl::OkStatus();
  }
  return Error(Reason::kTampered,
               "authentication failed: the ciphertext is truncated or changed, "
               "or was made with another key or context");
}

}  // namespace keyshred::crypto::internal
