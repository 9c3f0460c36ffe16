#include "tests/adapters/one_target.h"

#include <cstdlib>

#include "absl/time/clock.h"
#include "base/files.h"
#include "crypto/hash.h"
#include "shredder/catalog/parse.h"

namespace keyshred::shredder {

std::map<std::string, std::string>& TestVariables() {
  static std::map<std::string, std::string> variables;
  return variables;
}

std::string InEnvironment(const std::string& value) {
  std::string name = absl::StrCat("ADAPTERS_TEST_", TestVariables().size());
  TestVariables()[name] = value;
  setenv(name.c_str(), value.c_str(), 1);
  return name;
}

std::string StoreAt(const std::string& kind, const std::string& location) {
  return absl::StrCat("kind: ", kind,
                      ", location_env: ", InEnvironment(location));
}

std::string OneTargetYaml(const std::string& store, const std::string& target) {
  return absl::StrCat(
      "identities: {email: {normalize: email}, phone: {normalize: phone}}\n"
      "stores:\n  s: {owner: data@example.com, ",
      store, "}\ntargets:\n  t: {store: s, action: delete, ", target, "}\n");
}

OneTarget::OneTarget(const std::string& yaml)
    : catalog_(Must(ParseCatalog(yaml, "/catalog.yaml"))),
      store_(Must(OpenStore(catalog_, catalog_.stores[0]))),
      call_{.now = absl::Now()} {}

Task OneTarget::TaskOf(const std::string& subject, const Identifiers& more) {
  Identifiers& ids = ids_.emplace_back();
  for (const auto& [identity, values] : more) {
    for (const std::string& value : values) {
      ids[identity].insert(catalog_.CanonicalOf(identity, value).value());
    }
  }
  ids[kSubjectIdentity] = {subject};
  ids.try_emplace(kTenantIdentity, std::set<std::string>{"default"});
  return {.ids = &ids,
          .idempotency_key =
              crypto::Sha256({subject}).ToHex().substr(0, 32) + ":t"};
}

Outcome OneTarget::One(absl::StatusOr<Outcomes> (Store::*method)(const Call&,
                                                                 const Target&,
                                                                 Tasks),
                       const Task& task) {
  const auto outcomes = (*store_.*method)(call_, target(), {&task, 1});
  return outcomes.ok() ? outcomes->at(0) : Outcome{outcomes.status()};
}

absl::StatusOr<std::set<std::string>> OneTarget::Scan(
    const std::string& identity) {
  Identifiers all;
  KS_RETURN_IF_ERROR(store_->Scan(call_, target(), [&](const Sighting& seen) {
    Merge(seen.matched, all);
    Merge(seen.yielded, all);
    return absl::OkStatus();
  }));
  return all[identity];
}

std::vector<std::string> OneTarget::Read(const std::string& subject) {
  std::vector<std::string> items;
  EXPECT_OK(
      store_->Read(call_, target(), TaskOf(subject), [&](const Item& item) {
        std::string& text = items.emplace_back(item.name);
        for (const auto& [field, value] : item.fields) {
          absl::StrAppend(&text, " ", field, "=", value.value_or("null"));
        }
        if (item.content)
          text += " " + Must(ReadAll(item.content, 64 << 20, "item"));
        return absl::OkStatus();
      }));
  return items;
}

std::vector<std::string> OneTarget::Check() {
  const auto findings = store_->Check(call_);
  if (!findings.ok()) return {findings.status().ToString()};
  std::vector<std::string> lines;
  for (const Finding& finding : *findings) {
    lines.push_back(absl::StrCat(finding.code, ": ", finding.message));
  }
  return lines;
}

void PrintTo(const Outcome& outcome, std::ostream* out) {
  *out << outcome.status << "; found " << outcome.found << ", due "
       << outcome.due << ", deleted " << outcome.deleted << "; "
       << outcome.waiting;
  for (const Remainder& remainder : outcome.remains) {
    *out << "; " << remainder.count << " " << remainder.detail;
  }
}

}  // namespace keyshred::shredder
