#include "shredder/tenants/sanitizer.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "keystore/subject_keys.h"
#include "keystore/whole_tenant.h"
#include "shredder/cases/accept.h"
#include "shredder/cases/attempt.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/obstacles.h"
#include "shredder/cases/open_cases.h"
#include "shredder/cases/prefetch.h"
#include "shredder/cases/progress.h"
#include "shredder/cases/records.h"
#include "shredder/cases/request.h"
#include "shredder/cases/steering.h"
#include "shredder/stores/nameless.h"
#include "shredder/tenants/edit.h"

namespace keyshred::shredder::tenants {
namespace {

// Other tenants' writes wait for one commit, and their cases for one batch.
constexpr size_t kPartsPerCommit = 500;
constexpr size_t kSubjectsPerKeyRead = 20'000;
constexpr int kMostRounds = 20;

// Whether one of the tenant case's parts has frozen the subject.
absl::StatusOr<bool> IsInAPart(keystore::Reader& reader,
                               const stored::Case& erasure,
                               const stored::Subject& subject) {
  for (const stored::Restriction& restriction : subject.restrictions()) {
    stored::Tally none;
    KS_ASSIGN_OR_RETURN(
        const bool found,
        reader.Get(PartKey(erasure.id(), restriction.id()), none));
    if (found) return true;
  }
  return false;
}

absl::Status DestroyKeysOf(const std::vector<keystore::SubjectId>& subjects,
                           Edit& edit) {
  keystore::Writer& writer = edit.writer;
  KS_ASSIGN_OR_RETURN(const bool paused, AreErasuresPaused(writer));
  if (paused || edit.record.paused()) return absl::AbortedError("it is paused");
  KS_ASSIGN_OR_RETURN(stored::Case erasure, CaseOf(writer, edit.account));
  nlohmann::json ids = nlohmann::json::array();
  for (const keystore::SubjectId& id : subjects) {
    KS_ASSIGN_OR_RETURN(const auto subject, keystore::LoadSubject(writer, id));
    KS_ASSIGN_OR_RETURN(
        const auto keys,
        keystore::DestroyKeys(writer, id, subject.generation(), {}));
    for (const stored::SubjectKey& key : keys) {
      v1::DestroyedKey listed = ListedKey(key);
      SetTime(writer.now(), listed.mutable_destroyed());
      CountKey(listed, edit, erasure);
      ids.push_back(listed.id());
    }
  }
  NoteDestruction(edit.coordinator.vault(), writer, erasure);
  KS_RETURN_IF_ERROR(SaveCase(writer, erasure));
  return edit.Record("keys_revoked", {{"keys", std::move(ids)}});
}

}  // namespace

absl::Status Sanitizer::Change(EditBody body) {
  return EditAccount(coordinator_, kCoordinatorActor, job_->account.tenant.ref,
                     [&](Edit& edit) {
                       edit.Succeed();
                       return body(edit);
                     });
}

absl::StatusOr<bool> Sanitizer::Step(const Job& job) {
  job_ = &job;
  keystore::Vault& vault = coordinator_.vault();
  bool paused = false;
  KS_RETURN_IF_ERROR(vault.Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(paused, AreErasuresPaused(reader));
    KS_ASSIGN_OR_RETURN(erasure_, CaseOf(reader, job.account));
    KS_ASSIGN_OR_RETURN(
        catalog_, coordinator_.CatalogAt(reader, erasure_.catalog_version()));
    return absl::OkStatus();
  }));
  if (paused) return false;
  // A resume, an attestation or the release of a hold gives it a due time.
  if (erasure_.due() != 0) {
    KS_RETURN_IF_ERROR(Change([&](Edit& edit) {
      KS_ASSIGN_OR_RETURN(erasure_, CaseOf(edit.writer, edit.account));
      erasure_.clear_due();
      return SaveCase(edit.writer, erasure_);
    }));
    KS_ASSIGN_OR_RETURN(const Census census, TakeCensus(/*all=*/true));
    KS_RETURN_IF_ERROR(ResumeParts(census.stuck, /*by_operator=*/true));
    quiet_ = false;
    rounds_ = 0;
    next_look_ = absl::InfinitePast();
    last_report_.clear();
    return true;
  }
  if (vault.clock().Now() < next_look_) return false;
  if (phase_ == Phase::kFeed) return Feed();
  if (phase_ == Phase::kWait) return Wait();
  KS_RETURN_IF_ERROR(phase_ == Phase::kSurvey ? Survey() : DestroySomeKeys());
  return true;
}

