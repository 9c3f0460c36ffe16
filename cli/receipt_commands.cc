#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/byte_order_mark.h"
#include "cli/command.h"
#include "cli/download.h"
#include "cli/io.h"
#include "keyshred/v1/case.pb.h"
#include "keyshred/v1/evidence.pb.h"
#include "keyshred/verify.h"

namespace keyshred::cli {
namespace {

Json SummaryOfReceipt(const Receipt& receipt) {
  Json summary = {{receipt.kind, receipt.id}, {"state", receipt.state}};
  if (receipt.kind == "case") summary["final"] = receipt.final;
  summary["origin"] = receipt.origin;
  summary["ledger_size"] = receipt.ledger_size;
  Json report = Json::object();
  for (const Receipt::Entry& entry : receipt.entries) {
    Json fields = Json::parse(entry.leaf, nullptr, false);
    if (fields.contains("exceptions")) report = std::move(fields);
  }
  // What VERIFIED does not cover.
  for (const auto& [label, names] :
       {std::pair{"only_categories", Json(report["scope"]["categories"])},
        {"only_targets", report["scope"]["targets"]},
        {"skipped_targets", report["skipped_targets"]},
        {"stores_not_checked", report["stores_not_checked"]}}) {
    if (!names.empty()) summary[label] = names;
  }
  summary["exceptions"] = report.value("exceptions", Json::array());
  for (Json& exception : summary["exceptions"]) {
    exception.erase("basis_commitment");
    exception.erase("owner_commitment");
  }
  return summary;
}

class ReceiptCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("ID", *request_.mutable_id(), "A case or a restore").Required();
    flags.Add("--html", html_, "Write a printable certificate that embeds it");
    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const auto reply, context.Call<v1::GetReceiptResponse>(
                                              "Evidence/GetReceipt", request_));
    KS_ASSIGN_OR_RETURN(
        const Receipt receipt,
        VerifyReceipt(reply.receipt(), reply.verifier_key(), {.state = ""}));
    std::string bytes = reply.receipt();
    if (html_) {
      KS_ASSIGN_OR_RETURN(bytes,
                          RenderCertificate(bytes, reply.verifier_key()));
    }
    KS_RETURN_IF_ERROR(WriteOutput(output_, bytes));
    Json summary = SummaryOfReceipt(receipt);
    if (!reply.salt().empty()) summary["salt"] = reply.salt();
    summary["verifier_key"] = reply.verifier_key();
    PrintBeside(context, output_, summary);
    return absl::OkStatus();
  }

  v1::GetReceiptRequest request_;
  bool html_ = false;
  OutputFlags output_;
};

class VerifyCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("FILE", path_, "A receipt or a certificate").Required();
    flags
        .Add("--key KEY", key_,
             "The vault's verifier key, which `init` and `status` print")
        .Required();
    flags.Add("--require STATE", requirements_,
              "Another state than VERIFIED, \"any\", or \"final\"");
    flags.Subject(subject_.id);
    flags.Add("--salt SALT", subject_.salt,
              "With --subject: the salt that `receipt` printed");
    flags.Tenant(subject_.tenant);
    flags.Kind(subject_.kind);
  }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const ReceiptRequirements required, Required());
    KS_ASSIGN_OR_RETURN(const std::string text,
                        ReadInput(path_, 2 * kMaxReceiptBytes));
    const bool is_page = absl::StartsWith(
        absl::StripLeadingAsciiWhitespace(WithoutByteOrderMark(text)), "<");
    absl::StripAsciiWhitespace(&key_);
    KS_ASSIGN_OR_RETURN(const Receipt receipt,
                        is_page ? VerifyCertificate(text, key_, required)
                                : VerifyReceipt(text, key_, required));
    Json summary = {{"authentic", true}};
    summary.update(SummaryOfReceipt(receipt));
    if (required.subject) summary["subject_matches"] = true;
    context.Print(summary);
    return absl::OkStatus();
  }

  absl::StatusOr<ReceiptRequirements> Required() const {
    ReceiptRequirements required;
    int states = 0;
    for (const std::string& word : requirements_) {
      const std::string state = absl::AsciiStrToUpper(word);
      v1::Case::State known{};
      if (state == "FINAL") {
        required.final = true;
      } else if (++states == 1 &&
                 (state == "ANY" || state == "OPEN" || state == "DISCARDED" ||
                  v1::Case::State_Parse(state, &known))) {
        required.state = state == "ANY" ? "" : state;
      } else {
        return absl::InvalidArgumentError(absl::StrCat(
            "cannot require '", word,
            "'; give one state, such as BLOCKED, or \"any\" or \"final\""));
      }
    }
    if (subject_.id.empty() != subject_.salt.empty()) {
      return absl::InvalidArgumentError("--subject and --salt go together");
    }
    const ReceiptRequirements::Subject defaults;
    if (!subject_.id.empty()) {
      required.subject = subject_;
    } else if (subject_.tenant != defaults.tenant ||
               subject_.kind != defaults.kind) {
      return absl::InvalidArgumentError(
          "--tenant and --kind are checked only with --subject and --salt");
    }
    return required;
  }

  std::string path_;
  std::string key_;
  std::vector<std::string> requirements_;
  ReceiptRequirements::Subject subject_;
};

}  // namespace

void AddReceiptCommands(Commands& commands) {
  commands.Add<ReceiptCommand>("receipt",
                               "Write the signed receipt of a case or restore");
  commands.Add<VerifyCommand>("verify", "Check a receipt, without the vault");
}

}  // namespace keyshred::cli
