#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "tensorgraft/load_options.h"

namespace tensorgraft::cli {

/// The options that say how to import a TensorFlow graph.
struct ImportArguments {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  /// The command's own options, followed by those that set these members.
  std::vector<Option> options(std::vector<Option> own);
  LoadOptions parse() const;
};

}  // namespace tensorgraft::cli
