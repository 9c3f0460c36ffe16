#include "shredder/tenants/any_case.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/records.h"
#include "shredder/cases/steering.h"
#include "shredder/tenants/actions.h"

namespace keyshred::shredder {
namespace {

absl::Status CaseIsClosed(const stored::Case& record) {
  return absl::FailedPreconditionError(
      absl::StrCat("the case is ", v1::Case::State_Name(record.state()),
                   " and has no work left"));
}

}  // namespace

absl::Status ResumeCase(Coordinator& coordinator, absl::string_view actor,
                        const v1::ResumeCaseRequest& request) {
  KS_ASSIGN_OR_RETURN(const CaseId id, ParseCaseId(request.case_()));
  coordinator.CloseBreakers();
  return coordinator.Change([&](keystore::Writer& writer) {
    KS_ASSIGN_OR_RETURN(stored::Case record, LoadCase(writer, id));
    if (!HasWorkLeft(record)) {
      return record.state() == v1::Case::VERIFIED ? absl::OkStatus()
                                                  : CaseIsClosed(record);
    }
    if (record.kind() == kTenantIdentity && record.started() == 0) {
      return tenants::SteerByCase(coordinator, writer, actor, record,
                                  v1::SteerOffboardingRequest::RESUME);
    }
    const Catalog* catalog = nullptr;
    if (request.latest_catalog()) {
      KS_ASSIGN_OR_RETURN(catalog, coordinator.LatestCatalog(writer));
    }
    return Resume(writer, actor, request, catalog, record);
  });
}

absl::Status CancelCase(Coordinator& coordinator, absl::string_view actor,
                        const v1::CaseRequest& request) {
  KS_ASSIGN_OR_RETURN(const CaseId id, ParseCaseId(request.case_()));
  return coordinator.Change([&](keystore::Writer& writer) {
    KS_ASSIGN_OR_RETURN(stored::Case record, LoadCase(writer, id));
    if (record.state() == v1::Case::CANCELLED) return absl::OkStatus();
    if (record.started() != 0) {
      return absl::FailedPreconditionError(
          "the case is past its point of no return: keys or rows are gone");
    }
    if (record.kind() == kTenantIdentity) {
      return tenants::SteerByCase(coordinator, writer, actor, record,
                                  v1::SteerOffboardingRequest::RECOVER);
    }
    KS_RETURN_IF_ERROR(CloseAsCancelled(writer, actor, record));
    return tenants::RedoExportAfter(coordinator, writer, actor, record);
  });
}

}  // namespace keyshred::shredder
