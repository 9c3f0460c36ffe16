// `keyshred erase`.

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "base/proto_time.h"
#include "cli/case_waiting.h"
#include "cli/command.h"
#include "cli/erasure_preview.h"
#include "cli/subject_list.h"
#include "keyshred/v1/erasure.pb.h"
#include "keystore/names.h"

namespace keyshred::cli {
namespace {

constexpr size_t kErasuresPerCall = 1000;

class EraseCommand : public Command {
  using Batch = absl::Span<const ListedSubject>;

  void Declare(Flags& flags) override {
    v1::Subject& subject = *one_.mutable_subject();
    flags.Subject(*subject.mutable_id());
    flags.Add("--identity NAME=VALUE", identities_,
              "Another identifier of the subject, or the only one known");
    flags.Kind(*subject.mutable_kind());
    flags.Tenant(*subject.mutable_tenant());
    list_.Declare(flags);
    flags.Add("--from-identity NAME", listed_identity_,
              "The file holds this identity, such as email, and no subjects");
    flags.Add("--category NAME", categories_,
              "Only this category's keys and targets");
    flags.Add("--target NAME", targets_, "Only this target, and no key");
    flags.Add("--not-before TIME", not_before_,
              "Freeze the keys now, and erase at this time");
    flags.Add("--allow-unknown", allow_unknown_,
              "Go on even if no key and no row is found");
    flags.Add("--again", again_,
              "Open a new case even if an earlier one is VERIFIED");
    flags.Add("--dry-run", dry_run_, "Show what would go and what would stay");
    waiting_.Declare(flags);
  }

  absl::Status Run(Context& context) override {
    KS_RETURN_IF_ERROR(ReadSubjects(context));
    if (dry_run_) return DryRun(context);
    if (subjects_.size() > kErasuresPerCall) {
      // So that a bad line far down stops the first thousand too.
      KS_RETURN_IF_ERROR(ForEachBatch([&](Batch batch) {
        v1::EraseRequest request = RequestFor(batch);
        request.set_validate_only(true);
        return context.Call<v1::CaseList>("Erasure/Erase", request).status();
      }));
    }
    if (!context.yes()) KS_RETURN_IF_ERROR(Ask(context));
    if (list_.given()) return EraseListed(context);
    KS_ASSIGN_OR_RETURN(
        const auto accepted,
        context.Call<v1::CaseList>("Erasure/Erase", RequestFor(subjects_)));
    NoteRepeats(context, accepted);
    return waiting_.Show(context, accepted.cases().at(0));
  }

  void NoteRepeats(Context& context, const v1::CaseList& accepted) {
    for (const v1::Case& view : accepted.cases()) {
      if (view.state() != v1::Case::VERIFIED) continue;
      if (std::exchange(noted_repeats_, true)) return;
      context.Note(
          "A case that was VERIFIED before is shown as it was, and its stores "
          "are not read again. If data has come back, pass --again.");
    }
  }

  absl::Status ReadSubjects(Context& context) {
    const bool named = !one_.subject().id().empty() || !identities_.empty();
    if (named == list_.given()) {
      return absl::InvalidArgumentError(
          "name one subject with --subject or --identity, or many with --from");
    }
    if (!listed_identity_.empty() && !list_.given()) {
      return absl::InvalidArgumentError("--from-identity needs --from");
    }
    for (const std::string& pair : identities_) {
      const size_t equals = pair.find('=');
      if (equals == std::string::npos) {
        return absl::InvalidArgumentError("--identity takes NAME=VALUE");
      }
      v1::Identifier& identifier = *one_.add_identifiers();
      identifier.set_identity(pair.substr(0, equals));
      identifier.set_value(pair.substr(equals + 1));
    }
    if (named) {
      subjects_.emplace_back();
      return absl::OkStatus();
    }
    const absl::string_view kind =
        keystore::OrDefault(one_.subject().kind(), keystore::kDefaultKind);
    KS_ASSIGN_OR_RETURN(subjects_,
                        list_.Read(context, std::string(keystore::OrDefault(
                                                listed_identity_, kind))));
    return absl::OkStatus();
  }

  v1::EraseRequest RequestFor(Batch batch) const {
    v1::EraseRequest request;
    for (const ListedSubject& listed : batch) {
      v1::ErasureRequest& one = *request.add_requests() = one_;
      if (!listed_identity_.empty()) {
        v1::Identifier& identifier = *one.add_identifiers();
        identifier.set_identity(listed_identity_);
        identifier.set_value(listed.value);
      } else if (list_.given()) {
        one.mutable_subject()->set_id(listed.value);
      }
    }
    v1::ErasureScope& scope = *request.mutable_scope();
    scope.mutable_categories()->Add(categories_.begin(), categories_.end());
    scope.mutable_targets()->Add(targets_.begin(), targets_.end());
    if (not_before_) SetTime(*not_before_, request.mutable_not_before());
    request.set_allow_unknown(allow_unknown_);
    request.set_again(again_);
    return request;
  }

