#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tensorgraft/tensor.h"

namespace tensorgraft {

using Ints = std::vector<int64_t>;
using IntSpan = std::span<const int64_t>;

/// The product of the sizes. Throws if one is negative or the product could not be addressed.
int64_t element_count(IntSpan shape);

/// Row-major strides, in elements.
Ints dense_strides(IntSpan shape);

/// Whether the strides are row-major. Those of axes of size 1 do not matter.
bool is_dense(IntSpan shape, IntSpan strides);

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

/// "[1,8,64]"
std::string to_string(IntSpan values);
/// "float32[1,8,64]"
std::string describe(DType dtype, IntSpan shape);
std::string describe(const Tensor& tensor);
std::string describe(const Datum& datum);

}  // namespace tensorgraft
