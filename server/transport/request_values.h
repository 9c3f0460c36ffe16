// A value takes as little as two bytes on the wire and a hundred in memory, so
// the values of a large request are counted before it is parsed.

#ifndef KEYSHRED_SERVER_TRANSPORT_REQUEST_VALUES_H_
#define KEYSHRED_SERVER_TRANSPORT_REQUEST_VALUES_H_

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream.h>

#include <cstdint>
#include <optional>

namespace keyshred::server {

// The fields in a message of `type`, at every depth. Counting stops just past
// `limit`. Nothing if the message is malformed.
std::optional<uint64_t> CountValues(
    google::protobuf::io::ZeroCopyInputStream& bytes,
    const google::protobuf::Descriptor& type, uint64_t limit);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_TRANSPORT_REQUEST_VALUES_H_
