#pragma once

#include <cstdint>

#include "core/activation.h"

namespace tensorgraft {

/// out[i] = f(in[i]). The two may be the same array.
void activate(const Activation& f, const float* in, float* out, int64_t count);

/// The same in place, on `rows` runs of `columns` floats that start `stride` apart.
void activate_rows(const Activation& f, float* data, int64_t rows, int64_t columns, int64_t stride);

enum class Arithmetic { kAdd, kSub, kMul, kDiv, kMin, kMax, kPRelu };

/// `count` floats, or one that stands for all of them.
struct FloatRun {
  const float* data = nullptr;
  bool repeated = false;
};

/// out[i] = a[i] op b[i]. `out` may be either operand. Min and Max give NaN if either operand is.
void combine(Arithmetic op, FloatRun a, FloatRun b, float* out, int64_t count);

}  // namespace tensorgraft
