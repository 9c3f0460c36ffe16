#include "shredder/tenants/rules.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "base/status.h"
#include "base/time_text.h"
#include "keystore/ledger.h"
#include "shredder/catalog/parts.h"
#include "shredder/stores/net/mail.h"
#include "shredder/stores/net/transport.h"
#include "shredder/tables.h"

namespace keyshred::shredder::tenants {
namespace {

absl::Status ParsePlace(const Setting& root, const std::string& name,
                        std::vector<std::string> keys, const Catalog& anchor,
                        std::optional<StoreSpec>& place) {
  const Setting* entry = root.Find(name);
  if (entry == nullptr) return absl::OkStatus();
  keys.insert(keys.end(),
              {"location", "location_env", "password_env", "password_file"});
  KS_RETURN_IF_ERROR(entry->AllowOnly(Transport::Keys(std::move(keys))));
  place = {.name = name, .settings = *entry};
  KS_ASSIGN_OR_RETURN(place->location, ParseLocation(*entry, true));
  return Transport::Read(anchor, *place).status();
}

absl::Status ParsePlaces(const Setting& root, Rules& rules) {
  KS_RETURN_IF_ERROR(
      ParsePlace(root, "archive",
                 {"endpoint", "region", "access_key_env", "access_key_file",
                  "secret_key_env", "secret_key_file", "session_token_env",
                  "session_token_file"},
                 rules.anchor, rules.archive));
  KS_RETURN_IF_ERROR(ParsePlace(root, "hook", {"secret_env", "secret_file"},
                                rules.anchor, rules.hook));
  KS_RETURN_IF_ERROR(ParsePlace(root, "notices",
                                {"from", "user", "secret_env", "secret_file"},
                                rules.anchor, rules.notices));
  if (!rules.notices) return absl::OkStatus();
  const Setting& notices = rules.notices->settings;
  KS_ASSIGN_OR_RETURN(const std::string from, notices.Text("from", ""));
  if ((!from.empty() ||
       absl::StartsWith(rules.notices->location.text, "smtp")) &&
      !IsMailAddress(from)) {
    return notices.Error("'from' must be a plain e-mail address");
  }
  KS_ASSIGN_OR_RETURN(rules.appeal, root.Text("appeal"));
  KS_ASSIGN_OR_RETURN(rules.export_url, root.Text("export_url"));
  return absl::OkStatus();
}

absl::StatusOr<Rules> ParseRules(const v1::OffboardingPolicy& file) {
  const std::filesystem::path path(file.path());
  KS_ASSIGN_OR_RETURN(const Setting root,
                      Setting::FromYaml(file.yaml(), path.filename().string()));
  Rules rules{.yaml = file.yaml(), .anchor = {.folder = path.parent_path()}};
  const std::map<std::string, absl::Duration*> durations = {
      {"notified", &rules.notified},
      {"suspended", &rules.suspended},
      {"archived", &rules.archived},
      {"recovery_window", &rules.recovery_window},
      {"notice_every", &rules.notice_every},
      {"inactive", &rules.inactive}};
  const std::map<std::string, int64_t*> counts = {
      {"min_notices", &rules.min_notices}, {"high_value", &rules.high_value}};
  std::vector<std::string> keys = {"approval", "breaker",    "appeal",
                                   "hook",     "export_url", "archive",
                                   "notices",  "max_per_day"};
  for (const auto& [key, value] : durations) {
    keys.push_back(key);
    KS_ASSIGN_OR_RETURN(*value, root.Duration(key, *value));
  }
  for (const auto& [key, value] : counts) {
    keys.push_back(key);
    KS_ASSIGN_OR_RETURN(*value, root.Count(key, *value));
  }
  KS_ASSIGN_OR_RETURN(rules.max_per_day,
                      root.Cap("max_per_day", rules.max_per_day));
  KS_RETURN_IF_ERROR(root.AllowOnly(keys));
  if (rules.notice_every < absl::Seconds(1)) {
    return root.Error("'notice_every' must be at least 1s");
  }
  KS_ASSIGN_OR_RETURN(rules.approval, root.Flag("approval", true));
  if (const Setting* breaker = root.Find("breaker")) {
    KS_RETURN_IF_ERROR(breaker->AllowOnly(KeysOf(rules.breaker)));
    for (auto& [kind, limit] : rules.breaker) {
      KS_ASSIGN_OR_RETURN(limit, breaker->Count(kind, limit));
    }
  }
  KS_RETURN_IF_ERROR(ParsePlaces(root, rules));
  return rules;
}

}  // namespace

absl::StatusOr<StoreContext> Rules::Reach(const StoreSpec& place) const {
  StoreContext context{.catalog = anchor, .spec = place};
  Endpoint& endpoint = context.endpoint;
  KS_ASSIGN_OR_RETURN(endpoint.location,
                      ReadSecret(anchor, place.settings, "location"));
  if (endpoint.location.empty()) endpoint.location = place.location.text;
  KS_ASSIGN_OR_RETURN(endpoint.password,
                      ReadSecret(anchor, place.settings, "password"));
  return context;
}

absl::StatusOr<Rules> LoadRules(keystore::Reader& reader) {
  v1::OffboardingPolicy file;
  KS_ASSIGN_OR_RETURN(const bool found,
                      reader.Get(table::kOffboardingPolicy, file));
  return found ? ParseRules(file) : Rules();
}

absl::Status SaveRules(keystore::Writer& writer, absl::string_view actor,
                       const v1::OffboardingPolicy& file) {
  KS_ASSIGN_OR_RETURN(const Rules rules, ParseRules(file));
  writer.Put(table::kOffboardingPolicy, file);
  return AppendToLedger(
             writer, "offboarding.policy", actor,
             {{"approval", rules.approval},
              {"recovery_window", DurationText(rules.recovery_window)}})
      .status();
}

}  // namespace keyshred::shredder::tenants
