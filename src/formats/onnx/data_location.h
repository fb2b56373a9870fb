#pragma once

#include <filesystem>
#include <string>

namespace tensorgraft::onnx {

/// The real path of the data file that the model at `model` calls `location`. Throws if there is none, or if
/// it lies where a model has no right to read.
std::filesystem::path locate_data(const std::filesystem::path& model, const std::string& location);

}  // namespace tensorgraft::onnx
