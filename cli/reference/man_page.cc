#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cli/reference/outline.h"
#include "server/version.h"

namespace keyshred::cli {
namespace {

// \& keeps a dot at the start of a line from being a request.
std::string Roff(absl::string_view text) {
  return "\\&" + absl::StrReplaceAll(text, {{"\\", "\\e"},
                                            {"-", "\\-"},
                                            {"'", "\\(aq"},
                                            {"`", "\\(ga"},
                                            {"\"", "\\(dq"},
                                            {"\n", " "}});
}

void AppendManFlags(const Outline& command, std::string& page) {
  for (const Flag& flag : command.flags) {
    absl::StrAppend(&page, ".TP\n",
                    flag.names.starts_with('-') ? "\\fB" : "\\fI",
                    Roff(absl::StrReplaceAll(flag.names, {{",", ", "}})));
    if (!flag.value_name.empty()) {
      absl::StrAppend(&page, " \\fI", Roff(flag.value_name));
    }
    absl::StrAppend(&page, "\\fR", flag.kind == Flag::Kind::kList ? " ..." : "",
                    flag.required ? " (required)" : "", "\n", Roff(flag.help),
                    "\n");
  }
}

void AppendManCommands(const Outline& group, std::string& page) {
  for (const Outline& command : group.commands) {
    absl::StrAppend(&page, ".SS ", Roff(command.name), "\n", Roff(command.help),
                    ".\n");
    AppendManFlags(command, page);
    AppendManCommands(command, page);
  }
}

}  // namespace

std::string ManPage(const Outline& program) {
  std::string page = absl::StrCat(
      R"(.TH KEYSHRED 1 "" "keyshred )", server::Version(), "\"\n",
      ".ad l\n.nh\n.SH NAME\nkeyshred \\- ", Roff(program.help), R"(
.SH SYNOPSIS
\fBkeyshred\fR \fICOMMAND\fR [\fIOPTION\fR ...] [\fIARGUMENT\fR ...]
.br
\fBkeyshred \-\-version\fR
.SH OPTIONS
Every command takes these.
)");
  AppendManFlags(program, page);
  page += ".SH COMMANDS\n";
  AppendManCommands(program, page);
  return page;
}

}  // namespace keyshred::cli
