#include "keystore/storage/libpq.h"

#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/local_host.h"

namespace keyshred::libpq {
namespace {

absl::Status ConnectError(absl::string_view message) {
  for (const auto& [sign, words] :
       {std::pair{"password", "the password is missing or wrong"},
        {"authentication", "authentication failed"},
        {"pg_hba.conf", "pg_hba.conf does not admit this client"},
        {"certificate", "its certificate cannot be verified; set sslrootcert"},
        {"support SSL", "it offers no TLS; sslmode=disable accepts that"},
        {"FATAL:  database", "there is no such database, or it is closed"},
        {"does not exist", "there is no such role or database"},
        {"no such database", "the pooler has no such database"},
        {"permission denied", "the role may not connect"},
        {"invalid ", "the location has an invalid value"}}) {
    if (absl::StrContains(message, sign)) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot connect to PostgreSQL: ", words));
    }
  }
  if (absl::StrContains(message, "hot standby mode")) {
    return absl::UnavailableError(
        "only a standby of PostgreSQL answers, and no primary");
  }
  return absl::UnavailableError("PostgreSQL does not accept connections");
}

}  // namespace

absl::StatusOr<Options> ParseLocation(const std::string& location) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parsed(
      PQconninfoParse(location.c_str(), nullptr), PQconninfoFree);
  if (parsed == nullptr) {
    return absl::InvalidArgumentError(
        "the location is not like postgresql://USER@HOST:PORT/DATABASE");
  }
  Options options = {{"application_name", "keyshred"},
                     {"keepalives_idle", "30"}};
  for (const auto* one = parsed.get(); one->keyword != nullptr; ++one) {
    if (one->val != nullptr) options[one->keyword] = one->val;
  }
  options["client_encoding"] = "UTF8";
  for (const auto& [key, variable] :
       {std::pair{"host", "PGHOST"}, {"hostaddr", "PGHOSTADDR"}}) {
    const absl::string_view hosts =
        options.contains(key) ? absl::string_view(options[key])
                              : absl::NullSafeStringView(std::getenv(variable));
    for (const absl::string_view host : absl::StrSplit(hosts, ',')) {
      if (!IsLocalHost(host) && std::getenv("PGSSLMODE") == nullptr) {
        options.try_emplace("sslmode", "verify-full");
      }
    }
  }
  return options;
}

absl::StatusOr<Handle> Connect(const Options& options) {
  std::vector<const char*> keys(options.size() + 1);
  std::vector<const char*> values(options.size() + 1);
  size_t i = 0;
  for (const auto& [key, value] : options) {
    keys[i] = key.c_str();
    values[i++] = value.c_str();
  }
  Handle connection(PQconnectdbParams(keys.data(), values.data(), 0));
  if (PQstatus(connection.get()) != CONNECTION_OK) {
    return ConnectError(PQerrorMessage(connection.get()));
  }
  PQsetNoticeReceiver(
      connection.get(), [](void*, const PGresult*) {}, nullptr);
  return connection;
}

absl::string_view FieldOf(const PGresult* result, int field) {
  return absl::NullSafeStringView(PQresultErrorField(result, field));
}

}  // namespace keyshred::libpq
