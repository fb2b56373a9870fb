#include "cpu/conv/clipped_taps.h"

#include <algorithm>

#include "core/threads/watch.h"
#include "kernels/conv/pixel_runs.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

/// The outputs along an axis for which a tap lies in the image.
struct TapReach {
  TapReach(const Window& w, size_t axis, int64_t tap)
      : origin(tap * w.dilations[axis] - w.pads_begin[axis]),
        end(std::min(w.output[axis],
                     divide_up(std::max<int64_t>(0, w.input[axis] - origin), w.strides[axis]))),
        begin(std::min(end, divide_up(std::max<int64_t>(0, -origin), w.strides[axis]))) {}

  int64_t origin;  ///< What output 0 would read.
  int64_t end;
  int64_t begin;
};

}  // namespace

double ClippedTaps::share_of_products(const Window& w, int64_t inputs) {
  // Each tap of each line loads and stores its sums, and each ends with a tile that is not full.
  constexpr int64_t kLeastInputs = 64;
  constexpr int64_t kMostTaps = 64;
  constexpr int64_t kDeepest = 1 << 15;
  const int64_t taps = element_count(w.kernel);
  if (w.kernel.size() != 2 || inputs < kLeastInputs || taps > kMostTaps || taps * inputs > kDeepest ||
      w.output[1] < 2 * kTileRows || std::min(w.dilations[0], w.dilations[1]) < 1)
    return 1;
  double share = 1;
  for (size_t axis = 0; axis < 2; ++axis) {
    int64_t inside = 0;
    for (int64_t tap = 0; tap < w.kernel[axis]; ++tap) {
      const TapReach reach(w, axis, tap);
      inside += reach.end - reach.begin;
    }
    share *= static_cast<double>(inside) / static_cast<double>(w.kernel[axis] * w.output[axis]);
  }
  return share;
}

void ClippedTaps::add_tap(const float* in, const PackedMatrix& filters, int64_t tap, int64_t column,
                          int64_t begin, int64_t end, float* out) const {
  const Window& w = window_;
  const int64_t inputs = filters.depth() / (w.kernel[0] * w.kernel[1]);
  const TapReach down(w, 0, tap / w.kernel[1]);
  const TapReach across(w, 1, tap % w.kernel[1]);
  for (int64_t line = begin; line < end && across.begin < across.end; ++line) {
    const int64_t y = line % w.output[0];
    if (y < down.begin || y >= down.end) continue;
    const int64_t source = line / w.output[0] * w.input[0] + y * w.strides[0] + down.origin;
    multiply_panel({.a = in + (source * w.input[1] + across.begin * w.strides[1] + across.origin) * inputs,
                    .a_stride = w.strides[1] * inputs,
                    .depth = inputs,
                    .b = filters.panel(column, tap * inputs),
                    .b_stride = panel_width(),
                    .c = out + (line * w.output[1] + across.begin) * filters.columns() + column,
                    .c_stride = filters.columns(),
                    .rows = across.end - across.begin,
                    .columns = std::min(panel_width(), filters.columns() - column),
                    .accumulate = true});
    pace((across.end - across.begin) * inputs);
  }
}

void ClippedTaps::convolve(const float* in, const PackedMatrix& filters, float* out, const Epilogue& epilogue,
                           const Threads& threads) const {
  constexpr int64_t kBandPixels = 48 * kTileRows;
  const int64_t length = window_.output[1];
  const int64_t lines = images_ * window_.output[0];
  const int64_t bands = std::min(lines, round_up(divide_up(lines * length, kBandPixels), threads.count()));
  const int64_t outputs = filters.columns();
  const int64_t panels = divide_up(outputs, panel_width());
  threads.for_each(bands * panels, [&](int64_t task) {
    const int64_t begin = lines * (task / panels) / bands;
    const int64_t end = lines * (task / panels + 1) / bands;
    const int64_t column = task % panels * panel_width();
    const int64_t columns = std::min(panel_width(), outputs - column);
    const int64_t pixels = (end - begin) * length;
    float* sums = out + begin * length * outputs + column;
    for (int64_t i = 0; i < pixels; ++i) std::fill_n(sums + i * outputs, columns, 0.0F);
    for (int64_t tap = 0; tap < window_.kernel[0] * window_.kernel[1]; ++tap)
      add_tap(in, filters, tap, column, begin, end, out);
    const Epilogue own = epilogue.at(begin * length, column);
    if (own.bias != nullptr) add_runs(own.bias, 0, pixels, columns, sums, outputs);
    if (own.residual != nullptr) add_runs(own.residual, own.residual_stride, pixels, columns, sums, outputs);
    activate_rows(own.activation, sums, pixels, columns, outputs);
  });
}

}  // namespace tensorgraft
