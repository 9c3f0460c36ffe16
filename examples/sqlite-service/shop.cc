// Keeps customers in SQLite, with their names and addresses encrypted under
// their own keys. See ../README.md.

#include <sqlite3.h>

#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "keyshred/client.h"
#include "keyshred/erasure.h"

namespace {

using Row = std::vector<std::string>;

// Runs one statement, whose parameters and results are text.
absl::StatusOr<std::vector<Row>> Query(sqlite3* db, const char* sql,
                                       const Row& parameters = {}) {
  sqlite3_stmt* statement = nullptr;
  int code = sqlite3_prepare_v2(db, sql, -1, &statement, nullptr);
  for (int i = 0; code == SQLITE_OK && i < std::ssize(parameters); ++i) {
    code = sqlite3_bind_text(statement, i + 1, parameters[i].c_str(), -1,
                             SQLITE_STATIC);
  }
  std::vector<Row> rows;
  if (code == SQLITE_OK) code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
    Row& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      row.emplace_back(absl::NullSafeStringView(
          reinterpret_cast<const char*>(sqlite3_column_text(statement, i))));
    }
  }
  sqlite3_finalize(statement);
  if (code != SQLITE_DONE) return absl::InternalError(sqlite3_errmsg(db));
  return rows;
}

// A ciphertext that is moved to another column or row no longer opens.
std::string Context(const std::string& column, const std::string& id) {
  return "customer." + column + "/" + id;
}

absl::Status Add(sqlite3* db, const keyshred::Client& client,
                 const std::string& id, const std::string& plan,
                 const std::string& name, const std::string& email) {
  const auto seal = [&](const std::string& column, const std::string& value) {
    return client.Encrypt({.subject = id}, value, Context(column, id),
                          keyshred::Form::kText);
  };
  // These fail for an erased customer, so an import cannot bring one back.
  const auto sealed_name = seal("name", name);
  if (!sealed_name.ok()) return sealed_name.status();
  const auto sealed_email = seal("email", email);
  if (!sealed_email.ok()) return sealed_email.status();
  return Query(db, "INSERT INTO customer VALUES (?, ?, ?, ?)",
               {id, plan, *sealed_name, *sealed_email})
      .status();
}

absl::Status List(sqlite3* db, const keyshred::Client& client) {
  const auto rows =
      Query(db, "SELECT id, plan, name, email FROM customer ORDER BY id");
  if (!rows.ok()) return rows.status();
  for (const Row& row : *rows) {
    // For many rows, DecryptBatch fetches their keys in one round trip.
    const auto name = client.Decrypt(row[2], Context("name", row[0]));
    const auto email = client.Decrypt(row[3], Context("email", row[0]));
    const absl::Status& status = name.ok() ? email.status() : name.status();
    const keyshred::Reason reason = keyshred::ReasonOf(status);
    if (status.ok()) {
      std::cout << row[0] << " " << row[1] << " " << *name << " " << *email
                << "\n";
    } else if (reason == keyshred::Reason::kErased) {
      std::cout << row[0] << " (erased)\n";
    } else if (reason == keyshred::Reason::kFrozen) {
      std::cout << row[0] << " (frozen)\n";
    } else {
      return status;  // An outage or tampering must not pass for an erasure.
    }
  }
  return absl::OkStatus();
}

// The vault deletes the row, as catalog.yaml says.
absl::Status Forget(const std::string& id) {
  const auto erasures = keyshred::Erasures::Create();
  if (!erasures.ok()) return erasures.status();
  auto erasure = erasures->Erase({.subject = {id}});
  if (erasure.ok()) erasure = erasures->Await(erasure->id, absl::Minutes(5));
  if (!erasure.ok()) return erasure.status();
  if (erasure->state != keyshred::ErasureCase::State::kVerified) {
    return absl::FailedPreconditionError(
        "case " + erasure->id + " is not verified: " + erasure->detail);
  }
  std::cout << "verified\n";
  return absl::OkStatus();
}

absl::Status Run(const Row& args) {
  const auto is = [&](const char* command, size_t count) {
    return args.size() == 2 + count && args[1] == command;
  };
  if (!is("add", 4) && !is("list", 0) && !is("forget", 1)) {
    return absl::InvalidArgumentError(
        "usage: shop DATABASE (add ID PLAN NAME EMAIL | list | forget ID)");
  }
  if (args[1] == "forget") return Forget(args[2]);

  sqlite3* db = nullptr;
  const int opened = sqlite3_open(args[0].c_str(), &db);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> closer(db, sqlite3_close);
  if (opened != SQLITE_OK) return absl::InternalError(sqlite3_errmsg(db));
  sqlite3_busy_timeout(db, 10'000);  // The vault writes to this file too.
  const auto made = Query(db,
                          "CREATE TABLE IF NOT EXISTS customer (id TEXT "
                          "PRIMARY KEY, plan TEXT, name TEXT, email TEXT)");
  if (!made.ok()) return made.status();

  // A service makes one client, and shares it among its threads.
  const auto client = keyshred::Client::Create();
  if (!client.ok()) return client.status();
  if (args[1] == "list") return List(db, *client);
  return Add(db, *client, args[2], args[3], args[4], args[5]);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(Row(argv + 1, argv + argc));
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
