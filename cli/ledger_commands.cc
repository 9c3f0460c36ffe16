#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/byte_order_mark.h"
#include "base/files.h"
#include "base/lines.h"
#include "cli/command.h"
#include "cli/download.h"
#include "cli/exit_code.h"
#include "cli/subject_flags.h"
#include "client/evidence_json.h"
#include "crypto/merkle.h"
#include "crypto/note.h"
#include "keyshred/v1/evidence.pb.h"
#include "keyshred/verify.h"

namespace keyshred::cli {
namespace {

// A signed note as editors and shells leave it, or JSON that holds one, such as
// a receipt.
absl::StatusOr<std::string> ReadCheckpointFile(const std::string& path) {
  KS_ASSIGN_OR_RETURN(const std::string text,
                      ReadInput(path, kMaxReceiptBytes));
  std::string note;
  const auto add = [&](absl::string_view line) {
    absl::StrAppend(&note, absl::StripAsciiWhitespace(line), "\n");
    return absl::OkStatus();
  };
  LineSplitter lines(kMaxReceiptBytes);
  KS_RETURN_IF_ERROR(lines.Add(text, add));
  KS_RETURN_IF_ERROR(lines.Finish(add));
  absl::StripAsciiWhitespace(&note);
  if (note.empty()) return absl::InvalidArgumentError(path + " is empty");
  if (!note.starts_with("{")) return note + "\n";
  const absl::StatusOr<evidence::Json> object = evidence::ParseObject(note);
  KS_RETURN_IF_ERROR(Annotate(object.status(), path + " has no checkpoint"));
  note = evidence::TextOf(*object, "checkpoint");
  if (!note.empty()) return note;
  return absl::InvalidArgumentError(path + " has no checkpoint");
}

absl::StatusOr<v1::GetCheckpointResponse> FetchCheckpoint(
    Context& context, uint64_t since_size = 0) {
  v1::GetCheckpointRequest request;
  request.set_since_size(since_size);
  return context.Call<v1::GetCheckpointResponse>("Evidence/GetCheckpoint",
                                                 request);
}

// The key that signed the earlier one must have signed the new one too, so it
// need not come from elsewhere.
absl::StatusOr<v1::GetCheckpointResponse> FetchCheckpointAfter(
    Context& context, const std::string& path) {
  KS_ASSIGN_OR_RETURN(const std::string note, ReadCheckpointFile(path));
  KS_ASSIGN_OR_RETURN(auto reply, FetchCheckpoint(context));
  const std::string key = reply.verifier_key();
  const auto earlier = crypto::OpenCheckpoint(note, key);
  KS_RETURN_IF_ERROR(Annotate(earlier.status(), path));
  KS_ASSIGN_OR_RETURN(reply, FetchCheckpoint(context, earlier->size));
  KS_ASSIGN_OR_RETURN(const auto later,
                      crypto::OpenCheckpoint(reply.checkpoint(), key));
  KS_RETURN_IF_ERROR(crypto::CheckMayExtend(*earlier, later));
  std::vector<Digest> proof;
  for (const std::string& hash : reply.consistency()) {
    proof.push_back(Digest::FromBytes(hash).value_or(Digest()));
  }
  KS_RETURN_IF_ERROR(
      Annotate(crypto::VerifyConsistency(earlier->size, later.size, proof,
                                         earlier->root, later.root),
               "the ledger has forked"));
  return reply;
}

class AuditCheckpoint : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--since CHECKPOINT_FILE", since_,
              "An earlier checkpoint or receipt, which this one must extend");
    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const auto reply,
                        since_.empty() ? FetchCheckpoint(context)
                                       : FetchCheckpointAfter(context, since_));
    if (!context.json() || !output_.path.empty()) {
      KS_RETURN_IF_ERROR(WriteOutput(output_, reply.checkpoint()));
    }
    if (context.json()) context.Print(reply);
    return absl::OkStatus();
  }

  std::string since_;
  OutputFlags output_;
};

class AuditExport : public Command {
  void Declare(Flags& flags) override { flags.Output(output_); }

  absl::Status Run(Context& context) override {
    return Download<v1::ExportLedgerResponse>(
        context, "Evidence/ExportLedger", v1::ExportLedgerRequest(), output_);
  }

  OutputFlags output_;
};

class AuditLedger : public Command {
  void Declare(Flags& flags) override {
    flags.Add("FILE", path_,
              "From `audit export`. Without it, the live ledger is checked");
    flags.Add("--key KEY", key_, "The vault's verifier key; needed with FILE");
    flags.Add("--since CHECKPOINT_FILE", since_,
              "An earlier checkpoint or receipt, which the ledger must extend");
  }

