// The lines of an export. docs/access-requests.md describes them.

#ifndef KEYSHRED_SHREDDER_EXPORTS_LINES_H_
#define KEYSHRED_SHREDDER_EXPORTS_LINES_H_

#include <functional>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "shredder/stores/store.h"

namespace keyshred::shredder {

using ExportJson = nlohmann::ordered_json;

// Text if it is UTF-8, and otherwise {"base64": ...}.
ExportJson ExportValue(absl::string_view bytes);

// With its line end.
std::string ExportLine(const ExportJson& line);

using FieldOpener = std::function<absl::StatusOr<std::string>(
    absl::string_view ciphertext, absl::string_view context)>;

// Without `open`, encrypted fields stay as they are.
absl::Status ExportItem(const Target& target, const Item& item,
                        const FieldOpener& open, const ByteSink& out);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_EXPORTS_LINES_H_
