#pragma once

#include <cstdint>
#include <optional>

#include "ir/value.h"

namespace tensorgraft {

/// What the nodes that read a value, directly or after moving or casting it, need of its elements.
struct InputRange {
  /// The size of the smallest axis that they index.
  std::optional<int64_t> index_limit;
  /// Whether a root, a logarithm or a power is taken of them.
  bool must_be_positive = false;
  /// Whether they are the factors of a Resize, and so decide a shape.
  bool is_scale = false;
};

/// The value's block has had its types inferred.
InputRange input_range(const Value& value);

}  // namespace tensorgraft
