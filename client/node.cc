#include "client/node.h"

#include <google/protobuf/message.h>
#include <google/protobuf/wrappers.pb.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/fork.h"
#include "client/local_socket.h"
#include "client/operations.h"
#include "client/wire_error.h"
#include "crypto/secret.h"

namespace keyshred::client {
namespace {

constexpr size_t kMaxPemBytes = 4 << 20;
constexpr size_t kMaxTokenBytes = 4096;
constexpr int kMaxReplyBytes = 256 << 20;
constexpr int kMaxErrorBytes = 1 << 20;
constexpr std::chrono::milliseconds kDeadlineSlack{100};
constexpr absl::string_view kHealthPayload = "keyshred/health";

// gRPC's threads do not survive a fork, and its sockets are the parent's. So is
// its epoll set, which even a shutdown leaves open.
absl::Status CheckGrpcIsOurs() {
  static std::atomic<uint64_t> owner = 0;
  const uint64_t self = ForkGeneration();
  uint64_t first = 0;
  if (owner.compare_exchange_strong(first, self) || first == self) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      "this process was forked after its parent had used gRPC, and cannot "
      "reach the vault; fork before the first call");
}

grpc::ByteBuffer ToBuffer(const Message& message) {
  grpc::Slice slice(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return {&slice, 1};
}

// Wipes `buffer`, since a reply may hold keys.
absl::Status TakeReply(grpc::ByteBuffer& buffer, Message& message) {
  std::vector<grpc::Slice> slices;
  const bool dumped = buffer.Dump(&slices).ok();
  std::string bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices) {
    bytes.append(slice.begin(), slice.end());
    explicit_bzero(const_cast<uint8_t*>(slice.begin()), slice.size());
  }
  buffer.Clear();
  const bool parsed = dumped && message.ParseFromString(bytes);
  crypto::Wipe(bytes);
  return parsed ? absl::OkStatus()
                : absl::InternalError("the vault's reply is malformed");
}

std::string MethodPath(absl::string_view method) {
  return absl::StrCat("/keyshred.v1.", method);
}

struct GrpcChannel {
  const uint64_t generation = ForkGeneration();
  LocalSocket socket;
  std::optional<grpc::GenericStub> stub;
};

class GrpcConnection final : public Node {
 public:
  GrpcConnection(Endpoint endpoint, grpc::SslCredentialsOptions tls,
                 absl::string_view tls_name)
      : endpoint_(std::move(endpoint)),
        tls_(std::move(tls)),
        tls_name_(tls_name) {}
  ~GrpcConnection() override {
    crypto::Wipe(endpoint_.token);
    crypto::Wipe(tls_.pem_private_key);
  }

  absl::Status Call(absl::string_view method, const Message& request,
                    Message& response, absl::Duration timeout) override {
    return CallWhile(method, request, response, timeout,
                     absl::InfiniteDuration(), absl::OkStatus);
  }
  absl::Status CallWhile(absl::string_view method, const Message& request,
                         Message& response, absl::Duration timeout,
                         absl::Duration interval,
                         absl::FunctionRef<absl::Status()> go_on) override {
    return CallPath(MethodPath(method), request, response, timeout, interval,
                    go_on);
  }
  absl::Status Probe(absl::Duration timeout) override;
  absl::StatusOr<std::unique_ptr<Stream>> OpenWith(
      absl::string_view method, const Headers& headers,
      absl::Duration timeout) override;
  void Reconnect() override { stale_ = true; }

  void Prepare(grpc::ClientContext& context, absl::Duration timeout) const {
    context.set_deadline(DeadlineIn(timeout));
    if (endpoint_.token.empty()) return;
    context.AddMetadata("authorization", "Bearer " + endpoint_.token);
  }

  absl::Status Translate(const grpc::Status& status,
                         const grpc::ClientContext& context);

 private:
  absl::StatusOr<std::shared_ptr<GrpcChannel>> Channel();
  absl::Status CallPath(const std::string& path, const Message& request,
                        Message& response, absl::Duration timeout,
                        absl::Duration interval,
                        absl::FunctionRef<absl::Status()> go_on);
  absl::Status Unreachable(absl::string_view cause,
                           Health health = Health::kGone) const;

  Endpoint endpoint_;
  grpc::SslCredentialsOptions tls_;
  const std::string tls_name_;
  std::atomic<bool> stale_ = true;
  std::mutex mutex_;
  std::shared_ptr<GrpcChannel> channel_;
};

class GrpcStream final : public Stream {
 public:
  GrpcStream(GrpcConnection& connection, std::shared_ptr<GrpcChannel> channel,
             const std::string& path, const Headers& headers,
             absl::Duration timeout)
      : connection_(connection), channel_(std::move(channel)) {
    connection.Prepare(context_, timeout);
    for (const auto& [name, value] : headers) context_.AddMetadata(name, value);
    call_ = channel_->stub->PrepareCall(&context_, path, operations_.queue());
    call_->StartCall(operations_.Begin(Operations::kWrite));
  }

