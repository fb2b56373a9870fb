// TopK along a short last axis, with which an ensemble takes a median. Nothing branches on the data.

#include <array>
#include <bit>
#include <cmath>

#include "cpu/lowering.h"
#include "kernels/vector/feature_math.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

/// An integer that sorts as the float does, with both zeros equal and NaN above all.
int32_t ordering_key(float x) {
  const auto bits = std::bit_cast<int32_t>(x + 0.0F);
  return std::isnan(x) ? INT32_MAX : bits ^ ((bits >> 31) & INT32_MAX);
}

/// Each element is compared with all the others, which beats a sort of this many.
bool bind_short_top_k(Binder& b) {
  constexpr int64_t kMostRanked = 128;
  const Array& given = b.input(0);
  const int64_t size = given.shape.back();
  const bool is_last = normalize_axis(b.call().get_int("axis"), given.rank()) == given.rank() - 1;
  if (given.dtype != DType::kFloat32 || !is_last || size > kMostRanked || !b.call().has_output(0) ||
      !b.call().has_output(1))
    return false;
  const int64_t k = b.output_shape().back();
  if (size > 16 * k) return false;
  const Array x = b.dense_input(0);
  b.emit([size, k, rows = x.size() / size, flip = b.call().get_bool("largest") ? 0 : -1, in = x.place,
          values = b.dense_output(0).place, indices = b.dense_output(1).place](const Frame& f) {
    f.threads().for_ranges(rows, size * (8 + size / 4), [&](int64_t begin, int64_t end) {
      std::array<int32_t, kMostRanked> keys{};
      std::array<int32_t, kMostRanked> ranks{};
      std::array<int32_t, kMostRanked> order{};
      for (int64_t at = begin; at < end; ++at) {
        const float* row = f.at(in) + at * size;
        for (int64_t i = 0; i < size; ++i) keys[i] = ordering_key(row[i]) ^ flip;
        rank_keys(keys.data(), size, ranks.data());
        for (int32_t i = 0; i < size; ++i) order[ranks[i]] = i;
        float* kept = f.at(values) + at * k;
        int64_t* places = f.at<int64_t>(indices) + at * k;
        for (int64_t i = 0; i < k; ++i) kept[i] = row[places[i] = order[i]];
      }
    });
  });
  return true;
}

}  // namespace

void add_short_rows_steps(StepTable& table) { table.add<bind_short_top_k>("TopK"); }

}  // namespace tensorgraft
