// Asking for erasures, and following and steering their cases.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "keyshred/v1/erasure.pb.h"
#include "server/case_access.h"
#include "server/log.h"
#include "server/long_work.h"
#include "server/paging.h"
#include "server/router.h"
#include "shredder/cases/accept.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/notices.h"
#include "shredder/cases/prefetch.h"
#include "shredder/cases/preview.h"
#include "shredder/cases/records.h"
#include "shredder/cases/request.h"
#include "shredder/cases/steering.h"
#include "shredder/cases/views.h"
#include "shredder/tables.h"
#include "shredder/tenants/any_case.h"

namespace keyshred::server {
namespace {

constexpr absl::Duration kLongestCaseWait = absl::Seconds(30);

absl::Status CheckMayErase(const Call& call, const v1::EraseRequest& request) {
  const std::string* checked = nullptr;
  for (const v1::ErasureRequest& one : request.requests()) {
    const std::string& tenant = one.subject().tenant();
    if (checked != nullptr && *checked == tenant) continue;
    checked = &tenant;
    KS_RETURN_IF_ERROR(call.CheckTenant(tenant));
    if (!ReachesErasure(call, call.TenantRef(tenant).bytes(),
                        request.scope())) {
      return absl::PermissionDeniedError(
          "the token is limited to some categories, and may erase only those");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::CaseList> EraseSubjects(Call& call,
                                           const v1::EraseRequest& request) {
  KS_RETURN_IF_ERROR(CheckMayErase(call, request));
  KS_ASSIGN_OR_RETURN(
      const auto cases,
      shredder::AcceptErasures(call.coordinator(), call.actor(), request));
  v1::CaseList list;
  KS_RETURN_IF_ERROR(call.vault().Read([&](keystore::Reader& reader) {
    shredder::CaseViewer viewer(reader);
    for (const stored::Case& record : cases) {
      KS_ASSIGN_OR_RETURN(*list.add_cases(), viewer.View(record));
    }
    return absl::OkStatus();
  }));
  return list;
}

absl::StatusOr<v1::PreviewErasureResponse> PreviewErasure(
    Call& call, const v1::EraseRequest& request) {
  KS_RETURN_IF_ERROR(CheckMayErase(call, request));
  v1::PreviewErasureResponse response;
  KS_RETURN_IF_ERROR(WhileCallLives(call, [&](const std::atomic<bool>& over) {
    KS_ASSIGN_OR_RETURN(response, shredder::PreviewErasures(call.coordinator(),
                                                            request, &over));
    return absl::OkStatus();
  }));
  return response;
}

constexpr int kCasesReadAhead = 256;

void ReadAhead(keystore::Reader& reader, const v1::GetCasesRequest& request,
               int first) {
  shredder::PrefetchCases(reader, [&] {
    std::vector<CaseId> ids;
    const int end = std::min(request.cases_size(), first + kCasesReadAhead);
    for (int i = first; i < end; ++i) {
      if (const auto id = CaseId::FromHex(request.cases(i))) ids.push_back(*id);
    }
    return ids;
  });
}

absl::StatusOr<v1::CaseList> GetCases(Call& call,
                                      const v1::GetCasesRequest& request) {
  if (request.cases_size() > shredder::kMaxErasuresInRequest) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a request takes at most ", shredder::kMaxErasuresInRequest, " cases"));
  }
  const Clock& clock = Clock::System();
  const absl::Duration end =
      clock.Uptime() +
      std::min(kLongestCaseWait, absl::Milliseconds(request.wait_millis()));
  shredder::Bell& changes = call.coordinator().changes();
  v1::CaseList list;
  while (true) {
    const uint64_t seen = changes.rings();
    const absl::Duration left = end - clock.Uptime();
    // A case that is at rest is viewed once, so each commit costs one read.
    KS_RETURN_IF_ERROR(call.vault().Read([&](keystore::Reader& reader) {
      shredder::CaseViewer viewer(reader);
      for (int viewed = 0; list.cases_size() < request.cases_size(); ++viewed) {
        // Not before the first, which is most often still running.
        if (viewed % kCasesReadAhead == 1)
          ReadAhead(reader, request, list.cases_size());
        KS_ASSIGN_OR_RETURN(
            const stored::Case record,
            LoadCaseFor(call, reader, request.cases(list.cases_size())));
        if (left > absl::ZeroDuration() &&
            !shredder::IsAtRest(record.state())) {
          break;
        }
        KS_ASSIGN_OR_RETURN(*list.add_cases(), viewer.View(record));
      }
      return absl::OkStatus();
    }));
    if (list.cases_size() == request.cases_size()) return list;
    changes.Await(seen, std::min(left, absl::Milliseconds(250)));
    KS_RETURN_IF_ERROR(call.CheckAlive());
  }
}

absl::StatusOr<v1::CaseStatus> GetCaseStatus(Call& call,
                                             const v1::CaseRequest& request) {
  KS_ASSIGN_OR_RETURN(const v1::Case view, ViewCaseFor(call, request.case_()));
  return shredder::StatusForSubject(view);
}

// Gathers the cases that pass a request's filters.
class CaseLister {
 public:
  CaseLister(const Call& call, keystore::Reader& reader,
             const v1::ListCasesRequest& request, v1::CaseList& list)
      : call_(call),
        reader_(reader),
        request_(request),
        list_(list),
        viewer_(reader) {
    if (!request.tenant().empty()) {
      tenant_ref_ = call.TenantRef(request.tenant()).ToBytes();
    }
  }

  absl::Status ListOfSubject() {
    v1::Subject subject = request_.subject();
    if (subject.tenant().empty()) subject.set_tenant(request_.tenant());
    KS_RETURN_IF_ERROR(call_.CheckTenant(subject.tenant()));
    KS_ASSIGN_OR_RETURN(const auto* catalog,
                        call_.coordinator().LatestCatalog(reader_));
    KS_ASSIGN_OR_RETURN(const auto named, shredder::NameOf(*catalog, subject));
    KS_ASSIGN_OR_RETURN(const auto id, shredder::FindNamed(reader_, named));
    if (!id) return absl::OkStatus();
    KS_ASSIGN_OR_RETURN(const auto cases,
                        shredder::CasesFiledUnder(reader_, *id));
    for (const stored::Case& record : cases) {
      KS_RETURN_IF_ERROR(Add(record).status());
    }
    return absl::OkStatus();
  }

  absl::Status ListPage() {
    const absl::string_view table = SmallestTable();
    const auto add = [&](absl::string_view key,
                         absl::string_view value) -> absl::StatusOr<bool> {
      stored::Case record;
      if (table == shredder::table::kCases) {
        KS_RETURN_IF_ERROR(keystore::ParseRecord(value, record));
      } else {
        KS_ASSIGN_OR_RETURN(
            record, shredder::LoadCase(reader_, shredder::CaseIdAtEndOf(key)));
      }
      return Add(record);
    };
    KS_ASSIGN_OR_RETURN(*list_.mutable_next_page_token(),
                        ScanPage(call_, reader_, table, request_.page_size(),
                                 request_.page_token(), add));
    return absl::OkStatus();
  }

 private:
  absl::string_view SmallestTable() const {
    const v1::Case::State state = request_.state();
    if (state == v1::Case::FAILED) return shredder::table::kFailedCases;
    const bool open = state == v1::Case::STATE_UNSPECIFIED
                          ? request_.overdue()
                          : shredder::IsOpen(state);
    return open ? shredder::table::kOpenCases : shredder::table::kCases;
  }

  absl::StatusOr<bool> Add(const stored::Case& record) {
    const bool any_state = request_.state() == v1::Case::STATE_UNSPECIFIED;
    if (!ReachesErasure(call_, record.tenant_ref(), record.scope()) ||
        (!tenant_ref_.empty() && record.tenant_ref() != tenant_ref_) ||
        (!any_state && record.state() != request_.state())) {
      return false;
    }
    if (request_.overdue() &&
        (!shredder::IsOverdue(record, reader_.now()) ||
         (any_state && !shredder::IsOpen(record.state())))) {
      return false;
    }
    KS_ASSIGN_OR_RETURN(*list_.add_cases(), viewer_.View(record));
    return true;
  }

  const Call& call_;
  keystore::Reader& reader_;
  const v1::ListCasesRequest& request_;
  v1::CaseList& list_;
  shredder::CaseViewer viewer_;
  std::string tenant_ref_;
};

absl::StatusOr<v1::CaseList> ListCases(Call& call,
                                       const v1::ListCasesRequest& request) {
  if (!request.tenant().empty()) {
    KS_RETURN_IF_ERROR(call.CheckTenant(request.tenant()));
  }
  v1::CaseList list;
  KS_RETURN_IF_ERROR(call.vault().Read([&](keystore::Reader& reader) {
    CaseLister lister(call, reader, request, list);
    return request.subject().id().empty() ? lister.ListPage()
                                          : lister.ListOfSubject();
  }));
  return list;
}

// Makes a change to a case that the caller reaches, and shows the result.
template <typename Request,
          absl::Status (*kSteer)(shredder::Coordinator&, absl::string_view,
                                 const Request&)>
absl::StatusOr<v1::Case> SteerCase(Call& call, const Request& request) {
  KS_RETURN_IF_ERROR(ViewCaseFor(call, request.case_()).status());
  KS_RETURN_IF_ERROR(kSteer(call.coordinator(), call.actor(), request));
  return ViewCaseFor(call, request.case_());
}

absl::StatusOr<v1::ReadmitResponse> ReadmitErased(
    Call& call, const v1::ReadmitRequest& request) {
  KS_RETURN_IF_ERROR(call.CheckTenant(request.subject().tenant()));
  KS_RETURN_IF_ERROR(call.CheckAllCategories());
  KS_ASSIGN_OR_RETURN(const uint32_t generation,
                      shredder::ReadmitSubject(call.coordinator(), call.actor(),
                                               request.subject()));
  v1::ReadmitResponse response;
  response.set_generation(generation);
  return response;
}

absl::StatusOr<v1::PauseErasuresResponse> PauseAllErasures(
    Call& call, const v1::PauseErasuresRequest& request) {
  KS_RETURN_IF_ERROR(shredder::PauseErasures(call.coordinator(), call.actor(),
                                             request.paused()));
  v1::PauseErasuresResponse response;
  response.set_paused(request.paused());
  return response;
}

}  // namespace

void AddErasureHandlers(Router& router) {
  router.Add("Erasure/Erase", EraseSubjects);
  router.Add("Erasure/PreviewErasure", PreviewErasure, Lane::kLong);
  router.Add("Erasure/GetCases", GetCases, Lane::kLong);
  router.Add("Erasure/GetCaseStatus", GetCaseStatus);
  router.Add("Erasure/ListCases", ListCases, Lane::kLong);
  router.Add("Erasure/ResumeCase",
             SteerCase<v1::ResumeCaseRequest, shredder::ResumeCase>);
  router.Add("Erasure/CancelCase",
             SteerCase<v1::CaseRequest, shredder::CancelCase>);
  router.Add("Erasure/AttestTask",
             SteerCase<v1::AttestTaskRequest, shredder::AttestTask>);
  router.Add("Erasure/Readmit", ReadmitErased, Lane::kLong);
  router.Add("Erasure/PauseErasures", PauseAllErasures, Lane::kLong);
  router.AddWarnings(
      [](Backend& backend) { return backend.coordinator.Warnings(); });
  router.AddJob(
      {"reporting dead letters", absl::Seconds(2), [](Backend& backend) {
         return shredder::SendNotices(backend.coordinator, backend.stopping,
                                      [](absl::string_view text) {
                                        LogError("case.dead_letter", text);
                                      });
       }});
}

}  // namespace keyshred::server
