#pragma once

// What the records and expansions of ONNX Runtime's operators share.

#include <initializer_list>
#include <string_view>

#include "ops/expansion.h"

namespace tensorgraft {

/// The kinds of attribute that are lists of floats and of strings.
inline constexpr Op::Kind kFloatList{'F'};
inline constexpr Op::Kind kStringList{'S'};

/// Those of the node's own attributes that have one of these names.
Attributes attributes_among(const Call& call, std::initializer_list<std::string_view> names);

/// Those that say how a convolution or a pooling slides its window.
Attributes window_attributes(const Call& call);

/// Declares `auto_pad`, `pads`, `strides` and `dilations`, with their kinds.
Op sliding_op(std::string_view type, std::string_view domain);

/// The record of a convolution that is followed by a sum and an activation.
Op fused_conv_op(std::string_view type, std::string_view domain);

/// What such a node computes. `sum` may be null.
Value* emit_fused_conv(Expansion& e, Value* x, Value* weights, Value* sum);

}  // namespace tensorgraft
