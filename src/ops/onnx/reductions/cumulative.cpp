// Running totals along an axis: CumSum, CumProd and LogCumSumExp.

#include <algorithm>
#include <array>

#include "core/threads/watch.h"
#include "ops/inference.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/movement/axes.h"
#include "ops/onnx/reductions/accumulators.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

struct Direction {
  bool reverse = false;
  bool exclusive = false;  ///< Whether an element is left out of its own total.
};

/// Runs `width` neighbouring lines side by side, so that each step reads contiguous elements.
template <class Total, int64_t kMostLines, class T>
void accumulate_lines(const T* in, T* out, const AxisExtents& extents, int64_t width, Direction direction) {
  std::array<Total, kMostLines> totals;
  paced_loop(extents.size, [&](int64_t step) {
    if (kMostLines > 1) pace(width);
    const int64_t offset = (direction.reverse ? extents.size - 1 - step : step) * extents.inner;
    for (int64_t i = 0; i < std::min(width, kMostLines); ++i) {
      const Total before = totals[i];
      totals[i].add(in[offset + i]);
      out[offset + i] = direction.exclusive ? before.result() : totals[i].result();
    }
  });
}

template <class Total, class T>
void accumulate(KernelCall& k, int64_t axis, Direction direction) {
  constexpr int64_t kMostLines = 64;
  const AxisExtents extents = extents_around(k.input().shape(), normalize_axis(axis, k.input().rank()));
  const T* in = k.input_as<T>().data();
  T* out = k.output_as<T>().data();
  if (extents.size == 0) return;
  k.threads().for_ranges(extents.lines(), 4 * extents.size, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t width = std::min({kMostLines, end - begin, extents.inner - begin % extents.inner});
      const int64_t start = extents.line_start(begin);
      width == 1 ? accumulate_lines<Total, 1>(in + start, out + start, extents, 1, direction)
                 : accumulate_lines<Total, kMostLines>(in + start, out + start, extents, width, direction);
      begin += width;
    }
  });
}

void infer_cumulative(Inference& in) {
  same_as_input(in);
  expect_integers(in, 1, "axis");
  expect_one_element(in, 1);
}

template <template <class> class Total>
void run_cumulative(KernelCall& k) {
  with_number_type(k.input().dtype(), [&]<class T>(T) {
    accumulate<Total<T>, T>(k, k.input_as<int64_t>(1)[0], {k.get_bool("reverse"), k.get_bool("exclusive")});
  });
}

void run_log_cum_sum_exp(KernelCall& k) {
  with_float_type(k.input().dtype(),
                  [&]<class T>(T) { accumulate<RunningLogSumExp<T>, T>(k, k.get_int("axis"), {}); });
}

Op cumulative_op(std::string_view type, void (*reference)(KernelCall&)) {
  return Op(type)
      .inputs(2)
      .attribute("exclusive", 0)
      .attribute("reverse", 0)
      .infer(infer_cumulative)
      .reference(reference);
}

}  // namespace

void add_cumulative(Registry& registry) {
  registry.add(cumulative_op("CumSum", run_cumulative<RunningSum>).since(11));
  registry.add(cumulative_op("CumProd", run_cumulative<RunningProduct>).since(26));
  registry.add(
      Op("LogCumSumExp").since(29).attribute("axis", 0).infer(same_as_input).reference(run_log_cum_sum_exp));
}

}  // namespace tensorgraft
