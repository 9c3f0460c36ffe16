// records encrypt, decrypt, rewrap and filter.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/clock.h"
#include "base/proto_time.h"
#include "cli/command.h"
#include "cli/io.h"
#include "cli/records/layout.h"
#include "cli/records/names.h"
#include "cli/records/pipeline.h"
#include "cli/vault_client.h"
#include "client/key_names.h"
#include "keyshred/v1/erasure.pb.h"

namespace keyshred::cli {
namespace records {
namespace {

using Verdicts = std::vector<absl::Status>;

constexpr absl::Duration kProgressPause = absl::Seconds(5);

std::string Summary(const Counts& counts) {
  std::string text = absl::StrCat("rows written: ", counts.rows,
                                  ", left out as erased: ", counts.erased);
  if (counts.expired > 0) absl::StrAppend(&text, ", expired: ", counts.expired);
  if (counts.frozen > 0) absl::StrAppend(&text, ", frozen: ", counts.frozen);
  return text;
}

class RecordsCommand : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--separator CHAR", separator_,
              "A table's separator, or \"tab\", if it is not found");
    flags.Add("--header-line N", selection_.header_line,
              "The line of a table's header, if it is not found");
    flags.Input(input_);
    flags.Output(output_);
  }

  absl::Status Run(Context& context) override {
    KS_RETURN_IF_ERROR(FinishSelection());
    KS_ASSIGN_OR_RETURN(ByteSource in, OpenInput(input_));
    KS_ASSIGN_OR_RETURN(const Client client, CommandClient());
    KS_ASSIGN_OR_RETURN(const auto reader,
                        RowReader::Open(std::move(in), selection_));
    absl::Duration noted = Clock::System().Uptime();
    const auto progress = [&](const Counts& counts) {
      if (Clock::System().Uptime() - noted < kProgressPause) return;
      noted = Clock::System().Uptime();
      context.Note(Summary(counts) + " so far");
    };
    const auto transform = [&](const RowReader& from, std::vector<Row>& rows) {
      return Judge({context, client, from}, rows);
    };
    Counts counts;
    KS_RETURN_IF_ERROR(WithOutput(output_, [&](const ByteSink& out) {
      KS_ASSIGN_OR_RETURN(
          counts, RunPipeline(*reader, transform, skip_frozen_, out, progress));
      return absl::OkStatus();
    }));
    Report(context, counts);
    return absl::OkStatus();
  }

 protected:
  struct Tools {
    Context& context;
    const Client& client;
    const RowReader& reader;
  };

  virtual absl::StatusOr<Verdicts> Judge(const Tools& tools,
                                         std::vector<Row>& rows) = 0;

  void DeclareSubject(Flags& flags) {
    flags
        .Add("--subject-field FIELD", selection_.subject_field,
             "The field that holds each row's subject")
        .Required();
    flags.Add("--exact-subjects", selection_.exact_subjects,
              "Take subjects such as \"5.0\" and \"NULL\" as they are written");
    key_.Declare(flags);
  }

  Flag& DeclareFields(Flags& flags, const std::string& help) {
    DeclareContext(flags, context_);
    flags.Add("--skip-frozen", skip_frozen_,
              "Leave out rows whose key is frozen or held, and go on");
    flags.Add("--allow-missing", selection_.allow_missing,
              "In JSON Lines, accept a field that the first rows lack");
    return flags.Add("--fields A,B", field_lists_, help);
  }

  Selection selection_;
  KeyFlags key_;
  std::string context_;

 private:
  absl::Status FinishSelection() {
    for (const std::string& list : field_lists_) {
      for (const absl::string_view name : absl::StrSplit(list, ',')) {
        if (FoldName(name).empty()) {
          return absl::InvalidArgumentError("--fields has an empty name");
        }
        selection_.fields.emplace_back(name);
      }
    }
    return SetSeparator(separator_, selection_);
  }

  // Beside the data, never within it.
  void Report(Context& context, const Counts& counts) const {
    if (selection_.ciphertexts && counts.fields == 0 && counts.rows > 0) {
      context.Note("warning: no row that was written held a ciphertext");
    }
    const Json json{{"rows", counts.rows},
                    {"fields", counts.fields},
                    {"erased", counts.erased},
                    {"expired", counts.expired},
                    {"frozen", counts.frozen}};
    if (!context.json()) {
      context.Note(Summary(counts));
    } else if (output_.path.empty()) {
      context.Note(JsonLine(json));
    } else {
      context.Print(json);
    }
  }

  std::vector<std::string> field_lists_;
  std::string separator_;
  bool skip_frozen_ = false;
  std::string input_;
  OutputFlags output_;
};

// Erased outranks every other failure in a row, which is left out anyway.
void Overrule(absl::Status& verdict, const absl::Status& failure) {
  if (verdict.ok() || ReasonOf(failure) == Reason::kErased) verdict = failure;
}

class EncryptRecords final : public RecordsCommand {
  void Declare(Flags& flags) override {
    DeclareSubject(flags);
    DeclareFields(flags, "The fields to encrypt").Required();
    RecordsCommand::Declare(flags);
  }

  absl::StatusOr<Verdicts> Judge(const Tools& tools,
                                 std::vector<Row>& rows) override {
    std::vector<PlaintextItem> items;
    for (const Row& row : rows) {
      const KeyName name = key_.NameOf(row.subject);
      for (const Cell& cell : row.cells) {
        items.push_back({name, cell.value, context_});
      }
      // A row with none of the fields is still left out if it is erased.
      if (row.is_record && row.cells.empty()) items.push_back({name});
    }
    const Client::Results texts = tools.client.EncryptBatch(items, Form::kText);
    Verdicts verdicts(rows.size());
    auto text = texts.begin();
    for (size_t i = 0; i < rows.size(); ++i) {
      if (rows[i].is_record && rows[i].cells.empty()) {
        verdicts[i] = text++->status();
      }
      for (Cell& cell : rows[i].cells) {
        if (text->ok()) cell.value = tools.reader.SpellCiphertext(cell, **text);
        Overrule(verdicts[i], text++->status());
      }
    }
    return verdicts;
  }
};

