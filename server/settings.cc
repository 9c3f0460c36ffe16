#include "server/settings.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/time_text.h"
#include "keystore/custody/medium.h"
#include "keystore/storage/postgres_storage.h"
#include "shredder/setting.h"

namespace keyshred::server {
namespace {

using shredder::Setting;

constexpr absl::string_view kSettingsVersion = "1";

// How one variable is read from YAML and written back.
struct Binding {
  std::function<absl::Status(const Setting&)> read;
  std::function<std::string()> write;
};

struct SettingRow {
  absl::string_view name;
  absl::string_view help;
  Binding value;
};

absl::Status Expected(absl::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat("expected ", what));
}

std::string YamlQuoted(const std::string& text) {
  YAML::Emitter out;
  out << YAML::DoubleQuoted << text;
  return out.c_str();
}

// With a `folder`, the text is a location.
Binding BindText(std::string& value, const std::string* folder = nullptr) {
  return {[&value, folder](const Setting& node) {
            if (node.type != Setting::kText) return Expected("one value");
            value = folder == nullptr ? node.text
                                      : ResolveLocation(node.text, *folder);
            return absl::OkStatus();
          },
          [&value] { return YamlQuoted(value); }};
}

Binding BindList(std::vector<std::string>& values,
                 const std::string* folder = nullptr) {
  return {[&values, folder](const Setting& node) {
            if (node.type != Setting::kList) {
              KS_RETURN_IF_ERROR(
                  BindText(values.emplace_back(), folder).read(node));
              if (values.back().empty()) values.pop_back();
              return absl::OkStatus();
            }
            for (const Setting& item : node.items) {
              KS_RETURN_IF_ERROR(
                  BindText(values.emplace_back(), folder).read(item));
              if (values.back().empty()) return Expected("no empty item");
            }
            return absl::OkStatus();
          },
          [&values] {
            std::vector<std::string> quoted(values.size());
            std::transform(values.begin(), values.end(), quoted.begin(),
                           YamlQuoted);
            return absl::StrCat("[", absl::StrJoin(quoted, ", "), "]");
          }};
}

Binding BindSwitch(bool& value) {
  return {[&value](const Setting& node) {
            return YAML::convert<bool>::decode(YAML::Node(node.text), value)
                       ? absl::OkStatus()
                       : Expected("true or false");
          },
          [&value] { return value ? "true" : "false"; }};
}

template <typename Number>
Binding BindNumber(Number& value, uint64_t least, uint64_t most) {
  return {[&value, least, most](const Setting& node) {
            if (absl::SimpleAtoi(node.text, &value) && value >= least &&
                value <= most) {
              return absl::OkStatus();
            }
            return Expected(
                absl::StrCat("a whole number from ", least, " to ", most));
          },
          [&value] { return absl::StrCat(value); }};
}

Binding BindDuration(absl::Duration& value, absl::Duration least,
                     absl::Duration most) {
  return {
      [&value, least, most](const Setting& node) -> absl::Status {
        KS_ASSIGN_OR_RETURN(value, ParseDuration(node.text));
        if (value >= least && value <= most) return absl::OkStatus();
        return Expected(absl::StrCat("a duration from ", DurationText(least),
                                     " to ", DurationText(most)));
      },
      [&value] { return DurationText(value); }};
}

std::vector<SettingRow> SettingRows(Settings& s, const std::string* folder) {
  constexpr absl::Duration kDay = absl::Hours(24);
  return {
      {"custody", "The primary, then any mirrors: paths or pkcs11: URIs.",
       BindList(s.custody.locations, folder)},
      {"custody_survives", "Your word that custody outlives this machine.",
       BindSwitch(s.custody_survives)},
      {"journal", "A second copy of storage, best on another disk.",
       BindText(s.journal, folder)},
      {"journal_survives", "Your word that the journal outlives this machine.",
       BindSwitch(s.vault.journal_survives)},
      {"storage",
       "For a cluster: a postgresql:// URL, in place of the journal.",
       BindText(s.storage)},
      {"accept_unsafe_replication",
       "Serves although a failover or a power loss could lose keys.",
       BindSwitch(s.accept_unsafe_replication)},
      {"cached_keys", "How many keys a node of a cluster keeps in memory.",
       BindNumber(s.vault.cached_keys, 0, 1'000'000'000)},
      {"safety_window", "How long old copies of storage stay readable.",
       BindDuration(s.vault.safety_window, absl::ZeroDuration(), 3650 * kDay)},
      {"epoch", "How often the root of the key tree is sealed anew.",
       BindDuration(s.vault.epoch_length, absl::Seconds(1), 30 * kDay)},
      {"lease", "How long a client may use cached keys without the vault.",
       BindDuration(s.vault.leases.duration, absl::Milliseconds(100),
                    absl::Hours(1))},
      {"argon2_passes", "The cost of an unseal key, at init and at a rekey.",
       BindNumber(s.custody.cost.passes, 1, 16)},
      {"argon2_kibibytes", "",
       BindNumber(s.custody.cost.kibibytes, 8, 1 << 20)},
      {"sweep_every",
       "Looks for erased subjects' data in the stores. 0: never.",
       BindDuration(s.sweep_every, absl::ZeroDuration(), 3650 * kDay)},
      {"sweep_erase", "", BindSwitch(s.sweep_erase)},
      {"checkpoint_dir", "A folder that gets signed checkpoints of the ledger.",
       BindText(s.checkpoint_dir, folder)},
      {"checkpoint_every", "",
       BindDuration(s.checkpoint_every, absl::Seconds(1), 3650 * kDay)},
      {"ledger_retention", "How long ledger entries are kept. 0: for ever.",
       BindDuration(s.ledger_retention, absl::ZeroDuration(), 36500 * kDay)},
      {"listen", "HOST:PORT for TLS on TCP.", BindText(s.listen)},
      {"http_listen", "HOST:PORT for HTTPS: metrics, health and the console.",
       BindText(s.http_listen)},
      {"advertise", "HOST:PORT at which other nodes reach this one.",
       BindText(s.advertise)},
      {"drain", "How long a server goes on, not ready, once told to stop.",
       BindDuration(s.drain, absl::ZeroDuration(), absl::Hours(1))},
      {"tls_names", "More names for the certificate that the vault issues.",
       BindList(s.tls_names)},
      {"tls_certificate", "Your own certificate chain and key, in PEM.",
       BindText(s.tls_certificate, folder)},
      {"tls_key", "", BindText(s.tls_key, folder)},
      {"tls_client_ca", "The authority of client certificates, for mutual TLS.",
       BindText(s.tls_client_ca, folder)},
      {"access_log", "The access log, its size, and how many files to keep.",
       BindText(s.access_log, folder)},
      {"access_log_bytes", "",
       BindNumber(s.access_log_bytes, 1024, uint64_t{1} << 40)},
      {"access_log_files", "", BindNumber(s.access_log_files, 2, 1000)},
      {"max_batch_items", "Limits. The rate is for each token.",
       BindNumber(s.max_batch_items, 1, 1'000'000)},
      {"max_message_bytes", "",
       BindNumber(s.max_message_bytes, 64 << 10, 128 << 20)},
      {"max_leases", "", BindNumber(s.vault.leases.max_leases, 1, 1'000'000)},
      {"max_calls_per_second", "",
       BindNumber(s.max_calls_per_second, 1, 100'000'000)},
  };
}

absl::Status ReadSetting(const std::vector<SettingRow>& rows,
                         const std::string& name, const Setting& value) {
  if (name == "version") {
    if (value.text == kSettingsVersion) return absl::OkStatus();
    return Expected(
        absl::StrCat(kSettingsVersion, ", which this keyshred reads"));
  }
  for (const SettingRow& row : rows) {
    if (row.name == name) return row.value.read(value);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "no such setting; there are ",
      absl::StrJoin(rows, ", ", [](std::string* out, const SettingRow& row) {
        absl::StrAppend(out, row.name);
      })));
}

bool IsWithin(const std::string& location, const std::string& folder) {
  std::error_code ignored;
  const auto real = [&](const std::string& path) {
    return (std::filesystem::weakly_canonical(path, ignored) / "").string();
  };
  return location.starts_with('/') && real(location).starts_with(real(folder));
}

}  // namespace

absl::StatusOr<Settings> ParseSettings(const std::string& yaml,
                                       const std::string& folder) {
  Settings settings;
  const std::vector<SettingRow> rows = SettingRows(settings, &folder);
  KS_ASSIGN_OR_RETURN(const Setting root, Setting::FromYaml(yaml, ""));
  if (root.type != Setting::kMap && root.type != Setting::kNull) {
    return Expected("lines of the form NAME: VALUE");
  }
  for (const Setting& entry : root.items) {
    KS_RETURN_IF_ERROR(Annotate(ReadSetting(rows, entry.key, entry),
                                absl::StrCat(entry.where, ": ", entry.key)));
  }
  return settings;
}

std::string FormatSettings(const Settings& settings) {
  Settings given = settings;
  Settings defaults;
  const std::vector<SettingRow> rows = SettingRows(given, nullptr);
  const std::vector<SettingRow> default_rows = SettingRows(defaults, nullptr);
  std::string text =
      absl::StrCat("# keyshred reads these settings when it starts.\nversion: ",
                   kSettingsVersion, "\n");
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].help.empty())
      absl::StrAppend(&text, "\n# ", rows[i].help, "\n");
    const std::string value = rows[i].value.write();
    absl::StrAppend(&text, value == default_rows[i].value.write() ? "# " : "",
                    rows[i].name, ": ", value, "\n");
  }
  return text;
}

