#include "shredder/restores/manifest.h"

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/lines.h"
#include "base/status.h"
#include "base/time_text.h"
#include "crypto/hash.h"
#include "crypto/note.h"
#include "keystore/ledger.h"
#include "keystore/names.h"
#include "keystore/subject_keys.h"
#include "keystore/subjects.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/records.h"
#include "shredder/identity.h"
#include "shredder/restores/erased_set.h"

namespace keyshred::shredder {
namespace {

using ManifestJson = nlohmann::ordered_json;

constexpr absl::string_view kManifestStart = R"({"keyshred_manifest":1,)";
constexpr absl::string_view kSignatureStart = R"({"signature":)";
constexpr size_t kMaxManifestLineBytes = size_t{64} << 20;
constexpr size_t kMaxManifestBytes = size_t{2} << 30;
constexpr size_t kMaxManifestFrameBytes = 4096;
constexpr size_t kManifestPieceBytes = size_t{256} << 10;

// A readmission is compared with a backup's time, so neither is rounded.
std::string ExactTime(absl::Time time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E6SZ", time, absl::UTCTimeZone());
}

std::string ManifestNoteText(const Digest& hash) {
  return absl::StrCat("manifest v1\n", absl::Base64Escape(hash.bytes()), "\n");
}

absl::StatusOr<std::set<std::string>> KeptCategories(
    keystore::Reader& reader, const stored::Erasure& erasure) {
  std::set<std::string> kept;
  if (erasure.kind() == kTenantIdentity) {
    // Which subjects' keys are left is not listed, so one category stands for
    // all.
    KS_ASSIGN_OR_RETURN(
        const auto whole,
        FindLoggedCase(reader, CaseIdAtEndOf(erasure.case_id())));
    if (!whole || HasWorkLeft(*whole)) kept.emplace(keystore::kDefaultCategory);
    return kept;
  }
  KS_ASSIGN_OR_RETURN(const stored::Subject record,
                      LoadSubject(reader, SubjectOf(erasure)));
  if (record.generation() != erasure.generation()) return kept;
  for (const stored::SubjectKey& key : record.keys()) {
    const absl::string_view category = keystore::CategoryOf(key);
    if (keystore::IsErased(record, category) ||
        keystore::IsRestricted(record.restrictions(), stored::Restriction::HOLD,
                               category)) {
      kept.emplace(category);
    }
  }
  return kept;
}

absl::StatusOr<std::string> FormatManifestLine(keystore::Reader& reader,
                                               const stored::Erasure& erasure) {
  stored::Tenant record;
  KS_ASSIGN_OR_RETURN(
      const Ref tenant,
      LoadTenantRecord(reader, TenantId{erasure.tenant()}, record));
  ManifestJson line = {
      {"event", stored::Erasure::Event_Name(erasure.event())},
      {"tenant", tenant.ToHex()},
      {"tenant_id", erasure.tenant()},
      {"kind", erasure.kind()},
      {"subject", absl::BytesToHexString(erasure.subject())},
      {"generation", erasure.generation()},
      {"time", ExactTime(absl::FromUnixMicros(erasure.time()))}};
  if (erasure.event() == stored::Erasure::READMITTED) return line.dump();
  line["case"] = absl::BytesToHexString(erasure.case_id());
  for (const std::string& category : erasure.scope().categories()) {
    line["categories"].push_back(category);
  }
  for (const std::string& target : erasure.scope().targets()) {
    line["targets"].push_back(target);
  }
  for (const stored::Erasure::Linked& linked : erasure.linked()) {
    for (const std::string& ref : linked.refs()) {
      line["linked"][linked.identity()].push_back(absl::BytesToHexString(ref));
    }
  }
  KS_ASSIGN_OR_RETURN(const auto kept, KeptCategories(reader, erasure));
  if (!kept.empty()) line["kept"] = kept;
  return line.dump();
}

// The two parsers get only text that this vault signed.

absl::Status ParseManifestHeader(const std::string& text, Manifest& manifest) {
  const ManifestJson header = ManifestJson::parse(text, nullptr, false);
  manifest.size = header.value("lines", uint64_t{0});
  manifest.origin = header.value("origin", "");
  manifest.moment.backup = KeyId::FromHex(header.value("backup", ""));
  KS_ASSIGN_OR_RETURN(manifest.moment.taken,
                      ParseTime(header.value("taken_at", "")));
  return absl::OkStatus();
}

absl::StatusOr<ManifestLine> ParseManifestLine(const std::string& text) {
  using Texts = std::vector<std::string>;
  const ManifestJson json = ManifestJson::parse(text, nullptr, false);
  ManifestLine line{
      .tenant = Ref::FromHex(json.value("tenant", "")).value_or(Ref()),
      .kept = json.value("kept", Texts())};
  stored::Erasure& erasure = line.erasure;
  stored::Erasure::Event event{};
  if (!stored::Erasure::Event_Parse(json.value("event", ""), &event)) {
    return absl::FailedPreconditionError("the manifest needs a newer keyshred");
  }
  erasure.set_event(event);
  erasure.set_tenant(json.value("tenant_id", uint64_t{0}));
  erasure.set_kind(json.value("kind", ""));
  erasure.set_subject(absl::HexStringToBytes(json.value("subject", "")));
  erasure.set_generation(json.value("generation", 0U));
  erasure.set_case_id(absl::HexStringToBytes(json.value("case", "")));
  KS_ASSIGN_OR_RETURN(const absl::Time time, ParseTime(json.value("time", "")));
  erasure.set_time(absl::ToUnixMicros(time));
  for (const std::string& category : json.value("categories", Texts())) {
    erasure.mutable_scope()->add_categories(category);
  }
  for (const std::string& target : json.value("targets", Texts())) {
    erasure.mutable_scope()->add_targets(target);
  }
  for (const auto& [identity, refs] :
       json.value("linked", std::map<std::string, Texts>())) {
    stored::Erasure::Linked& linked = *erasure.add_linked();
    linked.set_identity(identity);
    for (const std::string& ref : refs) {
      linked.add_refs(absl::HexStringToBytes(ref));
    }
  }
  return line;
}

// Hashes a manifest's lines, and parses none of them before Finish.
class ManifestReader {
 public:
  explicit ManifestReader(absl::string_view known_origin)
      : known_origin_(absl::StrCat("\"origin\":\"", known_origin, "\"")) {}