enum class CiphertextJob { kDecrypt, kRewrap };

class CiphertextRecords final : public RecordsCommand {
 public:
  explicit CiphertextRecords(CiphertextJob job) : job_(job) {
    selection_.ciphertexts = true;
  }

 private:
  void Declare(Flags& flags) override {
    DeclareFields(flags, "Only these fields; by default, every ciphertext");
    RecordsCommand::Declare(flags);
  }

  absl::StatusOr<Verdicts> Judge(const Tools& tools,
                                 std::vector<Row>& rows) override {
    std::vector<CiphertextItem> items;
    for (const Row& row : rows) {
      for (const Cell& cell : row.cells) {
        items.push_back({cell.value, context_});
      }
    }
    const Client::Results results = job_ == CiphertextJob::kRewrap
                                        ? tools.client.RewrapBatch(items)
                                        : tools.client.DecryptBatch(items);
    Verdicts verdicts(rows.size());
    auto result = results.begin();
    for (size_t i = 0; i < rows.size(); ++i) {
      for (Cell& cell : rows[i].cells) {
        Overrule(verdicts[i], Respell(tools.reader, *result++, cell));
      }
    }
    return verdicts;
  }

  absl::Status Respell(const RowReader& reader,
                       const absl::StatusOr<std::string>& result,
                       Cell& cell) const {
    KS_RETURN_IF_ERROR(result.status());
    KS_ASSIGN_OR_RETURN(cell.value, job_ == CiphertextJob::kRewrap
                                        ? reader.SpellCiphertext(cell, *result)
                                        : reader.SpellPlaintext(cell, *result));
    return absl::OkStatus();
  }

  const CiphertextJob job_;
};

class FilterRecords final : public RecordsCommand {
  using BySubject = absl::flat_hash_map<std::string_view, absl::Status>;

  static constexpr size_t kSubjectsPerRequest = 1000;

  void Declare(Flags& flags) override {
    DeclareSubject(flags);
    flags.Add("--taken-at TIME", taken_at_,
              "When the file was made, which decides for readmitted subjects");
    RecordsCommand::Declare(flags);
  }

  absl::StatusOr<Verdicts> Judge(const Tools& tools,
                                 std::vector<Row>& rows) override {
    BySubject known;
    std::vector<std::string_view> asked;
    for (const Row& row : rows) {
      if (!row.is_record || !known.try_emplace(row.subject).second) continue;
      KS_RETURN_IF_ERROR(
          AtLine(row.line, client::CheckName(key_.NameOf(row.subject))));
      asked.push_back(row.subject);
    }
    for (size_t i = 0; i < asked.size(); i += kSubjectsPerRequest) {
      KS_RETURN_IF_ERROR(
          Ask(tools.context,
              absl::MakeSpan(asked).subspan(i, kSubjectsPerRequest), known));
    }
    Verdicts verdicts;
    for (const Row& row : rows) verdicts.push_back(known[row.subject]);
    return verdicts;
  }

  absl::Status Ask(Context& context,
                   absl::Span<const std::string_view> subjects,
                   BySubject& known) const {
    v1::CheckErasedRequest request;
    request.set_category(std::string(key_.NameOf("").category));
    for (const std::string_view subject : subjects) {
      client::SetSubject(key_.NameOf(subject), *request.add_subjects());
    }
    KS_ASSIGN_OR_RETURN(const auto reply, context.Call<v1::CheckErasedResponse>(
                                              "Erasure/CheckErased", request));
    if (reply.results_size() != request.subjects_size()) {
      return absl::InternalError("the vault's reply lacks some subjects");
    }
    for (int i = 0; i < reply.results_size(); ++i) {
      known[subjects[i]] = VerdictOn(reply.results(i));
    }
    return absl::OkStatus();
  }

  absl::Status VerdictOn(const v1::CheckErasedResponse::Result& result) const {
    // A misspelt tenant would let every row through.
    if (result.subject_ref().empty() &&
        key_.NameOf("").tenant != KeyName().tenant) {
      return absl::InvalidArgumentError("the vault has no such tenant");
    }
    if (!result.erased() && result.generation() == 0) return absl::OkStatus();
    if (result.erased() ||
        (taken_at_ && *taken_at_ < TimeOf(result.readmitted()))) {
      return Error(Reason::kErased, "the subject was erased");
    }
    if (taken_at_) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the subject was erased and then readmitted; pass --taken-at with the "
        "time of the file, to tell whether the row is from before");
  }

  std::optional<absl::Time> taken_at_;
};

}  // namespace
}  // namespace records

void AddRecordCommands(Commands& commands) {
  using records::CiphertextJob;
  commands.Group("records", "CSV, TSV and JSON Lines that forget");
  commands.Add<records::EncryptRecords>(
      "records encrypt", "Encrypt fields under each row's subject");
  commands.Add<records::CiphertextRecords>(
      "records decrypt", "Decrypt, leaving out erased subjects' rows",
      CiphertextJob::kDecrypt);
  commands.Add<records::FilterRecords>(
      "records filter", "Leave erased subjects' rows out of a plain file");
  commands.Add<records::CiphertextRecords>(
      "records rewrap", "Move every ciphertext to its newest key version",
      CiphertextJob::kRewrap);
}

}  // namespace keyshred::cli
