// The functions of keyshred/keyshred.h.

#include <array>
#include <memory>
#include <new>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/ids.h"
#include "base/status.h"
#include "client/c/arguments.h"
#include "crypto/secret.h"
#include "keyshred/client.h"
#include "keyshred/erasure.h"
#include "keyshred/keyshred.h"
#include "keyshred/verify.h"

struct keyshred_error {
  int code;
  std::string message;
};

struct keyshred_buffer {
  // Wipes `given` too, in which a move leaves the bytes of a short string.
  explicit keyshred_buffer(std::string& given) : bytes(std::move(given)) {
    keyshred::crypto::Wipe(given);
  }
  ~keyshred_buffer() { keyshred::crypto::Wipe(bytes); }

  std::string bytes;
};

struct keyshred_client {
  keyshred::Client client;
};

struct keyshred_erasures {
  keyshred::Erasures erasures;
};

struct keyshred_case {
  keyshred::ErasureCase view;
};

namespace keyshred::c {
namespace {

int CodeOf(const absl::Status& status) {
  // clang-format off
  switch (ReasonOf(status)) {
    case Reason::kErased: return KEYSHRED_ERASED;
    case Reason::kExpired: return KEYSHRED_EXPIRED;
    case Reason::kRetired: return KEYSHRED_RETIRED;
    case Reason::kFrozen: return KEYSHRED_FROZEN;
    case Reason::kHeld: return KEYSHRED_HELD;
    case Reason::kUnknownKey: return KEYSHRED_UNKNOWN_KEY;
    case Reason::kTampered: return KEYSHRED_TAMPERED;
    case Reason::kUnreachable: return KEYSHRED_UNREACHABLE;
    case Reason::kNone: break;
  }
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument: return KEYSHRED_INVALID_ARGUMENT;
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied: return KEYSHRED_DENIED;
    case absl::StatusCode::kNotFound: return KEYSHRED_NOT_FOUND;
    case absl::StatusCode::kResourceExhausted: return KEYSHRED_EXHAUSTED;
    case absl::StatusCode::kUnavailable: return KEYSHRED_UNREACHABLE;
    default: return KEYSHRED_FAILED;
  }
  // clang-format on
}

// Errors that need no memory. Their messages fit in the strings themselves.
keyshred_error out_of_memory = {KEYSHRED_EXHAUSTED, "out of memory"};
keyshred_error internal_error = {KEYSHRED_FAILED, "internal error"};

// Every function that can fail runs in this, so that no exception reaches C.
keyshred_error* Guard(absl::FunctionRef<absl::Status()> body) noexcept {
  try {
    const absl::Status status = body();
    if (status.ok()) return nullptr;
    return new keyshred_error{CodeOf(status), std::string(status.message())};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (...) {
    return &internal_error;
  }
}

// Clears an output that must be given.
template <typename T>
absl::Status Output(T** out, absl::string_view name) {
  KS_RETURN_IF_ERROR(NotNull(out, name));
  *out = nullptr;
  return absl::OkStatus();
}

// Hands a result over in a new T.
template <typename T, typename Value>
absl::Status Give(absl::StatusOr<Value> result, T** out) {
  if (result.ok()) *out = new T{*result};
  return result.status();
}

absl::Status CheckCaseCall(const keyshred_erasures* erasures,
                           const char* case_id) {
  KS_RETURN_IF_ERROR(NotNull(erasures, "erasures"));
  KS_RETURN_IF_ERROR(NotNull(case_id, "case_id"));
  if (CaseId::FromHex(case_id)) return absl::OkStatus();
  return absl::InvalidArgumentError("case_id is not 32 hex digits");
}

absl::StatusOr<ReceiptRequirements> RequirementsOf(
    const keyshred_subject* subject, const char* salt, uint32_t flags) {
  KS_RETURN_IF_ERROR(CheckFlags(flags, KEYSHRED_REQUIRE_FINAL));
  ReceiptRequirements required{.final = flags != 0};
  if (subject == nullptr && salt == nullptr) return required;
  KS_RETURN_IF_ERROR(NotNull(salt, "salt"));
  KS_ASSIGN_OR_RETURN(const KeyName name, CheckedNameOf(subject));
  required.subject = {std::string(name.tenant), std::string(name.kind),
                      std::string(name.subject), salt};
  return required;
}

}  // namespace

// With C linkage, these are the header's functions despite the namespace.
extern "C" {

int keyshred_error_code(const keyshred_error* error) {
  return error != nullptr ? error->code : KEYSHRED_OK;
}

const char* keyshred_error_message(const keyshred_error* error) {
  return error != nullptr ? error->message.c_str() : "";
}

void keyshred_error_free(keyshred_error* error) {
  if (error != &out_of_memory && error != &internal_error) delete error;
}

const char* keyshred_buffer_data(const keyshred_buffer* buffer) {
  return buffer != nullptr ? buffer->bytes.c_str() : "";
}

size_t keyshred_buffer_size(const keyshred_buffer* buffer) {
  return buffer != nullptr ? buffer->bytes.size() : 0;
}

void keyshred_buffer_free(keyshred_buffer* buffer) { delete buffer; }

keyshred_error* keyshred_client_new(const char* const* options,
                                    keyshred_client** client) {
  return Guard([&]() -> absl::Status {
    KS_RETURN_IF_ERROR(Output(client, "client"));
    KS_ASSIGN_OR_RETURN(ClientOptions parsed,
                        ParseOptions(options, OptionsFor::kClient));
    auto created = Client::Create(parsed);
    crypto::Wipe(parsed.endpoint.token);
    return Give(std::move(created), client);
  });
}

keyshred_error* keyshred_client_connect(keyshred_client* client) {
  return Guard([&]() -> absl::Status {
    KS_RETURN_IF_ERROR(NotNull(client, "client"));
    return client->client.Connect();
  });
}

void keyshred_client_free(keyshred_client* client) { delete client; }

keyshred_error* keyshred_encrypt(keyshred_client* client,
                                 const keyshred_subject* subject,
                                 const char* category, const void* plaintext,
                                 size_t plaintext_size, const void* context,
                                 size_t context_size, int form,
                                 keyshred_buffer** ciphertext) {
  return Guard([&]() -> absl::Status {
    KS_RETURN_IF_ERROR(Output(ciphertext, "ciphertext"));
    KS_RETURN_IF_ERROR(NotNull(client, "client"));
    KS_ASSIGN_OR_RETURN(const KeyName name, NameOf(subject, category));
    KS_ASSIGN_OR_RETURN(const auto input,
                        BytesAt(plaintext, plaintext_size, "plaintext"));
    KS_ASSIGN_OR_RETURN(const auto place,
                        BytesAt(context, context_size, "context"));
    if (form != KEYSHRED_BINARY && form != KEYSHRED_TEXT) {
      return absl::InvalidArgumentError(
          "form is neither KEYSHRED_BINARY nor KEYSHRED_TEXT");
    }
    const Form wanted = form == KEYSHRED_TEXT ? Form::kText : Form::kBinary;
    return Give(client->client.Encrypt(name, input, place, wanted), ciphertext);
  });
}

keyshred_error* keyshred_decrypt(keyshred_client* client,
                                 const void* ciphertext, size_t ciphertext_size,
                                 const void* context, size_t context_size,
                                 keyshred_buffer** plaintext) {
  return Guard([&]() -> absl::Status {
    KS_RETURN_IF_ERROR(Output(plaintext, "plaintext"));
    KS_RETURN_IF_ERROR(NotNull(client, "client"));
    KS_ASSIGN_OR_RETURN(const auto input,
                        BytesAt(ciphertext, ciphertext_size, "ciphertext"));
    KS_ASSIGN_OR_RETURN(const auto place,
                        BytesAt(context, context_size, "context"));
    return Give(client->client.Decrypt(input, place), plaintext);
  });
}

keyshred_error* keyshred_erasures_new(const char* const* options,
                                      keyshred_erasures** erasures) {
  return Guard([&]() -> absl::Status {
    KS_RETURN_IF_ERROR(Output(erasures, "erasures"));
    KS_ASSIGN_OR_RETURN(ClientOptions parsed,
                        ParseOptions(options, OptionsFor::kErasures));
    auto created = Erasures::Create(parsed.endpoint, parsed.timeout);
    crypto::Wipe(parsed.endpoint.token);
    return Give(std::move(created), erasures);
  });
}

void keyshred_erasures_free(keyshred_erasures* erasures) { delete erasures; }

keyshred_error* keyshred_erase(keyshred_erasures* erasures,
                               const keyshred_subject* subject, uint32_t flags,
                               keyshred_case** accepted) {
  return Guard([&]() -> absl::Status {
    KS_RETURN_IF_ERROR(Output(accepted, "accepted"));
    KS_RETURN_IF_ERROR(NotNull(erasures, "erasures"));
    KS_ASSIGN_OR_RETURN(const KeyName name, CheckedNameOf(subject));
    KS_RETURN_IF_ERROR(CheckFlags(flags, KEYSHRED_ALLOW_UNKNOWN));
    const SubjectName whom = {std::string(name.subject),
                              std::string(name.tenant), std::string(name.kind)};
    return Give(erasures->erasures.Erase({whom}, {.allow_unknown = flags != 0}),
                accepted);
  });
}

keyshred_error* keyshred_await(keyshred_erasures* erasures, const char* case_id,
                               uint32_t wait_ms, keyshred_case** latest) {
  return Guard([&]() -> absl::Status {
    KS_RETURN_IF_ERROR(Output(latest, "latest"));
    KS_RETURN_IF_ERROR(CheckCaseCall(erasures, case_id));
    return Give(erasures->erasures.Await(case_id, absl::Milliseconds(wait_ms)),
                latest);
  });
}

const char* keyshred_case_id(const keyshred_case* erasure) {
  return erasure != nullptr ? erasure->view.id.c_str() : "";
}

const char* keyshred_case_state(const keyshred_case* erasure) {
  static constexpr std::array kNames = {"UNKNOWN",       "ACCEPTED", "RUNNING",
                                        "WAITING_RETRY", "BLOCKED",  "VERIFIED",
                                        "FAILED",        "CANCELLED"};
  static_assert(kNames.size() - 1 ==
                static_cast<size_t>(ErasureCase::State::kCancelled));
  if (erasure == nullptr) return "";
  return kNames[static_cast<size_t>(erasure->view.state)];
}

int keyshred_case_final(const keyshred_case* erasure) {
  return erasure != nullptr && erasure->view.final ? 1 : 0;
}

const char* keyshred_case_cause(const keyshred_case* erasure) {
  return erasure != nullptr ? erasure->view.cause.c_str() : "";
}

const char* keyshred_case_detail(const keyshred_case* erasure) {
  return erasure != nullptr ? erasure->view.detail.c_str() : "";
}

void keyshred_case_free(keyshred_case* erasure) { delete erasure; }

keyshred_error* keyshred_get_receipt(keyshred_erasures* erasures,
                                     const char* case_id,
                                     keyshred_buffer** receipt,
                                     keyshred_buffer** salt) {
  return Guard([&]() -> absl::Status {
    if (salt != nullptr) *salt = nullptr;
    KS_RETURN_IF_ERROR(Output(receipt, "receipt"));
    KS_RETURN_IF_ERROR(CheckCaseCall(erasures, case_id));
    KS_ASSIGN_OR_RETURN(auto got, erasures->erasures.GetReceipt(case_id));
    auto json = std::make_unique<keyshred_buffer>(got.json);
    if (salt != nullptr) *salt = new keyshred_buffer(got.salt);
    *receipt = json.release();
    return absl::OkStatus();
  });
}

keyshred_error* keyshred_verify_receipt(const void* receipt,
                                        size_t receipt_size,
                                        const char* verifier_key,
                                        const keyshred_subject* subject,
                                        const char* salt, uint32_t flags,
                                        keyshred_case** proved) {
  return Guard([&]() -> absl::Status {
    if (proved != nullptr) *proved = nullptr;
    KS_ASSIGN_OR_RETURN(const auto json,
                        BytesAt(receipt, receipt_size, "receipt"));
    KS_RETURN_IF_ERROR(NotNull(verifier_key, "verifier_key"));
    KS_ASSIGN_OR_RETURN(const auto required,
                        RequirementsOf(subject, salt, flags));
    KS_ASSIGN_OR_RETURN(const Receipt read,
                        VerifyReceipt(json, verifier_key, required));
    if (read.kind != "case") {
      return Error(Reason::kTampered,
                   "the receipt is authentic, but is not an erasure's");
    }
    if (proved != nullptr) {
      *proved = new keyshred_case{{.id = read.id,
                                   .state = ErasureCase::State::kVerified,
                                   .final = read.final}};
    }
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace keyshred::c