  absl::Status ForEachBatch(absl::FunctionRef<absl::Status(Batch)> each) const {
    for (size_t i = 0; i < subjects_.size(); i += kErasuresPerCall) {
      const Batch batch = Batch(subjects_).subspan(i, kErasuresPerCall);
      absl::Status status = each(batch);
      if (status.ok()) continue;
      if (!list_.given()) return status;
      return Annotate(status, absl::StrCat("lines ", batch.front().line, " to ",
                                           batch.back().line));
    }
    return absl::OkStatus();
  }

  absl::Status Preview(
      Context& context,
      absl::FunctionRef<void(const v1::Preview&, uint64_t line)> each) const {
    return ForEachBatch([&](Batch batch) {
      KS_ASSIGN_OR_RETURN(const auto reply,
                          context.Call<v1::PreviewErasureResponse>(
                              "Erasure/PreviewErasure", RequestFor(batch),
                              Context::kNoTimeout));
      for (int i = 0; i < reply.previews_size(); ++i) {
        each(reply.previews(i), batch.at(i).line);
      }
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::string> PreviewText(Context& context) const {
    PreviewTotals totals;
    KS_RETURN_IF_ERROR(
        Preview(context, [&](const v1::Preview& preview, uint64_t line) {
          totals.Add(preview, line);
        }));
    return totals.Text();
  }

  absl::Status DryRun(Context& context) const {
    if (context.json()) {
      return Preview(context, [&](const v1::Preview& preview, uint64_t line) {
        Json json = ToJson(preview);
        if (line != 0) json["line"] = line;
        context.Print(json);
      });
    }
    KS_ASSIGN_OR_RETURN(const std::string text, PreviewText(context));
    context.Print(Json(), text + "Nothing was changed.");
    return absl::OkStatus();
  }

  absl::Status Ask(Context& context) const {
    if (subjects_.size() > kErasuresPerCall) {
      return context.Confirm(
          absl::StrCat("This erases ", subjects_.size(),
                       " subjects. --dry-run shows what would go."));
    }
    KS_ASSIGN_OR_RETURN(const std::string text, PreviewText(context));
    return context.Confirm(text);
  }

  absl::Status EraseListed(Context& context) {
    std::map<v1::Case::State, size_t> states;
    const auto print = [&](const v1::Case& view, const ListedSubject& listed) {
      ++states[view.state()];
      Json json = {{"line", listed.line},
                   {"case", view.case_()},
                   {"state", v1::Case::State_Name(view.state())}};
      if (view.has_obstacle()) json["obstacle"] = ToJson(view.obstacle());
      context.Print(json,
                    absl::StrCat("line ", listed.line, ": ", CaseLine(view)));
    };
    std::vector<std::vector<std::string>> accepted;
    const absl::Status sent = ForEachBatch([&](Batch batch) {
      KS_ASSIGN_OR_RETURN(
          const auto list,
          context.Call<v1::CaseList>("Erasure/Erase", RequestFor(batch)));
      NoteRepeats(context, list);
      std::vector<std::string>& ids = accepted.emplace_back();
      for (const v1::Case& view : list.cases()) {
        if (!waiting_.wanted()) print(view, batch.at(ids.size()));
        ids.push_back(view.case_());
      }
      return absl::OkStatus();
    });
    if (!sent.ok() && !accepted.empty()) {
      context.Note(
          "The lines before these were accepted. Run the same command again: "
          "a repeat gets the same cases.");
    }
    KS_RETURN_IF_ERROR(sent);
    for (size_t i = 0, next = 0; waiting_.wanted() && i < accepted.size();) {
      KS_ASSIGN_OR_RETURN(const auto cases,
                          waiting_.Fetch(context, accepted[i++]));
      for (const v1::Case& view : cases) print(view, subjects_.at(next++));
    }
    const std::string summary =
        absl::StrJoin(states, ", ", [](std::string* out, const auto& state) {
          absl::StrAppend(out, state.second, " ",
                          v1::Case::State_Name(state.first));
        });
    if (waiting_.wanted() && states[v1::Case::VERIFIED] < subjects_.size()) {
      return ExitWith(ExitCode::kNotVerified, summary);
    }
    context.Note(summary);
    return absl::OkStatus();
  }

  v1::ErasureRequest one_;
  std::vector<std::string> identities_;
  SubjectList list_;
  std::string listed_identity_;
  std::vector<std::string> categories_;
  std::vector<std::string> targets_;
  std::optional<absl::Time> not_before_;
  bool allow_unknown_ = false;
  bool again_ = false;
  bool dry_run_ = false;
  bool noted_repeats_ = false;
  CaseWaiting waiting_;
  // For one that is named by options, an empty entry.
  std::vector<ListedSubject> subjects_;
};

}  // namespace

void AddEraseCommands(Commands& commands) {
  commands.Add<EraseCommand>("erase",
                             "Destroy a subject's keys and delete their data");
}

}  // namespace keyshred::cli
