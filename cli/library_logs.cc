#include "cli/library_logs.h"

#include <google/protobuf/stubs/common.h>
#include <grpc/support/log.h>
#include <grpcpp/version_info.h>

#include <cstdlib>
#include <iostream>

// Each library has given up a log of its own for Abseil's.
#define KS_PROTOBUF_USES_ABSL_LOG (GOOGLE_PROTOBUF_VERSION >= 4022000)
#define KS_GRPC_USES_ABSL_LOG \
  (GRPC_CPP_VERSION_MAJOR > 1 || GRPC_CPP_VERSION_MINOR >= 65)

#if KS_PROTOBUF_USES_ABSL_LOG
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/match.h"
#else
#include <google/protobuf/stubs/logging.h>
#endif

namespace keyshred::cli {
namespace {

bool GrpcIsVerbose() { return std::getenv("GRPC_VERBOSITY") != nullptr; }

#if KS_GRPC_USES_ABSL_LOG
class GrpcErrorSink : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    if (entry.log_severity() == absl::LogSeverity::kError &&
        !absl::StrContains(entry.source_filename(), "google/protobuf/")) {
      std::cerr << entry.text_message_with_prefix_and_newline();
    }
  }
};
#endif

}  // namespace

void SilenceLibraries() {
#if KS_PROTOBUF_USES_ABSL_LOG
  absl::InitializeLog();
  absl::SetStderrThreshold(GrpcIsVerbose() ? absl::LogSeverity::kInfo
                                           : absl::LogSeverity::kFatal);
#else
  google::protobuf::SetLogHandler(nullptr);
#endif
#if !KS_GRPC_USES_ABSL_LOG
  if (!GrpcIsVerbose()) gpr_set_log_function([](gpr_log_func_args*) {});
#endif
}

void ShowGrpcErrors() {
  if (GrpcIsVerbose()) return;
#if KS_GRPC_USES_ABSL_LOG
  absl::AddLogSink(new GrpcErrorSink);  // gRPC's threads log until the exit.
#else
  gpr_set_log_function(nullptr);
#endif
}

}  // namespace keyshred::cli
