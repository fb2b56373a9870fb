#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/activation.h"
#include "ir/node.h"

namespace tensorgraft::gpu {

/// An elementwise node as an expression of kernels/map.cl.
struct Formula {
  /// For fmt, with {0}, {1}... for the operands, {f} for the activation, and {a} and {b} for the numbers.
  std::string text;
  std::vector<size_t> operands = {0};  ///< The inputs that it reads.
  /// If set, the operands after the first are lists that run along this axis of the result.
  std::optional<int64_t> axis;
  Activation function;
  std::vector<float> numbers;
};

/// Nothing if the node is not elementwise, is malformed, or could fail on some element.
std::optional<Formula> formula_of(const Node& node);

}  // namespace tensorgraft::gpu
