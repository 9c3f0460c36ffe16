#include "shredder/restores/manifest.h"

#include <deque>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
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
#include "shredder/stores/net/json.h"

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

// Reads one line, and remembers whether anything in it had the wrong form.
class ManifestFields {
 public:
  explicit ManifestFields(absl::string_view text)
      : line_(ParseJsonOrNull(text)) {}

  const Json& operator[](absl::string_view name) const {
    return At(line_, {name});
  }

  std::string Text(const Json& value) {
    return Expect(value.is_string()) ? value.get<std::string>() : "";
  }
  template <typename Unsigned>
  Unsigned Number(const Json& value) {
    return Expect(value.is_number_unsigned() &&
                  std::in_range<Unsigned>(value.get<uint64_t>()))
               ? value.get<Unsigned>()
               : 0;
  }
  template <typename Id>
  Id Hex(const Json& value) {
    const std::optional<Id> id = Id::FromHex(Text(value));
    Expect(id.has_value());
    return id.value_or(Id());
  }
  absl::Time Time(const Json& value) {
    const absl::StatusOr<absl::Time> time = ParseTime(Text(value));
    return Expect(time.ok()) ? *time : absl::Time();
  }
  // One that is absent is empty.
  const Json& List(const Json& value) {
    Expect(value.is_null() || value.is_array());
    return value;
  }

  bool Expect(bool holds) { return understood_ &= holds; }

  // The text was signed by this vault, so it is not damaged.
  absl::Status status() const {
    return understood_ ? absl::OkStatus()
                       : absl::FailedPreconditionError(
                             "the manifest needs a newer keyshred");
  }

 private:
  const Json line_;
  bool understood_ = true;
};

absl::Status ParseManifestHeader(absl::string_view text, Manifest& manifest) {
  ManifestFields in(text);
  manifest.size = in.Number<uint64_t>(in["lines"]);
  manifest.origin = in.Text(in["origin"]);
  manifest.moment.taken = in.Time(in["taken_at"]);
  if (!in["backup"].is_null()) {
    manifest.moment.backup = in.Hex<KeyId>(in["backup"]);
  }
  return in.status();
}

absl::StatusOr<ManifestLine> ParseManifestLine(absl::string_view text) {
  ManifestFields in(text);
  ManifestLine line{.tenant = in.Hex<Ref>(in["tenant"])};
  stored::Erasure& erasure = line.erasure;
  stored::Erasure::Event event{};
  in.Expect(stored::Erasure::Event_Parse(in.Text(in["event"]), &event));
  erasure.set_event(event);
  erasure.set_tenant(in.Number<uint64_t>(in["tenant_id"]));
  erasure.set_kind(in.Text(in["kind"]));
  erasure.set_subject(in.Hex<Ref>(in["subject"]).ToBytes());
  erasure.set_generation(in.Number<uint32_t>(in["generation"]));
  erasure.set_time(absl::ToUnixMicros(in.Time(in["time"])));
  if (event != stored::Erasure::READMITTED) {
    erasure.set_case_id(in.Hex<CaseId>(in["case"]).ToBytes());
  }
  for (const Json& category : in.List(in["kept"])) {
    line.kept.push_back(in.Text(category));
  }
  for (const Json& category : in.List(in["categories"])) {
    erasure.mutable_scope()->add_categories(in.Text(category));
  }
  for (const Json& target : in.List(in["targets"])) {
    erasure.mutable_scope()->add_targets(in.Text(target));
  }
  in.Expect(in["linked"].is_null() || in["linked"].is_object());
  for (const auto& [identity, refs] : in["linked"].items()) {
    stored::Erasure::Linked& linked = *erasure.add_linked();
    linked.set_identity(identity);
    for (const Json& ref : in.List(refs)) {
      linked.add_refs(in.Hex<Ref>(ref).ToBytes());
    }
  }
  KS_RETURN_IF_ERROR(in.status());
  return line;
}

// Hashes a manifest's lines, and trusts none of them before Finish.
class ManifestReader {
 public:
  explicit ManifestReader(absl::string_view known_origin)
      : known_origin_(known_origin) {}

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
      header_ = std::string(line.substr(0, kMaxManifestFrameBytes));
      keep_ = TextAt(ParseJsonOrNull(header_), {"origin"}) != known_origin_;
    } else if (absl::StartsWith(line, kSignatureStart)) {
      signature_ = std::string(line.substr(0, kMaxManifestFrameBytes));
      return absl::OkStatus();
    } else {
      ++count_;
      if (keep_) Keep(line);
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
    for (; !kept_.empty(); kept_.pop_front()) {
      for (const absl::string_view line :
           absl::StrSplit(kept_.front(), '\n', absl::SkipEmpty())) {
        KS_ASSIGN_OR_RETURN(manifest.lines.emplace_back(),
                            ParseManifestLine(line));
      }
    }
    return manifest;
  }

 private:
  // In large pieces, so that short lines take no more memory than long ones.
  void Keep(absl::string_view line) {
    if (kept_.empty() ||
        kept_.back().size() + line.size() >= kept_.back().capacity()) {
      kept_.emplace_back().reserve(kManifestPieceBytes);
    }
    absl::StrAppend(&kept_.back(), line, "\n");
  }

  absl::Status CheckSignature(const Digest& hash,
                              absl::string_view verifier_key) const {
    const Json last = ParseJsonOrNull(signature_);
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
  std::deque<std::string> kept_;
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