  ~GrpcStream() override {
    if (!end_) context_.TryCancel();
    operations_.Await(Operations::kWrite);
    operations_.Await(Operations::kRead);
  }

  bool Send(const Message& request) override {
    if (!MaySend()) return false;
    call_->Write(ToBuffer(request), operations_.Begin(Operations::kWrite));
    return operations_.Succeeds(Operations::kWrite);
  }

  void CloseSend() override {
    if (MaySend()) call_->WritesDone(operations_.Begin(Operations::kWrite));
    closed_ = true;
  }

  bool AwaitConnection(absl::Duration timeout) override {
    return operations_.Await(Operations::kWrite, timeout);
  }

  bool AwaitReply(absl::Duration timeout) override {
    if (!end_ && !std::exchange(reading_, true)) {
      call_->Read(&reply_, operations_.Begin(Operations::kRead));
    }
    return operations_.Await(Operations::kRead, timeout);
  }

  absl::StatusOr<bool> Receive(Message& response) override {
    AwaitReply(absl::InfiniteDuration());
    reading_ = false;
    if (operations_.Succeeds(Operations::kRead)) {
      KS_RETURN_IF_ERROR(TakeReply(reply_, response));
      return true;
    }
    if (!end_) {
      grpc::Status status;
      call_->Finish(&status, operations_.Begin(Operations::kFinish));
      operations_.Await(Operations::kFinish);
      end_ = connection_.Translate(status, context_);
    }
    KS_RETURN_IF_ERROR(*end_);
    return false;
  }

  void Interrupt() override { operations_.Interrupt(); }
  void Cancel() override { context_.TryCancel(); }

 private:
  bool MaySend() {
    return !closed_ && !end_ && operations_.Succeeds(Operations::kWrite);
  }

  GrpcConnection& connection_;
  const std::shared_ptr<GrpcChannel> channel_;
  Operations operations_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  grpc::ByteBuffer reply_;
  bool reading_ = false;
  bool closed_ = false;
  std::optional<absl::Status> end_;
};

absl::Status GrpcConnection::CallPath(const std::string& path,
                                      const Message& request, Message& response,
                                      absl::Duration timeout,
                                      absl::Duration interval,
                                      absl::FunctionRef<absl::Status()> go_on) {
  KS_ASSIGN_OR_RETURN(const auto channel, Channel());
  Operations operations;
  grpc::ClientContext context;
  Prepare(context, timeout);
  const auto call = channel->stub->PrepareUnaryCall(
      &context, path, ToBuffer(request), operations.queue());
  call->StartCall();
  grpc::ByteBuffer reply;
  grpc::Status status;
  call->Finish(&reply, &status, operations.Begin(Operations::kFinish));
  absl::Status given_up;
  while (given_up.ok() && !operations.Await(Operations::kFinish, interval)) {
    given_up = go_on();
  }
  if (!given_up.ok()) {
    // The reply may have come meanwhile.
    if (!operations.Await(Operations::kFinish, absl::ZeroDuration()))
      context.TryCancel();
    operations.Await(Operations::kFinish);
    if (status.error_code() == grpc::StatusCode::CANCELLED) return given_up;
  }
  KS_RETURN_IF_ERROR(Translate(status, context));
  return TakeReply(reply, response);
}

absl::Status GrpcConnection::Probe(absl::Duration timeout) {
  // On the wire these are HealthCheckRequest and HealthCheckResponse, whose own
  // names could clash with a program's copy of them.
  const google::protobuf::StringValue whole_server;
  google::protobuf::Int32Value state;
  constexpr int kServing = 1;
  absl::Status status =
      CallPath("/grpc.health.v1.Health/Check", whole_server, state, timeout,
               absl::InfiniteDuration(), absl::OkStatus);
  if (absl::IsUnavailable(status)) return status;
  if (!status.ok() || state.value() == kServing) return absl::OkStatus();
  return Unreachable("it cannot serve now; see its log", Health::kRefusing);
}

absl::StatusOr<std::unique_ptr<Stream>> GrpcConnection::OpenWith(
    absl::string_view method, const Headers& headers, absl::Duration timeout) {
  KS_ASSIGN_OR_RETURN(auto channel, Channel());
  return std::make_unique<GrpcStream>(*this, std::move(channel),
                                      MethodPath(method), headers, timeout);
}

absl::StatusOr<std::shared_ptr<GrpcChannel>> GrpcConnection::Channel() {
  KS_RETURN_IF_ERROR(CheckGrpcIsOurs());
  const std::lock_guard lock(mutex_);
  if (!stale_) return channel_;
  // Closing it in a forked child would cut the parent's connection.
  std::shared_ptr<GrpcChannel> channel(new GrpcChannel, [](GrpcChannel* own) {
    if (own->generation == ForkGeneration()) delete own;
  });
  const bool local = endpoint_.address.empty();
  if (local) {
    absl::StatusOr<LocalSocket> socket = LocalSocket::In(endpoint_.dir);
    if (!socket.ok()) return Unreachable(socket.status().message());
    channel->socket = *std::move(socket);
  }
  grpc::ChannelArguments arguments;
  // So that a new channel is a new connection, with no backoff behind it.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, kMaxErrorBytes);
  if (!tls_name_.empty()) arguments.SetSslTargetNameOverride(tls_name_);
  arguments.SetMaxReceiveMessageSize(kMaxReplyBytes);
  channel->stub.emplace(grpc::CreateCustomChannel(
      local ? channel->socket.target : "dns:///" + endpoint_.address,
      local ? grpc::InsecureChannelCredentials() : grpc::SslCredentials(tls_),
      arguments));
  stale_ = false;
  return channel_ = std::move(channel);
}

absl::Status GrpcConnection::Unreachable(absl::string_view cause,
                                         Health health) const {
  return NodeError(health, absl::StrCat("cannot reach the vault ",
                                        endpoint_.address.empty()
                                            ? "in " + endpoint_.dir
                                            : "at " + endpoint_.address,
                                        ": ", cause));
}

absl::Status GrpcConnection::Translate(const grpc::Status& status,
                                       const grpc::ClientContext& context) {
  if (status.ok()) return absl::OkStatus();
  // The vault may see the deadline pass just before this side does.
  const bool timed_out =
      status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED &&
      context.deadline() < std::chrono::system_clock::now() + kDeadlineSlack;
  if (auto own = FromErrorDetails(status.error_details()); own && !timed_out) {
    return *own;
  }
  switch (status.error_code()) {
    case grpc::StatusCode::DEADLINE_EXCEEDED:
      return Unreachable("it did not answer in time", Health::kSilent);
    case grpc::StatusCode::CANCELLED:
      return Unreachable("the call was cut off");
    case grpc::StatusCode::UNAVAILABLE:
      Reconnect();
      if (absl::StrContains(status.error_message(), "certificate verify")) {
        return Unreachable(
            "its certificate has expired or is not trusted; set KEYSHRED_CA to "
            "a copy of the ca.pem in its data directory");
      }
      return Unreachable(
          endpoint_.address.empty()
              ? "no server answers on its socket; is `keyshred serve` running?"
              : status.error_message());
    default:
      return {static_cast<absl::StatusCode>(status.error_code()),
              status.error_message()};
  }
}

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  if (path.empty()) return "";
  absl::StatusOr<std::string> pem = ReadWholeFile(path, kMaxPemBytes);
  if (!pem.ok()) return absl::InvalidArgumentError(pem.status().message());
  if (!absl::StrContains(*pem, "-----BEGIN ")) {
    return absl::InvalidArgumentError(path + " is not a PEM file");
  }
  return pem;
}

}  // namespace

