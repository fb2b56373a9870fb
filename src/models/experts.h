#pragma once

#include <array>
#include <string>

#include "models/network.h"

namespace tensorgraft::models {

struct ExpertSettings {
  int64_t count;
  int64_t chosen;
  int64_t inner_size;
  bool normalizes;  ///< Whether the weights of the chosen are divided by their sum.
  /// What an expert calls its gate, up and down projections.
  std::array<const char*, 3> names;
};

/// A mixture of SwiGLU experts with its router, as com.microsoft's MoE. `x` is [batch, tokens, hidden].
ValueRef mix_experts(Network& network, const std::string& layer, const ValueRef& x,
                     const ExpertSettings& settings);

}  // namespace tensorgraft::models
