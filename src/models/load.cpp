#include "models/load.h"

#include "core/fail.h"
#include "formats/load.h"
#include "models/folder.h"

namespace tensorgraft {

Graph read_model(OpenFiles& files, const std::filesystem::path& path, const LoadOptions& options) {
  std::error_code error;
  if (path.empty() || !exists(path / "config.json", error) || exists(path / "saved_model.pb", error))
    return read_model_file(files, path, options);
  refuse_import_options(path.string(), "a folder of weights", options);
  return models::read_folder(files, path, options.part);
}

Graph load(const std::filesystem::path& path, const LoadOptions& options) {
  // A save replaces a model before its data file. So if the model is still there afterwards, the data that
  // was opened is its own.
  std::optional<Graph> graph;
  read_steadily(path, [&](OpenFiles& files) {
    graph.reset();
    graph = read_model(files, path, options);
    if (!options.mapped) files.detach();
  });
  return *graph;
}

Graph load(const std::filesystem::path& path) { return load(path, {}); }

}  // namespace tensorgraft
