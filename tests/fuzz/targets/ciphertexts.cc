// Parts: a plaintext, which is also read as a ciphertext; a context; edits.

#include "client/ciphertext.h"

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "client/wire_error.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/fuzz/targets/tools.h"

namespace keyshred::fuzz {
namespace {

absl::StatusOr<std::string> DecryptEitherForm(absl::string_view given,
                                              absl::string_view context) {
  KS_ASSIGN_OR_RETURN(const auto parsed, client::Ciphertext::Parse(given));
  return parsed.Decrypt(FixedKey(), context);
}

void CheckRefusal(const absl::Status& status) {
  FUZZ_CHECK(absl::IsInvalidArgument(status) ||
             ReasonOf(status) == Reason::kTampered);
}

void ReadForeignBytes(absl::string_view bytes, absl::string_view context) {
  const crypto::Key& key = FixedKey();
  CheckRefusal(DecryptEitherForm(bytes, context).status());
  CheckRefusal(crypto::UnwrapKey(key, bytes, context).status());
  CheckRefusal(crypto::Rewrap(key, key, KeyId(), bytes, context).status());
  if (const auto decoded = crypto::FromText(bytes); decoded.ok()) {
    FUZZ_CHECK(crypto::ToText(*decoded) == bytes);
  }
  if (const auto error = client::FromErrorDetails(std::string(bytes))) {
    FUZZ_CHECK(!error->ok());
  }
}

}  // namespace

void FuzzCiphertexts(absl::string_view input) {
  const auto parts = PartsOf(input, 3);
  const absl::string_view plaintext = parts[0];
  const absl::string_view context = parts[1];
  const absl::string_view edits = parts[2];
  const crypto::Key& key = FixedKey();
  ReadForeignBytes(plaintext, context);

  const crypto::Key old_key = crypto::Key::Random();
  const std::string binary = Sure(crypto::Rewrap(
      old_key, key, KeyId(),
      crypto::EncryptPayload(old_key, KeyId(), plaintext, context), context));
  const std::string text = crypto::ToText(binary);
  for (const std::string& whole : {binary, text}) {
    FUZZ_CHECK(Sure(DecryptEitherForm(whole, context)) == plaintext);
    const std::string edited = Edited(whole, edits);
    if (edited != whole && absl::StripTrailingAsciiWhitespace(edited) != text) {
      ReadForeignBytes(edited, context);
    }
  }
  const std::string other = Edited(std::string(context), edits);
  if (other != context) ReadForeignBytes(binary, other);

  const std::string wrapped = crypto::WrapKey(key, KeyId(), old_key, context);
  const std::string edited = Edited(wrapped, edits);
  const auto unwrapped = crypto::UnwrapKey(key, edited, context);
  FUZZ_CHECK(unwrapped.ok() == (edited == wrapped));
  FUZZ_CHECK(!unwrapped.ok() || unwrapped->Reveal() == old_key.Reveal());
  CheckRefusal(DecryptEitherForm(wrapped, context).status());
}

}  // namespace keyshred::fuzz
