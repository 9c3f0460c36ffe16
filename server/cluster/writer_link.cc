#include "server/cluster/writer_link.h"

#include <utility>

#include "client/wire_error.h"
#include "server/data_dir.h"
#include "server/tls.h"

namespace keyshred::server {

absl::StatusOr<std::shared_ptr<WriterLink>> WriterLink::To(
    const Announcement& writer, const std::string& dir) {
  Endpoint endpoint{.address = writer.address,
                    .token = std::string(writer.token.Reveal()),
                    .ca_file = AuthorityPath(dir)};
  auto connection = client::Connection::Create(endpoint, kNodeTlsName);
  crypto::Wipe(endpoint.token);
  KS_RETURN_IF_ERROR(connection.status());
  return std::shared_ptr<WriterLink>(
      new WriterLink(writer, *std::move(connection)));
}

WriterLink::WriterLink(const Announcement& writer,
                       std::unique_ptr<client::Connection> connection)
    : term_(writer.term),
      address_(writer.address),
      connection_(std::move(connection)) {}

absl::StatusOr<std::shared_ptr<client::Stream>> WriterLink::Open(
    absl::string_view method, const client::Headers& headers,
    absl::Duration timeout) {
  const std::lock_guard lock(mutex_);
  if (cut_) {
    return client::NotRun(absl::UnavailableError("the writer has changed"));
  }
  KS_ASSIGN_OR_RETURN(auto stream,
                      connection_->OpenWith(method, headers, timeout));
  streams_.insert(stream.get());
  return std::shared_ptr<client::Stream>(
      stream.release(), [link = shared_from_this()](client::Stream* ended) {
        const std::unique_ptr<client::Stream> owned(ended);
        const std::lock_guard release(link->mutex_);
        link->streams_.erase(ended);
      });
}

void WriterLink::Cut() {
  const std::lock_guard lock(mutex_);
  cut_ = true;
  for (client::Stream* const stream : streams_) stream->Cancel();
}

}  // namespace keyshred::server
