#include "shredder/restores/reapply.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/status.h"
#include "keystore/ledger.h"
#include "keystore/subject_keys.h"
#include "keystore/subjects.h"
#include "keystore/whole_tenant.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/records.h"
#include "shredder/identity.h"
#include "shredder/restores/manifest.h"

namespace keyshred::shredder {
namespace {

absl::StatusOr<bool> IsLineLogged(keystore::Reader& reader,
                                  const stored::Erasure& line) {
  KS_ASSIGN_OR_RETURN(const auto logged, ErasuresOf(reader, SubjectOf(line)));
  const auto links = [](const stored::Erasure& erasure) {
    int count = 0;
    for (const auto& linked : erasure.linked()) count += linked.refs_size();
    return count;
  };
  return std::any_of(logged.begin(), logged.end(), [&](const auto& other) {
    return other.event() == line.event() && other.case_id() == line.case_id() &&
           other.generation() == line.generation() &&
           links(other) == links(line);
  });
}

absl::Status RepeatReadmission(keystore::Writer& writer,
                               const stored::Erasure& line) {
  const keystore::SubjectId subject = SubjectOf(line);
  KS_ASSIGN_OR_RETURN(const auto record, LoadSubject(writer, subject));
  if (record.generation() >= line.generation()) return absl::OkStatus();
  // A case that is still open in the restored vault refuses this. The subject
  // then stays erased, which is the safe side.
  const absl::Status status = keystore::Readmit(writer, subject).status();
  return absl::IsFailedPrecondition(status) ? absl::OkStatus() : status;
}

absl::Status DestroyAgain(keystore::Writer& writer,
                          const keystore::SubjectId& subject,
                          uint32_t generation,
                          const keystore::KeySelection& selection,
                          nlohmann::json& key_ids, Reapplied& counts) {
  KS_ASSIGN_OR_RETURN(const auto destroyed,
                      DestroyKeys(writer, subject, generation, selection));
  for (const stored::SubjectKey& key : destroyed) {
    key_ids.push_back(keystore::IdOf(key).ToHex());
  }
  KS_ASSIGN_OR_RETURN(const auto record, LoadSubject(writer, subject));
  for (const stored::SubjectKey& key : record.keys()) {
    if (keystore::IsErased(record, keystore::CategoryOf(key))) {
      ++counts.keys_kept;
    }
  }
  return absl::OkStatus();
}

// If its case was `unfinished`, the keys only get the tenant's tombstone: the
// holds on them may have been lost in the gap.
absl::Status RepeatTenantErasure(keystore::Writer& writer, TenantId id,
                                 bool unfinished, nlohmann::json& key_ids,
                                 Reapplied& counts) {
  KS_ASSIGN_OR_RETURN(auto tenant, LoadTenant(writer, id));
  if (!tenant.record.erased()) MarkTenantErased(writer, tenant);
  std::vector<std::pair<keystore::SubjectId, uint32_t>> subjects;
  std::optional<Ref> cursor;
  KS_RETURN_IF_ERROR(ScanSubjects(
      writer, id, cursor,
      [&](const keystore::SubjectId& subject, const stored::Subject& record) {
        if (unfinished) {
          counts.keys_kept += record.keys_size();
        } else if (!record.keys().empty()) {
          subjects.emplace_back(subject, record.generation());
        }
        return true;
      }));
  for (const auto& [subject, generation] : subjects) {
    KS_RETURN_IF_ERROR(
        DestroyAgain(writer, subject, generation, {}, key_ids, counts));
  }
  return absl::OkStatus();
}

absl::Status RepeatErasure(keystore::Writer& writer, const ManifestLine& line,
                           nlohmann::json& key_ids, Reapplied& counts) {
  const v1::ErasureScope& scope = line.erasure.scope();
  if (scope.categories().empty() && !scope.targets().empty()) {
    return absl::OkStatus();
  }
  const keystore::SubjectId subject = SubjectOf(line.erasure);
  if (line.erasure.kind() == kTenantIdentity) {
    return RepeatTenantErasure(writer, subject.tenant, !line.kept.empty(),
                               key_ids, counts);
  }
  return DestroyAgain(
      writer, subject, line.erasure.generation(),
      {{scope.categories().begin(), scope.categories().end()}, line.kept},
      key_ids, counts);
}

}  // namespace

absl::StatusOr<Reapplied> ReapplyManifest(keystore::Writer& writer,
                                          absl::string_view actor,
                                          const ByteSource& in) {
  KS_ASSIGN_OR_RETURN(const std::string key, LedgerVerifierKey(writer));
  KS_ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(in, key, ""));
  Reapplied counts;
  nlohmann::json key_ids = nlohmann::json::array();
  for (const ManifestLine& line : manifest.lines) {
    const stored::Erasure::Event event = line.erasure.event();
    KS_ASSIGN_OR_RETURN(const bool known, IsTenantKnown(writer, line));
    if (!known) {
      if (event == stored::Erasure::ERASED) ++counts.unknown_tenant;
      continue;
    }
    KS_ASSIGN_OR_RETURN(const bool logged, IsLineLogged(writer, line.erasure));
    if (event == stored::Erasure::ERASED) {
      // Also if it is logged: the lost history may have gone further.
      KS_RETURN_IF_ERROR(RepeatErasure(writer, line, key_ids, counts));
      if (!logged) ++counts.erasures;
    } else if (event == stored::Erasure::READMITTED) {
      KS_RETURN_IF_ERROR(RepeatReadmission(writer, line.erasure));
    }
    if (!logged) KS_RETURN_IF_ERROR(LogErasure(writer, line.erasure));
  }
  counts.keys_destroyed = key_ids.size();
  KS_RETURN_IF_ERROR(AppendToLedger(writer, "manifest.reapplied", actor,
                                    {{"manifest", manifest.hash.ToHex()},
                                     {"erasures", counts.erasures},
                                     {"keys", key_ids},
                                     {"keys_kept", counts.keys_kept},
                                     {"unknown_tenant", counts.unknown_tenant}})
                         .status());
  return counts;
}

}  // namespace keyshred::shredder
