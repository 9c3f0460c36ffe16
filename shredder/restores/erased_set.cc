#include "shredder/restores/erased_set.h"

#include <algorithm>

#include "base/status.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/open_cases.h"
#include "shredder/cases/records.h"

namespace keyshred::shredder {
namespace {

// How much later than `taken` a backup may have begun, if its time was written
// as a date, or to the second.
absl::Duration ImprecisionOf(absl::Time taken) {
  for (const absl::Duration unit : {absl::Hours(24), absl::Seconds(1)}) {
    if ((taken - absl::UnixEpoch()) % unit == absl::ZeroDuration()) return unit;
  }
  return absl::ZeroDuration();
}

void AddNames(const google::protobuf::RepeatedPtrField<std::string>& from,
              google::protobuf::RepeatedPtrField<std::string>& into) {
  for (const std::string& name : from) {
    if (std::find(into.begin(), into.end(), name) == into.end()) {
      *into.Add() = name;
    }
  }
}

bool OutlivesTenant(const stored::Subject& subject) {
  return HasRestriction(subject, stored::Restriction::HOLD) ||
         (subject.erased() && !subject.keys().empty());
}

class ErasedSetLoader {
 public:
  ErasedSetLoader(keystore::Reader& reader, std::optional<absl::Time> taken)
      : reader_(reader), taken_(taken) {}

  void Take(uint64_t number, const stored::Erasure& line) {
    set_.log_lines = std::max(set_.log_lines, number);
    if (line.event() == stored::Erasure::READMITTED) {
      readmissions_.emplace(std::pair(SubjectOf(line), line.generation()),
                            absl::FromUnixMicros(line.time()));
    } else {
      erasures_.emplace_back(number, line);
    }
  }

  absl::StatusOr<ErasedSet> Finish() {
    // Of a name's generations, the first that was not lifted is the copy's.
    std::stable_partition(
        erasures_.begin(), erasures_.end(),
        [](const auto& one) { return one.second.kind() == kTenantIdentity; });
    for (const auto& [number, line] : erasures_) {
      if (lifted_tenants_.contains(line.tenant())) continue;
      KS_RETURN_IF_ERROR(Decide(number, line));
    }
    set_.readmitted = lifted_.size();
    return std::move(set_);
  }

 private:
  static CaseId CaseOfLine(const stored::Erasure& line) {
    return CaseId::FromBytes(line.case_id()).value_or(CaseId());
  }

  // Whether the case had ended when the copy was made. What the copy has in
  // its scope then came later.
  absl::StatusOr<bool> EndedBeforeCopy(const stored::Erasure& line) {
    if (!taken_) return true;
    KS_ASSIGN_OR_RETURN(const auto record,
                        FindLoggedCase(reader_, CaseOfLine(line)));
    const int64_t ended = record ? record->verified() : line.time();
    return ended != 0 && absl::FromUnixMicros(ended) <= *taken_;
  }

  absl::Status Decide(uint64_t number, const stored::Erasure& line) {
    std::optional<absl::Time> close;
    const auto readmission =
        readmissions_.find({SubjectOf(line), line.generation() + 1});
    if (readmission != readmissions_.end()) {
      bool lifted = !taken_ || readmission->second <= *taken_;
      if (!lifted && readmission->second < *taken_ + ImprecisionOf(*taken_)) {
        KS_ASSIGN_OR_RETURN(lifted, EndedBeforeCopy(line));
        close = readmission->second;
      }
      if (lifted) {
        lifted_.insert(CaseOfLine(line));
        if (line.kind() == kTenantIdentity)
          lifted_tenants_.insert(line.tenant());
        return absl::OkStatus();
      }
    }
    v1::ErasureScope scope = line.scope();
    if (!scope.targets().empty()) {
      // Targets get no tombstone, so the subject may fill them again.
      KS_ASSIGN_OR_RETURN(const bool ended, EndedBeforeCopy(line));
      if (ended) scope.clear_targets();
      if (IsWholeScope(scope)) return absl::OkStatus();
    }
    KS_ASSIGN_OR_RETURN(ErasedSubject* const subject, Add(line, scope));
    subject->last_line = std::max(subject->last_line, number);
    if (close) subject->close_readmission = close;
    return absl::OkStatus();
  }

