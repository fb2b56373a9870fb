#pragma once

#include <string_view>

#include "ops/emitter.h"

namespace tensorgraft {

/// The operators that ONNX Runtime's highest level of optimisation puts in place of those on images. Their
/// tensors have the shape [N, C, H, W] but hold the elements of [N, C / block, H, W, block].
inline constexpr std::string_view kBlockedDomain = "com.microsoft.nchwc";

/// The engine's operator Blocked, which puts the elements of a plain image in that order. Unblocked undoes
/// it.
Value* emit_blocked(Emitter& e, Value* image);

}  // namespace tensorgraft
