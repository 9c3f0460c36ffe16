#include "server/tls.h"

#include <unistd.h>

#include <array>

#include "absl/strings/escaping.h"
#include "base/files.h"
#include "base/output_file.h"
#include "base/status.h"
#include "base/time_text.h"
#include "crypto/random.h"
#include "keyshred/stored/server.pb.h"
#include "server/certificates.h"
#include "server/data_dir.h"
#include "server/tables.h"

namespace keyshred::server {
namespace {

constexpr size_t kMaxPemFileBytes = 1 << 20;

absl::StatusOr<Certified> EnsureAuthority(keystore::Vault& vault) {
  stored::TlsAuthority record;
  const auto read = [&](keystore::Reader& reader) {
    return reader.Get(tables::kTlsAuthority, record).status();
  };
  const auto make = [&](keystore::Writer& writer) -> absl::Status {
    KS_RETURN_IF_ERROR(read(writer));
    if (!record.key().empty()) return absl::OkStatus();
    KS_ASSIGN_OR_RETURN(
        const Certified made,
        MakeAuthority("keyshred authority " +
                      absl::BytesToHexString(crypto::RandomBytes(8))));
    record.set_certificate(made.certificate);
    record.set_key(made.key.Reveal().data(), made.key.size());
    writer.Put(tables::kTlsAuthority, record);
    return absl::OkStatus();
  };
  KS_RETURN_IF_ERROR(vault.Read(read));
  if (record.key().empty()) KS_RETURN_IF_ERROR(vault.Write(make));
  Certified authority{record.certificate(),
                      crypto::Secret::CopyOf(record.key())};
  crypto::Wipe(*record.mutable_key());
  return authority;
}

absl::StatusOr<Certified> IssueServerCertificate(keystore::Vault& vault,
                                                 const Settings& settings) {
  std::vector<std::string> names = settings.tls_names;
  for (const std::string& address :
       {settings.listen, settings.http_listen, settings.advertise}) {
    if (address.empty()) continue;
    KS_ASSIGN_OR_RETURN(names.emplace_back(), HostOf(address));
  }
  names.insert(names.end(), {"localhost", "127.0.0.1", "::1"});
  if (!MachineName().empty()) names.push_back(MachineName());
  KS_ASSIGN_OR_RETURN(const Certified authority, EnsureAuthority(vault));
  return IssueCertificate(authority, names);
}

absl::StatusOr<Certified> ReadOperatorCertificate(const Settings& settings) {
  Certified own;
  KS_ASSIGN_OR_RETURN(own.certificate, ReadWholeFile(settings.tls_certificate,
                                                     kMaxPemFileBytes));
  KS_ASSIGN_OR_RETURN(std::string key,
                      ReadWholeFile(settings.tls_key, kMaxPemFileBytes));
  own.key = crypto::Secret::CopyOf(key);
  crypto::Wipe(key);
  KS_RETURN_IF_ERROR(Annotate(CheckKeyMatches(own), settings.tls_certificate));
  return own;
}

}  // namespace

std::string MachineName() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "";
}

absl::Status PublishAuthority(keystore::Vault& vault, const std::string& dir) {
  KS_ASSIGN_OR_RETURN(const Certified authority, EnsureAuthority(vault));
  const std::string path = AuthorityPath(dir);
  if (ReadWholeFile(path, kMaxPemFileBytes).value_or("") ==
      authority.certificate) {
    return absl::OkStatus();
  }
  return WriteWholeFile(path, authority.certificate, IfExists::kReplace);
}

absl::StatusOr<TlsIdentity> LoadTlsIdentity(keystore::Vault& vault,
                                            const Settings& settings) {
  KS_ASSIGN_OR_RETURN(Certified own,
                      settings.tls_certificate.empty()
                          ? IssueServerCertificate(vault, settings)
                          : ReadOperatorCertificate(settings));
  TlsIdentity identity{std::move(own.certificate), std::move(own.key)};
  KS_ASSIGN_OR_RETURN(identity.expires, CertificateEnd(identity.chain));
  if (identity.expires <= vault.clock().Now()) {
    return absl::InvalidArgumentError("the TLS certificate expired at " +
                                      Rfc3339(identity.expires));
  }
  if (!settings.tls_client_ca.empty()) {
    KS_ASSIGN_OR_RETURN(
        identity.client_ca,
        ReadWholeFile(settings.tls_client_ca, kMaxPemFileBytes));
    KS_RETURN_IF_ERROR(Annotate(CertificateEnd(identity.client_ca).status(),
                                settings.tls_client_ca));
  }
  if (vault.membership() != nullptr) {
    KS_ASSIGN_OR_RETURN(const Certified authority, EnsureAuthority(vault));
    KS_ASSIGN_OR_RETURN(
        identity.for_nodes,
        IssueCertificate(authority, {std::string(kNodeTlsName)}));
  }
  return identity;
}

}  // namespace keyshred::server
