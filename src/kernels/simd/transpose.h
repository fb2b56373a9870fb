#pragma once

#include <cstddef>
#include <cstdint>

namespace tensorgraft {

/// Sets `to[j * to_stride + i]` to word j of row i. The rows start `from_bytes` apart and may be unaligned.
/// Words are moved as bits, so they need not be floats.
void transpose_words(const void* from, int64_t from_bytes, int64_t rows, int64_t columns, float* to,
                     int64_t to_stride);

}  // namespace tensorgraft
