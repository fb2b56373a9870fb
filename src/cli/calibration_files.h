#pragma once

#include <filesystem>

#include "tensorgraft/quantize.h"

namespace tensorgraft::cli {

/// Adds a sample for an .npz or .npy file, or for each one in a folder, in the order of their names.
void add_calibration_files(const std::filesystem::path& path, const Graph& graph, QuantizeOptions& options);

}  // namespace tensorgraft::cli
