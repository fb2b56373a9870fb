#pragma once

// Where each output element of Resize or Upsample comes from, axis by axis.

#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/onnx/images/interpolation.h"

namespace tensorgraft {

void infer_resize(Inference& in);

bool resizes_to_nearest(const Call& call);

/// The samples of each axis, whose taps are positions along it; nothing for an axis that stays as it is. A
/// sample without taps lies outside the input and takes the extrapolation value. The output must not be
/// empty.
std::vector<std::optional<Stencils>> resize_stencils(const KernelCall& k);

}  // namespace tensorgraft
