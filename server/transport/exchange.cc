#include "server/transport/exchange.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/wire_error.h"
#include "crypto/random.h"
#include "server/tokens.h"
#include "server/transport/request_values.h"

namespace keyshred::server {
namespace {

constexpr absl::Duration kPeerPatience = absl::Seconds(60);
constexpr size_t kMaxRequestIdBytes = 64;
// Above what any request within the other limits has.
constexpr uint64_t kMaxRequestValues = 400'000;
constexpr uint64_t kValuesPerBatchItem = 10;
// gRPC clients drop a reply whose headers pass 8 KiB.
constexpr size_t kMaxErrorMessageBytes = 2000;
// Threads that wait for one commit share it.
constexpr Workers::Limits kShortLane = {64, 4096, size_t{512} << 20};
constexpr Workers::Limits kLongLane = {256, 256, size_t{512} << 20};

bool IsRequestId(absl::string_view text) {
  return !text.empty() && text.size() <= kMaxRequestIdBytes &&
         std::all_of(text.begin(), text.end(), [](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains("-_.:", c);
         });
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  std::string message(status.message().substr(0, kMaxErrorMessageBytes));
  if (message.size() < status.message().size()) message += " [...]";
  const Reason reason = ReasonOf(status);
  absl::Status brief = reason == Reason::kNone
                           ? absl::Status(status.code(), message)
                           : Error(reason, message);
  if (client::WasNotRun(status)) brief = client::NotRun(brief);
  return {static_cast<grpc::StatusCode>(status.code()), message,
          client::ToErrorDetails(brief)};
}

}  // namespace

grpc::ByteBuffer Serialize(const Message& message) {
  grpc::Slice slice(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return {&slice, 1};
}

int RawService::Add(const std::string& path) {
  AddMethod(new grpc::internal::RpcServiceMethod(
      path.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING, nullptr));
  MarkMethodRaw(methods_);
  return methods_++;
}

OpenCalls::Place OpenCalls::Add(std::weak_ptr<Exchange> exchange) {
  const std::lock_guard lock(mutex_);
  return calls_.insert(calls_.end(), std::move(exchange));
}

void OpenCalls::Remove(Place place) {
  const std::lock_guard lock(mutex_);
  calls_.erase(place);
}

std::vector<std::shared_ptr<Exchange>> OpenCalls::All() {
  std::vector<std::shared_ptr<Exchange>> all;
  const std::lock_guard lock(mutex_);
  for (const std::weak_ptr<Exchange>& call : calls_) {
    if (auto exchange = call.lock()) all.push_back(std::move(exchange));
  }
  return all;
}

Station::Station(Admission& admission)
    : backend(admission.backend()),
      admission(admission),
      short_lane(kShortLane),
      long_lane(kLongLane) {}

void Exchange::Await(Station& station, const Method& method,
                     grpc::ServerCompletionQueue& queue) {
  const auto make = method.route.unary    ? NewUnaryExchange
                    : method.route.stream ? NewStreamExchange
                                          : NewConversationExchange;
  const std::shared_ptr<Exchange> next = make(station, method, queue);
  next->context_.AsyncNotifyWhenDone(next->Begin(next->done_));
  method.service.RequestAsyncBidiStreaming(method.index, &next->context_,
                                           &next->stream_, &queue, &queue,
                                           next->Begin(next->arrived_));
}

void Exchange::Complete(void* tag, bool ok) {
  Step& step = *static_cast<Step*>(tag);
  const std::shared_ptr<Exchange> self = std::move(step.self);
  (*self.*step.done)(ok);
}

Exchange::~Exchange() {
  if (place_) station_.open.Remove(*place_);
}

void* Exchange::Begin(Step& step) {
  step.self = shared_from_this();
  return &step;
}

void Exchange::OnArrived(bool ok) {
  if (!ok) {
    // The server is shutting down, and a call that never began is never done.
    done_.self.reset();
    return;
  }
  Await(station_, method_, queue_);
  peer_ = context_.peer();
  const absl::string_view given = Header("x-request-id");
  request_id_ = IsRequestId(given)
                    ? std::string(given)
                    : absl::BytesToHexString(crypto::RandomBytes(8));
  context_.AddInitialMetadata("x-request-id", request_id_);
  if (const absl::Status admitted = Admit(); !admitted.ok()) {
    return Finish(admitted);
  }
  // From gRPC's clock to the vault's.
  const absl::Time deadline =
      station_.backend.parts.clock.Now() +
      (absl::FromChrono(context_.deadline()) - absl::Now());
  call_ =
      std::make_unique<Call>(station_.backend, caller_, request_id_, deadline);
  if (!Header(kCallerHeader).empty()) call_->MarkForwarded();
  place_ = station_.open.Add(weak_from_this());
  OnAdmitted();
}

absl::string_view Exchange::Header(absl::string_view name) const {
  const auto& headers = context_.client_metadata();
  const auto found = headers.find({name.data(), name.size()});
  if (found == headers.end()) return {};
  return {found->second.data(), found->second.size()};
}

absl::StatusOr<std::shared_ptr<const Caller>> Exchange::Authenticate() const {
  Tokens& tokens = station_.backend.tokens;
  if (const absl::string_view actor = Header(kCallerHeader); !actor.empty()) {
    return station_.admission.FromNode(Header("authorization"), actor);
  }
  if (context_.client_metadata().count("authorization") > 0) {
    return station_.admission.FromHeader(Header("authorization"));
  }
  if (absl::StartsWith(peer_, "unix:")) return tokens.owner();
  // The names of a certificate that the handshake has verified.
  const auto names = context_.auth_context()->GetPeerIdentity();
  std::shared_ptr<const Caller> caller;
  for (const grpc::string_ref& name : names) {
    auto found = tokens.FindByCertificate({name.data(), name.size()});
    if (!found) continue;
    caller = std::move(found);
    if (CheckLive(*caller, station_.backend.parts.clock.Now()).ok()) break;
  }
  if (caller) return caller;
  return names.empty()
             ? absl::UnauthenticatedError(
                   "the call has no token; set KEYSHRED_TOKEN")
             : station_.admission.RefuseStranger(
                   "no token was created for this certificate's name");
}

absl::Status Exchange::Admit() {
  KS_ASSIGN_OR_RETURN(caller_, Authenticate());
  return station_.admission.Admit(*caller_, route());
}

void Exchange::OnDone(bool /*ok*/) {
  if (!call_) return;
  call_->Cancel();
  OnOver();
}

void Exchange::Read() { stream_.Read(&incoming_, Begin(read_)); }

void Exchange::Write(const grpc::ByteBuffer& reply) {
  stream_.Write(reply, Begin(written_));
}

void Exchange::WriteAndFinish(const grpc::ByteBuffer& reply) {
  LogCall(absl::OkStatus());
  stream_.WriteAndFinish(reply, {}, grpc::Status::OK, Begin(written_));
}

void Exchange::Finish(const absl::Status& status) {
  LogCall(status);
  stream_.Finish(ToGrpcStatus(status), Begin(finished_));
}

void Exchange::LogCall(const absl::Status& status) {
  const Clock& clock = station_.backend.parts.clock;
  AccessEntry entry{.time = clock.Now(),
                    .request_id = request_id_,
                    .peer = peer_,
                    .method = route().name,
                    .status = status};
  if (caller_) entry.actor = caller_->actor;
  if (call_) entry.keys = call_->logged_keys();
  station_.admission.Record(entry, call_ != nullptr);
}

absl::Status Exchange::TakeRequest(Message& request) {
  const uint64_t limit =
      kMaxRequestValues +
      kValuesPerBatchItem * call_->settings().max_batch_items;
  std::optional<uint64_t> values = 0;
  if (request_bytes() > 2 * limit) {
    grpc::ProtoBufferReader reader(&incoming_);
    values = CountValues(reader, *request.GetDescriptor(), limit);
  }
  bool parsed = false;
  if (values && *values <= limit) {
    grpc::ProtoBufferReader reader(&incoming_);
    parsed = reader.status().ok() && request.ParseFromZeroCopyStream(&reader);
  }
  incoming_.Clear();
  if (parsed) return absl::OkStatus();
  if (values > limit) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the request has more than ", limit, " values; send smaller batches"));
  }
  return absl::InvalidArgumentError(absl::StrCat("the request is not a valid ",
                                                 request.GetTypeName(),
                                                 "; its text must be UTF-8"));
}

void Exchange::RunInLane(std::function<void()> task) {
  Workers& lane =
      route().lane == Lane::kShort ? station_.short_lane : station_.long_lane;
  const bool queued = lane.Submit(
      caller_->actor,
      [self = shared_from_this(), task = std::move(task)] {
        const absl::Status alive = self->call().CheckAlive();
        alive.ok() ? task() : self->Finish(alive);
      },
      request_bytes());
  if (queued) return;
  Finish(absl::ResourceExhaustedError(
      "the vault has too much work waiting; try again shortly"));
}

void Exchange::SetWaitingForPeer(bool waiting) {
  const Clock& clock = station_.backend.parts.clock;
  overdue_at_ =
      waiting ? absl::ToInt64Milliseconds(clock.Uptime() + kPeerPatience) : 0;
}

bool Exchange::PeerIsOverdue() const {
  const int64_t at = overdue_at_;
  return at != 0 &&
         station_.backend.parts.clock.Uptime() > absl::Milliseconds(at);
}

void Exchange::Inspect() {
  if (PeerIsOverdue()) Cancel();
}

}  // namespace keyshred::server