absl::Status Sanitizer::Survey() {
  auto found = FindLeftovers(*job_, *catalog_, deep_);
  if (!found.ok()) {
    if (absl::IsCancelled(found.status())) return found.status();
    KS_ASSIGN_OR_RETURN(Census census, TakeCensus(/*all=*/true));
    const bool retry = IsRetryable(found.status());
    census.state = retry ? v1::Case::WAITING_RETRY : v1::Case::FAILED;
    census.obstacle = ObstacleOfFailure(found.status());
    next_look_ = coordinator_.vault().clock().Now() + absl::Minutes(1);
    return Report(census, /*complete=*/false);
  }
  leftovers_ = *std::move(found);
  quiet_ = deep_ && leftovers_.wanted.empty();
  ++rounds_;
  phase_ = Phase::kFeed;
  return absl::OkStatus();
}

absl::StatusOr<Census> Sanitizer::TakeCensus(bool all) {
  Census census{.sums = job_->account.record.totals()};
  KS_RETURN_IF_ERROR(coordinator_.vault().Read([&](keystore::Reader& reader) {
    const auto add = [&](const CaseId& id) -> absl::StatusOr<bool> {
      KS_ASSIGN_OR_RETURN(const stored::Case part, LoadCase(reader, id));
      census.Add(*catalog_, erasure_, part);
      return true;
    };
    if (all) {
      return reader.Scan(PartKey(erasure_.id(), ""), "",
                         [&](absl::string_view key, absl::string_view) {
                           return add(CaseIdAtEndOf(key));
                         });
    }
    PrefetchCases(reader, [&] { return batch_; });
    for (const CaseId& id : batch_) KS_RETURN_IF_ERROR(add(id).status());
    return absl::OkStatus();
  }));
  return census;
}

absl::StatusOr<bool> Sanitizer::Tidy(const Census& census) {
  v1::AttestTaskRequest word;
  word.set_reference("case " + IdOf(erasure_).ToHex());
  for (size_t i = 0; i < census.attestable.size(); i += kPartsPerCommit) {
    KS_RETURN_IF_ERROR(coordinator_.Change([&](keystore::Writer& writer) {
      for (const auto& [id, target] :
           absl::MakeSpan(census.attestable).subspan(i, kPartsPerCommit)) {
        KS_ASSIGN_OR_RETURN(stored::Case part, LoadCase(writer, id));
        word.set_target(target);
        KS_RETURN_IF_ERROR(AttestTaskIn(writer, kCoordinatorActor, word,
                                        /*partial=*/false, part));
      }
      return absl::OkStatus();
    }));
  }
  for (size_t i = 0; i < census.closed.size(); i += kPartsPerCommit) {
    const auto some = absl::MakeSpan(census.closed).subspan(i, kPartsPerCommit);
    KS_RETURN_IF_ERROR(Change([&](Edit& edit) {
      return FoldClosedParts(edit, *catalog_, {some.begin(), some.end()});
    }));
    std::erase_if(batch_, [&](const CaseId& id) {
      return std::find(some.begin(), some.end(), id) != some.end();
    });
    quiet_ = false;
    unblocked_ = true;
  }
  return !census.attestable.empty() || !census.closed.empty();
}

absl::StatusOr<bool> Sanitizer::Feed() {
  KS_ASSIGN_OR_RETURN(const Census census, TakeCensus(/*all=*/false));
  if (census.running) return false;
  KS_ASSIGN_OR_RETURN(const bool tidied, Tidy(census));
  if (tidied) return true;
  // More cases would only fail in the same way.
  if (census.blind && census.state != v1::Case::BLOCKED) {
    KS_RETURN_IF_ERROR(Report(census, /*complete=*/false));
    return false;
  }
  batch_.clear();
  std::vector<Leftover>& wanted = leftovers_.wanted;
  if (wanted.empty()) {
    phase_ = Phase::kKeys;
    return true;
  }
  const size_t first = wanted.size() - std::min(wanted.size(), kPartsPerCommit);
  std::vector<Named> names;
  for (size_t i = first; i < wanted.size(); ++i) {
    names.push_back({.tenant = job_->account.name,
                     .kind = wanted[i].kind,
                     .id = wanted[i].id,
                     .ids = IdentifiersOf(wanted[i], job_->account.name)});
  }
  std::set<CaseId> opened;
  KS_RETURN_IF_ERROR(Change([&](Edit& edit) {
    KS_ASSIGN_OR_RETURN(
        auto parts,
        AcceptNamed(edit.writer, absl::StrCat("case:", IdOf(erasure_).ToHex()),
                    *catalog_, names));
    for (stored::Case& part : parts) {
      // The cap on rows is for one subject.
      if (part.kind() == kNamelessIdentity) {
        part.set_allow_many_rows(true);
        KS_RETURN_IF_ERROR(SaveCase(edit.writer, part));
      }
      edit.writer.Put(PartKey(erasure_.id(), part.id()), stored::Tally());
      opened.insert(IdOf(part));
    }
    return absl::OkStatus();
  }));
  batch_.assign(opened.begin(), opened.end());
  wanted.resize(first);
  return true;
}

