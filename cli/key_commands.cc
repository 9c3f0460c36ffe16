// `keyshred key ...`: versions, expiry and freezes.

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/proto_time.h"
#include "base/time_text.h"
#include "cli/command.h"
#include "cli/subject_flags.h"
#include "keyshred/v1/keys.pb.h"

namespace keyshred::cli {
namespace {

// A command on the keys of one subject, or of all in a tenant.
class KeysCommand : public Command {
 public:
  void Declare(Flags& flags) override {
    DeclareSubject(flags, *choice_.mutable_subject());
    flags.Add("--all", all_, "Every subject of the tenant");
    flags.Add("--category NAME", *choice_.mutable_category(),
              "Only this category, not all");
  }

 protected:
  // `all_implied` stands in for --all where no subject is named.
  absl::StatusOr<v1::KeyChoice> Choice(bool all_implied = false) const {
    const bool named = !choice_.subject().id().empty();
    if (named ? all_ : !all_ && !all_implied) {
      return absl::InvalidArgumentError("give either --subject or --all");
    }
    v1::KeyChoice choice = choice_;
    choice.set_every_subject(!named);
    return choice;
  }

  // Asks before it changes any key, if there is an `effect` to ask about.
  template <typename Request>
  static absl::Status Change(Context& context, absl::string_view method,
                             Request request, bool dry_run,
                             absl::string_view effect) {
    if (!dry_run && !effect.empty()) {
      request.set_validate_only(true);
      KS_ASSIGN_OR_RETURN(const auto plan,
                          context.Call<v1::ChangeKeysResponse>(
                              method, request, Context::kNoTimeout));
      if (plan.changed() == 0) {
        context.Print(plan);
        return absl::OkStatus();
      }
      KS_RETURN_IF_ERROR(context.Confirm(
          absl::StrCat("This destroys ", plan.changed(), effect)));
    }
    request.set_validate_only(dry_run);
    return context.CallAndPrint<v1::ChangeKeysResponse>(method, request,
                                                        Context::kNoTimeout);
  }

 private:
  v1::KeyChoice choice_;
  bool all_ = false;
};

class KeyList : public Command {
  void Declare(Flags& flags) override {
    DeclareSubject(flags, *request_.mutable_subject());
  }
  absl::Status Run(Context& context) override {
    return context.CallAndPrint<v1::DescribeKeysResponse>("Keys/DescribeKeys",
                                                          request_);
  }
  v1::DescribeKeysRequest request_;
};

class KeyVersionChange : public KeysCommand {
 public:
  struct Words {
    std::string method;
    std::string age_help;
    std::string effect;
  };
  explicit KeyVersionChange(Words words) : words_(std::move(words)) {}

 private:
  void Declare(Flags& flags) override {
    KeysCommand::Declare(flags);
    flags.Add("--older-than DURATION", older_than_, words_.age_help);
    flags.Add("--dry-run", dry_run_, "Only count");
  }
  absl::Status Run(Context& context) override {
    v1::ChangeKeysRequest request;
    KS_ASSIGN_OR_RETURN(*request.mutable_keys(),
                        Choice(older_than_.has_value()));
    if (older_than_) SetDuration(*older_than_, request.mutable_older_than());
    return Change(context, words_.method, request, dry_run_, words_.effect);
  }

  const Words words_;
  std::optional<absl::Duration> older_than_;
  bool dry_run_ = false;
};

class KeyExpire : public KeysCommand {
  void Declare(Flags& flags) override {
    KeysCommand::Declare(flags);
    flags.Add("--at TIME", at_, "When, as RFC 3339 or a date");
    flags.Add("--in DURATION", in_, "How long from now");
    flags.Add("--never", never_, "Call an expiry off");
    flags.Add("--dry-run", dry_run_, "Only count");
  }
  absl::Status Run(Context& context) override {
    if (int{at_.has_value()} + int{in_.has_value()} + int{never_} != 1) {
      return absl::InvalidArgumentError("give one of --at, --in and --never");
    }
    if (in_) at_ = absl::Now() + *in_;
    v1::SetKeyExpiryRequest request;
    KS_ASSIGN_OR_RETURN(*request.mutable_keys(), Choice());
    std::string effect;
    if (at_) {
      SetTime(*at_, request.mutable_time());
      effect = absl::StrCat(" key(s) at ", Rfc3339(*at_),
                            ". What they encrypted is then lost.");
    }
    return Change(context, "Keys/SetKeyExpiry", request, dry_run_, effect);
  }

  std::optional<absl::Time> at_;
  std::optional<absl::Duration> in_;
  bool never_ = false;
  bool dry_run_ = false;
};

class KeyFreezeChange : public KeysCommand {
 public:
  explicit KeyFreezeChange(std::string method) : method_(std::move(method)) {}

 private:
  void Declare(Flags& flags) override {
    KeysCommand::Declare(flags);
    flags
        .Add("--reason LABEL", *request_.mutable_reason(),
             "A label for the ledger, such as incident-12")
        .Required();
  }
  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(*request_.mutable_keys(), Choice());
    return context.CallAndPrint<v1::KeyFreeze>(method_, request_,
                                               Context::kNoTimeout);
  }

  const std::string method_;
  v1::FreezeRequest request_;
};

}  // namespace

void AddKeyCommands(Commands& commands) {
  commands.Group("key", "Rotate, retire, expire and freeze subjects' keys");
  commands.Add<KeyList>("key list", "Show a subject's keys and freezes");
  commands.Add<KeyVersionChange>(
      "key rotate", "Add a key version; earlier ones still decrypt",
      KeyVersionChange::Words{"Keys/RotateKeys",
                              "Only keys that were made this long ago"});
  commands.Add<KeyVersionChange>(
      "key retire", "Destroy key versions that were replaced",
      KeyVersionChange::Words{
          "Keys/RetireKeys", "Only versions that were replaced this long ago",
          " old key version(s). What was not rewrapped is lost."});
  commands.Add<KeyExpire>("key expire", "Have keys destroyed at a time");
  commands.Add<KeyFreezeChange>("key freeze", "Stop all use of keys, for now",
                                "Keys/Freeze");
  commands.Add<KeyFreezeChange>("key unfreeze", "Lift a freeze",
                                "Keys/Unfreeze");
}

}  // namespace keyshred::cli
