#pragma once

#include <filesystem>

#include "formats/open_files.h"
#include "tensorgraft/load_options.h"

namespace tensorgraft::models {

/// Builds the graph of a folder that has config.json and safetensors, as transformers writes one.
Graph read_folder(OpenFiles& files, const std::filesystem::path& folder, ModelPart part);

}  // namespace tensorgraft::models
