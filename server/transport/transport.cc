#include "server/transport/transport.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <map>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/local_socket.h"
#include "keyshred/wire/reflected_error_info.pb.h"
#include "server/transport/exchange.h"
#include "server/transport/tcp_listener.h"

namespace keyshred::server {
namespace {

constexpr unsigned kMaxPollers = 16;
constexpr int kMaxCallsOnConnection = 1024;
// Above what the lanes hold, so that only half-received requests can reach it.
constexpr size_t kMaxTransportBytes = size_t{2} << 30;
constexpr absl::Duration kGraceForOpenCalls = absl::Seconds(5);

std::shared_ptr<grpc::ServerCredentials> TlsCredentials(
    const TlsIdentity& tls) {
  grpc::SslServerCredentialsOptions options(
      tls.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_ca;
  options.pem_key_cert_pairs.push_back(
      {std::string(tls.key.Reveal()), tls.chain});
  // Nodes ask for this one by its name.
  if (tls.for_nodes) {
    options.pem_key_cert_pairs.push_back(
        {std::string(tls.for_nodes->key.Reveal()), tls.for_nodes->certificate});
  }
  auto credentials = grpc::SslServerCredentials(options);
  for (auto& pair : options.pem_key_cert_pairs) crypto::Wipe(pair.private_key);
  return credentials;
}

void SetConnectionLimits(const Settings& settings,
                         grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(
      static_cast<int>(settings.max_message_bytes));
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(kMaxTransportBytes));
  // A small compressed message could unpack to any size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 600'000);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             kMaxCallsOnConnection);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(
      GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

class GrpcTransport final : public Transport {
 public:
  explicit GrpcTransport(Admission& admission) : station_(admission) {}

  ~GrpcTransport() override {
    listener_.Stop();
    if (server_) {
      AwaitOpenCalls();
      // Returns once no call exists, so nothing is begun on a queue after it.
      server_->Shutdown(std::chrono::system_clock::now());
    }
    for (const auto& queue : queues_) queue->Shutdown();
    for (std::thread& poller : pollers_) poller.join();
  }

  absl::Status Start(const Router& router, const TlsIdentity* tls) {
    Backend& backend = station_.backend;
    const Settings& settings = backend.settings;
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    google::protobuf::LinkMessageReflection<google::rpc::ErrorInfo>();
    grpc::ServerBuilder builder;
    SetConnectionLimits(settings, builder);
    Register(router, builder);
    KS_ASSIGN_OR_RETURN(socket_, client::LocalSocket::In(settings.dir));
    builder.AddListeningPort(socket_.target, grpc::InsecureServerCredentials());
    if (tls != nullptr) {
      KS_ASSIGN_OR_RETURN(const std::string port,
                          listener_.Listen(settings.listen));
      backend.address =
          settings.listen.substr(0, settings.listen.rfind(':') + 1) + port;
      acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::
              FROM_FD,
          TlsCredentials(*tls));
    }
    const unsigned pollers =
        std::clamp(std::thread::hardware_concurrency(), 1U, kMaxPollers);
    for (unsigned i = 0; i < pollers; ++i) {
      queues_.push_back(builder.AddCompletionQueue());
    }
    // Whoever can open the socket is the owner.
    umask(S_IRWXG | S_IRWXO);
    server_ = builder.BuildAndStart();
    if (!server_) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot listen on the socket in ", settings.dir,
          tls != nullptr ? ", or cannot use the TLS certificate" : ""));
    }
    for (const auto& [name, service] : services_) {
      server_->GetHealthCheckService()->SetServingStatus(name, true);
    }
    for (const auto& queue : queues_) {
      for (const Method& method : methods_) {
        Exchange::Await(station_, method, *queue);
      }
      pollers_.emplace_back(Poll, std::ref(*queue));
    }
    listener_.Start([this](int connection) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters
          accepted{.fd = connection};
      acceptor_->HandleNewConnection(&accepted);
    });
    return absl::OkStatus();
  }

  void Inspect() override {
    for (const auto& exchange : station_.open.All()) exchange->Inspect();
    const bool serving = station_.admission.CheckServing().ok();
    if (serving_.exchange(serving) != serving) {
      server_->GetHealthCheckService()->SetServingStatus(serving);
    }
  }

 private:
  void Register(const Router& router, grpc::ServerBuilder& builder) {
    for (const Route& route : router.routes()) {
      const auto& service = *route.method->service();
      Method& method = methods_.emplace_back(Method{
          route,
          absl::StrCat("/", service.full_name(), "/", route.method->name()),
          services_[std::string(service.full_name())]});
      method.index = method.service.Add(method.path);
    }
    for (auto& [name, service] : services_) builder.RegisterService(&service);
  }

  static void Poll(grpc::ServerCompletionQueue& queue) {
    void* tag = nullptr;
    for (bool ok = false; queue.Next(&tag, &ok);) Exchange::Complete(tag, ok);
  }

  void AwaitOpenCalls() {
    const Clock& clock = Clock::System();
    const absl::Duration end = clock.Uptime() + kGraceForOpenCalls;
    do {
      Inspect();
      absl::SleepFor(absl::Milliseconds(5));
    } while (!station_.open.All().empty() && clock.Uptime() < end);
  }

  client::LocalSocket socket_;
  std::map<std::string, RawService> services_;
  std::deque<Method> methods_;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  TcpListener listener_;
  std::vector<std::thread> pollers_;
  std::atomic<bool> serving_ = true;
  Station station_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> Transport::Start(
    Admission& admission, const Router& router, const TlsIdentity* tls) {
  KS_RETURN_IF_ERROR(router.Check());
  auto transport = std::make_unique<GrpcTransport>(admission);
  KS_RETURN_IF_ERROR(transport->Start(router, tls));
  return transport;
}

}  // namespace keyshred::server
