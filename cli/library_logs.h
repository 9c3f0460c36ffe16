// What gRPC and protobuf write to stderr of their own accord.

#ifndef KEYSHRED_CLI_LIBRARY_LOGS_H_
#define KEYSHRED_CLI_LIBRARY_LOGS_H_

namespace keyshred::cli {

// They would log each malformed message and failed handshake, which their
// callers report anyway. GRPC_VERBOSITY keeps gRPC's log. Call it once, first.
void SilenceLibraries();

// For the server: only gRPC knows why it cannot listen.
void ShowGrpcErrors();

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_LIBRARY_LOGS_H_
