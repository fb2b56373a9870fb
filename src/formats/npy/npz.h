#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "tensorgraft/tensor.h"

namespace tensorgraft {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Reads what `numpy.savez` or `numpy.savez_compressed` wrote, in its order.
NamedTensors read_npz(const std::filesystem::path& path);

/// Writes the arrays uncompressed. The file is replaced whole or not at all.
void write_npz(const std::filesystem::path& path, const NamedTensors& arrays);

}  // namespace tensorgraft
