#include "cli/calibration_files.h"

#include <algorithm>

#include "cli/input_arguments.h"
#include "core/fail.h"
#include "core/threads/watch.h"
#include "formats/file_contents.h"

namespace tensorgraft::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_at(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error))
    fail(ErrorKind::kFile, "there is no calibration file or folder {}", path.string());
  if (!fs::is_directory(path, error)) return {path};
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    const fs::path& file = entry.path();
    // macOS leaves a hidden file of the same ending beside each one that it copies.
    if (file.filename().string().starts_with('.')) continue;
    if (has_extension(file, ".npz") || has_extension(file, ".npy")) files.push_back(file);
  }
  if (error) fail(ErrorKind::kFile, "cannot read the folder {}: {}", path.string(), error.message());
  if (files.empty()) {
    fail("the calibration folder {} has no samples; write each with numpy.savez(file, NAME=array, ...)",
         path.string());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

void add_calibration_files(const fs::path& path, const Graph& graph, QuantizeOptions& options) {
  const std::vector<ValueInfo> inputs = graph.inputs();
  if (!options.calibration) options.calibration.emplace();
  for (const fs::path& file : files_at(path)) {
    Watch::check();
    options.calibration->push_back(read_inputs({file.string()}, inputs));
    options.sample_names.push_back(file.string());
  }
}

}  // namespace tensorgraft::cli
