// The Tenants service, and the job that moves offboardings along.

#include <memory>

#include "keystore/names.h"
#include "server/long_work.h"
#include "server/paging.h"
#include "server/pieces.h"
#include "server/router.h"
#include "server/tokens.h"
#include "shredder/cases/entries.h"
#include "shredder/tables.h"
#include "shredder/tenants/actions.h"
#include "shredder/tenants/candidates.h"
#include "shredder/tenants/offboarder.h"

namespace keyshred::server {
namespace {

namespace tenants = shredder::tenants;

absl::Status CheckWholeTenant(const Call& call, absl::string_view tenant) {
  KS_RETURN_IF_ERROR(call.CheckTenant(tenant));
  KS_RETURN_IF_ERROR(call.CheckAllCategories());
  return keystore::CheckIdentifier("tenant", tenant);
}

absl::StatusOr<v1::Offboarding> EraseTenant(
    Call& call, const v1::EraseTenantRequest& request) {
  KS_RETURN_IF_ERROR(CheckWholeTenant(call, request.tenant()));
  if (!request.dry_run()) {
    return tenants::EraseTenant(call.coordinator(), call.actor(), request);
  }
  const shredder::Catalog* catalog = nullptr;
  KS_RETURN_IF_ERROR(call.vault().Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(catalog, call.coordinator().LatestCatalog(reader));
    return absl::OkStatus();
  }));
  v1::Offboarding view;
  view.set_tenant(request.tenant());
  KS_RETURN_IF_ERROR(WhileCallLives(call, [&](const std::atomic<bool>& over) {
    return tenants::TenantStores(*catalog, request.tenant(),
                                 {.cancelled = &over})
        .Count(view);
  }));
  return view;
}

absl::StatusOr<v1::OffboardingList> SubmitCandidates(
    Call& call, const v1::SubmitCandidatesRequest& request) {
  KS_RETURN_IF_ERROR(call.CheckAllCategories());
  for (const v1::Candidate& candidate : request.candidates()) {
    KS_RETURN_IF_ERROR(call.CheckTenant(candidate.tenant()));
  }
  return tenants::SubmitCandidates(call.coordinator(), call.actor(), request);
}

absl::StatusOr<v1::OffboardingList> ListOffboardings(
    Call& call, const v1::ListOffboardingsRequest& request) {
  KS_RETURN_IF_ERROR(request.tenant().empty()
                         ? call.CheckAllCategories()
                         : CheckWholeTenant(call, request.tenant()));
  v1::OffboardingList list;
  KS_RETURN_IF_ERROR(call.vault().Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(const auto rules, tenants::LoadRules(reader));
    const auto add = [&](const Ref& ref) -> absl::StatusOr<bool> {
      if (!call.scope().AllowsTenant(ref)) return false;
      KS_ASSIGN_OR_RETURN(const auto account,
                          tenants::LoadAccount(reader, ref));
      const stored::Offboarding& record = account.record;
      if ((!request.cohort().empty() && record.cohort() != request.cohort()) ||
          (request.needs_person() && record.review().empty() &&
           !tenants::AwaitsApproval(record, rules))) {
        return false;
      }
      KS_ASSIGN_OR_RETURN(*list.add_offboardings(),
                          tenants::View(reader, rules, account));
      return true;
    };
    if (!request.tenant().empty()) {
      return add(call.TenantRef(request.tenant())).status();
    }
    KS_ASSIGN_OR_RETURN(
        *list.mutable_next_page_token(),
        ScanPage(call, reader,
                 request.needs_person() ? shredder::table::kOpenOffboardings
                                        : shredder::table::kOffboardings,
                 request.page_size(), request.page_token(),
                 [&](absl::string_view key, absl::string_view) {
                   return add(tenants::RefAtEndOf(key));
                 }));
    return absl::OkStatus();
  }));
  return list;
}

absl::StatusOr<v1::Offboarding> SteerOffboarding(
    Call& call, const v1::SteerOffboardingRequest& request) {
  KS_RETURN_IF_ERROR(CheckWholeTenant(call, request.tenant()));
  return tenants::Steer(call.coordinator(), call.actor(), request);
}

