// Work along a last axis of a few classes or features, with which an ensemble takes a vote or a median. Such
// a row fills no vector, and nothing here branches on the data.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "cpu/lowering.h"
#include "kernels/vector/feature_math.h"
#include "ops/inference.h"
#include "ops/onnx/reductions/reduction_axes.h"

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

constexpr int64_t kMostInShortRow = 12;

/// Whether the value is a matrix of this type whose rows are known to be short.
bool has_short_rows(const Value* value, DType dtype) {
  if (value == nullptr || value->type.dtype != dtype || value->type.rank() != 2) return false;
  const Dim& size = value->type.shape->back();
  return size.is_constant() && size.value() > 0 && size.value() <= kMostInShortRow;
}

/// Emits `work(row, size, results)` for each row of the first input, which has `width` results.
template <class In, class Out, class Work>
bool emit_for_short_rows(Binder& b, int64_t width, Work work) {
  const Array x = b.dense_input(0);
  b.emit(
      [=, rows = x.shape[0], size = x.shape[1], in = x.place, out = b.dense_output().place](const Frame& f) {
        f.threads().for_ranges(rows, size + width, [&](int64_t begin, int64_t end) {
          const In* from = f.at<In>(in) + begin * size;
          for (Out* to = f.at<Out>(out) + begin * width; begin < end; ++begin, from += size, to += width)
            work(from, size, to);
        });
      });
  return true;
}

bool bind_short_arg_max(Binder& b) {
  return emit_for_short_rows<float, int64_t>(b, 1, [](const float* row, int64_t size, int64_t* position) {
    // The lowest bits hold the position, counted down so that the first of equals wins.
    int64_t best = INT64_MIN;
    for (int64_t i = 0; i < size; ++i) best = std::max(best, int64_t{ordering_key(row[i])} * 16 + 15 - i);
    *position = 15 - (best & 15);
  });
}

std::unique_ptr<Step> lower_short_arg_max(Lowering& l) {
  const bool fits = has_short_rows(l.node().input(0), DType::kFloat32) && !l.get_bool("select_last_index");
  return fits && (l.get_int("axis") == 1 || l.get_int("axis") == -1) ? plain_step(bind_short_arg_max)
                                                                     : nullptr;
}

bool bind_short_product(Binder& b) {
  return emit_for_short_rows<float, float>(b, 1, [](const float* row, int64_t size, float* product) {
    double wide = row[0];
    for (int64_t i = 1; i < size; ++i) wide *= row[i];
    *product = static_cast<float>(wide);
  });
}

std::unique_ptr<Step> lower_short_product(Lowering& l) {
  const bool fits = has_short_rows(l.node().input(0), DType::kFloat32) && reduction_axes(l.node()) == Ints{1};
  return fits ? plain_step(bind_short_product) : nullptr;
}

/// Compares a column of classes with a constant row of them.
bool bind_class_matches(Binder& b) {
  const Tensor given = b.call().node().input(1)->constant()->tensor();
  std::array<int64_t, kMostInShortRow> classes{};
  std::ranges::copy(given.data<int64_t>(), classes.begin());
  return emit_for_short_rows<int64_t, bool>(
      b, given.size(), [classes, count = given.size()](const int64_t* row, int64_t /*size*/, bool* matches) {
        const int64_t own = *row;
        for (int64_t i = 0; i < count; ++i) matches[i] = own == classes[i];
      });
}

std::unique_ptr<Step> lower_class_matches(Lowering& l) {
  const Value* column = l.node().input(0);
  const WeightPtr row = l.constant(1, DType::kInt64);
  const bool fits = has_short_rows(column, DType::kInt64) && column->type.shape->back() == 1 && row &&
                    has_short_rows(l.node().input(1), DType::kInt64) && row->shape()[0] == 1 &&
                    row->size() > 1;
  return fits ? plain_step(bind_class_matches) : nullptr;
}

}  // namespace

void add_short_rows_steps(StepTable& table) {
  table.add("ArgMax", lower_short_arg_max);
  table.add("Equal", lower_class_matches);
  table.add("ReduceProd", lower_short_product);
  table.add<bind_short_top_k>("TopK");
}

}  // namespace tensorgraft
