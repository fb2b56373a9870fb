#include <algorithm>

#include "kernels/conv/depthwise.h"
#include "kernels/conv/line_winograd.h"
#include "kernels/conv/pixel_runs.h"
#include "kernels/conv/planar_convolution.h"
#include "kernels/conv/small_convolution.h"
#include "kernels/conv/winograd.h"
#include "kernels/each_target.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/thin_gemm.h"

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
      const std::vector<float> gains(channels, 1);
      winograd_input(pixels, channels, gains.data(), products.data(), channels);
      winograd_filters(taps.data(), channels, channels, filters.data(), channels);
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

/// Each channel has a filter of its own, so that the products are of single floats.
void check_line_tiles(const LineScheme& scheme, int64_t channels) {
  constexpr int64_t kTiles = 3;
  constexpr int64_t kPixels = LineScheme::kTile * kTiles - 1;
  const std::vector<float> line = random_floats(30 * channels, 1);
  const std::vector<float> taps = random_floats(scheme.taps * channels, 2);
  const std::vector<float> zeros(channels);
  const std::vector<float> gains(channels, 1);
  const LineInput input = {line.data(), channels, 30, -3, 2, channels, zeros.data(), gains.data()};
  const int64_t stride = scheme.points * channels;
  const int64_t read = kTiles + scheme.chunks - 1;
  std::vector<float> tiles(read * stride);
  std::vector<float> energies(LineScheme::kTile * (read - 1) + scheme.points);
  input.transform(scheme.points, read, tiles.data(), stride, energies.data());
  for (int64_t i = 0; i < std::ssize(energies); ++i)
    ASSERT_NEAR(energies[i], pixel_energy(input.pixel(i), channels, gains.data()), 1e-4);

  std::vector<float> products(kTiles * stride);
  for (int64_t i = 0; i < kTiles * stride; ++i) {
    for (int64_t chunk = 0; chunk < scheme.chunks; ++chunk) {
      double filter = 0;
      for (int64_t tap = 0; tap < scheme.taps_of(chunk); ++tap) {
        filter += double{scheme.filter_weights(i % stride / channels)[tap]} *
                  taps[(LineScheme::kTile * chunk + tap) * channels + i % channels];
      }
      products[i] += static_cast<float>(filter * tiles[i + chunk * stride]);
    }
  }
  std::vector<float> out((kPixels + 1) * channels, kUntouched);
  LineOutput{out.data(), channels, kPixels, channels}.transform(
      scheme.points, products.data(), stride,
      {.bias = taps.data(), .residual = line.data(), .residual_stride = channels});
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    double sum = double{taps[i % channels]} + line[i];
    for (int64_t tap = 0; tap < scheme.taps; ++tap)
      sum += double{input.pixel(i / channels + tap)[i % channels]} * taps[tap * channels + i % channels];
    ASSERT_NEAR(out[i], i / channels < kPixels ? sum : kUntouched, 1e-5);
  }
}

TEST(Winograd, TilesAlongALineEqualTheDirectSum) {
  for_each_target([] {
    for (int64_t taps = 3; taps <= 13; ++taps) {
      for (const int64_t channels : {16, 17, 47}) check_line_tiles(LineScheme(taps), channels);
    }
  });
}

TEST(PixelRuns, ReachTheEndOfEachRunAndNoFurther) {
  for_each_target([] {
    for (int64_t length = 1; length <= 47; ++length) {
      const std::vector<float> in = random_floats(3 * length, 1);
      std::vector<float> sums(3 * (length + 1), kUntouched);
      add_runs(in.data(), length, 3, length, sums.data(), length + 1);
      std::vector<float> scaled(3 * length + 1, kUntouched);
      scale_runs(in.data(), in.data(), 3, length, scaled.data());
      for (int64_t i = 0; i < 3 * length; ++i) {
        ASSERT_EQ(sums[i + i / length], kUntouched + in[i]);
        ASSERT_EQ(scaled[i], in[i] * in[i % length]);
      }
      for (int64_t run = 0; run < 3; ++run) ASSERT_EQ(sums[run * (length + 1) + length], kUntouched);
      ASSERT_EQ(scaled.back(), kUntouched);
    }
  });
}

