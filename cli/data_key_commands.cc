// data-key and blind-index.

#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "base/lines.h"
#include "cli/command.h"
#include "cli/io.h"
#include "cli/vault_client.h"
#include "client/ciphertext.h"
#include "client/sources.h"
#include "keyshred/v1/crypto.pb.h"

#include <nlohmann/json.hpp>

#include "cli/subject_flags.h"

namespace keyshred::cli {
namespace {

class GenerateDataKeyCommand final : public Command {
  void Declare(Flags& flags) override {
    DeclareSubject(flags, *request_.mutable_subject()).Required();

    flags.Category(*request_.mutable_category());

    DeclareContext(flags, *request_.mutable_context());
    flags.Add("--wrapped-only", wrapped_only_, "Do not print the key itself");
  }

  absl::Status Run(Context& context) override {
    request_.set_text(true);
    request_.set_wrapped_only(wrapped_only_);
    KS_ASSIGN_OR_RETURN(const auto reply,
                        context.Call<v1::GenerateDataKeyResponse>(
                            "Crypto/GenerateDataKey", request_));
    Json result;
    if (!wrapped_only_) {
      result["data_key"] = absl::BytesToHexString(reply.data_key());
    }
    result["wrapped_key"] = reply.wrapped_key();
    context.Print(result);
    return absl::OkStatus();
  }

  v1::GenerateDataKeyRequest request_;
  bool wrapped_only_ = false;
};

class UnwrapDataKeyCommand final : public Command {
  void Declare(Flags& flags) override {
    DeclareContext(flags, *request_.mutable_context());
    flags.Input(input_);
  }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const std::string given, ReadInput(input_, 4096));
    KS_ASSIGN_OR_RETURN(const auto wrapped, client::Ciphertext::Parse(given));
    request_.set_wrapped_key(std::string(wrapped.bytes()));
    KS_ASSIGN_OR_RETURN(const auto reply,
                        context.Call<v1::UnwrapDataKeyResponse>(
                            "Crypto/UnwrapDataKey", request_));
    context.Print(reply, absl::BytesToHexString(reply.data_key()));
    return absl::OkStatus();
  }

  v1::UnwrapDataKeyRequest request_;
  std::string input_;
};

class BlindIndexCommand final : public Command {
  static constexpr size_t kLongestValue = 64 * 1024;

  void Declare(Flags& flags) override {
    flags.Add("--index NAME", index_, "The column that the tokens are for")
        .Required();
    flags.Tenant(tenant_);
    flags.Category(category_);
    flags.Input(input_);
  }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(const ByteSource in, OpenInput(input_));
    KS_ASSIGN_OR_RETURN(const Client client, CommandClient());
    LineSplitter lines(kLongestValue);
    for (bool ended = false; !ended;) {
      KS_ASSIGN_OR_RETURN(const std::string piece,
                          client::Take(in, kLongestValue));
      std::vector<std::string> values;
      const auto keep = [&](absl::string_view line) {
        values.emplace_back(line);
        return absl::OkStatus();
      };
      KS_RETURN_IF_ERROR(lines.Add(piece, keep));
      ended = piece.size() < kLongestValue;
      if (ended) KS_RETURN_IF_ERROR(lines.Finish(keep));
      KS_RETURN_IF_ERROR(PrintTokens(context, client, values));
    }
    return absl::OkStatus();
  }

  absl::Status PrintTokens(Context& context, const Client& client,
                           const std::vector<std::string>& values) {
    const std::vector<std::string_view> views(values.begin(), values.end());
    KS_ASSIGN_OR_RETURN(const std::vector<std::string> tokens,
                        client.BlindIndex({index_, category_, tenant_}, views));
    for (const std::string& token : tokens) {
      const std::string hex = absl::BytesToHexString(token);
      context.Print(Json{{"token", hex}}, hex);
    }
    return absl::OkStatus();
  }

  std::string index_;
  std::string tenant_;
  std::string category_;
  std::string input_;
};

}  // namespace

void AddDataKeyCommands(Commands& commands) {
  commands.Group("data-key", "Keys for your own encryption");
  commands.Add<GenerateDataKeyCommand>(
      "data-key generate", "Make a data key, wrapped under a subject's key");
  commands.Add<UnwrapDataKeyCommand>("data-key unwrap",
                                     "Print the key inside a wrapped one");
  commands.Add<BlindIndexCommand>(
      "blind-index", "Print a look-up token for each line of the input");
}

}  // namespace keyshred::cli
