// Attention for a few queries of grouped heads, as in a step of decoding.

#include <cmath>
#include <numeric>

#include "core/arrays/shape.h"
#include "each_target.h"
#include "kernels/attention/attention.h"

namespace tensorgraft {
namespace {

/// Each group of heads has its own keys and values, and sees a window of its own.
struct Step {
  Step(int64_t groups, int64_t group, int64_t queries, int64_t keys, int64_t size)
      : groups(groups), group(group), queries(queries), keys(keys), size(size) {
    for (int64_t i = 0; i < groups * queries; ++i) {
      ends.push_back(keys - (i / queries * 41 + i % queries) % keys);
      starts.push_back(i / queries % 2 * ends.back() / 3);
    }
  }

  /// So many heads from `first` on, with `count` of their queries from `query` on.
  std::vector<float> run(int64_t first, int64_t heads, int64_t query, int64_t count, int threads) const {
    std::vector<float> out(heads * count * size);
    const Attention attention = {.heads = heads,
                                 .queries = count,
                                 .keys = keys,
                                 .head_size = size,
                                 .value_size = size,
                                 .out = {size},
                                 .q = {size},
                                 .k = {size},
                                 .v = {size},
                                 .starts = {1},
                                 .ends = {1},
                                 .group = std::min(group, heads),
                                 .pieces = {piece_length, piece_length * size, piece_length * size}};
    Ints pieces(keys);
    std::iota(pieces.begin(), pieces.end(), 0);
    const int64_t* table = piece_length > 0 ? pieces.data() : nullptr;
    const auto locate = [&](int64_t i) {
      const int64_t own = (first + i) / group;
      return Attention::Head{.out = &out[i * count * size],
                             .q = &q[((first + i) * queries + query) * size],
                             .k = &k[own * keys * size],
                             .v = &v[own * keys * size],
                             .starts = &starts[own * queries + query],
                             .ends = &ends[own * queries + query],
                             .k_pieces = table,
                             .v_pieces = table};
    };
    attention.run(locate, Threads(threads));
    return out;
  }

  std::vector<float> run_all() const { return run(0, groups * group, 0, queries, 3); }

  std::vector<double> expected() const {
    std::vector<double> out(q.size());
    for (int64_t row = 0; row < groups * group * queries; ++row) {
      const int64_t own = row / queries / group;
      const int64_t window = own * queries + row % queries;
      double total = 0;
      for (int64_t j = own * keys + starts[window]; j < own * keys + ends[window]; ++j) {
        double score = 0;
        for (int64_t d = 0; d < size; ++d) score += double{q[row * size + d]} * k[j * size + d];
        const double weight = std::exp(score);
        total += weight;
        for (int64_t d = 0; d < size; ++d) out[row * size + d] += weight * v[j * size + d];
      }
      for (int64_t d = 0; d < size; ++d) out[row * size + d] /= total;
    }
    return out;
  }

  int64_t groups, group, queries, keys, size;
  int64_t piece_length = 0;
  std::vector<float> q = random_floats(groups * group * queries * size, 1);
  std::vector<float> k = random_floats(groups * keys * size, 2);
  std::vector<float> v = random_floats(groups * keys * size, 3);
  std::vector<int64_t> starts, ends;
};

TEST(AttentionSpans, AgreeWithTheFormulaAroundEachEdge) {
  for (const Step& step :
       {Step(3, 3, 1, 500, 64), Step(1, 1, 1, 1, 1), Step(2, 2, 1, 96, 16), Step(2, 5, 2, 97, 83),
        Step(2, 9, 3, 193, 40), Step(70, 1, 1, 200, 5), Step(2, 4, 1, 290, 128), Step(3, 1, 1, 1700, 48)}) {
    const std::vector<double> expected = step.expected();
    for_each_target([&] {
      const std::vector<float> actual = step.run_all();
      for (size_t i = 0; i < actual.size(); ++i)
        ASSERT_NEAR(actual[i], expected[i], 1e-5) << step.keys << " keys at " << i;
    });
  }
}

TEST(AttentionSpans, AQueryDoesNotDependOnItsNeighboursOrTheThreads) {
  for (Step step : {Step(3, 3, 3, 385, 64), Step(2, 5, 2, 290, 21)}) {
    step.piece_length = 96;
    for_each_target([&] {
      const std::vector<float> all = step.run_all();
      for (int64_t row = 0; row < std::ssize(all) / step.size; ++row) {
        const std::vector<float> alone = step.run(row / step.queries, 1, row % step.queries, 1, 1);
        ASSERT_TRUE(std::equal(alone.begin(), alone.end(), &all[row * step.size])) << row;
      }
    });
  }
}

}  // namespace
}  // namespace tensorgraft
