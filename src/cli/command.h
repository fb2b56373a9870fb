#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "cli/cli.h"

namespace tensorgraft::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kBadInput = 2;
/// What a shell reports for a process that Ctrl-C ended.
inline constexpr int kInterrupted = 130;

/// A flag, an option or a positional argument, and the variable that it sets.
struct Option {
  /// "--json" or "-i,--input". Without dashes it is positional, and then required unless it is a list.
  std::string names;
  /// What stands for the value in the help, such as "FILE". Empty for a flag.
  std::string placeholder;
  std::string help;
  /// A number may not be negative. A list gains a value each time that its option is given.
  std::variant<bool*, int*, uint64_t*, double*, std::string*, std::vector<std::string>*> target;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  std::vector<Option> options;
  /// Owns the options' targets, and returns the exit status.
  std::function<int()> run;
  /// For a command that is written in Python, and so cannot run here: the extra of the package that it needs.
  std::string extra{};
};

/// Each is defined in the file of its name.
Command inspect_command();
Command run_command();
Command bench_command();
Command extract_command();
Command probe_command();
Command profile_command(const ModelLocator& locate);
Command optimize_command();
Command quantize_command();
Command raise_opset_command();
Command compare_command();
Command draw_command(const ModelLocator& locate);
Command devices_command();

/// Those of python/tensorgraft/_commands.
std::vector<Command> python_commands();

/// Sets the options of the command that the arguments name, and returns it. Returns null once it has
/// printed the help or the version, and throws on bad usage.
const Command* parse(const std::vector<Command>& commands, const std::vector<std::string>& arguments);

}  // namespace tensorgraft::cli
