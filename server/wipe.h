#ifndef KEYSHRED_SERVER_WIPE_H_
#define KEYSHRED_SERVER_WIPE_H_

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace keyshred::server {

// Wipes each string and bytes field that is not repeated, at any depth.
void WipeStrings(const google::protobuf::Message& message);

}  // namespace keyshred::server

#endif  // KEYSHRED_SERVER_WIPE_H_
