#include "crypto/note.h"

#include <sodium.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "crypto/hash.h"
#include "crypto/openssl.h"

namespace keyshred::crypto {
namespace {

constexpr absl::string_view kSignatureMark = "\u2014 ";
constexpr char kEd25519 = 1;
constexpr size_t kNoteKeyIdSize = 4;
constexpr size_t kMaxSignatures = 100;

struct NoteVerifier {
  std::string name;
  std::string typed_key;  // kEd25519, then the public key.

  std::string Id() const {
    return Sha256({name, "\n", typed_key}).ToBytes().substr(0, kNoteKeyIdSize);
  }
  std::string Text() const {
    return absl::StrCat(name, "+", absl::BytesToHexString(Id()), "+",
                        absl::Base64Escape(typed_key));
  }
  bool Accepts(absl::string_view text, absl::string_view signature) const {
    Require(sodium_init() >= 0);
    return signature.size() == crypto_sign_BYTES &&
           crypto_sign_verify_detached(Bytes(signature.data()),
                                       Bytes(text.data()), text.size(),
                                       Bytes(&typed_key[1])) == 0;
  }
};

struct NoteSigner {
  NoteSigner(absl::string_view name, const Key& seed)
      : verifier{std::string(name),
                 std::string(1 + crypto_sign_PUBLICKEYBYTES, kEd25519)} {
    Require(sodium_init() >= 0);
    crypto_sign_seed_keypair(Bytes(&verifier.typed_key[1]),
                             Bytes(secret.RevealForWriting().data()),
                             Bytes(seed.Reveal().data()));
  }

  NoteVerifier verifier;
  Secret secret{crypto_sign_SECRETKEYBYTES};
};

std::optional<std::string> DecodeCanonicalBase64(absl::string_view text) {
  std::string bytes;
  if (absl::Base64Unescape(text, &bytes) && absl::Base64Escape(bytes) == text) {
    return bytes;
  }
  return std::nullopt;
}

bool IsNoteText(absl::string_view text) {
  return absl::EndsWith(text, "\n") &&
         std::none_of(text.begin(), text.end(), [](unsigned char byte) {
           return byte < 0x20 && byte != '\n';
         });
}

bool IsKeyName(absl::string_view name) {
  return !name.empty() &&
         std::none_of(name.begin(), name.end(), [](unsigned char byte) {
           return byte <= ' ' || byte == '+';
         });
}

absl::StatusOr<NoteVerifier> ParseVerifierKey(absl::string_view text) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('+', 2));
  if (parts.size() == 3 && IsKeyName(parts[0])) {
    NoteVerifier verifier{std::string(parts[0]),
                          DecodeCanonicalBase64(parts[2]).value_or("")};
    if (verifier.typed_key.size() == 1 + crypto_sign_PUBLICKEYBYTES &&
        verifier.typed_key[0] == kEd25519 && verifier.Text() == text) {
      return verifier;
    }
  }
  return absl::InvalidArgumentError(
      "the verifier key is not a whole Ed25519 key of the form NAME+ID+KEY");
}

absl::Status MalformedNote() {
  return Error(Reason::kTampered, "the signed note is malformed");
}

// Whether the line is a good signature by `verifier`. Another key's is false.
absl::StatusOr<bool> CheckSignatureLine(absl::string_view line,
                                        absl::string_view text,
                                        const NoteVerifier& verifier) {
  if (!absl::ConsumePrefix(&line, kSignatureMark)) return MalformedNote();
  const std::vector<absl::string_view> parts = absl::StrSplit(line, ' ');
  if (parts.size() != 2 || !IsKeyName(parts[0])) return MalformedNote();
  const std::string bytes = DecodeCanonicalBase64(parts[1]).value_or("");
  if (bytes.size() <= kNoteKeyIdSize) return MalformedNote();
  if (parts[0] != verifier.name || !absl::StartsWith(bytes, verifier.Id())) {
    return false;
  }
  if (verifier.Accepts(text, bytes.substr(kNoteKeyIdSize))) return true;
  return Error(Reason::kTampered, "the signature does not match the text");
}