/// The second of three input lines lies in the padding, and the pixels have a gap between them.
void check_depthwise(DepthwiseLine line, const Activation& activation = {Activation::Kind::kRelu}) {
  const int64_t stride = line.channels + 3;
  line.lines = 3;
  line.weight_stride = line.input_stride = line.out_stride = stride;
  const std::vector<float> image = random_floats(2 * line.length * stride, 1);
  const std::vector<float> weights = random_floats(line.lines * line.width * stride, 2);
  const std::vector<float> residual = random_floats(line.pixels * stride, 3);
  const std::array<const float*, 3> inputs = {image.data(), nullptr, &image[line.length * stride]};
  std::vector<float> out((line.pixels + 1) * stride, kUntouched);
  line.weights = weights.data();
  line.inputs = inputs.data();
  line.out = out.data();
  line.convolve({.bias = weights.data(),
                 .residual = residual.data(),
                 .residual_stride = stride,
                 .activation = activation});
  for (int64_t i = 0; i < std::ssize(out); ++i) {
    const int64_t channel = i % stride;
    if (channel >= line.channels || i / stride >= line.pixels) {
      ASSERT_EQ(out[i], kUntouched);
      continue;
    }
    double sum = double{weights[channel]} + residual[i];
    for (int64_t tap = 0; tap < line.lines * line.width; ++tap) {
      const float* input = inputs[tap / line.width];
      const int64_t x = line.first + i / stride * line.step + tap % line.width;
      if (input != nullptr && x >= 0 && x < line.length)
        sum += double{input[x * stride + channel]} * weights[tap * stride + channel];
    }
    ASSERT_NEAR(out[i], activation(sum), 2e-6);
  }
}

TEST(Depthwise, ALineEqualsTheDirectSum) {
  for_each_target([] {
    for (const int64_t width : {1, 2, 3, 4, 5, 7, 9}) {
      for (const int64_t step : {1, 2}) {
        check_depthwise(
            {.width = width, .step = step, .channels = 16, .length = 40, .first = -1, .pixels = 24});
        check_depthwise({.width = width, .step = step, .channels = 9, .length = 20, .first = 0, .pixels = 9},
                        {Activation::Kind::kHardSwish});
        check_depthwise(
            {.width = width, .step = step, .channels = 35, .length = 2, .first = -9, .pixels = 13});
      }
    }
  });
}

void check_planar(PlanarLine line) {
  const std::array<int64_t, 5> offsets = {0, 1, 2, 60, 63};
  const std::vector<float> input = random_floats(64 + 2 * PlanarLine::kReadPixels, 1);
  line.depth = offsets.size();
  const std::vector<float> weights = random_floats(line.depth * line.channels, 2);
  const PackedMatrix packed({weights.data(), line.depth, line.channels, line.channels});
  std::vector<float> out(line.pixels * line.channels + 1, kUntouched);
  line.input = input.data();
  line.offsets = offsets.data();
  line.weights = packed.panel(0);
  line.out = out.data();
  line.convolve({.bias = weights.data(), .activation = {Activation::Kind::kRelu}});
  for (int64_t i = 0; i < line.pixels * line.channels; ++i) {
    double sum = weights[i % line.channels];
    for (int64_t k = 0; k < line.depth; ++k)
      sum += double{input[offsets[k] + i / line.channels * line.step]} *
             weights[k * line.channels + i % line.channels];
    ASSERT_NEAR(out[i], std::max(sum, 0.0), 2e-6);
  }
  ASSERT_EQ(out.back(), kUntouched);
}

TEST(PlanarConvolution, ALineEqualsTheDirectSum) {
  for_each_target([] {
    for (const int64_t channels : {3, 16, 25, 32, 70}) {
      check_planar({.step = 1, .channels = channels, .pixels = 24});
      check_planar({.step = 2, .channels = channels, .pixels = 13});
    }
  });
}

