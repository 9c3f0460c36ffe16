// Encrypts for the subject that the argument names, erases them, and succeeds
// only if the ciphertext was readable before and is not after.

#include <keyshred/client.h>
#include <keyshred/erasure.h>

#include <cstdlib>
#include <iostream>

#if __has_include("base/status.h")
#error "keyshred's internal headers are on another project's include path"
#endif

namespace {

template <typename T>
T OrExit(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  std::cerr << result.status() << "\n";
  std::exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto client = OrExit(keyshred::Client::Create());
  const auto sealed = OrExit(client.Encrypt({.subject = argv[1]}, "a secret"));
  if (OrExit(client.Decrypt(sealed)) != "a secret") return 1;

  const auto erasures = OrExit(keyshred::Erasures::Create());
  const auto accepted = OrExit(erasures.Erase({.subject = {argv[1]}}));
  const auto ended = OrExit(erasures.Await(accepted.id, absl::Minutes(2)));

  const absl::Status after = client.Decrypt(sealed).status();
  std::cout << after << "\n";
  const bool erased = ended.state == keyshred::ErasureCase::State::kVerified &&
                      keyshred::ReasonOf(after) == keyshred::Reason::kErased;
  return erased ? 0 : 1;
}
