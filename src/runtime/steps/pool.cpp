// MaxPool and AveragePool, channels-last.

#include <algorithm>
#include <cmath>

#include "kernels/vector_math.h"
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

void divide_by_counts(const WindowRows& rows, int64_t first, const std::vector<Ints>& counts) {
  for (int64_t i = 0; i < rows.pixels; ++i) {
    float count = 1;
    auto rest = static_cast<size_t>(first + i);
    for (auto axis = counts.rbegin(); axis != counts.rend(); rest /= (axis++)->size()) {
      count *= static_cast<float>((*axis)[rest % axis->size()]);
    }
    float* pixel = rows.out + i * rows.channels;
    combine(Arithmetic::kDiv, {pixel}, {&count, true}, pixel, rows.channels);
  }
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
          out = b.output_in_order(0, order).place, counts = std::move(counts), is_max](const Frame& frame) {
    table.for_each_group(frame.at(in), frame.at(out), frame.threads(),
                         [&](const WindowRows& rows, int64_t first) {
                           if (is_max) return max_windows(rows);
                           sum_windows(rows, {});
                           divide_by_counts(rows, first, counts);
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
