// Operators that reduce each channel of a channels-last image: global means and maxima, and
// InstanceNormalization. An image that lies channels-first is left to the reference kernel, whose rows are
// then contiguous.

#include <cmath>

#include "cpu/lowering.h"
#include "kernels/vector/column_math.h"
#include "ops/inference.h"
#include "ops/onnx/reductions/reduction_axes.h"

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
double wide_total(const float* image, const Images& x, const float* centers, int64_t index) {
  const int64_t channel = index % x.channels;
  double total = 0;
  for (int64_t pixel = 0; pixel < x.pixels; ++pixel) {
    const double distance =
        double{image[pixel * x.channels + channel]} - (centers != nullptr ? centers[channel] : 0);
    total += index < x.channels ? distance : distance * distance;
  }
  return total;
}

/// Each channel's mean. Given `centers`, its mean distance from those, and after all of them its mean squared
/// one.
template <class T>
std::vector<T> channel_means(const float* image, const Images& x, const float* centers,
                             const Threads& threads) {
  const int64_t parts = parts_of(x);
  const int64_t count = centers != nullptr ? 2 * x.channels : x.channels;
  std::vector<double> totals(parts * count);
  threads.for_each(parts, [&](int64_t part) {
    const int64_t first = x.pixels * part / parts;
    add_columns(image + first * x.channels, x.pixels * (part + 1) / parts - first, x.channels, centers,
                &totals[part * count]);
  });
  std::vector<T> means(count);
  for (int64_t i = 0; i < count; ++i) {
    double total = 0;
    for (int64_t part = 0; part < parts; ++part) total += totals[part * count + i];
    // Floats may have overflowed.
    if (!std::isfinite(total)) total = wide_total(image, x, centers, i);
    means[i] = static_cast<T>(total / static_cast<double>(x.pixels));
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

template <bool kIsMax>
bool bind_global_pool(Binder& b) {
  const std::optional<Images> images = channels_last_input(b);
  if (!images) return false;
  b.emit([x = *images, out = b.dense_output().place](const Frame& frame) {
    // Threads take whole images if there are enough, as those are where the last step left them.
    const bool by_images = x.count >= frame.threads().count();
    const Threads within = by_images ? Threads() : frame.threads();
    (by_images ? frame.threads() : Threads())
        .for_ranges(x.count, x.pixels * x.channels, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            const float* image = frame.at(x.place) + i * x.pixels * x.channels;
            const std::vector<float> pooled =
                kIsMax ? channel_maxima(image, x, within) : channel_means<float>(image, x, nullptr, within);
            std::copy(pooled.begin(), pooled.end(), frame.at(out) + i * x.channels);
          }
        });
  });
  return true;
}

template <bool kIsMax>
bool bind_spatial_reduction(Binder& b) {
  const Ints axes = reduction_axes(b.call());
  return !axes.empty() && axes[0] == 2 && static_cast<int>(axes.size()) == b.input(0).rank() - 2 &&
         bind_global_pool<kIsMax>(b);
}

bool bind_instance_norm(Binder& b) {
  if (!b.all_float32()) return false;
  const std::optional<Images> images = channels_last_input(b);
  if (!images) return false;
  const Place scale = b.dense_input(1).place;
  const Place bias = b.dense_input(2).place;
  const Array& input = b.input(0);
  b.emit([x = *images, scale, bias, out = b.output_in_order(0, channels_last(input.rank()), &input).place,
          epsilon = b.call().get_float("epsilon")](const Frame& frame) {
    for (int64_t start = 0; start < x.count * x.pixels * x.channels; start += x.pixels * x.channels) {
      const float* image = frame.at(x.place) + start;
      const std::vector<float> means = channel_means<float>(image, x, nullptr, frame.threads());
      const std::vector<double> distances = channel_means<double>(image, x, means.data(), frame.threads());
      std::vector<float> factors(x.channels);
      std::vector<float> offsets(x.channels);
      for (int64_t c = 0; c < x.channels; ++c) {
        // A float misses a large mean by more than a small variance can bear.
        const double missed = distances[c];
        const double variance = std::max(distances[x.channels + c] - missed * missed, 0.0);
        factors[c] = static_cast<float>(frame.at(scale)[c] / std::sqrt(variance + epsilon));
        offsets[c] = static_cast<float>(frame.at(bias)[c] - missed * factors[c]);
      }
      frame.threads().for_ranges(x.pixels, x.channels, [&](int64_t begin, int64_t end) {
        rescale_columns(image + begin * x.channels, frame.at(out) + start + begin * x.channels, end - begin,
                        x.channels, means.data(), factors.data(), offsets.data());
      });
    }
  });
  return true;
}

}  // namespace

void add_channels_steps(StepTable& table) {
  table.add<bind_global_pool<false>>("GlobalAveragePool");
  table.add<bind_global_pool<true>>("GlobalMaxPool");
  table.add<bind_spatial_reduction<false>>("ReduceMean");
  table.add<bind_spatial_reduction<true>>("ReduceMax");
  table.add<bind_instance_norm>("InstanceNormalization");
}

}  // namespace tensorgraft
