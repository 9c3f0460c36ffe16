// encrypt, decrypt and rewrap.

#include <unistd.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "cli/command.h"
#include "cli/download.h"
#include "cli/io.h"
#include "cli/vault_client.h"
#include "client/ciphertext.h"
#include "client/sources.h"
#include "crypto/chunked.h"
#include "keyshred/v1/crypto.pb.h"

namespace keyshred::cli {
namespace {

// Longer input becomes a stream.
constexpr size_t kLongestPayloadInput = 64 * 1024;

// A command that turns its input into its output.
class CipherCommand : public Command {
 public:
  void Declare(Flags& flags) override {
    DeclareContext(flags, context_);
    flags.Input(input_);
    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    KS_ASSIGN_OR_RETURN(ByteSource in, OpenInput(input_));
    KS_ASSIGN_OR_RETURN(const Client client, CommandClient());
    return WithReportedOutput(context, output_, [&](const ByteSink& out) {
      return Transform(context, client, in, out);
    });
  }

 protected:
  virtual absl::Status Transform(Context& context, const Client& client,
                                 ByteSource& in, const ByteSink& out) = 0;

  std::string context_;
  std::string input_;
  OutputFlags output_;
};

class EncryptCommand final : public CipherCommand {
  void Declare(Flags& flags) override {
    flags.Subject(subject_).Required();
    key_.Declare(flags);
    flags.Add("--text", text_, "Write one line of text, as for a text column");
    CipherCommand::Declare(flags);
  }

  absl::Status Transform(Context&, const Client& client, ByteSource& in,
                         const ByteSink& out) override {
    const KeyName name = key_.NameOf(subject_);
    if (text_ || (output_.path.empty() && isatty(STDOUT_FILENO))) {
      KS_ASSIGN_OR_RETURN(
          const std::string plaintext,
          ReadAll(in, kMaxPayloadBytes, "the input for the text form"));
      KS_ASSIGN_OR_RETURN(
          const std::string text,
          client.Encrypt(name, plaintext, context_, Form::kText));
      return out(text + "\n");
    }
    KS_ASSIGN_OR_RETURN(const std::string start,
                        client::Peek(in, kLongestPayloadInput + 1));
    if (start.size() > kLongestPayloadInput) {
      return client.EncryptStream(name, client::ToSource(in),
                                  client::ToSink(out), context_);
    }
    KS_ASSIGN_OR_RETURN(const std::string payload,
                        client.Encrypt(name, start, context_));
    return out(payload);
  }

  std::string subject_;
  KeyFlags key_;
  bool text_ = false;
};

class DecryptCommand final : public CipherCommand {
  absl::Status Transform(Context& context, const Client& client, ByteSource& in,
                         const ByteSink& out) override {
    KS_ASSIGN_OR_RETURN(const bool is_stream, client::IsStream(in));
    const absl::Status lease = client.Connect();
    // The legal role gets no lease: the vault records each of its reads.
    if (absl::IsPermissionDenied(lease)) {
      return is_stream ? StreamInVault(context, in, out)
                       : PayloadInVault(context, in, out);
    }
    KS_RETURN_IF_ERROR(lease);
    absl::Status status = client.DecryptStream(client::ToSource(in),
                                               client::ToSink(out), context_);
    if (!is_stream || ReasonOf(status) != Reason::kUnknownKey) return status;
    return Error(
        Reason::kUnknownKey,
        absl::StrCat(
            status.message(),
            ", or is a backup, which `keyshred backup decrypt` opens"));
  }

  absl::Status PayloadInVault(Context& context, const ByteSource& in,
                              const ByteSink& out) {
    KS_ASSIGN_OR_RETURN(const std::string given, client::ReadCiphertext(in));
    KS_ASSIGN_OR_RETURN(const auto parsed, client::Ciphertext::Parse(given));
    v1::DecryptRequest request;
    request.set_ciphertext(std::string(parsed.bytes()));
    request.set_context(context_);
    KS_ASSIGN_OR_RETURN(const auto reply, context.Call<v1::DecryptResponse>(
                                              "Crypto/Decrypt", request));
    return out(reply.plaintext());
  }

  absl::Status StreamInVault(Context& context, const ByteSource& in,
                             const ByteSink& out) {
    v1::UnwrapDataKeyRequest request;
    KS_ASSIGN_OR_RETURN(*request.mutable_wrapped_key(),
                        client::Take(in, crypto::kWrappedKeySize));
    request.set_context(context_);
    KS_ASSIGN_OR_RETURN(auto reply, context.Call<v1::UnwrapDataKeyResponse>(
                                        "Crypto/UnwrapDataKey", request));
    KS_ASSIGN_OR_RETURN(const auto key, crypto::Key::CopyOf(reply.data_key()));
    crypto::Wipe(*reply.mutable_data_key());
    return crypto::DecryptChunked(crypto::Lend(key), "", in, out);
  }
};

class RewrapCommand final : public CipherCommand {
  absl::Status Transform(Context&, const Client& client, ByteSource& in,
                         const ByteSink& out) override {
    KS_ASSIGN_OR_RETURN(const bool is_stream, client::IsStream(in));
    KS_ASSIGN_OR_RETURN(std::string bytes,
                        is_stream ? client::Take(in, crypto::kWrappedKeySize)
                                  : client::ReadCiphertext(in));
    const CiphertextItem item{bytes, context_};
    KS_ASSIGN_OR_RETURN(bytes, std::move(client.RewrapBatch({&item, 1})[0]));
    if (crypto::HasTextPrefix(bytes)) bytes += '\n';
    KS_RETURN_IF_ERROR(out(bytes));
    return is_stream ? CopyAll(in, size_t{1} << 20, out) : absl::OkStatus();
  }
};

}  // namespace

void AddEncryptCommands(Commands& commands) {
  commands.Add<EncryptCommand>("encrypt", "Encrypt under a subject's key");
  commands.Add<DecryptCommand>("decrypt",
                               "Decrypt, unless the subject was erased");
  commands.Add<RewrapCommand>(
      "rewrap", "Move a ciphertext to its subject's newest key version");
}

}  // namespace keyshred::cli
