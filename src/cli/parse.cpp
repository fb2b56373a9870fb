// The one file that includes CLI11, which is slow to compile.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>
#include <limits>

#include "cli/command.h"
#include "cli/terminal.h"
#include "core/fail.h"
#include "tensorgraft/tensorgraft.h"

namespace tensorgraft::cli {
namespace {

/// Stores one value of an option. CLI11's own conversions would read "010" as octal and wrap "-1" around.
struct Store {
  const Option& option;
  const std::string& text;

  void operator()(bool* flag) const { *flag = true; }
  void operator()(std::string* target) const { *target = text; }
  void operator()(std::vector<std::string>* list) const { list->push_back(text); }
  template <class Number>
  void operator()(Number* number) const {
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, *number);
    if (error != std::errc() || stop != end || text[0] == '-' ||
        !(*number <= std::numeric_limits<Number>::max())) {
      fail("{} must be a {}number of 0 or more, not '{}'", option.names,
           std::is_integral_v<Number> ? "whole " : "", text);
    }
  }
};

void add(const Option& option, CLI::App& app) {
  if (const auto* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag_callback(
        option.names, [target = *flag] { *target = true; }, option.help);
    return;
  }
  const CLI::callback_t store = [&option](const CLI::results_t& values) {
    for (const std::string& value : values) std::visit(Store{option, value}, option.target);
    return true;
  };
  CLI::Option* added = app.add_option(option.names, store, option.help)->type_name(option.placeholder);
  const bool is_positional = !option.names.starts_with('-');
  if (std::holds_alternative<std::vector<std::string>*>(option.target)) {
    added->take_all();
    if (is_positional) added->expected(0, -1)->allow_extra_args();
  } else if (is_positional) {
    added->required();
  }
}

/// The examples are not CLI11's footer, as its newer versions take away the indentation of that.
std::string help_text(const CLI::App& app, const std::vector<std::string>& examples) {
  std::string text = app.help();
  text.resize(text.find_last_not_of('\n') + 1);
  text += "\n\nExamples:";
  for (const std::string& example : examples) text += "\n  tensorgraft " + example;
  return text + "\n";
}

const Command* find(const std::vector<Command>& commands, const std::string& name) {
  const auto found = std::find_if(commands.begin(), commands.end(),
                                  [&](const Command& command) { return command.name == name; });
  return found != commands.end() ? &*found : nullptr;
}

}  // namespace

const Command* parse(const std::vector<Command>& commands, const std::vector<std::string>& arguments) {
  CLI::App app("Inspects, runs, times, simplifies and compares ONNX models.", "tensorgraft");
  app.set_version_flag("--version", fmt::format("tensorgraft {}", version()), "Print the version and exit");
  app.require_subcommand(0, 1);
  std::string names;
  std::vector<std::string> examples;
  for (const Command& command : commands) {
    CLI::App& subcommand = *app.add_subcommand(command.name, command.summary)->group("Commands");
    for (const Option& option : command.options) add(option, subcommand);
    names += (names.empty() ? "" : ", ") + command.name;
    examples.push_back(command.examples.front());
  }

  const Command* chosen = arguments.empty() ? nullptr : find(commands, arguments[0]);
  if (chosen == nullptr && !arguments.empty() && !arguments[0].starts_with('-')) {
    fail("there is no command '{}'; the commands are {}", arguments[0], names);
  }
  if (chosen != nullptr && !chosen->extra.empty()) {
    fail("{0} is part of the Python package; install tensorgraft[{1}], and run `python -m tensorgraft {0}`",
         chosen->name, chosen->extra);
  }
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    const std::vector<CLI::App*> named = app.get_subcommands();
    print(help_text(app, named.empty() ? examples : find(commands, named[0]->get_name())->examples));
    return nullptr;
  } catch (const CLI::CallForVersion& version) {
    print_line(version.what());
    return nullptr;
  } catch (const CLI::ParseError& error) {
    fail("{}; see `tensorgraft {}--help`", error.what(), chosen != nullptr ? chosen->name + " " : "");
  }
  if (chosen == nullptr) fail("a command is needed, one of {}; see `tensorgraft --help`", names);
  return chosen;
}

}  // namespace tensorgraft::cli