absl::Status Sanitizer::DestroySomeKeys() {
  std::vector<keystore::SubjectId> chosen;
  std::optional<Ref> cursor = key_cursor_;
  size_t seen = 0;
  bool more = false;
  KS_RETURN_IF_ERROR(coordinator_.vault().Read([&](keystore::Reader& reader) {
    return ScanSubjects(
        reader, job_->account.tenant.id, cursor,
        [&](const keystore::SubjectId& id,
            const stored::Subject& subject) -> absl::StatusOr<bool> {
          KS_ASSIGN_OR_RETURN(const bool in_part,
                              IsInAPart(reader, erasure_, subject));
          if (!in_part && !subject.keys().empty()) {
            // The next round looks at it again, or gives it a case.
            quiet_ = false;
            if (!HasRestriction(subject, stored::Restriction::ERASURE) &&
                !HasRestriction(subject, stored::Restriction::HOLD)) {
              chosen.push_back(id);
            }
          }
          more =
              ++seen == kSubjectsPerKeyRead || chosen.size() == kPartsPerCommit;
          return !more;
        });
  }));
  if (!chosen.empty()) {
    KS_RETURN_IF_ERROR(
        Change([&](Edit& edit) { return DestroyKeysOf(chosen, edit); }));
  }
  key_cursor_ = more ? cursor : std::nullopt;
  if (!more) {
    ticket_ = coordinator_.vault().leases().TakeTicket();
    phase_ = Phase::kWait;
  }
  return absl::OkStatus();
}

absl::Status Sanitizer::ResumeParts(const std::vector<CaseId>& parts,
                                    bool by_operator) {
  if (by_operator) coordinator_.CloseBreakers();
  for (size_t i = 0; i < parts.size(); i += kPartsPerCommit) {
    KS_RETURN_IF_ERROR(coordinator_.Change([&](keystore::Writer& writer) {
      for (const CaseId& id :
           absl::MakeSpan(parts).subspan(i, kPartsPerCommit)) {
        KS_ASSIGN_OR_RETURN(stored::Case part, LoadCase(writer, id));
        if (!HasWorkLeft(part)) continue;
        if (by_operator) {
          v1::ResumeCaseRequest request;
          request.set_allow_many_rows(erasure_.allow_many_rows());
          KS_RETURN_IF_ERROR(
              Resume(writer, kCoordinatorActor, request, catalog_, part));
        } else if (part.state() == v1::Case::BLOCKED) {
          MakeDue(writer.now(), part);
          KS_RETURN_IF_ERROR(SaveCase(writer, part));
        }
      }
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Sanitizer::Wait() {
  keystore::Vault& vault = coordinator_.vault();
  KS_ASSIGN_OR_RETURN(Census census, TakeCensus(/*all=*/true));
  KS_ASSIGN_OR_RETURN(const bool tidied, Tidy(census));
  if (tidied) return true;
  // A census reads every open case, and some stay open for years.
  const absl::Duration rest = absl::Milliseconds(10) * (census.open / 10);
  if (census.running || !vault.leases().IsSettled(ticket_.value())) {
    next_look_ = vault.clock().Now() + rest;
    return false;
  }
  if (std::exchange(unblocked_, false) && !census.stuck.empty()) {
    KS_RETURN_IF_ERROR(ResumeParts(census.stuck, /*by_operator=*/false));
    return true;
  }
  deep_ = !census.blind;
  if (!quiet_ && deep_ && rounds_ < kMostRounds) {
    phase_ = Phase::kSurvey;
    return true;
  }
  if (quiet_) rounds_ = 0;
  if (!quiet_ && census.state == v1::Case::VERIFIED) {
    census.state = v1::Case::BLOCKED;
    census.obstacle = MakeObstacle(
        v1::Obstacle::RESIDUE,
        "something keeps writing the tenant's data; stop it, and resume");
  }
  const std::string reported = last_report_;
  KS_RETURN_IF_ERROR(Report(census, quiet_));
  next_look_ = vault.clock().Now() +
               (census.state == v1::Case::VERIFIED ? absl::Hours(1) : rest);
  return last_report_ != reported;
}

absl::Status Sanitizer::Report(const Census& census, bool complete) {
  std::string report = absl::StrCat(census.state, complete, census.open,
                                    census.obstacle.SerializeAsString(),
                                    census.sums.SerializeAsString());
  if (report == last_report_) return absl::OkStatus();
  KS_RETURN_IF_ERROR(Change([&](Edit& edit) {
    return ReportOnTenant(edit, *catalog_, census, complete, leftovers_);
  }));
  last_report_ = std::move(report);
  return absl::OkStatus();
}

}  // namespace keyshred::shredder::tenants
