// Tells the formats apart by their contents, as both may be named .pb.

#include "formats/onnx/load.h"

#include "core/fail.h"
#include "formats/tensorflow/detect.h"
#include "formats/tensorflow/import.h"

namespace tensorgraft {
namespace {

Graph read(const FileContents& file, const std::filesystem::path& path, const LoadOptions& options) {
  const std::string name = path.empty() ? "the serialised model" : path.string();
  tensorflow::refuse_other_forms(file.bytes(), name);
  if (tensorflow::is_graph_def(file.bytes())) return tensorflow::import_graph(file, name, options);
  Graph graph = onnx::read({file, path}, name);
  if (!options.input_types.empty() || !options.input_shapes.empty() || !options.outputs.empty()) {
    fail(
        "{} is an ONNX model, and only a TensorFlow graph takes inputs and outputs as it loads; edit it "
        "instead",
        name);
  }
  return graph;
}

}  // namespace

Graph load(const std::filesystem::path& path, const LoadOptions& options) {
  tensorflow::refuse_saved_model(path);
  return read(FileContents::open(path), path, options);
}

Graph load_bytes(std::string_view bytes, const LoadOptions& options) {
  return read(FileContents::of(std::string(bytes)), {}, options);
}

Graph load(const std::filesystem::path& path) { return load(path, {}); }
Graph load_bytes(std::string_view bytes) { return load_bytes(bytes, {}); }

}  // namespace tensorgraft
