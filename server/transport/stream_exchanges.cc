// Calls that stream: with a handler that waits, or as a conversation.

#include <condition_variable>
#include <deque>

#include "server/transport/exchange.h"

namespace keyshred::server {
namespace {

constexpr size_t kMaxUnsentBytes = 8 << 20;
// What a queued message costs beyond its own bytes.
constexpr size_t kUnsentOverhead = 256;

class StreamExchange final : public Exchange {
 public:
  using Exchange::Exchange;

  void Inspect() override {
    std::unique_lock lock(mutex_);
    const bool blocked = waiting_;
    lock.unlock();
    if (blocked && !call().CheckAlive().ok()) Cancel();
  }

 private:
  void OnAdmitted() override {
    RunInLane([this] {
      Finish(route().stream(
          call(), [this](Message& request) { return Receive(request); },
          [this](const Message& reply) { return Send(reply); }));
    });
  }

  absl::StatusOr<bool> Receive(Message& request) {
    KS_RETURN_IF_ERROR(call().CheckAlive());
    if (!read_all_) read_all_ = !Perform([this] { Read(); });
    KS_RETURN_IF_ERROR(read_all_ ? call().CheckAlive() : TakeRequest(request));
    return !read_all_;
  }

  absl::Status Send(const Message& reply) {
    KS_RETURN_IF_ERROR(call().CheckAlive());
    if (Perform([&] { Write(Serialize(reply)); })) return absl::OkStatus();
    return absl::CancelledError("the caller has gone");
  }

  // Returns whether the operation succeeded.
  bool Perform(absl::FunctionRef<void()> begin) {
    std::unique_lock lock(mutex_);
    waiting_ = true;
    begin();
    wake_.wait(lock, [this] { return !waiting_; });
    return succeeded_;
  }

  void OnWritten(bool ok) override { OnRead(ok); }
  void OnRead(bool ok) override {
    const std::lock_guard lock(mutex_);
    waiting_ = false;
    succeeded_ = ok;
    wake_.notify_one();
  }

  bool read_all_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool waiting_ = false;
  bool succeeded_ = false;
};

// The conversation sends while it holds its own locks, so `mutex_` is never
// held around a call to it.
class ConversationExchange final : public Exchange {
 public:
  using Exchange::Exchange;

  void Inspect() override {
    if (absl::Status alive = call().CheckAlive(); !alive.ok()) {
      End(std::move(alive));
    } else if (call().backend().ending_leases && answered_) {
      End(ServerIsStopping());
    }
    Exchange::Inspect();
  }

 private:
  void OnAdmitted() override {
    conversation_ = route().converse(
        call(), {[this](const Message& reply) { Send(reply); },
                 [this](absl::Status status) { End(std::move(status)); }});
    SetWaitingForPeer(true);
    Read();
  }

  void OnRead(bool ok) override {
    if (!ok || !conversation_) return End(absl::OkStatus());
    const std::unique_ptr<Message> request(route().request_type->New());
    absl::Status status = call().CheckAlive();
    if (status.ok()) status = TakeRequest(*request);
    if (status.ok()) status = conversation_->Receive(*request);
    if (!status.ok()) return End(std::move(status));
    answered_ = true;
    const std::lock_guard lock(mutex_);
    if (end_) return;
    SetWaitingForPeer(false);
    Read();
  }

  void OnOver() override {
    conversation_.reset();
    End(absl::CancelledError("the caller has gone"));
  }

  void Send(const Message& reply) {
    grpc::ByteBuffer bytes = Serialize(reply);
    const std::lock_guard lock(mutex_);
    if (end_) return;
    unsent_bytes_ += bytes.Length() + kUnsentOverhead;
    if (unsent_bytes_ > kMaxUnsentBytes) {
      return EndLocked(
          absl::ResourceExhaustedError("the caller does not read its replies"));
    }
    unsent_.push_back(bytes);
    if (!writing_) WriteNext();
  }

  void End(absl::Status status) {
    const std::lock_guard lock(mutex_);
    if (!end_) EndLocked(std::move(status));
  }

  void EndLocked(absl::Status status) {
    end_ = std::move(status);
    SetWaitingForPeer(true);
    if (!writing_) WriteNext();
  }

  void OnWritten(bool ok) override {
    const std::lock_guard lock(mutex_);
    if (!ok) {
      unsent_.clear();
      if (!end_) end_ = absl::CancelledError("the caller has gone");
    }
    WriteNext();
  }

  void WriteNext() {
    writing_ = !unsent_.empty() || end_;
    if (!unsent_.empty()) {
      unsent_bytes_ -= unsent_.front().Length() + kUnsentOverhead;
      Write(unsent_.front());
      unsent_.pop_front();
    } else if (end_) {
      Finish(*end_);
    }
  }

  std::unique_ptr<Conversation> conversation_;
  std::atomic<bool> answered_ = false;
  std::mutex mutex_;
  std::deque<grpc::ByteBuffer> unsent_;
  size_t unsent_bytes_ = 0;
  bool writing_ = false;
  std::optional<absl::Status> end_;
};

}  // namespace

std::shared_ptr<Exchange> NewStreamExchange(
    Station& station, const Method& method,
    grpc::ServerCompletionQueue& queue) {
  return std::make_shared<StreamExchange>(station, method, queue);
}

std::shared_ptr<Exchange> NewConversationExchange(
    Station& station, const Method& method,
    grpc::ServerCompletionQueue& queue) {
  return std::make_shared<ConversationExchange>(station, method, queue);
}

}  // namespace keyshred::server
