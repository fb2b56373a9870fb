// GridSample of an image, in the linear mode with zeros or the border outside.

#include <algorithm>

#include "cpu/lowering.h"
#include "kernels/vector/bilinear_samples.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

bool bind_grid_sample(Binder& b) {
  // With so many channels, vectors of them repay a copy of the image.
  constexpr int64_t kManyChannels = 16;
  const std::string& mode = b.call().get_string("mode");
  const std::string& padding = b.call().get_string("padding_mode");
  Array x = b.input(0);
  if (!b.all_float32() || x.rank() != 4 || x.size() == 0 || (mode != "linear" && mode != "bilinear") ||
      (padding != "zeros" && padding != "border"))
    return false;
  const bool is_channels_last = x.shape[1] >= kManyChannels || (x.shape[1] > 1 && x.strides[1] == 1);
  const Ints order = is_channels_last ? channels_last(4) : row_major(4);
  if ((is_channels_last && x.strides[1] != 1) || std::ranges::min(x.strides) < 0)
    x = b.input_in_order(0, order);
  const Place grid = b.dense_input(1).place;
  const Array y = b.output_in_order(0, order);
  b.emit([x, grid, y, aligns = b.call().get_bool("align_corners"),
          repeats = padding == "border"](const Frame& frame) {
    const auto axis = [&](int i) { return SampledImage::Axis{x.shape[i], x.strides[i]}; };
    const int64_t points = y.shape[2] * y.shape[3];
    frame.threads().for_ranges(y.shape[0] * points, 2 * y.shape[1] + 32, [&](int64_t begin, int64_t end) {
      for (int64_t count = 0; begin < end; begin += count) {
        const int64_t image = begin / points;
        const int64_t first = begin % points;
        count = std::min(end - begin, points - first);
        sample_bilinearly(
            {frame.at(x.place) + image * x.strides[0], axis(2), axis(3), axis(1), aligns, repeats},
            frame.at(grid) + 2 * begin, count,
            frame.at(y.place) + image * y.strides[0] + first * y.strides[3], y.strides[3], y.strides[1]);
      }
    });
  });
  return true;
}

}  // namespace

void add_grid_sample_steps(StepTable& table) { table.add<bind_grid_sample>("GridSample"); }

}  // namespace tensorgraft
