// Tells the formats apart by their contents, as both may be named .pb.

#include "formats/onnx/load.h"

#include <sys/stat.h>

#include <array>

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

/// Differs once another file has taken the name, even one that reuses the first's number.
std::array<int64_t, 3> identity_of(const std::filesystem::path& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return {static_cast<int64_t>(status.st_ino), status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

Graph load(const std::filesystem::path& path, const LoadOptions& options) {
  tensorflow::refuse_saved_model(path);
  // A save replaces a model before its data file. So if the model is still there afterwards, the data that
  // was opened is its own.
  constexpr int kMostAttempts = 10;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const auto identity = identity_of(path);
    try {
      Graph graph = read(FileContents::open(path), path, options);
      if (identity_of(path) == identity) return graph;
    } catch (const Error&) {
      if (identity_of(path) == identity) throw;
    }
  }
  fail(ErrorKind::kFile, "{} was replaced each time that it was being read", path.string());
}

Graph load_bytes(std::string_view bytes, const LoadOptions& options) {
  return read(FileContents::of(std::string(bytes)), {}, options);
}

Graph load(const std::filesystem::path& path) { return load(path, {}); }
Graph load_bytes(std::string_view bytes) { return load_bytes(bytes, {}); }

}  // namespace tensorgraft
