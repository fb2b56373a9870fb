#include "cpu/images/channels.h"

#include <algorithm>
#include <cmath>

#include "kernels/vector/column_math.h"

namespace tensorgraft {
namespace {

struct Images {
  Place place;
  int64_t count;
  int64_t pixels;
  int64_t channels;
};

std::optional<Images> channels_last_input(Binder& b) {
  const Array& x = b.input(0);
  if (x.dtype != DType::kFloat32 || x.rank() < 3 || x.size() == 0 || x.shape[1] == 1 || x.strides[1] != 1)
    return std::nullopt;
  return Images{b.input_in_order(0, channels_last(x.rank())).place, x.shape[0],
                x.size() / x.shape[0] / x.shape[1], x.shape[1]};
}

/// The parts of an image that threads share. They do not depend on the threads, so neither does the result.
int64_t parts_of(const Images& x) {
  return std::clamp<int64_t>(x.pixels * x.channels >> 15, 1, std::min<int64_t>(16, x.pixels));
}

/// One of the totals of `add_columns`, in doubles throughout.
double wide_total(const float* image, const Images& x, int64_t channel) {
  double total = 0;
  for (int64_t pixel = 0; pixel < x.pixels; ++pixel) total += image[pixel * x.channels + channel];
  return total;
}

std::vector<float> channel_means(const float* image, const Images& x, const Threads& threads) {
  const int64_t parts = parts_of(x);
  std::vector<double> totals(parts * x.channels);
  threads.for_each(parts, [&](int64_t part) {
    const int64_t first = x.pixels * part / parts;
    add_columns(image + first * x.channels, x.pixels * (part + 1) / parts - first, x.channels,
                &totals[part * x.channels]);
  });
  std::vector<float> means(x.channels);
  for (int64_t i = 0; i < x.channels; ++i) {
    double total = 0;
    for (int64_t part = 0; part < parts; ++part) total += totals[part * x.channels + i];
    // Floats may have overflowed.
    if (!std::isfinite(total)) total = wide_total(image, x, i);
    means[i] = static_cast<float>(total / static_cast<double>(x.pixels));
  }
  return means;
}

std::vector<float> channel_maxima(const float* image, const Images& x, const Threads& threads) {
  const int64_t parts = parts_of(x);
  std::vector<float> partial(parts * x.channels, -INFINITY);
  threads.for_each(parts, [&](int64_t part) {
    const int64_t first = x.pixels * part / parts;
    max_columns(image + first * x.channels, x.pixels * (part + 1) / parts - first, x.channels,
                &partial[part * x.channels]);
  });
  std::vector<float> maxima(x.channels, -INFINITY);
  max_columns(partial.data(), parts, x.channels, maxima.data());
  return maxima;
}

}  // namespace

bool bind_channel_pool(Binder& b, bool is_max) {
  const std::optional<Images> images = channels_last_input(b);
  if (!images) return false;
  b.emit([x = *images, is_max, out = b.dense_output().place](const Frame& frame) {
    // Threads take whole images if there are enough, as those are where the last step left them.
    const bool by_images = x.count >= frame.threads().count();
    const Threads within = by_images ? Threads() : frame.threads();
    (by_images ? frame.threads() : Threads())
        .for_ranges(x.count, x.pixels * x.channels, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const float* image = frame.at(x.place) + i * x.pixels * x.channels;
            const std::vector<float> pooled =
                is_max ? channel_maxima(image, x, within) : channel_means(image, x, within);
            std::copy(pooled.begin(), pooled.end(), frame.at(out) + i * x.channels);
          }
        });
  });
  return true;
}

}  // namespace tensorgraft
