// MaxPool and AveragePool, channels-last.

#include <algorithm>
#include <cmath>

#include "core/memory/budget.h"
#include "cpu/conv/pixel_table.h"
#include "cpu/lowering.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

/// For each spatial axis and output position, the number of taps that lie in the image, or in its padding
/// too.
std::vector<Ints> counted_taps(const Window& w, bool with_padding) {
  std::vector<Ints> counts;
  for (size_t axis = 0; axis < w.kernel.size(); ++axis) {
    const int64_t low = with_padding ? -w.pads_begin[axis] : 0;
    const int64_t high = w.input[axis] + (with_padding ? w.pads_end[axis] : 0);
    Ints& count = counts.emplace_back(w.output[axis]);
    for (int64_t out = 0; out < w.output[axis]; ++out) {
      const int64_t start = out * w.strides[axis] - w.pads_begin[axis];
      const auto taps_before = [&](int64_t position) {
        return std::min(divide_up(std::max<int64_t>(position - start, 0), w.dilations[axis]), w.kernel[axis]);
      };
      count[out] = taps_before(high) - taps_before(low);
    }
  }
  return counts;
}

/// The counts of the taps of `rows`, whose first pixel is `first`.
std::vector<float> counts_of(const WindowRows& rows, int64_t first, const std::vector<Ints>& counts) {
  std::vector<float> products(rows.pixels);
  const int64_t length = std::ssize(counts.back());
  for (int64_t i = 0, x = first % length, line = first / length; i < rows.pixels; x = 0, ++line) {
    int64_t outer = 1;
    for (int64_t axis = std::ssize(counts) - 2, rest = line; axis >= 0; rest /= std::ssize(counts[axis--]))
      outer *= counts[axis][rest % std::ssize(counts[axis])];
    while (i < rows.pixels && x < length) products[i++] = static_cast<float>(outer * counts.back()[x++]);
  }
  return products;
}

struct Pooling {
  void emit(Binder& b, Window window, Place in, Place out) const {
    std::vector<Ints> counts = counted_taps(window, with_padding);
    b.emit([*this, table = PixelTable(std::move(window), images, channels, is_max ? -INFINITY : 0, channels),
            in, out, counts = std::move(counts)](const Frame& frame) {
      const auto fold = [&](const WindowRows& rows, int64_t first) {
        is_max ? max_windows(rows) : average_windows(rows, counts_of(rows, first, counts).data());
      };
      table.for_each_group(frame.at(in), frame.at(out), channels, channels * table.taps(), frame.threads(),
                           fold);
    });
  }

  int64_t images;
  int64_t channels;
  bool is_max;
  bool with_padding;
};

/// Makes the window leave an axis as it is, of this size.
void skip_axis(Window& w, size_t axis, int64_t size) {
  w.kernel[axis] = w.strides[axis] = w.dilations[axis] = 1;
  w.pads_begin[axis] = w.pads_end[axis] = 0;
  w.input[axis] = w.output[axis] = size;
}

/// In loads for each channel of an image.
double cost_of(const Window& w) {
  constexpr double kCostOfAStore = 4;
  return static_cast<double>(element_count(w.output)) *
         (static_cast<double>(element_count(w.kernel)) + kCostOfAStore);
}

bool bind_pool(Binder& b) {
  const Call& call = b.call();
  const Ints& shape = b.input(0).shape;
  if (!b.all_float32() || call.has_output(1) || b.input(0).size() == 0) return false;
  const bool is_max = call.op().type == "MaxPool";
  const Pooling pooling = {shape[0], shape[1], is_max,
                           !is_max && call.has("count_include_pad") && call.get_bool("count_include_pad")};
  const Window window = pool_window(call, shape);
  require_memory(element_count(b.output_shape(0)) * sizeof(float));
  // What a window that misses the image gives is the reference kernel's to say.
  for (const Ints& counts : counted_taps(window, pooling.with_padding)) {
    if (std::count(counts.begin(), counts.end(), 0) > 0) return false;
  }

  // Large windows that overlap are pooled along the lines first, and then across them.
  Window along = window;
  Window across = window;
  const size_t last = window.kernel.size() - 1;
  for (size_t axis = 0; axis < last; ++axis) skip_axis(along, axis, window.input[axis]);
  skip_axis(across, last, window.output[last]);
  // The sums are of floats, which drift over more taps than this.
  constexpr int64_t kLongestSum = 512;
  const auto drifts = [&](const Window& w) { return !is_max && element_count(w.kernel) > kLongestSum; };
  if (drifts(along) || drifts(across)) return false;

  const Ints order = channels_last(static_cast<int>(shape.size()));
  const Place in = b.input_in_order(0, order).place;
  const Place out = b.output_in_order(0, order).place;
  if (!drifts(window) && cost_of(along) + cost_of(across) >= cost_of(window)) {
    pooling.emit(b, window, in, out);
    return true;
  }
  const Place half = b.scratch(shape[0] * shape[1] * element_count(along.output) * sizeof(float));
  pooling.emit(b, std::move(along), in, half);
  pooling.emit(b, std::move(across), half, out);
  return true;
}

}  // namespace

void add_pool_steps(StepTable& table) {
  table.add<bind_pool>("MaxPool");
  table.add<bind_pool>("AveragePool");
}

}  // namespace tensorgraft
