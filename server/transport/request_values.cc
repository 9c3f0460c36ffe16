#include "server/transport/request_values.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

namespace keyshred::server {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

// False if it stopped early.
bool CountFields(google::protobuf::io::CodedInputStream& in,
                 const google::protobuf::Descriptor& type, uint64_t limit,
                 uint64_t& count) {
  while (const uint32_t tag = in.ReadTag()) {
    const Wire::WireType wire = Wire::GetTagWireType(tag);
    // The API has no groups, and skipping one would not count what it holds.
    if (++count > limit || wire == Wire::WIRETYPE_START_GROUP) return false;
    const auto* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (wire != Wire::WIRETYPE_LENGTH_DELIMITED || field == nullptr ||
        field->message_type() == nullptr) {
      if (!Wire::SkipField(&in, tag)) return false;
      continue;
    }
    int size = 0;
    if (!in.ReadVarintSizeAsInt(&size)) return false;
    const auto [outer, depth_left] =
        in.IncrementRecursionDepthAndPushLimit(size);
    if (depth_left < 0 ||
        !CountFields(in, *field->message_type(), limit, count) ||
        !in.DecrementRecursionDepthAndPopLimit(outer)) {
      return false;
    }
  }
  return in.ConsumedEntireMessage();
}

}  // namespace

std::optional<uint64_t> CountValues(
    google::protobuf::io::ZeroCopyInputStream& bytes,
    const google::protobuf::Descriptor& type, uint64_t limit) {
  google::protobuf::io::CodedInputStream in(&bytes);
  uint64_t count = 0;
  if (CountFields(in, type, limit, count) || count > limit) return count;
  return std::nullopt;
}

}  // namespace keyshred::server
