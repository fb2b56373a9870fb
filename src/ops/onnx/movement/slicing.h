#pragma once

#include <vector>

#include "ops/inference.h"

namespace tensorgraft {

/// What a slice keeps of one axis: `count` elements, `step` apart, from `start` on. The start is 0 if the
/// count is 0, and the step is 1 if the count is below 2.
struct AxisSlice {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
};

/// What a Slice node of any version keeps of each axis of its input. Throws Undetermined unless the input's
/// sizes and the node's bounds are known as numbers.
std::vector<AxisSlice> slice_axes(const Inference& in);

/// The same for a node that is about to run.
std::vector<AxisSlice> slice_axes(const KernelCall& k);

/// The shape of a Slice node's output, as far as it is known.
Dims sliced_shape(const Inference& in);

}  // namespace tensorgraft
