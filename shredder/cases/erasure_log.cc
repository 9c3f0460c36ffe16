#include "shredder/cases/erasure_log.h"

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "base/status.h"
#include "shredder/cases/records.h"
#include "shredder/tables.h"

namespace keyshred::shredder {
namespace {

std::string ErasureLogKey(uint64_t number) {
  return absl::StrCat(table::kErasureLog, BigEndian(number));
}

std::string ErasureLogSizeKey() {
  return absl::StrCat(table::kSingletons, "erasures");
}

}  // namespace

absl::Status LogErasure(keystore::Writer& writer, const stored::Erasure& line) {
  KS_ASSIGN_OR_RETURN(const uint64_t size, ErasureLogSize(writer));
  writer.Put(ErasureLogKey(size + 1), line);
  SaveTally(writer, ErasureLogSizeKey(), size + 1);
  const keystore::SubjectId subject = SubjectOf(line);
  KS_ASSIGN_OR_RETURN(stored::Dossier dossier, LoadDossier(writer, subject));
  dossier.add_erasures(size + 1);
  SaveDossier(writer, subject, dossier);
  return absl::OkStatus();
}

absl::Status LogReadmission(keystore::Writer& writer,
                            const keystore::SubjectId& subject,
                            const std::string& kind, uint32_t generation) {
  stored::Erasure line;
  line.set_event(stored::Erasure::READMITTED);
  line.set_tenant(ValueOf(subject.tenant));
  line.set_kind(kind);
  line.set_subject(subject.ref.ToBytes());
  line.set_generation(generation);
  line.set_time(absl::ToUnixMicros(writer.now()));
  return LogErasure(writer, line);
}

absl::StatusOr<uint64_t> ErasureLogSize(keystore::Reader& reader) {
  return LoadTally(reader, ErasureLogSizeKey());
}

absl::Status ScanErasureLog(
    keystore::Reader& reader, uint64_t after,
    absl::FunctionRef<absl::StatusOr<bool>(uint64_t, const stored::Erasure&)>
        visit) {
  stored::Erasure line;
  return reader.Scan(table::kErasureLog, ErasureLogKey(after),
                     [&](absl::string_view key,
                         absl::string_view value) -> absl::StatusOr<bool> {
                       KS_RETURN_IF_ERROR(keystore::ParseRecord(value, line));
                       return visit(FromBigEndian(key.substr(1)), line);
                     });
}

absl::StatusOr<std::vector<stored::Erasure>> ErasuresOf(
    keystore::Reader& reader, const keystore::SubjectId& subject) {
  KS_ASSIGN_OR_RETURN(const auto dossier, LoadDossier(reader, subject));
  std::vector<stored::Erasure> lines;
  for (const uint64_t number : dossier.erasures()) {
    KS_ASSIGN_OR_RETURN(const bool found, reader.Get(ErasureLogKey(number),
                                                     lines.emplace_back()));
    if (!found) {
      return Error(Reason::kTampered, "a line of the erasure log is missing");
    }
  }
  return lines;
}

}  // namespace keyshred::shredder
