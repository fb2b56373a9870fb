#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/command.h"
#include "tensorgraft/session.h"

namespace tensorgraft::cli {

/// Reads arguments of the forms "FILE.npz", "NAME=FILE.npy" and, for a model with one input, "FILE.npy".
Feeds read_inputs(const std::vector<std::string>& arguments, const std::vector<ValueInfo>& inputs);

/// The option with which every command that runs a model takes the sizes of its free dimensions.
Option shape_option(std::vector<std::string>* target);

/// Parses arguments of the forms "NAME=1,3,224,224", "NAME=1x3x224x224" and, for a scalar, "NAME=". One may
/// hold several, as in "batch=2,tokens=128". Errors name the `flag`.
std::map<std::string, Shape> parse_shapes(const std::vector<std::string>& arguments,
                                          std::string_view flag = "--shape");

}  // namespace tensorgraft::cli
