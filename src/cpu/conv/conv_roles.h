#pragma once

// What the CPU's fusions of convolutions ask about a node.

#include <string>

#include "ir/node.h"

namespace tensorgraft {

/// What a FusedConv with constant float32 filters can be in a fused step. Only a pointwise one may have other
/// than two spatial axes.
enum class ConvRole { kNone, kPointwise, kFirstLayer, kDepthwise };

ConvRole role_of(const Node& node);

/// Why the convolution's result cannot stay inside a step with its reader; empty if it can.
std::string why_kept_apart(const Node& node, const Node& reader);

}  // namespace tensorgraft