/// `weight_at(k, channel)` is an index into the weights that `convolve(rows, weights, epilogue)` gets.
template <class WeightAt, class Convolve>
void check_windows(const SmallGroups& g, WeightAt weight_at, Convolve convolve) {
  constexpr int64_t kPixels = 11;
  constexpr int64_t kTaps = 2;
  const int64_t channels = g.groups * g.outputs;
  const std::vector<float> image = random_floats(kTaps * kPixels * g.groups * g.inputs, 1);
  const std::vector<float> weights = random_floats(kTaps * g.inputs * channels, 2);
  const std::vector<float> residual = random_floats(kPixels * channels, 3);
  std::vector<const float*> table(kTaps * kPixels);
  for (size_t i = 0; i < table.size(); ++i) table[i] = &image[i * g.groups * g.inputs];
  std::vector<float> out(kPixels * channels + 1, kUntouched);
  convolve({table.data(), kPixels, kTaps, channels, out.data()}, weights.data(),
           {.bias = weights.data(),
            .residual = residual.data(),
            .residual_stride = channels,
            .activation = {Activation::Kind::kRelu}});
  for (int64_t i = 0; i < kPixels * channels; ++i) {
    const int64_t channel = i % channels;
    double sum = double{weights[channel]} + residual[i];
    for (int64_t k = 0; k < kTaps * g.inputs; ++k) {
      const float* group = table[k / g.inputs * kPixels + i / channels] + channel / g.outputs * g.inputs;
      sum += double{group[k % g.inputs]} * weights[weight_at(k, channel)];
    }
    ASSERT_NEAR(out[i], std::max(sum, 0.0), 5e-6);
  }
  ASSERT_EQ(out.back(), kUntouched);
}

TEST(NarrowConvolution, GroupsEqualTheDirectSum) {
  for_each_target([] {
    EXPECT_FALSE((SmallGroups{8, 17, 2}.fit()));
    EXPECT_TRUE((SmallGroups{17, 1, 2}.fit()));
    for (const SmallGroups& g : {SmallGroups{17, 1, 2}, {18, 1, 3}, {9, 2, 2}, {5, 4, 4}, {3, 8, 8}}) {
      if (!g.fit()) continue;
      check_windows(
          g, [&](int64_t k, int64_t channel) { return k * g.groups * g.outputs + channel; },
          [&](const WindowRows& rows, const float* weights, const Epilogue& epilogue) {
            g.convolve(rows, weights, epilogue);
          });
    }
  });
}

TEST(NarrowConvolution, DotsEqualTheDirectSum) {
  for_each_target([] {
    for (const auto& [width, outputs] : {std::pair{16, 3}, {37, 4}, {37, 5}}) {
      const int64_t inputs = width;
      check_windows(
          {1, inputs, outputs}, [&](int64_t k, int64_t channel) { return channel * 2 * inputs + k; },
          [&](const WindowRows& rows, const float* weights, const Epilogue& epilogue) {
            dot_windows(rows, inputs, weights, epilogue);
          });
    }
  });
}

TEST(ThinProduct, EqualsTheDirectSum) {
  for_each_target([] {
    for (const int64_t inputs : {14, 24}) {
      for (int64_t columns = 1; columns <= 32; ++columns) {
        const int64_t fold = ThinProduct::fold_for(2, inputs, columns);
        if (fold == 1) continue;
        const int64_t width = ThinProduct::padded_columns(columns, fold);
        const auto convolve = [&](const WindowRows& rows, const float* weights, const Epilogue& epilogue) {
          std::vector<float> folded(rows.taps * inputs * width);
          for (int64_t i = 0; i < rows.taps * inputs * columns; ++i)
            folded[(i / columns / fold * width + i % columns) * fold + i / columns % fold] = weights[i];
          const ThinProduct product = {.table = rows.table,
                                       .a_stride = rows.pixels,
                                       .taps = rows.taps,
                                       .depth = inputs,
                                       .b = folded.data(),
                                       .fold = fold,
                                       .c = rows.out,
                                       .c_stride = columns,
                                       .rows = rows.pixels,
                                       .columns = columns};
          product.multiply(epilogue);
        };
        check_windows(
            {1, inputs, columns}, [&](int64_t k, int64_t channel) { return k * columns + channel; },
            convolve);
      }
    }
  });
}

}  // namespace
}  // namespace tensorgraft
