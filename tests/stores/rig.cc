#include "tests/stores/rig.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "crypto/payload.h"
#include "keystore/keyring.h"
#include "shredder/cases/accept.h"
#include "shredder/cases/records.h"
#include "shredder/cases/steering.h"
#include "shredder/catalog/check.h"
#include "shredder/catalog/parse.h"
#include "shredder/tenants/any_case.h"
#include "tests/support/cases.h"
#include "tests/support/matchers.h"

namespace keyshred::test {

std::string ExceptionsOf(const v1::Case& view) {
  std::string text;
  for (const v1::Exception& exception : view.exceptions()) {
    if (exception.kind() == "safety_window") continue;
    absl::StrAppend(&text, exception.name(), ": ", exception.count(), " ",
                    exception.basis(), "\n");
  }
  return text;
}

void Rig::ApplyCatalog(const std::string& yaml) {
  yaml_ = yaml;
  PutCatalog(*vault_, yaml, folder_ / "c.yaml");
}

shredder::Catalog Rig::ParsedCatalog() const {
  return Must(shredder::ParseCatalog(yaml_, folder_ / "c.yaml"));
}

std::vector<v1::Case> Rig::Erase(const v1::EraseRequest& request) {
  const auto accepted =
      Must(shredder::AcceptErasures(coordinator_, "test", request));
  Must(coordinator_.RunDue());
  std::vector<v1::Case> views;
  views.reserve(accepted.size());
  for (const stored::Case& record : accepted) {
    views.push_back(ViewCase(*vault_, shredder::IdOf(record).ToHex()));
  }
  return views;
}

std::vector<v1::Case> Rig::EraseAll(const std::vector<std::string>& subjects) {
  v1::EraseRequest request;
  for (const std::string& subject : subjects) {
    request.add_requests()->mutable_subject()->set_id(subject);
  }
  return Erase(request);
}

v1::Case Rig::Erase(const std::string& subject, const std::string& kind,
                    const std::string& tenant) {
  v1::EraseRequest request;
  v1::Subject& who = *request.add_requests()->mutable_subject();
  who.set_id(subject);
  who.set_kind(kind);
  who.set_tenant(tenant);
  return Erase(request)[0];
}

v1::Case Rig::EraseByEmail(const std::string& address) {
  v1::EraseRequest request;
  v1::Identifier& identifier = *request.add_requests()->add_identifiers();
  identifier.set_identity("email");
  identifier.set_value(address);
  return Erase(request)[0];
}

v1::Case Rig::Resume(const v1::Case& earlier) {
  v1::ResumeCaseRequest request;
  request.set_case_(earlier.case_());
  request.set_latest_catalog(true);
  Must(shredder::ResumeCase(coordinator_, "test", request));
  return After(absl::ZeroDuration(), earlier);
}

v1::Case Rig::After(absl::Duration time, const v1::Case& earlier) {
  clock_.Advance(time);
  Must(coordinator_.RunDue());
  return ViewCase(*vault_, earlier.case_());
}

v1::Case Rig::Await(v1::Case view) {
  Eventually([&] {
    view = After(absl::Minutes(10), view);
    return view.state() != v1::Case::WAITING_RETRY;
  });
  return view;
}

std::string Rig::Encrypt(const std::string& subject,
                         const std::string& plaintext,
                         const std::string& context) {
  const keystore::KeyName name = {.subject = subject};
  const keystore::IssuedKeys keys =
      Must(keystore::IssueKeys(*vault_, {}, {.current = {&name, 1}}));
  Must(keys.current[0].status());
  return crypto::ToText(crypto::EncryptPayload(
      keys.current[0]->key, keys.current[0]->id, plaintext, context));
}

std::string Rig::CheckCatalog() const {
  std::string text;
  for (const shredder::Finding& finding :
       shredder::CheckCatalog({}, ParsedCatalog())) {
    absl::StrAppend(
        &text,
        finding.level == shredder::Finding::kError ? "error " : "warning ",
        finding.code, " ", finding.where, ": ", finding.message, "\n");
  }
  return text;
}

std::string SqlRig::Values(const std::string& table,
                           const std::string& column) const {
  std::vector<std::string> values = absl::StrSplit(
      Sql(absl::StrCat("SELECT ", column, " FROM ", table, ";")), '\n');
  std::sort(values.begin(), values.end());
  return absl::StrJoin(values, ",");
}

void SqlRig::Apply(const std::vector<std::string>& targets,
                   const std::string& store, const std::string& user) {
  WriteFile(folder() / "password", "open sesame\n");
  std::string yaml = absl::StrCat(
      "identities: {email: {normalize: email}, employee: {subject: true}}\n",
      "stores: {db: {owner: dba, kind: ", db_.kind(), ", location: '",
      db_.location(user), "'", user.empty() ? "" : ", password_file: password",
      store, "}}\ntargets:\n");
  for (std::string target : targets) {
    yaml += "  " + target.insert(target.find('{') + 1, "store: db, ") + "\n";
  }
  ApplyCatalog(yaml);
}

std::string SqlRig::NewUser() const {
  std::string name = db_.name() + "_user";
  Sql(absl::StrCat("CREATE USER ", name,
                   db_.kind() == "mysql" ? " IDENTIFIED BY" : " PASSWORD",
                   " 'open sesame';"));
  return name;
}

void SqlTest::Use(const std::string& kind) {
  SKIP_WITHOUT_SQL_SERVER(kind);
  rig_.emplace(kind);
}

INSTANTIATE_TEST_SUITE_P(, EverySql,
                         testing::Values("sqlite", "postgres", "mysql"),
                         [](const auto& kind) { return kind.param; });

}  // namespace keyshred::test
