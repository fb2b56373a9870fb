#pragma once

#include "formats/open_files.h"
#include "tensorgraft/load_options.h"

namespace tensorgraft {

/// Reads the model at `path`, a file or a folder. Its weights lie in the files themselves until those are
/// detached.
Graph read_model(OpenFiles& files, const std::filesystem::path& path, const LoadOptions& options);

}  // namespace tensorgraft
