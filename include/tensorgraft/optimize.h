#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tensorgraft/graph.h"
#include "tensorgraft/rule.h"

namespace tensorgraft {

struct OptimizeOptions {
  /// Adds the fused `tensorgraft` operators, with functions that define them for other runtimes.
  bool fuse = false;
  /// Which operators the result may use. "onnx" keeps to the model's own operator sets.
  std::string target = "onnx";
  /// Takes input dimensions of one name to be equal, and sizes that a Reshape computes not to be 0. The
  /// result may then be wrong for inputs where they are not, and nothing in a saved file checks that.
  bool trust_dimensions = false;
  std::vector<std::string> skip;
  /// If not empty, the only passes that run.
  std::vector<std::string> only;
  /// They see the graph as written first, and are then tried ahead of the other passes.
  std::vector<RewriteRule> rules;
};

/// A place where a pass found its pattern and still had to leave the graph alone.
struct NearMiss {
  std::string pass;
  std::string node;  ///< The path of the pattern's last node.
  std::string reason;
};

struct OptimizeReport {
  /// Counts of nodes by operator, with those in bodies. Other domains than ONNX's are prefixed.
  std::map<std::string, int> before;
  std::map<std::string, int> after;
  std::map<std::string, int> fired;  ///< How often, by the name of the pass.
  std::vector<NearMiss> near_misses;
  OptimizeOptions options;

  /// For people to read.
  std::string text() const;
};

/// Simplifies the graph in place. It keeps its inputs, outputs and dynamic dimensions, and the values that
/// remain keep their names and their meaning.
OptimizeReport optimize(const Graph& graph, const OptimizeOptions& options = {});

/// The passes that `optimize` has under these options, in the order in which they are first tried.
std::vector<std::string> optimize_passes(const OptimizeOptions& options = {});

}  // namespace tensorgraft
