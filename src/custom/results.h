#pragma once

// The checks on what a user's operator says and makes, whichever language it is in.

#include "ir/dim.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft {

class Inference;
class KernelCall;

/// `operation` is one of + - * /. Division rounds down.
Dim combine_sizes(char operation, const Dim& a, const Dim& b);

/// Throws unless these are the type and shape of a tensor of numbers.
void declare_result(Inference& in, size_t result, DType dtype, Dims shape);

/// The memory for an output. Throws if the type or shape contradicts what was inferred.
Tensor allocate_result(KernelCall& k, size_t output, DType dtype, Shape shape);

}  // namespace tensorgraft
