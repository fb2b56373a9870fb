#pragma once

#include <span>
#include <vector>

#include "core/function_ref.h"
#include "core/memory/weight.h"
#include "core/threads/threads.h"

namespace tensorgraft::quantise {

/// A layer's weight as a row of floats for each output, however it is stored. No copy of the whole is made.
struct WeightRows {
  WeightPtr weight;
  bool is_transposed = false;  ///< Whether it is stored as [depth, outputs].
  int64_t groups = 1;
  int64_t taps = 1;  ///< The neighbours in a row that read the same channel of the input.

  int64_t outputs() const { return weight->shape()[is_transposed ? 1 : 0]; }
  int64_t depth() const { return weight->size() / outputs(); }
  int64_t group_channels() const { return depth() / taps; }
  int64_t channels() const { return groups * group_channels(); }
  /// The channel of the input that a row's first element reads.
  int64_t first_channel(int64_t row) const { return row / (outputs() / groups) * group_channels(); }

  /// The rows of one call of `visit` but for the last.
  static constexpr int64_t kBatch = 64;
  /// Calls `visit(first, count, rows)` from several threads, with copies that it may change.
  void for_each_batch(const Threads& threads, FunctionRef<void(int64_t, int64_t, float*)> visit) const;
  void for_each_row(const Threads& threads, FunctionRef<void(int64_t, std::span<float>)> visit) const;

  /// Weights that are read alike have equal keys.
  std::pair<const Weight*, bool> key() const { return {weight.get(), is_transposed}; }
};

/// The largest magnitude, which is NaN if there is one.
float largest_magnitude(std::span<const float> values);
float largest_magnitude(const Weight& weight, const Threads& threads);

/// A copy of the weight, made a piece at a time.
Tensor converted(const Weight& weight, DType dtype, const Threads& threads);

/// Rounds to nearest, for magnitudes under 2^22, in a form that compilers vectorise.
inline float rounded(float x) { return (x + 0x1.8p23F) - 0x1.8p23F; }

}  // namespace tensorgraft::quantise
