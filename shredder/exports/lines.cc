#include "shredder/exports/lines.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "base/files.h"
#include "base/status.h"
#include "crypto/hash.h"

namespace keyshred::shredder {
namespace {

// A multiple of three, so that a file's pieces join into one base64 text.
constexpr size_t kExportContentBytes = size_t{3} << 16;

absl::StatusOr<ExportJson> FieldsOf(const Target& target, const Item& item,
                                    const FieldOpener& open) {
  ExportJson fields = ExportJson::object();
  for (const auto& [name, value] : item.fields) {
    fields[name] = value ? ExportValue(*value) : ExportJson();
    const auto context = target.encrypted.find(name);
    if (!value || !open || context == target.encrypted.end()) {
      continue;
    }
    const auto plain = open(*value, context->second);
    if (ReasonOf(plain.status()) == Reason::kErased) continue;
    KS_RETURN_IF_ERROR(plain.status());
    fields[name] = ExportValue(*plain);
  }
  return fields;
}

}  // namespace

ExportJson ExportValue(absl::string_view bytes) {
  if (IsUtf8(bytes)) return std::string(bytes);
  return {{"base64", absl::Base64Escape(bytes)}};
}

std::string ExportLine(const ExportJson& line) {
  return line.dump(-1, ' ', false, ExportJson::error_handler_t::replace) + "\n";
}

absl::Status ExportItem(const Target& target, const Item& item,
                        const FieldOpener& open, const ByteSink& out) {
  ExportJson line = {{"target", target.name}};
  if (!item.name.empty()) line["name"] = ExportValue(item.name);
  ExportJson piece = line;
  KS_ASSIGN_OR_RETURN(const ExportJson fields, FieldsOf(target, item, open));
  if (!fields.empty()) line["fields"] = fields;
  if (!item.content) return out(ExportLine(line));

  crypto::Sha256Stream hash;
  uint64_t size = 0;
  KS_RETURN_IF_ERROR(
      CopyAll(item.content, kExportContentBytes, [&](absl::string_view bytes) {
        size += bytes.size();
        hash.Add(bytes);
        piece["content"] = absl::Base64Escape(bytes);
        return out(ExportLine(piece));
      }));
  line["size"] = size;
  line["sha256"] = hash.Finish().ToHex();
  return out(ExportLine(line));
}

}  // namespace keyshred::shredder
