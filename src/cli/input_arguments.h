#pragma once

#include <map>
#include <string>
#include <vector>

#include "tensorgraft/session.h"

namespace tensorgraft::cli {

/// Reads arguments of the forms "FILE.npz", "NAME=FILE.npy" and, for a model with one input, "FILE.npy".
Feeds read_inputs(const std::vector<std::string>& arguments, const std::vector<ValueInfo>& inputs);

/// Parses arguments of the forms "NAME=1,3,224,224", "NAME=1x3x224x224" and, for a scalar, "NAME=".
std::map<std::string, Shape> parse_shapes(const std::vector<std::string>& arguments);

}  // namespace tensorgraft::cli
