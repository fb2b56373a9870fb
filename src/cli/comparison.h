#pragma once

// What `compare` and `optimize --check` share.

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/json.h"
#include "tensorgraft/compare.h"

namespace tensorgraft::cli {

inline constexpr int kCheckFailed = 1;

struct ComparisonArguments {
  std::vector<std::string> inputs;
  std::vector<std::string> shapes;
  uint64_t seed = 0;
  /// Negative unless given.
  double rtol = -1;
  double atol = -1;

  /// The command's own options, followed by those that set these members.
  std::vector<Option> after(std::vector<Option> own);
  /// Reads the input files. Ctrl-C stops a comparison that has these options.
  CompareOptions compare_options(const Graph& reference) const;
};

Json comparison_json(const Comparison& comparison);

/// Prints a report of several lines, with control characters escaped.
void print_lines(std::string_view text);

}  // namespace tensorgraft::cli
