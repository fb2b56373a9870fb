#pragma once

#include <cstdint>

// Loops over rows of features, for classical models.

namespace tensorgraft {

/// The length to which `squared_distances` wants `count` rounded up.
int64_t padded_vector_count(int64_t count);

/// out[row * count + v] is the squared distance from a row of `x` to vector v. `columns` holds feature i of
/// vector v at `i * count + v`. Differences are taken first, so near neighbours lose no digits.
void squared_distances(const float* x, int64_t rows, int64_t features, const float* columns, int64_t count,
                       float* out);

/// A dot product whose terms and sum are doubles.
double wide_dot(const float* a, const float* b, int64_t count);

/// For each of `rows` rows, whose score for a target is at `target * rows + row`, the first target that no
/// later one exceeds.
void best_targets(const float* scores, int64_t rows, int64_t targets, int32_t* best);

/// The place of each key in descending order, where the earlier of two equal ones comes first. Both arrays
/// have room for a multiple of 16. The work grows with the square of `count`.
void rank_keys(const int32_t* keys, int64_t count, int32_t* ranks);

}  // namespace tensorgraft