  absl::Status Run(Context& context) override {
    if (key_.empty() && !path_.empty()) {
      return absl::InvalidArgumentError("checking a file needs --key");
    }
    if (key_.empty()) {
      KS_ASSIGN_OR_RETURN(const auto reply, FetchCheckpoint(context));
      key_ = reply.verifier_key();
    }
    absl::StripAsciiWhitespace(&key_);
    std::optional<std::string> earlier;
    if (!since_.empty()) {
      KS_ASSIGN_OR_RETURN(earlier, ReadCheckpointFile(since_));
    }
    KS_ASSIGN_OR_RETURN(auto verifier, LedgerVerifier::Create(key_, earlier));
    KS_RETURN_IF_ERROR(Feed(context, verifier));
    KS_ASSIGN_OR_RETURN(const LedgerSummary ledger, verifier.Finish());
    Json summary = {{"authentic", true},
                    {"origin", ledger.origin},
                    {"size", ledger.size},
                    {"pruned", ledger.pruned},
                    {"verifier_key", key_}};
    if (earlier) summary["extends_checkpoint"] = true;
    if (context.json()) summary["checkpoint"] = ledger.checkpoint;
    context.Print(summary);
    return absl::OkStatus();
  }

  absl::Status Feed(Context& context, LedgerVerifier& verifier) const {
    if (path_.empty()) {
      return context.Stream<v1::ExportLedgerResponse>(
          "Evidence/ExportLedger", v1::ExportLedgerRequest(),
          [&](const auto& reply) { return verifier.Add(reply.piece()); });
    }
    KS_ASSIGN_OR_RETURN(const ByteSource in, OpenInput(path_));
    return CopyAll(in, size_t{1} << 18, [&](absl::string_view piece) {
      return verifier.Add({piece.data(), piece.size()});
    });
  }

  std::string path_;
  std::string key_;
  std::string since_;
};

Json SummaryOfChallenge(const v1::Challenge& challenge) {
  Json summary = ToJson(challenge);
  summary.erase("ciphertext");
  return summary;
}

class AuditChallenge : public Command {
  void Declare(Flags& flags) override {
    DeclareSubject(flags, *request_.mutable_subject()).Required();

    flags.Category(*request_.mutable_category());
    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    v1::Challenge challenge;
    KS_RETURN_IF_ERROR(WithOutput(output_, [&](const ByteSink& out) {
      KS_ASSIGN_OR_RETURN(challenge, context.Call<v1::Challenge>(
                                         "Evidence/IssueChallenge", request_));
      return out(challenge.ciphertext() + "\n");
    }));
    PrintBeside(context, output_, SummaryOfChallenge(challenge));
    return absl::OkStatus();
  }

  v1::IssueChallengeRequest request_;
  OutputFlags output_;
};

class AuditAnswer : public Command {
  void Declare(Flags& flags) override { flags.Input(path_); }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const std::string text, ReadInput(path_, 4096));
    v1::AnswerChallengeRequest request;
    request.set_ciphertext(
        absl::CEscape(absl::StripAsciiWhitespace(WithoutByteOrderMark(text))));
    KS_ASSIGN_OR_RETURN(
        const auto challenge,
        context.Call<v1::Challenge>("Evidence/AnswerChallenge", request));
    context.Print(SummaryOfChallenge(challenge));
    if (challenge.result() == v1::Challenge::READABLE ||
        challenge.result() == v1::Challenge::FROZEN) {
      return ExitWith(ExitCode::kCheckFailed,
                      "the challenge's key still exists");
    }
    return absl::OkStatus();
  }

  std::string path_;
};

}  // namespace

void AddLedgerCommands(Commands& commands) {
  commands.Group("audit", "Check what the vault recorded and destroyed");
  commands.Add<AuditCheckpoint>("audit checkpoint",
                                "Write the ledger's signed size and root");
  commands.Add<AuditExport>("audit export", "Write the whole ledger");
  commands.Add<AuditLedger>("audit ledger",
                            "Check the whole ledger, live or from an export");
  commands.Add<AuditChallenge>(
      "audit challenge",
      "Get a ciphertext under a subject's key, to test later");
  commands.Add<AuditAnswer>(
      "audit answer", "Check and record that a challenge's key is destroyed");
}

}  // namespace keyshred::cli
