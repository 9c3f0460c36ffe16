#include "cli/case_waiting.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/clock.h"
#include "base/proto_time.h"
#include "base/time_text.h"
#include "client/case_wait.h"
#include "shredder/cases/records.h"

namespace keyshred::cli {
namespace {

constexpr absl::Duration kUsualCaseTimeout = absl::Minutes(5);

template <typename Timestamp>
std::string TimeLine(absl::string_view name, const Timestamp& time) {
  if (time.seconds() == 0) return "";
  return absl::StrCat(name, ": ", Rfc3339(TimeOf(time)), "\n");
}

std::string TaskTable(const v1::Case& view) {
  if (view.tasks().empty()) return "";
  int width = 6;
  for (const v1::Task& task : view.tasks()) {
    width = std::max(width, static_cast<int>(task.target().size()));
  }
  std::string text = absl::StrFormat("\n%-*s  %-9s  %-14s  %7s %7s %7s  %s\n",
                                     width, "target", "action", "result",
                                     "found", "erased", "left", "evidence");
  for (const v1::Task& task : view.tasks()) {
    absl::StrAppendFormat(&text, "%-*s  %-9s  %-14s  %7d %7d %7d  %s\n", width,
                          task.target(), task.action(),
                          v1::Task::Result_Name(task.result()), task.found(),
                          task.erased(), task.remaining(),
                          v1::Task::Verification_Name(task.verification()));
    if (task.has_obstacle()) {
      absl::StrAppend(&text, "  ", task.obstacle().detail(), "\n");
    }
    if (task.spared() > 0) {
      absl::StrAppend(&text, "  spared ", task.spared(),
                      " that name other subjects\n");
    }
  }
  return text;
}

std::string ExceptionLines(const v1::Case& view) {
  std::string text = view.exceptions().empty() ? "" : "\nWhat remains:\n";
  for (const v1::Exception& one : view.exceptions()) {
    absl::StrAppend(&text, "  ", one.kind(), one.name().empty() ? "" : " ",
                    one.name());
    if (one.count() > 0) absl::StrAppend(&text, " (", one.count(), ")");
    absl::StrAppend(&text, ": ", one.basis());
    if (!one.owner().empty()) absl::StrAppend(&text, "; owner ", one.owner());
    if (one.has_until()) {
      absl::StrAppend(&text, "; until ", Rfc3339(TimeOf(one.until())));
    }
    text += '\n';
  }
  return text;
}

std::string CaseText(const v1::Case& view) {
  std::string text = absl::StrCat(
      "case: ", view.case_(), "\nstate: ", v1::Case::State_Name(view.state()),
      view.overdue() ? " (overdue)" : "",
      "\nphase: ", v1::Case::Phase_Name(view.phase()),
      "\nfinal: ", view.final() ? "yes" : "no", "\n");
  if (view.has_obstacle()) {
    absl::StrAppend(
        &text, "obstacle: ", v1::Obstacle::Cause_Name(view.obstacle().cause()),
        ": ", view.obstacle().detail(), "\n");
  }
  // A tenant's case counts its keys in a row, and does not list them.
  uint64_t keys = view.destroyed_keys_size();
  for (const v1::Task& task : view.tasks()) {
    if (task.target() == "(keys)") keys = task.erased();
  }
  return absl::StrCat(
      text, TimeLine("accepted", view.accepted()),
      TimeLine("deadline", view.deadline()),
      TimeLine("next attempt", view.next_attempt()),
      TimeLine("verified", view.verified()), "keys destroyed: ", keys, "\n",
      view.catalog_version() == 0 ? "stores: none, since there was no catalog\n"
                                  : "",
      TaskTable(view), ExceptionLines(view));
}

// Empty if there is nothing to do.
std::string NextStep(const v1::Case& view) {
  const auto command = [&](absl::string_view verb) {
    return absl::StrCat("`keyshred case ", verb, " ", view.case_(), "`");
  };
  const v1::Obstacle::Cause cause = view.obstacle().cause();
  if (view.state() == v1::Case::FAILED || cause == v1::Obstacle::REFERENCED ||
      cause == v1::Obstacle::SHARED_IDENTIFIER ||
      cause == v1::Obstacle::UNREADABLE_IDENTIFIER) {
    return absl::StrCat(
        "Remove the cause, then run ", command("resume"),
        ", with --latest-catalog if you corrected the catalog.");
  }
  if (cause == v1::Obstacle::UNKNOWN_SUBJECT ||
      cause == v1::Obstacle::ROW_CAP) {
    return absl::StrCat("Run ", command("cancel"), " or ", command("approve"),
                        ".");
  }
  if (!shredder::IsAtRest(view.state())) {
    return absl::StrCat("The erasure is not done yet. Follow it with ",
                        command("show --wait"), ".");
  }
  return "";
}

}  // namespace

void CaseWaiting::Declare(Flags& flags) {
  flags.Add("--wait", wait_,
            "Return once VERIFIED, BLOCKED, FAILED or CANCELLED");
  flags.Add("--timeout DURATION", timeout_, "Wait at most this long (5m)");
}

absl::StatusOr<std::vector<v1::Case>> CaseWaiting::Fetch(
    Context& context, const std::vector<std::string>& ids) {
  const Clock& clock = Clock::System();
  if (!end_) {
    end_ = clock.Uptime() + (wanted() ? timeout_.value_or(kUsualCaseTimeout)
                                      : absl::ZeroDuration());
  }
  const auto get = [&](const v1::GetCasesRequest& request) {
    return context.Call<v1::CaseList>("Erasure/GetCases", request);
  };
  KS_ASSIGN_OR_RETURN(auto list,
                      client::AwaitCases(ids, *end_ - clock.Uptime(), get));
  auto& cases = *list.mutable_cases();
  return std::vector<v1::Case>(std::make_move_iterator(cases.begin()),
                               std::make_move_iterator(cases.end()));
}

absl::Status CaseWaiting::Show(Context& context, v1::Case view) {
  if (wanted() && !shredder::IsAtRest(view.state())) {
    const auto cases = Fetch(context, {view.case_()});
    if (!cases.ok()) {
      return Annotate(cases.status(), "waiting for case " + view.case_());
    }
    view = cases->at(0);
  }
  context.Print(view, CaseText(view));
  if (const std::string step = NextStep(view); !step.empty())
    context.Note(step);
  if (!wanted() || view.state() == v1::Case::VERIFIED) return absl::OkStatus();
  return ExitWith(ExitCode::kNotVerified, "case " + CaseLine(view));
}

std::string CaseLine(const v1::Case& view) {
  return absl::StrCat(view.case_(), " ", v1::Case::State_Name(view.state()),
                      view.has_obstacle() ? ": " : "",
                      view.obstacle().detail());
}

}  // namespace keyshred::cli
