#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "tensorgraft/load_options.h"

namespace tensorgraft::cli {

/// A command ends by itself, so it leaves the weights in their files.
LoadOptions command_load_options(bool allow_newer_opset = false);
Option newer_opset_option(bool* target);

/// The options that say how to read a model, and how to import a TensorFlow graph.
struct ImportArguments {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  bool allow_newer_opset = false;

  /// The command's own options, followed by those that set these members.
  std::vector<Option> options(std::vector<Option> own);
  LoadOptions parse() const;
};

}  // namespace tensorgraft::cli
