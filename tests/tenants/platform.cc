#include "tests/tenants/platform.h"

#include "absl/strings/substitute.h"
#include "base/files.h"
#include "base/proto_time.h"
#include "crypto/payload.h"
#include "keystore/keyring.h"
#include "shredder/cases/holds.h"
#include "tests/support/cases.h"

namespace keyshred::shredder::tenants {

Platform::Platform(const std::string& kind, const std::string& more,
                   const std::string& more_targets)
    : db(kind) {
  db.Run(R"(
    CREATE TABLE person (org text, id text, email text, name text, PRIMARY KEY (org, id));
    CREATE TABLE invoice (org text, email text, total int, PRIMARY KEY (org, email));
    CREATE TABLE message (org text, sender text, receiver text,
                          PRIMARY KEY (org, sender, receiver));
    CREATE INDEX received ON message (org, receiver);
    CREATE INDEX addressed ON person (email);)");
  const std::string yaml =
      absl::Substitute(R"(
stores:
  app: {kind: $0, location: "$1"}
$2
targets:
  person:
    {store: app, table: person, match: {org: tenant, id: subject},
     yields: {email: email}, encrypted: {name: {context: ""}}, action: delete}
  invoice:
    {store: app, table: invoice, match: {org: tenant, email: email},
     category: billing, action: delete}
  message:
    store: app
    table: message
    match: [{org: tenant, sender: subject}, {org: tenant, receiver: subject}]
    action: delete
$3
)",
                       kind, db.location(), more, more_targets);
  test::PutCatalog(*vault, yaml, vault.dir() / "catalog.yaml");
  Start();
}

void Platform::Start() {
  coordinator = std::make_unique<Coordinator>(*vault);
  offboarder = std::make_unique<Offboarder>(
      *coordinator, [](const Ref&) { return absl::OkStatus(); });
}

void Platform::Restart() {
  offboarder.reset();
  coordinator.reset();
  vault.Crash();
  Must(vault.Start());
  Start();
}

void Platform::Populate(const std::vector<std::string>& names) {
  std::vector<keystore::KeyName> keys;
  for (const std::string& name : names) {
    for (const char* id : {"1", "2", "3", "4"})
      keys.push_back({.tenant = name, .subject = id});
  }
  Must(keystore::IssueKeys(*vault, {}, {.current = keys}));
  std::string script = "BEGIN;";
  for (const std::string& name : names) {
    for (const char* id : {"1", "2", "3"}) {
      absl::SubstituteAndAppend(
          &script,
          "INSERT INTO person VALUES ('$0', '$1', '$1@example.com', '$2');"
          "INSERT INTO invoice VALUES ('$0', '$1@example.com', 10);\n",
          name, id, crypto::ToText(Must(Encrypt(name, id))));
    }
    absl::SubstituteAndAppend(
        &script,
        "INSERT INTO invoice VALUES ('$0', 'gone@example.com', 5);"
        "INSERT INTO message VALUES ('$0', '1', '2');\n",
        name);
  }
  db.Run(script + "COMMIT;");
}

std::string Platform::Rows(const std::string& tenant) const {
  return db.Run(absl::Substitute(
      "SELECT 'person', id FROM person WHERE org = '$0' UNION ALL "
      "SELECT 'invoice', email FROM invoice WHERE org = '$0' UNION ALL "
      "SELECT 'message', sender FROM message WHERE org = '$0' ORDER BY 1, 2;",
      tenant));
}

absl::StatusOr<std::string> Platform::Encrypt(const std::string& tenant,
                                              const std::string& subject) {
  const keystore::KeyName name{.tenant = tenant, .subject = subject};
  const auto keys =
      Must(keystore::IssueKeys(*vault, {}, {.current = {&name, 1}}));
  KS_RETURN_IF_ERROR(keys.current[0].status());
  return crypto::EncryptPayload(keys.current[0]->key, keys.current[0]->id,
                                "name of " + subject, "");
}

absl::Status Platform::Decrypt(const std::string& ciphertext, bool legal) {
  const KeyId id = Must(crypto::ParseHeader(ciphertext)).key_id;
  const auto keys = Must(keystore::IssueKeys(
      *vault, {}, {.by_id = {&id, 1}, .during_erasure = legal}));
  KS_RETURN_IF_ERROR(keys.by_id[0].status());
  return crypto::DecryptPayload(keys.by_id[0]->key, ciphertext, "").status();
}

absl::Status Platform::SetPolicy(const std::string& yaml) {
  v1::OffboardingPolicy file;
  file.set_yaml(yaml);
  file.set_path(vault.dir() / "policy.yaml");
  return vault->Write([&](keystore::Writer& writer) {
    return SaveRules(writer, "admin", file);
  });
}

absl::StatusOr<v1::Offboarding> Platform::Erase(const std::string& tenant) {
  v1::EraseTenantRequest request;
  request.set_tenant(tenant);
  return EraseTenant(*coordinator, "ann", request);
}

absl::Status Platform::Steer(const std::string& tenant, Steering::Action action,
                             const std::string& actor) {
  Steering request;
  request.set_tenant(tenant);
  request.set_action(action);
  return tenants::Steer(*coordinator, actor, request).status();
}

void Platform::Sanitize(const std::string& tenant) {
  Must(Erase(tenant));
  Must(Steer(tenant, Steering::APPROVE));
  Pass(30 * kDay);
}

std::string Platform::Hold(const std::string& tenant,
                           const std::string& subject) {
  v1::PlaceHoldRequest request;
  request.mutable_subject()->set_tenant(tenant);
  request.mutable_subject()->set_id(subject);
  request.set_basis("a lawsuit");
  request.set_owner("legal");
  SetTime(clock.Now() + 365 * kDay, request.mutable_review());
  return Must(PlaceHold(*coordinator, "legal", request)).hold();
}

v1::Offboarding Platform::Status(const std::string& tenant) {
  v1::Offboarding view;
  Must(vault->Read([&](keystore::Reader& reader) {
    KS_ASSIGN_OR_RETURN(view, ViewTenant(reader, tenant));
    return absl::OkStatus();
  }));
  return view;
}

v1::Case Platform::Case(const std::string& tenant) {
  return test::ViewCase(*vault, Status(tenant).case_());
}

absl::Status Platform::With(const std::string& tenant,
                            absl::FunctionRef<absl::Status(const Job&)> work) {
  Rules rules;
  absl::StatusOr<Account> account;
  Must(vault->Read([&](keystore::Reader& reader) {
    rules = Must(LoadRules(reader));
    account = LoadAccount(reader, TenantRef(reader, tenant));
    return account.status();
  }));
  return work({*coordinator, rules, *account});
}

absl::StatusOr<std::string> Platform::Export(const std::string& tenant) {
  std::string text;
  KS_RETURN_IF_ERROR(With(tenant, [&](const Job& job) {
    return ReadExport(job, "ann", SinkToString(text));
  }));
  return text;
}

void Platform::Pass(absl::Duration time) {
  clock.Advance(time);
  do {
    Must(coordinator->RunDue());
  } while (Must(offboarder->TakeTurn()));
}

}  // namespace keyshred::shredder::tenants