absl::Status CheckSettings(const Settings& settings) {
  if (settings.custody.locations.empty() ||
      (settings.journal.empty() && settings.storage.empty())) {
    return absl::InvalidArgumentError(
        "custody and journal must both be set, or custody and storage");
  }
  if (!settings.storage.empty()) {
    KS_RETURN_IF_ERROR(keystore::CheckPostgresUrl(settings.storage));
    if (!settings.journal.empty()) {
      return absl::InvalidArgumentError(
          "a vault on PostgreSQL has no journal; give storage or journal");
    }
  }
  if (IsWithin(settings.journal, settings.dir)) {
    return absl::InvalidArgumentError(
        "the journal must be outside the data directory, or both would be "
        "lost together");
  }
  for (const std::string& location : settings.custody.locations) {
    if (IsWithin(location, settings.dir) ||
        (!settings.journal.empty() && IsWithin(location, settings.journal))) {
      return absl::InvalidArgumentError(
          "custody must be outside the data directory and the journal, or a "
          "copy of those would keep erased keys");
    }
  }
  if (settings.tls_certificate.empty() != settings.tls_key.empty()) {
    return absl::InvalidArgumentError(
        "tls_certificate and tls_key go together");
  }
  for (const std::string& address :
       {settings.listen, settings.http_listen, settings.advertise}) {
    if (!address.empty()) KS_RETURN_IF_ERROR(HostOf(address).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> HostOf(const std::string& address) {
  const size_t colon = address.rfind(':');
  absl::string_view host = absl::string_view(address).substr(0, colon);
  const bool bracketed =
      absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  uint32_t port = 0;
  if (colon == std::string::npos || host.empty() ||
      host.find_first_of(bracketed ? "/" : "/:") != absl::string_view::npos ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > 65535) {
    return absl::InvalidArgumentError(
        "an address must be HOST:PORT, such as 0.0.0.0:7443");
  }
  return std::string(host);
}

std::string ResolveLocation(const std::string& location,
                            const std::string& folder) {
  if (location.empty() || keystore::IsPkcs11Uri(location)) return location;
  return std::filesystem::path(folder) / location;
}

}  // namespace keyshred::server