  absl::Status Add(absl::string_view line) {
    if (absl::StripAsciiWhitespace(line).empty()) return absl::OkStatus();
    if (!signature_.empty()) {
      return Error(Reason::kTampered, "text follows the manifest's signature");
    }
    if (header_.empty()) {
      if (!absl::StartsWith(line, kManifestStart)) {
        return absl::InvalidArgumentError(
            "not a manifest of version 1, as `keyshred manifest export` "
            "writes it");
      }
      header_ = std::string(line);
      keep_ = !absl::StrContains(line, known_origin_);
    } else if (absl::StartsWith(line, kSignatureStart)) {
      signature_ = std::string(line.substr(0, kMaxManifestFrameBytes));
      return absl::OkStatus();
    } else {
      ++count_;
      if (keep_) lines_.emplace_back(line);
    }
    hash_.Add(line);
    hash_.Add("\n");
    return absl::OkStatus();
  }

  absl::StatusOr<Manifest> Finish(absl::string_view verifier_key) {
    if (header_.empty()) {
      return absl::InvalidArgumentError("the manifest is empty");
    }
    Manifest manifest{.hash = hash_.Finish()};
    KS_RETURN_IF_ERROR(CheckSignature(manifest.hash, verifier_key));
    KS_RETURN_IF_ERROR(ParseManifestHeader(header_, manifest));
    if (manifest.size != count_) {
      return Error(Reason::kTampered, "the manifest lacks some of its lines");
    }
    for (std::string& line : lines_) {
      KS_ASSIGN_OR_RETURN(manifest.lines.emplace_back(),
                          ParseManifestLine(std::exchange(line, {})));
    }
    return manifest;
  }

 private:
  absl::Status CheckSignature(const Digest& hash,
                              absl::string_view verifier_key) const {
    const ManifestJson last = ManifestJson::parse(signature_, nullptr, false);
    if (!last.is_object() || last.size() != 1 || !last.front().is_string()) {
      return Error(Reason::kTampered,
                   "the manifest is cut short: it ends without a signature");
    }
    const absl::StatusOr<std::string> text =
        crypto::OpenNote(last.front().get<std::string>(), verifier_key);
    if (!text.ok()) {
      return Error(Reason::kTampered,
                   "the manifest was not signed by this vault");
    }
    if (*text != ManifestNoteText(hash)) {
      return Error(Reason::kTampered,
                   "the manifest was changed or reformatted after it was "
                   "signed; export a new one");
    }
    return absl::OkStatus();
  }