std::optional<Checkpoint> ParseCheckpoint(absl::string_view text) {
  const std::vector<absl::string_view> lines =
      absl::StrSplit(absl::StripSuffix(text, "\n"), '\n');
  Checkpoint checkpoint;
  if (lines.size() < 3 || std::count(lines.begin(), lines.end(), "") > 0 ||
      !absl::SimpleAtoi(lines[1], &checkpoint.size) ||
      absl::StrCat(checkpoint.size) != lines[1]) {
    return std::nullopt;
  }
  const std::optional<Digest> root =
      Digest::FromBytes(DecodeCanonicalBase64(lines[2]).value_or(""));
  if (!root) return std::nullopt;
  checkpoint.origin = std::string(lines[0]);
  checkpoint.root = *root;
  for (size_t i = 3; i < lines.size(); ++i) {
    checkpoint.extensions.emplace_back(lines[i]);
  }
  return checkpoint;
}

}  // namespace

std::string VerifierKey(absl::string_view name, const Key& seed) {
  return NoteSigner(name, seed).verifier.Text();
}

absl::StatusOr<std::string> SignNote(absl::string_view text,
                                     absl::string_view name, const Key& seed) {
  if (!IsNoteText(text)) {
    return absl::InvalidArgumentError(
        "a note ends with a newline and has no other control character");
  }
  if (!IsKeyName(name)) {
    return absl::InvalidArgumentError(
        "a key's name is not empty, and has no space or '+'");
  }
  const NoteSigner signer(name, seed);
  std::string signature(crypto_sign_BYTES, '\0');
  crypto_sign_detached(Bytes(signature.data()), nullptr, Bytes(text.data()),
                       text.size(), Bytes(signer.secret.Reveal().data()));
  return absl::StrCat(text, "\n", kSignatureMark, name, " ",
                      absl::Base64Escape(signer.verifier.Id() + signature),
                      "\n");
}

absl::StatusOr<std::string> OpenNote(absl::string_view note,
                                     absl::string_view verifier_key) {
  KS_ASSIGN_OR_RETURN(const NoteVerifier verifier,
                      ParseVerifierKey(verifier_key));
  const size_t blank = note.rfind("\n\n");
  if (!IsNoteText(note) || blank == absl::string_view::npos) {
    return MalformedNote();
  }
  const absl::string_view text = note.substr(0, blank + 1);
  bool is_signed = false;
  size_t count = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripSuffix(note.substr(blank + 2), "\n"), '\n')) {
    if (++count > kMaxSignatures) return MalformedNote();
    KS_ASSIGN_OR_RETURN(const bool ours,
                        CheckSignatureLine(line, text, verifier));
    is_signed |= ours;
  }
  if (!is_signed) {
    return Error(Reason::kTampered, "not signed by this verifier key");
  }
  return std::string(text);
}

std::string FormatCheckpoint(const Checkpoint& checkpoint) {
  std::string text =
      absl::StrCat(checkpoint.origin, "\n", checkpoint.size, "\n",
                   absl::Base64Escape(checkpoint.root.bytes()), "\n");
  for (const std::string& line : checkpoint.extensions) {
    absl::StrAppend(&text, line, "\n");
  }
  return text;
}

absl::StatusOr<Checkpoint> OpenCheckpoint(absl::string_view note,
                                          absl::string_view verifier_key) {
  KS_ASSIGN_OR_RETURN(const std::string text, OpenNote(note, verifier_key));
  std::optional<Checkpoint> checkpoint = ParseCheckpoint(text);
  if (!checkpoint) {
    return Error(Reason::kTampered, "the signed note is not a checkpoint");
  }
  absl::string_view history = checkpoint->origin;
  const absl::string_view name = verifier_key.substr(0, verifier_key.find('+'));
  if (!absl::ConsumePrefix(&history, absl::StrCat(name, "/")) ||
      history.empty()) {
    return Error(Reason::kTampered, "the checkpoint is of another ledger");
  }
  return *std::move(checkpoint);
}

absl::Status CheckMayExtend(const Checkpoint& earlier,
                            const Checkpoint& later) {
  if (earlier.origin != later.origin) {
    return Error(
        Reason::kTampered,
        absl::StrCat("the earlier checkpoint is of the history ",
                     earlier.origin, ", and this ledger is ", later.origin,
                     "; a new history starts when an operator accepts a gap"));
  }
  if (earlier.size > later.size) {
    return Error(Reason::kTampered,
                 absl::StrCat("the ledger has ", later.size,
                              " entries, fewer than the earlier checkpoint's ",
                              earlier.size));
  }
  return absl::OkStatus();
}

}  // namespace keyshred::crypto
