#pragma once

#include <cstdint>

namespace tensorgraft {

/// Turns the first `pairs` pairs of elements in each of one token's heads, and copies the rest. A pair is two
/// neighbours if `is_interleaved`, and otherwise two elements that are `pairs` apart.
struct Rotation {
  int64_t heads;
  int64_t head_size;
  int64_t pairs;
  bool is_interleaved;
  int64_t from_stride;  ///< Between heads.
  int64_t to_stride;

  void apply(const float* from, const float* cos, const float* sin, float* to) const;
};

}  // namespace tensorgraft
