#include "absl/strings/escaping.h"
#include "keyshred/v1/evidence.pb.h"
#include "keystore/ledger.h"
#include "server/pieces.h"
#include "server/router.h"
#include "server/settings.h"
#include "shredder/audit/challenges.h"
#include "shredder/audit/ledger_export.h"
#include "shredder/audit/receipt.h"
#include "shredder/audit/retention.h"
#include "shredder/cases/entries.h"
#include "shredder/cases/records.h"
#include "shredder/restores/restores.h"

namespace keyshred::server {
namespace {

absl::Status NoSuchReceipt() {
  return absl::NotFoundError("there is no such case or restore");
}

absl::Status AddCaseReceipt(const Call& call, keystore::Reader& reader,
                            const stored::Case& record,
                            v1::GetReceiptResponse& response) {
  const Caller& caller = call.caller();
  const bool knows_subjects = caller.HasRole(v1::ROLE_ADMIN) ||
                              caller.HasRole(v1::ROLE_OPERATOR) ||
                              caller.HasRole(v1::ROLE_LEGAL);
  KS_ASSIGN_OR_RETURN(const keystore::Tenant tenant,
                      LoadTenant(reader, TenantId{record.tenant()}));
  if (!call.scope().AllowsTenant(tenant.ref)) return NoSuchReceipt();
  if (!knows_subjects && !caller.HasRole(v1::ROLE_AUDITOR)) {
    return absl::PermissionDeniedError(
        "the restorer role gets only the receipts of restores");
  }
  KS_ASSIGN_OR_RETURN(*response.mutable_receipt(),
                      shredder::MakeReceipt(reader, record));
  if (knows_subjects) {
    response.set_salt(
        absl::BytesToHexString(shredder::SaltOf(tenant, record.id())));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::GetReceiptResponse> GetReceipt(
    Call& call, const v1::GetReceiptRequest& request) {
  KS_ASSIGN_OR_RETURN(const CaseId id, shredder::ParseCaseId(request.id()));
  v1::GetReceiptResponse response;
  KS_RETURN_IF_ERROR(
      call.vault().Read([&](keystore::Reader& reader) -> absl::Status {
        KS_ASSIGN_OR_RETURN(*response.mutable_verifier_key(),
                            LedgerVerifierKey(reader));
        const auto record = shredder::LoadCase(reader, id);
        if (record.ok()) return AddCaseReceipt(call, reader, *record, response);
        if (!absl::IsNotFound(record.status())) return record.status();
        const auto restore = shredder::LoadRestore(reader, id.ToHex());
        if (absl::IsNotFound(restore.status()) || call.caller().IsLimited()) {
          return NoSuchReceipt();
        }
        KS_RETURN_IF_ERROR(restore.status());
        KS_ASSIGN_OR_RETURN(*response.mutable_receipt(),
                            shredder::MakeReceipt(reader, *restore));
        return absl::OkStatus();
      }));
  return response;
}

absl::StatusOr<v1::GetCheckpointResponse> GetCheckpoint(
    Call& call, const v1::GetCheckpointRequest& request) {
  v1::GetCheckpointResponse response;
  KS_RETURN_IF_ERROR(
      call.vault().Read([&](keystore::Reader& reader) -> absl::Status {
        response.set_size(reader.ledger_size());
        KS_ASSIGN_OR_RETURN(*response.mutable_checkpoint(),
                            SignCheckpoint(reader));
        KS_ASSIGN_OR_RETURN(*response.mutable_origin(), LedgerOrigin(reader));
        KS_ASSIGN_OR_RETURN(*response.mutable_verifier_key(),
                            LedgerVerifierKey(reader));
        if (request.since_size() > reader.ledger_size())
          return absl::OkStatus();
        KS_ASSIGN_OR_RETURN(const auto proof,
                            ProveConsistency(reader, request.since_size()));
        for (const Digest& hash : proof)
          response.add_consistency(hash.ToBytes());
        return absl::OkStatus();
      }));
  return response;
}

absl::Status ExportLedger(Call& call, const v1::ExportLedgerRequest&,
                          Replies<v1::ExportLedgerResponse>& replies) {
  return shredder::ExportLedger(call.vault(), SinkToReplies(replies));
}

absl::StatusOr<v1::Challenge> IssueChallenge(
    Call& call, const v1::IssueChallengeRequest& request) {
  KS_RETURN_IF_ERROR(call.CheckTenant(request.subject().tenant()));
  KS_RETURN_IF_ERROR(call.CheckCategory(request.category()));
  return shredder::IssueChallenge(call.vault(), call.actor(), call.scope(),
                                  request);
}

absl::StatusOr<v1::Challenge> AnswerChallenge(
    Call& call, const v1::AnswerChallengeRequest& request) {
  return shredder::AnswerChallenge(call.vault(), call.actor(), call.scope(),
                                   request.ciphertext());
}

}  // namespace

void AddEvidenceHandlers(Router& router) {
  router.Add("Evidence/GetReceipt", GetReceipt);
  router.Add("Evidence/GetCheckpoint", GetCheckpoint);
  router.Add("Evidence/ExportLedger", ExportLedger);
  router.Add("Evidence/IssueChallenge", IssueChallenge);
  router.Add("Evidence/AnswerChallenge", AnswerChallenge);
  router.AddJob({"publishing checkpoints", absl::Seconds(1),
                 [last = std::make_shared<absl::Time>()](Backend& backend) {
                   const Settings& settings = backend.settings;
                   const absl::Time now = backend.vault.clock().Now();
                   if (settings.checkpoint_dir.empty() ||
                       absl::AbsDuration(now - *last) <
                           settings.checkpoint_every) {
                     return absl::OkStatus();
                   }
                   KS_RETURN_IF_ERROR(shredder::PublishCheckpoint(
                       backend.vault, settings.checkpoint_dir));
                   *last = now;
                   return absl::OkStatus();
                 }});
  router.AddJob({"pruning the ledger", absl::Hours(6), [](Backend& backend) {
                   const absl::Duration keep =
                       backend.settings.ledger_retention;
                   return keep == absl::ZeroDuration()
                              ? absl::OkStatus()
                              : shredder::PruneLedger(backend.vault, keep,
                                                      backend.stopping);
                 }});
}

}  // namespace keyshred::server
