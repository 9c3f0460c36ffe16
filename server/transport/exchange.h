// One call, from the moment that gRPC is asked for it until it is over.

#ifndef KEYSHRED_SERVER_TRANSPORT_EXCHANGE_H_
#define KEYSHRED_SERVER_TRANSPORT_EXCHANGE_H_

#include <grpcpp/completion_queue.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/byte_buffer.h>

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/admission.h"
#include "server/router.h"
#include "server/transport/workers.h"

namespace keyshred::server {

class Exchange;

// One service of the API. Each method is registered as a stream of bytes both
// ways, which is what every kind of method is on the wire.
class RawService final : public grpc::Service {
 public:
  // `path` must outlive the service. Returns the method's index.
  int Add(const std::string& path);
  using grpc::Service::RequestAsyncBidiStreaming;

 private:
  int methods_ = 0;
};

struct Method {
  const Route& route;
  std::string path;
  RawService& service;
  int index = 0;
};

// The calls that have arrived and still exist.
class OpenCalls {
 public:
  using Place = std::list<std::weak_ptr<Exchange>>::iterator;

  Place Add(std::weak_ptr<Exchange> exchange);
  void Remove(Place place);
  std::vector<std::shared_ptr<Exchange>> All();

 private:
  std::mutex mutex_;
  std::list<std::weak_ptr<Exchange>> calls_;
};

// What all calls share.
struct Station {
  explicit Station(Admission& admission);

  Backend& backend;
  Admission& admission;
  OpenCalls open;
  Workers short_lane;
  Workers long_lane;
};

// Every completion of one exchange comes on the one thread that polls its
// queue. An operation in progress keeps the exchange alive.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  // Asks for the next call of `method`. When it comes, asks for another.
  static void Await(Station& station, const Method& method,
                    grpc::ServerCompletionQueue& queue);
  // Takes what the queue delivered.
  static void Complete(void* tag, bool ok);

  Exchange(Station& station, const Method& method,
           grpc::ServerCompletionQueue& queue)
      : station_(station), method_(method), queue_(queue) {}
  virtual ~Exchange();

  // Ends a call that is stuck or may not go on. Called now and then, from any
  // thread.
  virtual void Inspect();

 protected:
  // The call is allowed.
  virtual void OnAdmitted() = 0;
  virtual void OnRead(bool ok) = 0;
  virtual void OnWritten(bool ok) = 0;
  // The call was finished or cancelled.
  virtual void OnOver() {}

  // At most one read, and one of the others, may be in progress.
  void Read();
  void Write(const grpc::ByteBuffer& reply);
  void WriteAndFinish(const grpc::ByteBuffer& reply);
  void Finish(const absl::Status& status);

  // Parses what was read.
  absl::Status TakeRequest(Message& request);
  size_t request_bytes() const { return incoming_.Length(); }

  // Runs `task` in the method's lane, or finishes with an error if it is full.
  void RunInLane(std::function<void()> task);

  // While it is set, Inspect cancels the call if the peer takes too long.
  void SetWaitingForPeer(bool waiting);
  bool PeerIsOverdue() const;
  void Cancel() { context_.TryCancel(); }

  const Route& route() const { return method_.route; }
  // Only once admitted.
  Call& call() { return *call_; }

 private:
  struct Step {
    void (Exchange::*done)(bool ok);
    std::shared_ptr<Exchange> self;
  };

  void* Begin(Step& step);
  void OnArrived(bool ok);
  void OnDone(bool ok);
  void OnFinished(bool /*ok*/) {}
  absl::string_view Header(absl::string_view name) const;
  absl::StatusOr<std::shared_ptr<const Caller>> Authenticate() const;
  absl::Status Admit();
  void LogCall(const absl::Status& status);

  Station& station_;
  const Method& method_;
  grpc::ServerCompletionQueue& queue_;
  grpc::ServerContext context_;
  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{
      &context_};
  grpc::ByteBuffer incoming_;

  Step arrived_{&Exchange::OnArrived};
  Step read_{&Exchange::OnRead};
  Step written_{&Exchange::OnWritten};
  Step finished_{&Exchange::OnFinished};
  Step done_{&Exchange::OnDone};

  std::string peer_;
  std::string request_id_;
  std::shared_ptr<const Caller> caller_;
  std::unique_ptr<Call> call_;
  std::optional<OpenCalls::Place> place_;
  // Uptime in milliseconds. Zero while nothing is expected of the peer.
  std::atomic<int64_t> overdue_at_ = 0;
};

std::shared_ptr<Exchange> NewUnaryExchange(Station& station,
                                           const Method& method,
                                           grpc::ServerCompletionQueue& queue);
std::shared_ptr<Exchange> NewStreamExchange(Station& station,
                                            const Method& method,
                                            grpc::ServerCompletionQueue& queue);
std::shared_ptr<Exchange> NewConversationExchange(
    Station& station, const Method& method, grpc::ServerCompletionQueue& queue);

grpc::ByteBuffer Serialize(const Message& message);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_TRANSPORT_EXCHANGE_H_
