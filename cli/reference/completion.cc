#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/reference/outline.h"

namespace keyshred::cli {
namespace {

std::string ShellQuoted(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

std::vector<Flag> WithCommonFlags(const Outline& program,
                                  const Outline& command) {
  std::vector<Flag> flags = command.flags;
  if (&command != &program) {
    flags.insert(flags.end(), program.flags.begin(), program.flags.end());
  }
  return flags;
}

// Where it offers nothing, bash offers the names of files.
constexpr absl::string_view kBashDriver = R"bash(  esac
}

_keyshred() {
  local name=keyshred commands switches valued word value=false
  _keyshred_describe "$name"
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if $value; then
      [[ $word == = ]] || value=false
    elif [[ $word == -- ]]; then
      return
    elif [[ -n $word && "$valued " == *" $word "* ]]; then
      value=true
    elif [[ -n $word && "$commands " == *" $word "* ]]; then
      name+=" $word"
      _keyshred_describe "$name"
    fi
  done
  if $value; then return; fi
  if [[ $2 == -* ]]; then commands=$switches$valued; fi
  mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$2")
}

complete -o default -F _keyshred keyshred
)bash";

void AppendBashCases(const Outline& program, const Outline& command,
                     std::string& script) {
  std::string words;
  std::string switches;
  std::string valued;
  for (const Outline& each : command.commands) words += " " + each.word;
  for (const Flag& flag : WithCommonFlags(program, command)) {
    if (!flag.names.starts_with('-')) continue;
    absl::StrAppend(flag.kind == Flag::Kind::kSwitch ? &switches : &valued, " ",
                    absl::StrReplaceAll(flag.names, {{",", " "}}));
  }
  absl::StrAppend(&script, "    ", ShellQuoted(command.name),
                  ") commands=", ShellQuoted(words),
                  " switches=", ShellQuoted(switches),
                  " valued=", ShellQuoted(valued), " ;;\n");
  for (const Outline& each : command.commands) {
    AppendBashCases(program, each, script);
  }
}

std::string ZshEscaped(absl::string_view text) {
  return absl::StrReplaceAll(
      text, {{"\\", "\\\\"}, {":", "\\:"}, {"[", "\\["}, {"]", "\\]"}});
}

// What follows an option in a spec of _arguments, or all of an argument's.
std::string ZshValue(absl::string_view value) {
  const bool is_path = value == "IN" || value == "DIR" || value == "PATH" ||
                       value == "LOCATION" || absl::EndsWith(value, "FILE");
  return absl::StrCat(":", ZshEscaped(value), ":", is_path ? "_files" : " ");
}

void AppendZshSpecs(const Flag& flag, std::string& script) {
  const bool is_option = flag.names.starts_with('-');
  const bool has_value = flag.kind != Flag::Kind::kSwitch;
  for (const absl::string_view name : absl::StrSplit(flag.names, ',')) {
    std::string spec = flag.kind == Flag::Kind::kList ? "*" : "";
    if (is_option) {
      absl::StrAppend(&spec, name,
                      has_value && absl::StartsWith(name, "--") ? "=" : "", "[",
                      ZshEscaped(flag.help), "]");
    }
    if (has_value) spec += ZshValue(is_option ? flag.value_name : name);
    absl::StrAppend(&script, " \\\n    ", ShellQuoted(spec));
  }
}

void AppendZshFunctions(const Outline& program, const Outline& command,
                        std::string& script) {
  const std::string function =
      "_" + absl::StrReplaceAll(command.name, {{" ", "_"}});
  absl::StrAppend(&script, "\n", function, "() {\n",
                  "  local context state state_descr line\n"
                  "  local -A opt_args\n  _arguments -S");
  for (const Flag& flag : WithCommonFlags(program, command)) {
    AppendZshSpecs(flag, script);
  }
  if (!command.commands.empty()) {
    script +=
        " \\\n    '(-): :->command' '(-)*:: :->rest' && return\n"
        "  local -a names=(\n";
    for (const Outline& each : command.commands) {
      absl::StrAppend(&script, "    ", ShellQuoted(each.word + ":" + each.help),
                      "\n");
    }
    absl::StrAppend(&script, "  )\n  case $state in\n",
                    "    command) _describe command names ;;\n",
                    "    rest) (( $+functions[", function, "_$words[1]] )) && ",
                    function, "_$words[1] ;;\n  esac");
  }
  script += "\n}\n";
  for (const Outline& each : command.commands) {
    AppendZshFunctions(program, each, script);
  }
}

}  // namespace

std::string BashCompletion(const Outline& program) {
  std::string script = "_keyshred_describe() {\n  case $1 in\n";
  AppendBashCases(program, program, script);
  return absl::StrCat(script, kBashDriver);
}

std::string ZshCompletion(const Outline& program) {
  std::string script = "#compdef keyshred\n";
  AppendZshFunctions(program, program, script);
  return script + "\n_keyshred \"$@\"\n";
}

}  // namespace keyshred::cli
