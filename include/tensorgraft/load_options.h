#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tensorgraft/graph.h"

namespace tensorgraft {

/// What to build from a folder that has config.json and safetensors.
enum class ModelPart {
  kWhole,
  kEncoder,   ///< That of T5 or Whisper, as a Generator takes it.
  kDecoder,   ///< The same. For a model without an encoder, it is the whole.
  kFeatures,  ///< From Whisper's samples to the log-mel features that its encoder reads.
};

/// The first three say how to import a TensorFlow GraphDef, which names no outputs and often leaves its
/// inputs vague. A tensor is named "node" or "node:index". Naming a tensor that is not a Placeholder as an
/// input cuts the graph there. Giving one of them for an ONNX model is an error.
struct LoadOptions {
  /// Element types that replace the file's. Operators follow their inputs' types; constants keep their own.
  std::map<std::string, DType> input_types;
  /// Shapes that replace the file's.
  std::map<std::string, std::vector<Dimension>> input_shapes;
  /// By default, the results of the nodes that no other node reads.
  std::vector<std::string> outputs;

  /// Leaves the weights in the model's files, and so saves copying them. Nothing may then write into those
  /// files while the graph, or anything made from it, lives.
  bool mapped = false;
  /// Reads an operator set that is newer than we know as the newest that we do, which the graph then
  /// declares. Without this, such a model can be edited and saved, but not run or optimised.
  bool allow_newer_opset = false;

  ModelPart part = ModelPart::kWhole;
};

/// As `load` and `load_bytes` without options. Either `load` also takes a folder with config.json and
/// safetensors, as transformers writes one, and builds its graph.
Graph load(const std::filesystem::path& path, const LoadOptions& options);
Graph load_bytes(std::string_view bytes, const LoadOptions& options);

}  // namespace tensorgraft
