#include "shredder/cases/notices.h"

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keyshred/stored/cases.pb.h"
#include "shredder/cases/coordinator.h"
#include "shredder/stores/net/http.h"
#include "shredder/stores/net/json.h"
#include "shredder/stores/off_limits.h"
#include "shredder/tables.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMaxNoticesAtOnce = 1000;

// The dead letters that share one message.
struct NoticeBundle {
  stored::Notice first;
  std::string owner;
  std::vector<std::string> keys;
  std::vector<std::string> cases;
};

struct Outbox {
  Policy policy;
  std::map<std::tuple<uint64_t, std::string, int>, NoticeBundle> bundles;
};

absl::Status FillOutbox(Coordinator& coordinator, keystore::Reader& reader,
                        Outbox& outbox) {
  size_t count = 0;
  const auto add = [&](absl::string_view key,
                       absl::string_view value) -> absl::StatusOr<bool> {
    stored::Notice notice;
    KS_RETURN_IF_ERROR(keystore::ParseRecord(value, notice));
    NoticeBundle& bundle =
        outbox.bundles[{notice.catalog_version(), notice.task().target(),
                        notice.obstacle().cause()}];
    if (bundle.keys.empty()) {
      KS_ASSIGN_OR_RETURN(
          const Catalog* pinned,
          coordinator.CatalogAt(reader, notice.catalog_version()));
      const Target* target = pinned->FindTarget(notice.task().target());
      if (target != nullptr) bundle.owner = target->owner;
      bundle.first = notice;
    }
    bundle.keys.emplace_back(key);
    bundle.cases.push_back(absl::BytesToHexString(notice.case_id()));
    return ++count < kMaxNoticesAtOnce;
  };
  KS_RETURN_IF_ERROR(reader.Scan(table::kNotices, "", add));
  if (count == 0) return absl::OkStatus();
  // The newest, so that a wrong URL can be corrected.
  KS_ASSIGN_OR_RETURN(const Catalog* latest, coordinator.LatestCatalog(reader));
  outbox.policy = latest->policy;
  return absl::OkStatus();
}

std::string NoticeText(const NoticeBundle& bundle) {
  const std::string& target = bundle.first.task().target();
  const size_t more = bundle.cases.size() - 1;
  return absl::StrCat("case ", bundle.cases[0],
                      more > 0 ? absl::StrCat(" and ", more, " more") : "",
                      " gave up on ",
                      target.empty() ? "finding the subject" : target, ": ",
                      bundle.first.obstacle().detail(),
                      "; remove the cause, then run `keyshred case resume`");
}

absl::Status PostNotice(const Call& call, const Policy& policy,
                        const NoticeBundle& bundle) {
  std::string url = policy.notify;
  if (!policy.notify_env.empty()) {
    KS_ASSIGN_OR_RETURN(url, ReadVariable(policy.notify_env));
  }
  if (url.empty()) return absl::OkStatus();
  KS_RETURN_IF_ERROR(Url::ParseHttp(url, "notify").status());
  const stored::Notice& notice = bundle.first;
  nlohmann::json body;
  body["type"] = "erasure.dead_letter";
  body["version"] = 1;
  body["text"] = NoticeText(bundle);
  body["cases"] = bundle.cases;
  body["target"] = notice.task().target();
  body["store"] = notice.task().store();
  body["owner"] = bundle.owner;
  body["cause"] = v1::Obstacle::Cause_Name(notice.obstacle().cause());
  KS_ASSIGN_OR_RETURN(
      const HttpResponse reply,
      HttpClient(Transport())
          .Send(call, {.method = "POST",
                       .url = url,
                       .headers = {{"Content-Type", "application/json"}},
                       .body = JsonText(body)}));
  return reply.Status();
}

}  // namespace

absl::Status SendNotices(Coordinator& coordinator,
                         const std::atomic<bool>& cancelled,
                         absl::FunctionRef<void(absl::string_view)> log) {
  keystore::Vault& vault = coordinator.vault();
  while (!cancelled) {
    Outbox outbox;
    KS_RETURN_IF_ERROR(vault.Read([&](keystore::Reader& reader) {
      return FillOutbox(coordinator, reader, outbox);
    }));
    if (outbox.bundles.empty()) break;
    for (const auto& entry : outbox.bundles) {
      const NoticeBundle& bundle = entry.second;
      const Call call{.now = vault.clock().Now(), .cancelled = &cancelled};
      const absl::Status posted = PostNotice(call, outbox.policy, bundle);
      if (!posted.ok()) return Annotate(posted, "the catalog's notify URL");
      log(NoticeText(bundle));
      KS_RETURN_IF_ERROR(vault.Write([&](keystore::Writer& writer) {
        for (const std::string& key : bundle.keys) writer.Delete(key);
        return absl::OkStatus();
      }));
    }
  }
  return absl::OkStatus();
}

}  // namespace keyshred::shredder
