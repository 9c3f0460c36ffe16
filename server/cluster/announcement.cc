#include "server/cluster/announcement.h"

#include "absl/strings/escaping.h"
#include "base/status.h"
#include "crypto/hash.h"
#include "keyshred/stored/server.pb.h"
#include "server/tables.h"

namespace keyshred::server {
namespace {

absl::Status LoadAnnouncement(keystore::Reader& reader, Announcement& out) {
  stored::WriterNode record;
  KS_ASSIGN_OR_RETURN(const bool found, reader.Get(tables::kWriter, record));
  if (!found) return absl::OkStatus();
  KS_ASSIGN_OR_RETURN(const auto key, reader.ReadSlot(Slot{record.slot()}));
  if (!key) return Error(Reason::kTampered, "the writer's record is stale");
  std::string token = absl::WebSafeBase64Escape(
      crypto::DeriveKey(*key, "keyshred node token 1").Reveal());
  out = {record.term(), record.address(), crypto::Secret::CopyOf(token)};
  crypto::Wipe(token);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Announcement> Announce(keystore::Vault& vault, uint64_t term,
                                      const std::string& address) {
  Announcement made;
  KS_RETURN_IF_ERROR(vault.Write([&](keystore::Writer& writer) -> absl::Status {
    stored::WriterNode record;
    KS_ASSIGN_OR_RETURN(const bool found, writer.Get(tables::kWriter, record));
    // A second try keeps the secret, which a follower may have read.
    if (!found || record.term() != term || record.address() != address) {
      if (found) writer.ClearSlot(Slot{record.slot()});
      record.set_term(term);
      record.set_address(address);
      record.set_slot(ValueOf(writer.AddSlot(crypto::Key::Random())));
      writer.Put(tables::kWriter, record);
    }
    return LoadAnnouncement(writer, made);
  }));
  return made;
}

absl::StatusOr<Announcement> ReadAnnouncement(keystore::Vault& vault) {
  Announcement read;
  KS_RETURN_IF_ERROR(vault.Read([&](keystore::Reader& reader) {
    return LoadAnnouncement(reader, read);
  }));
  return read;
}

}  // namespace keyshred::server
