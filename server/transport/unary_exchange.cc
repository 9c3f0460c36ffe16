// A call with one request and one reply.

#include "server/transport/exchange.h"
#include "server/wipe.h"

namespace keyshred::server {
namespace {

// Larger requests would keep the transport's thread from other calls.
constexpr size_t kMaxBytesAtOnce = 16 << 10;

// Leaves the only copy in memory that gRPC wipes when it lets go.
grpc::ByteBuffer SerializeSecret(const Message& message) {
  const size_t size = message.ByteSizeLong();
  if (size == 0) return Serialize(message);
  auto secret = std::make_unique<crypto::Secret>(size);
  char* const bytes = secret->RevealForWriting().data();
  message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(bytes));
  WipeStrings(message);
  const grpc::Slice slice(
      bytes, size,
      [](void* held) { delete static_cast<crypto::Secret*>(held); },
      secret.release());
  return {&slice, 1};
}

class UnaryExchange final : public Exchange {
 public:
  using Exchange::Exchange;

  // A caller that does not take its reply must not hold up erasures for good.
  void Inspect() override {
    if (!PeerIsOverdue()) return;
    Cancel();
    HoldPin(nullptr);
  }

 private:
  void OnAdmitted() override {
    SetWaitingForPeer(true);
    Read();
  }

  void OnRead(bool ok) override {
    SetWaitingForPeer(false);
    if (!ok) {
      return Finish(
          absl::InvalidArgumentError("no request came, or it was too large"));
    }
    if (route().at_once && request_bytes() <= kMaxBytesAtOnce) {
      Route::Reply reply = Answer(route().at_once);
      if (!reply.ok() || *reply != nullptr) return Send(reply);
    }
    RunInLane([this] { Send(Answer(route().unary)); });
  }

  void OnWritten(bool /*ok*/) override { HoldPin(nullptr); }

  Route::Reply Answer(const decltype(Route::unary)& handler) {
    if (!request_) {
      request_.reset(route().request_type->New());
      KS_RETURN_IF_ERROR(TakeRequest(*request_));
    }
    return handler(call(), *request_);
  }

  void Send(const Route::Reply& reply) {
    keystore::Leases::Pin pin = call().TakePin();
    request_.reset();
    if (!reply.ok()) return Finish(reply.status());
    HoldPin(std::move(pin));
    SetWaitingForPeer(true);
    WriteAndFinish(call().is_secret() ? SerializeSecret(**reply)
                                      : Serialize(**reply));
  }

  void HoldPin(keystore::Leases::Pin pin) {
    const std::lock_guard lock(mutex_);
    pin_.swap(pin);
  }

  std::unique_ptr<Message> request_;
  std::mutex mutex_;
  keystore::Leases::Pin pin_;
};

}  // namespace

std::shared_ptr<Exchange> NewUnaryExchange(Station& station,
                                           const Method& method,
                                           grpc::ServerCompletionQueue& queue) {
  return std::make_shared<UnaryExchange>(station, method, queue);
}

}  // namespace keyshred::server
