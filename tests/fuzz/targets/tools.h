// What the fuzz targets share.

#ifndef KEYSHRED_TESTS_FUZZ_TARGETS_TOOLS_H_
#define KEYSHRED_TESTS_FUZZ_TARGETS_TOOLS_H_

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "crypto/secret.h"

namespace keyshred::fuzz {

[[noreturn]] void Fail(const char* file, int line, absl::string_view what);

#define FUZZ_CHECK(...)   \
  ((__VA_ARGS__) ? void() \
                 : keyshred::fuzz::Fail(__FILE__, __LINE__, #__VA_ARGS__))

// The result of a step that no input may make fail.
inline void Sure(const absl::Status& status,
                 const char* file = __builtin_FILE(),
                 int line = __builtin_LINE()) {
  if (!status.ok()) Fail(file, line, status.ToString());
}
template <typename T>
T Sure(absl::StatusOr<T> result, const char* file = __builtin_FILE(),
       int line = __builtin_LINE()) {
  Sure(result.status(), file, line);
  return *std::move(result);
}

// An input's parts have "\n====\n" between them. Those that it lacks, up to
// `at_least`, are empty.
std::vector<absl::string_view> PartsOf(absl::string_view input,
                                       size_t at_least = 1);

// `bytes` after the first few of `edits`. An edit is five bytes: 'x' for XOR,
// 'i' for insert, 'd' for delete, 'c' for cut off, 'r' for repeat or 's' for
// swap, then a place in three bytes, then a value or a length. Places and
// lengths are whole `unit`s. The result may equal `bytes`.
std::string Edited(std::string bytes, absl::string_view edits, size_t unit = 1);

const crypto::Key& FixedKey();

// A signed note under FixedKey, and the key that opens it.
inline constexpr absl::string_view kSigner = "fuzz";
absl::StatusOr<std::string> Signed(absl::string_view text);
const std::string& SignerKey();

}  // namespace keyshred::fuzz

#endif  // KEYSHRED_TESTS_FUZZ_TARGETS_TOOLS_H_
