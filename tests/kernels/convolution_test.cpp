#include <algorithm>

#include "kernels/depthwise.h"
#include "kernels/each_target.h"
#include "kernels/winograd.h"

namespace tensorgraft {
namespace {

constexpr float kUntouched = 77;

TEST(Winograd, ATileEqualsTheDirectSum) {
  for_each_target([] {
    for (const int64_t channels : {16, 17, 47}) {
      const std::vector<float> image = random_floats(kWinogradPlanes * channels, 1);
      const std::vector<float> taps = random_floats(9 * channels, 2);
      std::array<const float*, kWinogradPlanes> pixels{};
      for (int64_t i = 0; i < kWinogradPlanes; ++i) pixels[i] = &image[i * channels];
      std::vector<float> products(kWinogradPlanes * channels);
      std::vector<float> filters(kWinogradPlanes * channels);
      winograd_input(pixels, channels, products.data(), channels);
      winograd_filters(taps.data(), channels, filters.data(), channels);
      for (size_t i = 0; i < products.size(); ++i) products[i] *= filters[i];
      std::vector<float> out(16 * channels, kUntouched);
      winograd_output(products.data(), channels, {out.data(), channels, 4 * channels, 4, 3, channels},
                      {.bias = taps.data()});
      for (int64_t i = 0; i < 16 * channels; ++i) {
        const int64_t channel = i % channels;
        const int64_t y = i / channels / 4;
        const int64_t x = i / channels % 4;
        double sum = taps[channel];
        for (int64_t tap = 0; tap < 9; ++tap) {
          sum += double{pixels[(y + tap / 3) * 6 + x + tap % 3][channel]} * taps[tap * channels + channel];
        }
        ASSERT_NEAR(out[i], x < 3 ? sum : kUntouched, 1e-5);
      }
    }
  });
}

void check_run(DepthwiseRun run) {
  const std::vector<float> image = random_floats(run.lines * run.span() * run.channels, 1);
  const std::vector<float> weights = random_floats(run.lines * run.width * run.channels, 2);
  std::vector<const float*> inputs(run.lines * run.span());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = &image[i * run.channels];
  std::vector<float> out(run.pixels * run.channels + 1, kUntouched);
  run.weights = weights.data();
  run.inputs = inputs.data();
  run.out = out.data();
  run.convolve({1, weights.data(), image.data(), run.channels, {Activation::Kind::kRelu}});
  for (int64_t i = 0; i < run.pixels * run.channels; ++i) {
    const int64_t channel = i % run.channels;
    double sum = double{weights[channel]} + image[i];
    for (int64_t tap = 0; tap < run.lines * run.width; ++tap) {
      const float* pixel =
          inputs[tap / run.width * run.span() + i / run.channels * run.stride + tap % run.width];
      sum += double{pixel[channel]} * weights[tap * run.channels + channel];
    }
    ASSERT_NEAR(out[i], std::max(sum, 0.0), 2e-6);
  }
  ASSERT_EQ(out.back(), kUntouched);
}

TEST(Depthwise, ARunEqualsTheDirectSum) {
  for_each_target([] {
    for (const int64_t width : {3, 5, 7}) {
      for (const int64_t stride : {1, 2}) {
        check_run({.width = width, .stride = stride, .lines = 2, .channels = 16, .pixels = 8});
        check_run({.width = width, .stride = stride, .lines = 3, .channels = 35, .pixels = 5});
      }
    }
  });
}

}  // namespace
}  // namespace tensorgraft
