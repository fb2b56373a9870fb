// MaxPool and AveragePool, channels-last.

#include <algorithm>
#include <cmath>

#include "ops/inference.h"
#include "runtime/lowering.h"
#include "runtime/pixel_table.h"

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
      for (int64_t tap = 0; tap < w.kernel[axis]; ++tap) {
        const int64_t position = out * w.strides[axis] + tap * w.dilations[axis] - w.pads_begin[axis];
        count[out] += position >= low && position < high ? 1 : 0;
      }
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

bool bind_pool(Binder& b) {
  const Call& call = b.call();
  const Ints& shape = b.input(0).shape;
  if (!b.all_float32() || call.has_output(1) || b.input(0).size() == 0) return false;
  const bool is_max = call.op().type == "MaxPool";
  Window window = pool_window(call, shape);
  std::vector<Ints> counts =
      counted_taps(window, !is_max && call.has("count_include_pad") && call.get_bool("count_include_pad"));
  // What a window that misses the image gives is the reference kernel's to say.
  if (std::any_of(counts.begin(), counts.end(),
                  [](const Ints& axis) { return std::count(axis.begin(), axis.end(), 0) > 0; })) {
    return false;
  }
  const Ints order = channels_last(static_cast<int>(shape.size()));
  const Place in = b.input_in_order(0, order).place;
  b.emit([table = PixelTable(std::move(window), shape[0], shape[1], is_max ? -INFINITY : 0, shape[1]), in,
          out = b.output_in_order(0, order).place, counts = std::move(counts), channels = shape[1],
          is_max](const Frame& frame) {
    table.for_each_group(frame.at(in), frame.at(out), channels, channels * table.taps(), frame.threads(),
                         [&](const WindowRows& rows, int64_t first) {
                           is_max ? max_windows(rows)
                                  : average_windows(rows, counts_of(rows, first, counts).data());
                         });
  });
  return true;
}

}  // namespace

void add_pool_steps(StepTable& table) {
  table.add<bind_pool>("MaxPool");
  table.add<bind_pool>("AveragePool");
}

}  // namespace tensorgraft
