#pragma once

// What no real model comes near. docs/limits.md states each.

#include <cstddef>
#include <cstdint>

namespace tensorgraft {

/// As in NumPy.
inline constexpr size_t kMostAxes = 64;

/// Of a tensor, with empty axes left out. It leaves room to multiply a count by a size or a cost.
inline constexpr int64_t kMostElements = int64_t{1} << 48;

/// Every pass recurses into bodies, so this bounds the stack. Protobuf's own parser stops near 33.
inline constexpr int kDeepestBody = 64;

/// In one file, with those of bodies and functions.
inline constexpr size_t kMostNodes = 2'000'000;

/// Each throws if the count is over its limit.
void check_rank(size_t rank);
void check_node_count(size_t nodes);

}  // namespace tensorgraft
