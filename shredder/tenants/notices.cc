#include "shredder/tenants/notices.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/time_text.h"
#include "shredder/stores/net/http.h"
#include "shredder/stores/net/json.h"
#include "shredder/stores/net/mail.h"
#include "shredder/stores/reported/webhook.h"

namespace keyshred::shredder::tenants {
namespace {

absl::string_view ImpactOf(Stage stage) {
  switch (stage) {
    case v1::Offboarding::NOTIFIED:
      return "The account still works. It will become read-only, and then be "
             "archived.";
    case v1::Offboarding::SUSPENDED:
      return "The account is read-only, and will be archived.";
    case v1::Offboarding::ARCHIVED:
      return "The account is archived and cannot be used. It can still be "
             "recovered.";
    default:
      return "The account is about to be deleted. Until then it can still be "
             "recovered.";
  }
}

// `repeat` is the same only for attempts to send the same thing.
absl::Status Post(const Job& job, const StoreContext& context,
                  const std::string& repeat, Json body) {
  KS_ASSIGN_OR_RETURN(Webhook webhook, Webhook::Open(context));
  const stored::Offboarding& record = job.account.record;
  body["version"] = 1;
  body["tenant"] = job.account.name;
  body["stage"] = StageWord(record.stage());
  const std::string text = JsonText(body);
  const std::string id = webhook.signer.RequestId(
      absl::StrCat(ValueOf(job.account.tenant.id), "/", repeat), text);
  KS_ASSIGN_OR_RETURN(const HttpResponse reply,
                      webhook.http.Send({.cancelled = job.cancelled},
                                        webhook.Request(id, text)));
  return reply.Status();
}

}  // namespace

absl::Status SendNotice(const Job& job) {
  const Account& account = job.account;
  const Rules& rules = job.rules;
  if (!rules.notices) {
    return absl::FailedPreconditionError("the policy has no 'notices'");
  }
  keystore::Vault& vault = job.coordinator.vault();
  v1::Candidate contacts;
  KS_RETURN_IF_ERROR(vault.Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(contacts, ContactsOf(reader, account));
    return absl::OkStatus();
  }));
  std::set<std::string> to = {contacts.admin_contact(),
                              contacts.billing_contact()};
  to.erase("");
  if (to.empty()) {
    return absl::FailedPreconditionError(
        "the tenant has no contact; submit it again with one");
  }
  const auto day = [](absl::Time time) { return Rfc3339(time).substr(0, 10); };
  const absl::Time now = vault.clock().Now();
  const std::string next = day(EndOfStage(account.record, rules, now));
  const std::string deletion = day(PointOfNoReturn(account.record, rules, now));
  const std::string link = absl::StrReplaceAll(
      rules.export_url, {{"{tenant}", PercentEncode(account.name)}});
  const absl::string_view impact = ImpactOf(account.record.stage());

  KS_ASSIGN_OR_RETURN(const StoreContext context, rules.Reach(*rules.notices));
  if (!absl::StartsWithIgnoreCase(context.endpoint.location, "smtp")) {
    return Post(job, context, absl::StrCat(account.record.notices()),
                {{"type", "tenant.notice"},
                 {"to", to},
                 {"impact", std::string(impact)},
                 {"next_date", next},
                 {"deletion_date", deletion},
                 {"export_url", link},
                 {"appeal", rules.appeal}});
  }
  // The name is users' text, so it stays out of the headers.
  return SendMail(
      context, to, "Your account will be deleted on or after " + deletion,
      absl::StrCat("We are closing the account ", JsonText(account.name),
                   ".\r\n\r\n", impact, "\r\nThe next step is on or after ",
                   next, ".\r\nOn or after ", deletion,
                   " (UTC) its data will be deleted for good.\r\n\r\n",
                   "Export your data until then:\r\n", link,
                   "\r\n\r\nTo appeal, which stops the process, contact:\r\n",
                   rules.appeal, "\r\n"));
}

absl::Status CallHook(const Job& job) {
  if (!job.rules.hook) return absl::OkStatus();
  KS_ASSIGN_OR_RETURN(const StoreContext context,
                      job.rules.Reach(*job.rules.hook));
  return Post(job, context, absl::StrCat(job.account.record.since()),
              {{"type", "tenant.stage"}});
}

}  // namespace keyshred::shredder::tenants
