// The API's messages as JSON, and JSON as text for people.

#ifndef KEYSHRED_CLI_RENDER_H_
#define KEYSHRED_CLI_RENDER_H_

#include <google/protobuf/message.h>

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "absl/strings/string_view.h"

namespace keyshred::cli {

using Json = nlohmann::ordered_json;

// Fields keep their names and order. Numbers are numbers, bytes are hex, a
// Timestamp is RFC 3339, a Duration is like "1h30m", and an enum value loses
// its type's prefix. Only unset messages, unset optional fields and
// `next_page_token` are left out.
Json ToJson(const google::protobuf::Message& message);

// One line.
std::string JsonLine(const Json& value);

// Indented "name: value" lines, without empty strings and empty lists.
std::string ReadableText(const Json& value);

// Escapes what a terminal would act on. Newlines stay if `keep_newlines`.
std::string Printable(absl::string_view text, bool keep_newlines = false);

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_RENDER_H_
