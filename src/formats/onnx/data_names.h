#pragma once

// Which names a save may use for its data, and which old data files it may let go of.

#include <filesystem>
#include <vector>

namespace tensorgraft::onnx {

/// MODEL.data for the number 0, and otherwise MODEL.NUMBER.data.
std::filesystem::path data_path(const std::filesystem::path& model, int number);

/// Creates an empty file under the first of those names that nothing has, and returns it.
std::filesystem::path claim_data_path(const std::filesystem::path& model);

/// The files of those names that the model now at `model` reads, and that no other model does. The others
/// that could are those in its folder, under any name, and the .onnx files in the folders above.
std::vector<std::filesystem::path> data_of_this_model_alone(const std::filesystem::path& model);

}  // namespace tensorgraft::onnx