  absl::StatusOr<ErasedSubject*> Add(const stored::Erasure& line,
                                     const v1::ErasureScope& scope) {
    const keystore::SubjectId id = SubjectOf(line);
    if (!set_.tenants.contains(id.tenant)) {
      KS_ASSIGN_OR_RETURN(auto tenant, LoadTenant(reader_, id.tenant));
      KS_ASSIGN_OR_RETURN(const std::string name, TenantName(tenant));
      set_.tenant_names.emplace(name, id.tenant);
      set_.tenants.emplace(id.tenant, ErasedTenant{std::move(tenant)});
    }
    const auto [place, is_new] = set_.places.emplace(id, set_.subjects.size());
    if (is_new) {
      set_.subjects.push_back({.id = id, .scope = scope});
      ErasedTenant& tenant = set_.tenants.at(id.tenant);
      if (line.kind() == kTenantIdentity) {
        tenant.whole = place->second;
        KS_ASSIGN_OR_RETURN(tenant.kept, RefsOfSubjects(reader_, tenant.tenant,
                                                        OutlivesTenant));
      } else {
        tenant.identities.insert(line.kind());
        tenant.owners[id.ref].push_back(place->second);
      }
    }
    ErasedSubject& subject = set_.subjects[place->second];
    if (IsWholeScope(scope) || IsWholeScope(subject.scope)) {
      subject.scope.Clear();
    } else {
      AddNames(scope.categories(), *subject.scope.mutable_categories());
      AddNames(scope.targets(), *subject.scope.mutable_targets());
    }
    subject.generation = std::max(subject.generation, line.generation());
    subject.started =
        std::max(subject.started, absl::FromUnixMicros(line.time()));
    subject.cases.insert(CaseOfLine(line));
    set_.Link(line);
    return &subject;
  }

  keystore::Reader& reader_;
  const std::optional<absl::Time> taken_;
  std::vector<std::pair<uint64_t, stored::Erasure>> erasures_;
  // When each generation began.
  std::map<std::pair<keystore::SubjectId, uint32_t>, absl::Time> readmissions_;
  std::set<CaseId> lifted_;
  std::set<uint64_t> lifted_tenants_;
  ErasedSet set_;
};

}  // namespace

absl::StatusOr<ErasedSet> ErasedSet::Load(
    keystore::Reader& reader, std::optional<absl::Time> taken,
    absl::Span<const stored::Erasure> more) {
  ErasedSetLoader loader(reader, taken);
  KS_RETURN_IF_ERROR(ScanErasureLog(
      reader, 0, [&](uint64_t number, const stored::Erasure& line) {
        loader.Take(number, line);
        return true;
      }));
  for (const stored::Erasure& line : more) loader.Take(0, line);
  return loader.Finish();
}

void ErasedSet::Link(const stored::Erasure& found) {
  const auto place = places.find(SubjectOf(found));
  if (place == places.end()) return;
  ErasedTenant& tenant = tenants.at(place->first.tenant);
  for (const stored::Erasure::Linked& linked : found.linked()) {
    tenant.identities.insert(linked.identity());
    for (const std::string& ref : linked.refs()) {
      auto& holders = tenant.owners[Ref::FromBytes(ref).value_or(Ref())];
      if (std::count(holders.begin(), holders.end(), place->second) == 0) {
        holders.push_back(place->second);
      }
    }
  }
}

absl::StatusOr<std::optional<stored::Case>> FindLoggedCase(
    keystore::Reader& reader, const CaseId& id) {
  absl::StatusOr<stored::Case> record = LoadCase(reader, id);
  if (absl::IsNotFound(record.status())) return std::nullopt;
  KS_RETURN_IF_ERROR(record.status());
  return *std::move(record);
}

}  // namespace keyshred::shredder
