#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tensorgraft/graph.h"

namespace tensorgraft {

/// How to import a TensorFlow GraphDef, which names no outputs and often leaves its inputs vague. A tensor is
/// named "node" or "node:index". Naming a tensor that is not a Placeholder as an input cuts the graph there.
struct LoadOptions {
  /// Element types that replace the file's. Operators follow their inputs' types; constants keep their own.
  std::map<std::string, DType> input_types;
  /// Shapes that replace the file's.
  std::map<std::string, std::vector<Dimension>> input_shapes;
  /// By default, the results of the nodes that no other node reads.
  std::vector<std::string> outputs;
};

/// As `load` and `load_bytes` without options. An ONNX model takes none, and giving it any is an error.
Graph load(const std::filesystem::path& path, const LoadOptions& options);
Graph load_bytes(std::string_view bytes, const LoadOptions& options);

}  // namespace tensorgraft