Health HealthOf(const absl::Status& status) {
  if (!absl::IsUnavailable(status)) return Health::kServing;
  const auto payload = status.GetPayload(kHealthPayload);
  return payload ? static_cast<Health>((*payload)[0]) : Health::kRefusing;
}

absl::Status NodeError(Health health, absl::string_view message) {
  absl::Status status = Error(Reason::kUnreachable, message);
  status.SetPayload(kHealthPayload,
                    absl::Cord(std::string(1, static_cast<char>(health))));
  return status;
}

absl::StatusOr<std::unique_ptr<Node>> Node::Create(const Endpoint& endpoint,
                                                   absl::string_view tls_name) {
  Endpoint checked = endpoint;
  absl::StripAsciiWhitespace(&checked.token);
  if (checked.token.empty() != endpoint.token.empty() ||
      checked.token.size() > kMaxTokenBytes ||
      !std::all_of(checked.token.begin(), checked.token.end(),
                   absl::ascii_isgraph)) {
    return absl::UnauthenticatedError("the token is malformed");
  }
  grpc::SslCredentialsOptions tls;
  if (!endpoint.address.empty()) {
    if (endpoint.address.find_first_of("/; \t\n") != std::string::npos) {
      return absl::InvalidArgumentError(
          "the vault's address must be HOST:PORT, with commas between several");
    }
    if (endpoint.cert_file.empty() != endpoint.key_file.empty()) {
      return absl::InvalidArgumentError(
          "mutual TLS needs both KEYSHRED_CLIENT_CERT and KEYSHRED_CLIENT_KEY");
    }
    KS_ASSIGN_OR_RETURN(tls.pem_root_certs, ReadPem(endpoint.ca_file));
    KS_ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadPem(endpoint.cert_file));
    KS_ASSIGN_OR_RETURN(tls.pem_private_key, ReadPem(endpoint.key_file));
  } else if (endpoint.dir.empty()) {
    return absl::InvalidArgumentError(
        "no vault is named: set KEYSHRED_DIR, or KEYSHRED_ADDRESS for a remote "
        "one");
  }
  return std::make_unique<GrpcConnection>(std::move(checked), std::move(tls),
                                          tls_name);
}

}  // namespace keyshred::client
