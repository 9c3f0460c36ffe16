#include "tests/fuzz/targets/tools.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "absl/strings/str_split.h"
#include "base/byte_cursor.h"
#include "crypto/note.h"

namespace keyshred::fuzz {

void Fail(const char* file, int line, absl::string_view what) {
  std::cerr << file << ":" << line << ": failed: " << what << "\n";
  std::abort();
}

std::vector<absl::string_view> PartsOf(absl::string_view input,
                                       size_t at_least) {
  std::vector<absl::string_view> parts = absl::StrSplit(input, "\n====\n");
  parts.resize(std::max(parts.size(), at_least), "");
  return parts;
}

std::string Edited(std::string bytes, absl::string_view edits, size_t unit) {
  constexpr size_t kEditSize = 5;
  constexpr size_t kMaxEdits = 8;
  ByteCursor cursor(edits.substr(0, kMaxEdits * kEditSize));
  while (cursor.rest().size() >= kEditSize && !bytes.empty()) {
    const char kind = cursor.Take(1)[0];
    const size_t at = cursor.Number(3) % bytes.size() / unit * unit;
    const size_t value = cursor.Number(1);
    const std::string run = bytes.substr(at, value * unit);
    if (kind == 'i') {
      bytes.insert(at, 1, static_cast<char>(value));
    } else if (kind == 'd') {
      bytes.erase(at, run.size());
    } else if (kind == 'c') {
      bytes.resize(at);
    } else if (kind == 'r') {
      bytes.insert(at, run);
    } else if (kind == 's') {
      bytes.erase(at, run.size());
      bytes.insert(std::min(at + run.size(), bytes.size()), run);
    } else {
      bytes[at] = static_cast<char>(bytes[at] ^ value);
    }
  }
  return bytes;
}

const crypto::Key& FixedKey() {
  static const auto* const kKey = new crypto::Key(
      Sure(crypto::Key::CopyOf(std::string(crypto::Key::kSize, 'k'))));
  return *kKey;
}

absl::StatusOr<std::string> Signed(absl::string_view text) {
  return crypto::SignNote(text, kSigner, FixedKey());
}

const std::string& SignerKey() {
  static const auto* const kKey =
      new std::string(crypto::VerifierKey(kSigner, FixedKey()));
  return *kKey;
}

}  // namespace keyshred::fuzz
