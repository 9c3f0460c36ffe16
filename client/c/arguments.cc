#include "client/c/arguments.h"

#include <limits>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "client/key_names.h"

namespace keyshred::c {
namespace {

// Errors repeat no text of the caller's, since it could be a misplaced token.
absl::Status SetOption(absl::string_view name, const char* value,
                       OptionsFor handle, ClientOptions& options) {
  Endpoint& endpoint = options.endpoint;
  for (const auto& [known, field] : {std::pair{"dir", &endpoint.dir},
                                     {"address", &endpoint.address},
                                     {"token", &endpoint.token},
                                     {"ca_file", &endpoint.ca_file},
                                     {"cert_file", &endpoint.cert_file},
                                     {"key_file", &endpoint.key_file}}) {
    if (name != known) continue;
    *field = value;
    return absl::OkStatus();
  }
  const auto expect = [](bool valid, absl::string_view rule) {
    return valid ? absl::OkStatus() : absl::InvalidArgumentError(rule);
  };
  if (name == "timeout") {
    return expect(absl::ParseDuration(value, &options.timeout) &&
                      options.timeout > absl::ZeroDuration(),
                  "timeout is a positive duration, such as 500ms or 10s");
  }
  const bool for_client = handle == OptionsFor::kClient;
  if (for_client && name == "retry") {
    return expect(absl::SimpleAtob(value, &options.retry),
                  "retry is true or false");
  }
  if (for_client && name == "max_cached_keys") {
    return expect(absl::SimpleAtoi(value, &options.max_cached_keys),
                  "max_cached_keys is a whole number");
  }
  return absl::InvalidArgumentError(
      absl::StrCat("its name is none of dir, address, token, ca_file, "
                   "cert_file, key_file, timeout",
                   for_client ? ", retry, max_cached_keys" : ""));
}

}  // namespace

absl::Status NotNull(const void* pointer, absl::string_view name) {
  if (pointer != nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(name, " is NULL"));
}

absl::StatusOr<std::string_view> BytesAt(const void* data, size_t size,
                                         absl::string_view name) {
  if (size == 0) return std::string_view("");
  KS_RETURN_IF_ERROR(NotNull(data, name));
  if (size > size_t{std::numeric_limits<ptrdiff_t>::max()}) {
    return absl::InvalidArgumentError(
        absl::StrCat("the size of ", name, " is negative"));
  }
  return std::string_view(static_cast<const char*>(data), size);
}

absl::Status CheckFlags(uint32_t flags, uint32_t allowed) {
  if ((flags & ~allowed) == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "flags has a bit that this function does not take");
}

absl::StatusOr<KeyName> NameOf(const keyshred_subject* subject,
                               const char* category) {
  KS_RETURN_IF_ERROR(NotNull(subject, "subject"));
  KeyName name;
  KS_ASSIGN_OR_RETURN(name.subject,
                      BytesAt(subject->id, subject->id_size, "subject.id"));
  if (subject->tenant != nullptr || subject->tenant_size != 0) {
    KS_ASSIGN_OR_RETURN(
        name.tenant,
        BytesAt(subject->tenant, subject->tenant_size, "subject.tenant"));
  }
  if (subject->kind != nullptr || subject->kind_size != 0) {
    KS_ASSIGN_OR_RETURN(
        name.kind, BytesAt(subject->kind, subject->kind_size, "subject.kind"));
  }
  if (category != nullptr) name.category = category;
  return name;
}

absl::StatusOr<KeyName> CheckedNameOf(const keyshred_subject* subject) {
  KS_ASSIGN_OR_RETURN(const KeyName name, NameOf(subject));
  KS_RETURN_IF_ERROR(client::CheckName(name));
  return name;
}

absl::StatusOr<ClientOptions> ParseOptions(const char* const* options,
                                           OptionsFor handle) {
  ClientOptions parsed;
  if (handle == OptionsFor::kErasures) parsed.timeout = absl::Seconds(30);
  // An address goes before a directory, but not the environment's address
  // before the caller's directory.
  std::string usual_address = std::exchange(parsed.endpoint.address, "");
  for (size_t i = 0; options != nullptr && options[i] != nullptr; i += 2) {
    const absl::string_view name = options[i];
    absl::Status status = NotNull(options[i + 1], "its value");
    if (status.ok()) status = SetOption(name, options[i + 1], handle, parsed);
    if (!status.ok()) {
      return Annotate(status, absl::StrCat("option ", i / 2 + 1));
    }
    if (name == "dir" || name == "address") usual_address.clear();
  }
  if (!usual_address.empty()) parsed.endpoint.address = usual_address;
  return parsed;
}

}  // namespace keyshred::c
