#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <optional>

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/folder_lock.h"
#include "cli/library_logs.h"
#include "cli/service_manager.h"
#include "cli/unseal_key.h"
#include "keyshred/endpoint.h"
#include "keyshred/v1/admin.pb.h"
#include "server/log.h"
#include "server/server.h"

namespace keyshred::cli {
namespace {

// Each client takes a descriptor, and every key in use takes locked memory.
void RaiseSoftLimits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
      limit.rlim_cur = limit.rlim_max;
      setrlimit(resource, &limit);
    }
  }
}

// Threads that start later inherit the mask.
sigset_t BlockStopSignals() {
  // The write fails instead, and the vault deals with that.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

class ServeCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--detach", detach_,
              "Return once ready, and serve in the background");
    flags.Add("--listen HOST:PORT", listen_,
              "Serve TLS on this address, whatever the settings say");
  }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const std::string dir, context.DataDir());
    KS_ASSIGN_OR_RETURN(const server::Settings stored,
                        server::LoadSettings(dir));
    server::Settings settings = stored;
    if (!listen_.empty()) settings.listen = listen_;
    KS_RETURN_IF_ERROR(server::CheckSettings(settings));
    std::optional<Daemon> daemon;
    if (detach_) {
      KS_ASSIGN_OR_RETURN(daemon, Daemon::Fork());
    }
    RaiseSoftLimits();
    ShowGrpcErrors();
    KS_ASSIGN_OR_RETURN(crypto::Secret unseal_key, ReadUnsealKey());
    if (daemon) daemon->CloseInherited();
    KS_ASSIGN_OR_RETURN(lock_, server::LockServer(dir));
    const LockWatch watch(dir);
    const sigset_t signals = BlockStopSignals();
    KS_ASSIGN_OR_RETURN(
        const server::OpenedParts opened,
        server::OpenParts(settings, std::exchange(unseal_key, {})));
    const auto ready = [&](const server::Backend& backend) {
      if (const absl::Status copied = server::CopySettings(stored);
          !copied.ok()) {
        context.Note(copied.message());
      }
      Announce(context, backend);
      if (const absl::Status told = NotifyServiceManager(); !told.ok()) {
        context.Note(told.message());
      }
      if (daemon) KS_RETURN_IF_ERROR(daemon->Detach(dir + "/server.log"));
      server::LogInfo("server.started", "serving");
      return absl::OkStatus();
    };
    const auto go_on = [&]() -> absl::StatusOr<bool> {
      // Without its socket, `stop` could not reach it, and it would keep the
      // journal from a restore.
      KS_RETURN_IF_ERROR(watch.Check());
      const timespec pause = absl::ToTimespec(absl::Milliseconds(50));
      return sigtimedwait(&signals, nullptr, &pause) < 0;
    };
    KS_RETURN_IF_ERROR(server::Serve(settings, opened.parts(), {ready, go_on}));
    server::LogInfo("server.stopped", "stopped");
    return absl::OkStatus();
  }

  static void Announce(Context& context, const server::Backend& backend) {
    context.Print(Json{{"pid", getpid()}, {"address", backend.address}},
                  absl::StrCat("Serving ", backend.settings.dir,
                               backend.address.empty() ? "" : " on ",
                               backend.address, " as process ", getpid(), "."));
  }

  bool detach_ = false;
  std::string listen_;
  // Outlives the vault's parts: `stop` waits for it.
  std::unique_ptr<File> lock_;
};

class StopCommand : public Command {
  absl::Status Run(Context& context) override {
    KS_RETURN_IF_ERROR(
        context.Call<v1::StopResponse>("Admin/Stop", v1::StopRequest())
            .status());
    const bool local = Endpoint::FromEnvironment().address.empty();
    if (local) KS_RETURN_IF_ERROR(AwaitExit(context));
    context.Print(Json{{"stopped", local}},
                  local ? "Stopped." : "The server is stopping.");
    return absl::OkStatus();
  }

  static absl::Status AwaitExit(const Context& context) {
    KS_ASSIGN_OR_RETURN(const std::string dir, context.DataDir());
    return AwaitUnlocked(dir, Context::kCallTimeout)
               ? absl::OkStatus()
               : absl::DeadlineExceededError("the server is still stopping");
  }
};

class StatusCommand : public Command {
  absl::Status Run(Context& context) override {
    return context.CallAndPrint<v1::ServerStatus>("Admin/GetStatus",
                                                  v1::GetStatusRequest());
  }
};

}  // namespace

void AddServerCommands(Commands& commands) {
  commands.Add<ServeCommand>("serve", "Run the vault's server");
  commands.Add<StopCommand>("stop", "Stop the server");
  commands.Add<StatusCommand>(
      "status",
      "Show what the vault can be recovered from, and what needs you");
}

}  // namespace keyshred::cli
