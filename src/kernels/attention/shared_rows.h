#pragma once

#include <cstdint>

// The two products of attention for a few queries that read the same rows of keys and values. A row is loaded
// once for several queries, and a query's arithmetic does not depend on the others.

namespace tensorgraft {

/// `count` rows of `size` floats that start `stride` apart.
struct FloatRows {
  const float* data = nullptr;
  int64_t count = 0;
  int64_t size = 0;
  int64_t stride = 0;
};

/// Some rows, some queries, and a matrix of scores or weights with a row for each query and a column for each
/// of the rows.
struct SharedRows {
  FloatRows rows;
  /// What the next product will read. It is fetched meanwhile, a row for each of `rows`.
  FloatRows upcoming;
  int64_t queries;
  float* scores;
  int64_t score_stride;
};

/// scores[i][j] = scale * dot(q[i], row j). Up to three more scores may be written after a query's last.
void score_shared_rows(const SharedRows& keys, const float* const* q, float scale);

/// Row i of `out` is the sum of row j times scores[i][j], taken in order. If `goes_on`, it starts from what
/// the row holds.
void weigh_shared_rows(const SharedRows& values, float* out, int64_t out_stride, bool goes_on);

}  // namespace tensorgraft
