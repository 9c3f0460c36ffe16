// Checks what a C caller passed, and turns it into the C++ library's types.

#ifndef KEYSHRED_CLIENT_C_ARGUMENTS_H_
#define KEYSHRED_CLIENT_C_ARGUMENTS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "keyshred/client.h"
#include "keyshred/keyshred.h"

namespace keyshred::c {

// `name` is the parameter's name in keyshred.h.
absl::Status NotNull(const void* pointer, absl::string_view name);

absl::StatusOr<std::string_view> BytesAt(const void* data, size_t size,
                                         absl::string_view name);

absl::Status CheckFlags(uint32_t flags, uint32_t allowed);

// The result borrows the caller's bytes.
absl::StatusOr<KeyName> NameOf(const keyshred_subject* subject,
                               const char* category = nullptr);
// For calls that would take an empty tenant or kind for the default one.
absl::StatusOr<KeyName> CheckedNameOf(const keyshred_subject* subject);

enum class OptionsFor { kClient, kErasures };

absl::StatusOr<ClientOptions> ParseOptions(const char* const* options,
                                           OptionsFor handle);

}  // namespace keyshred::c

#endif  // KEYSHRED_CLIENT_C_ARGUMENTS_H_