// Runs `work` on the tenant as it is now, for as long as the call lives.
absl::StatusOr<v1::Offboarding> WorkOnTenant(
    Call& call, const std::string& tenant,
    absl::FunctionRef<absl::Status(const tenants::Job&)> work) {
  KS_RETURN_IF_ERROR(CheckWholeTenant(call, tenant));
  tenants::Rules rules;
  std::optional<tenants::Account> account;
  v1::Offboarding view;
  KS_RETURN_IF_ERROR(call.vault().Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(rules, tenants::LoadRules(reader));
    KS_ASSIGN_OR_RETURN(account,
                        tenants::LoadAccount(reader, call.TenantRef(tenant)));
    KS_ASSIGN_OR_RETURN(view, tenants::View(reader, rules, *account));
    return absl::OkStatus();
  }));
  KS_RETURN_IF_ERROR(WhileCallLives(call, [&](const std::atomic<bool>& over) {
    return work({call.coordinator(), rules, account.value(), &over});
  }));
  return view;
}

absl::StatusOr<v1::Offboarding> DrillRecovery(
    Call& call, const v1::TenantRequest& request) {
  return WorkOnTenant(call, request.tenant(), [&](const tenants::Job& job) {
    return tenants::Drill(job, call.actor());
  });
}

absl::Status ReadTenantExport(Call& call, const v1::TenantRequest& request,
                              Replies<v1::TenantExportPiece>& replies) {
  return WorkOnTenant(call, request.tenant(),
                      [&](const tenants::Job& job) {
                        return tenants::ReadExport(job, call.actor(),
                                                   SinkToReplies(replies));
                      })
      .status();
}

absl::StatusOr<v1::OffboardingControls> ControlOffboarding(
    Call& call, const v1::ControlOffboardingRequest& request) {
  if (request.reset_breaker()) {
    KS_RETURN_IF_ERROR(call.vault().Write([&](keystore::Writer& writer) {
      return tenants::ResetBreaker(writer, call.actor());
    }));
  }
  v1::OffboardingControls controls;
  KS_RETURN_IF_ERROR(call.vault().Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(const auto rules, tenants::LoadRules(reader));
    controls.set_policy(rules.yaml);
    KS_ASSIGN_OR_RETURN(*controls.mutable_breaker(),
                        tenants::BreakerReason(reader));
    return absl::OkStatus();
  }));
  return controls;
}

absl::StatusOr<v1::OffboardingControls> SetOffboardingPolicy(
    Call& call, const v1::OffboardingPolicy& request) {
  if (!request.path().starts_with('/')) {
    return absl::InvalidArgumentError("the policy's path must be absolute");
  }
  KS_RETURN_IF_ERROR(call.vault().Write([&](keystore::Writer& writer) {
    return tenants::SaveRules(writer, call.actor(), request);
  }));
  return ControlOffboarding(call, {});
}

absl::Status RevokeTenantTokens(Backend& backend, const Ref& tenant) {
  KS_ASSIGN_OR_RETURN(const auto tokens, ReadTokens(backend.vault));
  for (const stored::Token& token : tokens) {
    if (token.tenants_size() != 1 || token.tenants(0) != tenant.bytes())
      continue;
    const TokenId id = TokenId::FromBytes(token.id()).value_or(TokenId());
    KS_RETURN_IF_ERROR(
        backend.tokens.Revoke(shredder::kCoordinatorActor, id).status());
  }
  return absl::OkStatus();
}

Job OffboardingJob() {
  const auto offboarder =
      std::make_shared<std::optional<tenants::Offboarder>>();
  return {"offboarding tenants", absl::Milliseconds(200),
          [offboarder](Backend& backend) {
            if (!*offboarder) {
              offboarder->emplace(
                  backend.coordinator,
                  std::bind_front(RevokeTenantTokens, std::ref(backend)),
                  &backend.stopping);
            }
            for (bool active = true; active;) {
              KS_ASSIGN_OR_RETURN(active, offboarder->value().TakeTurn());
            }
            return absl::OkStatus();
          }};
}

}  // namespace

void AddTenantHandlers(Router& router) {
  router.Add("Tenants/EraseTenant", EraseTenant, Lane::kLong);
  router.Add("Tenants/SubmitCandidates", SubmitCandidates, Lane::kLong);
  router.Add("Tenants/ListOffboardings", ListOffboardings, Lane::kLong);
  router.Add("Tenants/SteerOffboarding", SteerOffboarding, Lane::kLong);
  router.Add("Tenants/DrillRecovery", DrillRecovery, Lane::kLong);
  router.Add("Tenants/ReadTenantExport", ReadTenantExport);
  router.Add("Tenants/SetOffboardingPolicy", SetOffboardingPolicy);
  router.Add("Tenants/ControlOffboarding", ControlOffboarding);
  router.AddJob(OffboardingJob());
  router.AddWarnings(WarningsFromVault(tenants::OffboardingWarnings));
}

}  // namespace keyshred::server
