#include "cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "server/version.h"

namespace keyshred::cli {
namespace {

// CLI11 takes "[a,b]" for a list. No argument can hold a NUL, so one before the
// bracket hides it.
constexpr absl::string_view kBracketGuard("\0", 1);

std::string Unguarded(absl::string_view text) {
  return absl::StrReplaceAll(text, {{kBracketGuard, ""}});
}

// In the reverse order, as CLI11 wants them.
std::vector<std::string> GuardedArguments(
    const std::vector<std::string>& args) {
  std::vector<std::string> guarded;
  bool options = true;
  for (const std::string& arg : args) {
    options = options && arg != "--";
    if (options && arg.starts_with("--") && arg.find('=') == arg.size() - 1) {
      // Otherwise "--subject=" would take the next argument for its value.
      guarded.insert(guarded.end(), {arg.substr(0, arg.size() - 1), ""});
    } else {
      guarded.push_back(arg.starts_with('[') ? absl::StrCat(kBracketGuard, arg)
                                             : arg);
    }
  }
  if (!guarded.empty() && guarded.front() == "help") {
    guarded.erase(guarded.begin());
    guarded.emplace_back("--help");
  }
  std::reverse(guarded.begin(), guarded.end());
  return guarded;
}

void Bind(CLI::App& app, const Flag& flag, const std::string& group) {
  const bool is_option = flag.names.starts_with('-');
  const auto set = [&app, flag, is_option](const std::string& text) {
    if (is_option && text.starts_with('-') &&
        app.get_option_no_throw(text) != nullptr) {
      throw CLI::ValidationError(flag.names, "the value is missing");
    }
    if (const absl::Status status = flag.set(Unguarded(text)); !status.ok()) {
      throw CLI::ValidationError(flag.names, std::string(status.message()));
    }
  };
  CLI::Option* option = nullptr;
  if (flag.kind == Flag::Kind::kSwitch) {
    option = app.add_flag_callback(
        flag.names, [set] { set(""); }, flag.help);
  } else {
    const CLI::callback_t set_all = [set](const CLI::results_t& texts) {
      std::for_each(texts.begin(), texts.end(), set);
      return true;
    };
    option = app.add_option(flag.names, set_all, flag.help);
    option->type_name(flag.value_name);
  }
  if (flag.kind == Flag::Kind::kList) {
    option->take_all();
    if (!is_option) option->expected(1, -1)->allow_extra_args();
  }
  option->required(flag.required)->group(group);
}

// Repeats only the names of options. Any other word may be a secret or part of
// an identifier, and errors end up in logs.
std::string DescribeExtras(const std::vector<std::string>& extras) {
  for (const std::string& extra : extras) {
    if (extra.starts_with("--") && extra != "--") {
      return "there is no option " + extra.substr(0, extra.find('='));
    }
    if (extra.size() > 1 && extra[0] == '-' && absl::ascii_isalpha(extra[1])) {
      return "there is no option " + extra.substr(0, 2);
    }
  }
  return "";
}

std::string DescribeSurplus(const CLI::App& app) {
  const auto arguments = app.get_options(
      [](const CLI::Option* option) { return option->get_positional(); });
  if (!arguments.empty()) {
    return "there are too many arguments; quote a value that has spaces";
  }
  return absl::StrCat(
      "there are too many arguments; this command takes only "
      "options",
      app.get_option_no_throw("--subject") == nullptr
          ? ""
          : ", such as --subject ID");
}

// Empty if it has all that it requires.
std::string DescribeMissing(const CLI::App& app) {
  for (const CLI::Option* option : app.get_options()) {
    if (!option->get_required() || option->count() > 0) continue;
    return absl::StrCat(option->get_name(), " is required\n  ",
                        option->get_name(), " ", option->get_type_name(), "  ",
                        option->get_description());
  }
  return "";
}

class CommandTree {
 public:
  CommandTree(const Commands& commands, GlobalFlags& global) {
    DeclareGlobalFlags(global_, global);
    root_.set_version_flag("--version",
                           absl::StrCat("keyshred ", server::Version()));
    Prepare(root_);
    for (const Commands::Entry& entry : commands.entries()) {
      CLI::App& app = Find(entry.name);
      app.description(entry.help);
      if (!entry.command) continue;
      commands_[&app] = entry.command.get();
      Flags flags;
      entry.command->Declare(flags);
      for (const Flag& flag : flags.all()) Bind(app, flag, "Options");
    }
  }

  absl::StatusOr<Command*> Parse(const std::vector<std::string>& args) {
    std::string problem;
    bool has_extras = false;
    bool lacks_option = false;
    try {
      root_.parse(GuardedArguments(args));
    } catch (const CLI::Success& help) {
      root_.exit(help);
      return nullptr;
    } catch (const CLI::ExtrasError&) {
      has_extras = true;
      problem = DescribeExtras(root_.remaining(true));
    } catch (const CLI::RequiredError&) {
      lacks_option = true;
    } catch (const CLI::ParseError& error) {
      problem = Unguarded(error.what());
    }
    const CLI::App* app = &root_;
    std::string name = "keyshred";
    while (!app->get_subcommands().empty()) {
      app = app->get_subcommands().front();
      absl::StrAppend(&name, " ", app->get_name());
    }
    const auto found = commands_.find(app);
    if (problem.empty() && found != commands_.end()) {
      if (!has_extras && !lacks_option) return found->second;
      problem = has_extras ? DescribeSurplus(*app) : DescribeMissing(*app);
    }
    if (problem.empty()) {
      problem = "name a command: " +
                absl::StrJoin(app->get_subcommands({}), ", ",
                              [](std::string* out, const CLI::App* each) {
                                out->append(each->get_name());
                              });
    }
    return absl::InvalidArgumentError(
        absl::StrCat(problem, "\nSee `", name, " --help`."));
  }

 private:
  void Prepare(CLI::App& app) {
    app.require_subcommand(0, 1);
    for (const Flag& flag : global_.all()) Bind(app, flag, "Common options");
  }

  CLI::App& Find(const std::string& name) {
    CLI::App*& app = by_name_[name];
    if (app != nullptr) return *app;
    const size_t space = name.rfind(' ');
    CLI::App& parent =
        space == std::string::npos ? root_ : Find(name.substr(0, space));
    app = parent.add_subcommand(name.substr(space + 1));
    Prepare(*app);
    return *app;
  }

  Flags global_;
  CLI::App root_{kSummary, "keyshred"};
  std::map<std::string, CLI::App*> by_name_;
  std::map<const CLI::App*, Command*> commands_;
};

}  // namespace

void DeclareGlobalFlags(Flags& flags, GlobalFlags& global) {
  flags.Add("--json", global.json, "Print JSON");
  flags.Add("--dir DIR", global.dir,
            "The data directory (default: $KEYSHRED_DIR)");
  flags.Add("-y,--yes", global.yes, "Do not ask before what cannot be undone");
}

absl::StatusOr<Command*> ParseCommandLine(const Commands& commands,
                                          const std::vector<std::string>& args,
                                          GlobalFlags& global) {
  return CommandTree(commands, global).Parse(args);
}

}  // namespace keyshred::cli
