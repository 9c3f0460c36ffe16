// Parts: a manifest without its signature, which the target adds; edits.

#include "shredder/restores/manifest.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "crypto/hash.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/fuzz/targets/tools.h"

namespace keyshred::fuzz {
namespace {

absl::StatusOr<shredder::Manifest> ManifestIn(absl::string_view text) {
  return shredder::ReadManifest(SourceFromBytes(text), SignerKey(), "known");
}

// A ref that is cut or made up would let an erased subject come back.
void CheckRefs(const stored::Erasure& erasure) {
  FUZZ_CHECK(erasure.subject().size() == Ref::kSize);
  FUZZ_CHECK(erasure.case_id().size() == CaseId::kSize ||
             erasure.event() == stored::Erasure::READMITTED);
  for (const stored::Erasure::Linked& linked : erasure.linked()) {
    for (const std::string& ref : linked.refs()) {
      FUZZ_CHECK(ref.size() == Ref::kSize);
    }
  }
}

}  // namespace

void FuzzManifests(absl::string_view input) {
  const auto parts = PartsOf(input, 2);
  std::string text;
  uint64_t lines = 0;
  for (const absl::string_view line : absl::StrSplit(
           parts[0], absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    absl::StrAppend(&text, line, "\n");
    ++lines;
  }
  const Digest hash = crypto::Sha256({text});
  const std::string note = Sure(Signed(
      absl::StrCat("manifest v1\n", absl::Base64Escape(hash.bytes()), "\n")));
  absl::StrAppend(&text, R"({"signature":")",
                  absl::StrReplaceAll(note, {{"\n", "\\n"}}), "\"}\n");

  const auto manifest = ManifestIn(Edited(text, parts[1]));
  if (!manifest.ok()) return;
  FUZZ_CHECK(manifest->hash == hash && manifest->size == lines - 1);
  FUZZ_CHECK(manifest->lines.size() ==
             (manifest->origin == "known" ? 0 : manifest->size));
  for (const shredder::ManifestLine& line : manifest->lines) {
    CheckRefs(line.erasure);
  }
}

}  // namespace keyshred::fuzz
