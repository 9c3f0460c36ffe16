// The fuzz targets. Each takes any bytes, and aborts if a parser breaks a
// promise. Its file says how it reads them.

#ifndef KEYSHRED_TESTS_FUZZ_TARGETS_TARGETS_H_
#define KEYSHRED_TESTS_FUZZ_TARGETS_TARGETS_H_

#include <array>

#include "absl/strings/string_view.h"

namespace keyshred::fuzz {

void FuzzBackups(absl::string_view input);
void FuzzCatalog(absl::string_view input);
void FuzzCiphertexts(absl::string_view input);
void FuzzJournal(absl::string_view input);
void FuzzManifests(absl::string_view input);
void FuzzNotes(absl::string_view input);
void FuzzPatterns(absl::string_view input);
void FuzzReceipts(absl::string_view input);
void FuzzRecords(absl::string_view input);
void FuzzStreams(absl::string_view input);

struct Target {
  const char* name;  // Also its folder in tests/fuzz/corpus.
  void (*run)(absl::string_view input);
};

inline constexpr std::array<Target, 10> kTargets = {{
    {"backups", FuzzBackups},
    {"catalog", FuzzCatalog},
    {"ciphertexts", FuzzCiphertexts},
    {"journal", FuzzJournal},
    {"manifests", FuzzManifests},
    {"notes", FuzzNotes},
    {"patterns", FuzzPatterns},
    {"receipts", FuzzReceipts},
    {"records", FuzzRecords},
    {"streams", FuzzStreams},
}};

}  // namespace keyshred::fuzz

#endif  // KEYSHRED_TESTS_FUZZ_TARGETS_TARGETS_H_