  const std::string known_origin_;
  bool keep_ = false;
  uint64_t count_ = 0;
  std::string header_;
  std::vector<std::string> lines_;
  std::string signature_;
  crypto::Sha256Stream hash_;
};

}  // namespace

absl::StatusOr<bool> IsTenantKnown(keystore::Reader& reader,
                                   const ManifestLine& line) {
  KS_ASSIGN_OR_RETURN(const auto tenant, FindTenant(reader, line.tenant));
  if (!tenant) return false;
  if (ValueOf(tenant->id) == line.erasure.tenant()) return true;
  // It may be an earlier generation of the name.
  stored::Tenant record;
  const auto ref =
      LoadTenantRecord(reader, TenantId{line.erasure.tenant()}, record);
  return ref.ok() && *ref == line.tenant;
}

absl::Status ExportManifest(keystore::Vault& vault, absl::string_view actor,
                            const BackupMoment& moment, const ByteSink& out) {
  ManifestJson header = {{"keyshred_manifest", 1}};
  uint64_t size = 0;
  KS_RETURN_IF_ERROR(vault.Write([&](keystore::Writer& writer) -> absl::Status {
    KS_ASSIGN_OR_RETURN(size, ErasureLogSize(writer));
    KS_ASSIGN_OR_RETURN(header["origin"], LedgerOrigin(writer));
    nlohmann::json fields = {{"taken_at", Rfc3339(moment.taken)},
                             {"log_lines", size}};
    if (moment.backup) fields["backup"] = moment.backup->ToHex();
    return AppendToLedger(writer, "manifest.exported", actor, std::move(fields))
        .status();
  }));
  header["taken_at"] = ExactTime(moment.taken);
  if (moment.backup) header["backup"] = moment.backup->ToHex();
  header["lines"] = size;

  crypto::Sha256Stream hash;
  std::string piece = header.dump() + "\n";
  uint64_t done = 0;
  do {
    KS_RETURN_IF_ERROR(vault.Read([&](keystore::Reader& reader) {
      return ScanErasureLog(
          reader, done,
          [&](uint64_t number,
              const stored::Erasure& erasure) -> absl::StatusOr<bool> {
            if (number > size) return false;
            KS_ASSIGN_OR_RETURN(const std::string line,
                                FormatManifestLine(reader, erasure));
            absl::StrAppend(&piece, line, "\n");
            done = number;
            return piece.size() < kManifestPieceBytes;
          });
    }));
    if (piece.empty()) {
      return Error(Reason::kTampered, "the erasure log lacks its last lines");
    }
    hash.Add(piece);
    KS_RETURN_IF_ERROR(out(std::exchange(piece, {})));
  } while (done < size);

  ManifestJson last;
  KS_RETURN_IF_ERROR(vault.Read([&](keystore::Reader& reader) -> absl::Status {
    KS_ASSIGN_OR_RETURN(last["signature"],
                        SignText(reader, ManifestNoteText(hash.Finish())));
    return absl::OkStatus();
  }));
  return out(last.dump() + "\n");
}

absl::StatusOr<Manifest> ReadManifest(const ByteSource& in,
                                      absl::string_view verifier_key,
                                      absl::string_view known_origin) {
  ManifestReader reader(known_origin);
  const auto add = [&](absl::string_view line) { return reader.Add(line); };
  LineSplitter lines(kMaxManifestLineBytes);
  size_t total = 0;
  KS_RETURN_IF_ERROR(
      CopyAll(in, kManifestPieceBytes, [&](absl::string_view piece) {
        total += piece.size();
        return total > kMaxManifestBytes
                   ? absl::InvalidArgumentError("a manifest is at most 2 GiB")
                   : lines.Add(piece, add);
      }));
  KS_RETURN_IF_ERROR(lines.Finish(add));
  return reader.Finish(verifier_key);
}

}  // namespace keyshred::shredder
