#pragma once

#include "ops/call.h"

namespace tensorgraft {

/// For each axis of a Transpose node's output, the axis of its input that it comes from. Throws unless the
/// node's attribute is a permutation of `rank` axes.
Ints transpose_permutation(const Call& call, int rank);

}  // namespace tensorgraft
