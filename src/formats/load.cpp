// Tells the formats apart by their contents, as both may be named .pb.

#include "formats/load.h"

#include "core/fail.h"
#include "formats/onnx/load.h"
#include "formats/onnx/text_forms.h"
#include "formats/tensorflow/detect.h"
#include "formats/tensorflow/import.h"
#include "ops/known_opsets.h"

namespace tensorgraft {
namespace {

Graph read(onnx::Source source, const std::string& name, const LoadOptions& options) {
  const FileContents file = source.model();
  if (options.part != ModelPart::kWhole) fail("{} has no parts: only a folder of weights does", name);
  tensorflow::refuse_other_forms(file.bytes(), name);
  onnx::refuse_text_forms(file.bytes(), name);
  if (tensorflow::is_graph_def(file.bytes())) return tensorflow::import_graph(file, name, options);
  Graph graph = onnx::read(std::move(source), name);
  refuse_import_options(name, "an ONNX model", options);
  if (options.allow_newer_opset) restate_under_known_opsets(graph.model());
  return graph;
}

}  // namespace

void refuse_import_options(const std::string& name, std::string_view kind, const LoadOptions& options) {
  if (options.input_types.empty() && options.input_shapes.empty() && options.outputs.empty()) return;
  fail("{} is {}, and only a TensorFlow graph takes inputs and outputs as it loads; edit it instead", name,
       kind);
}

Graph read_model_file(OpenFiles& files, const std::filesystem::path& path, const LoadOptions& options) {
  tensorflow::refuse_saved_model(path);
  return read({files, path}, path.string(), options);
}

Graph load_bytes(std::string_view bytes, const LoadOptions& options) {
  return read(onnx::Source(FileContents::of(std::string(bytes))), "the serialised model", options);
}

Graph load_bytes(std::string_view bytes) { return load_bytes(bytes, {}); }

}  // namespace tensorgraft
