#include "kernels/conv/line_winograd.h"

#include <algorithm>
#include <cmath>

#include "kernels/conv/winograd.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/line_winograd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/sum_four-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

/// The polynomials are evaluated at 0, at plus and minus each of these, and at infinity if the points are an
/// even number. Of the values whose powers are exact in float32, these lose the least to rounding: 2.9, 4.0
/// and 5.5 times what a direct sum does.
constexpr std::array<float, 3> paired_points(int64_t points) {
  if (points == 6) return {0.625F, 1.5F};
  return points == 7 ? std::array{0.625F, 1.125F, 2.5F} : std::array{0.5F, 1.0F, 2.0F};
}

/// The coefficients, by powers of x * x, of the polynomial whose roots are the pairs but for one.
constexpr std::array<float, 4> polynomial_without(int points, int left_out) {
  std::array<float, 4> terms = {1};
  for (int pair = 0; pair < (points - 1) / 2; ++pair) {
    const float square = paired_points(points)[pair] * paired_points(points)[pair];
    for (int i = 3; i >= 0 && pair != left_out; --i)
      terms[i] = (i > 0 ? terms[i - 1] : 0) - square * terms[i];
  }
  return terms;
}

/// Weighs every other one of `d` by those coefficients, of which the last is 1.
template <int kPoints, int kLeftOut>
HWY_INLINE Vector weigh_alternate(const Vector* d) {
  constexpr std::array<float, 4> kTerms = polynomial_without(kPoints, kLeftOut);
  constexpr int kDegree = (kPoints - 1) / 2 - (kLeftOut >= 0 ? 1 : 0);
  Vector sum = d[2 * kDegree];
#pragma GCC unroll 3
  for (int i = kDegree - 1; i >= 0; --i) sum = hn::MulAdd(d[2 * i], splat(kTerms[i]), sum);
  return sum;
}

template <int kPoints, int kPair = 0>
HWY_INLINE void store_pairs(const Vector* d, float* to, int64_t channels) {
  if constexpr (kPair < (kPoints - 1) / 2) {
    constexpr float kPoint = paired_points(kPoints)[kPair];
    const Vector odd = weigh_alternate<kPoints, kPair>(d + 1);
    const Vector even = weigh_alternate<kPoints, kPair>(d + 2);
    store(hn::MulAdd(odd, splat(kPoint), even), to + (2 * kPair + 1) * channels);
    store(hn::NegMulAdd(odd, splat(kPoint), even), to + (2 * kPair + 2) * channels);
    store_pairs<kPoints, kPair + 1>(d, to, channels);
  }
}

// The descriptions are taken by value, so that the compiler knows that no store changes them.
template <int kPoints>
HWY_NOINLINE void transform_line_input(const LineInput in, int64_t tiles, float* to, int64_t tile_stride,
                                       float* energies) {
  for (int64_t first = 0; first < tiles * LineScheme::kTile; first += LineScheme::kTile, to += tile_stride) {
    const float* pixels[kPoints];
#pragma GCC unroll 8
    for (int i = 0; i < kPoints; ++i) pixels[i] = in.pixel(first + i);
    Vector squares[LineScheme::kTile] = {splat(0), splat(0), splat(0), splat(0)};
    for (int64_t index = 0; index < in.channels; index += kLanes) {
      // The last vector overlaps its neighbour rather than pass the end.
      const int64_t at = std::min(index, in.channels - kLanes);
      Vector d[kPoints];
#pragma GCC unroll 8
      for (int i = 0; i < kPoints; ++i) d[i] = load(pixels[i] + at);
#pragma GCC unroll 4
      for (int i = 0; i < LineScheme::kTile; ++i)
        squares[i] = hn::MulAdd(hn::Mul(d[i], d[i]), load(in.gains + at), squares[i]);
      store(weigh_alternate<kPoints, -1>(d), to + at);
      store_pairs<kPoints>(d, to + at, in.channels);
      if constexpr (kPoints % 2 == 0)
        store(weigh_alternate<kPoints, -1>(d + 1), to + (kPoints - 1) * in.channels + at);
    }
    sum_four(squares, 1, energies + first);
  }
}

template <int kPoints>
HWY_NOINLINE void transform_line_output(const LineOutput line, const float* products, int64_t tile_stride,
                                        const Epilogue epilogue) {
  constexpr std::array<float, 3> kPairs = paired_points(kPoints);
  const Vector low = splat(epilogue.clamps() ? epilogue.low() : -INFINITY);
  const Vector high = splat(epilogue.clamps() ? epilogue.high() : INFINITY);
  for (int64_t first = 0; first < line.pixels; first += LineScheme::kTile, products += tile_stride) {
    for (int64_t index = 0; index < line.channels; index += kLanes) {
      const int64_t at = std::min(index, line.channels - kLanes);
      const auto product = [&](int point) HWY_ATTR { return load(products + point * line.channels + at); };
      Vector y[LineScheme::kTile] = {product(0), splat(0), splat(0),
                                     kPoints % 2 == 0 ? product(kPoints - 1) : splat(0)};
#pragma GCC unroll 3
      for (int pair = 0; pair < (kPoints - 1) / 2; ++pair) {
        const float x = kPairs[pair];
        const Vector even = hn::Add(product(2 * pair + 1), product(2 * pair + 2));
        const Vector odd = hn::Sub(product(2 * pair + 1), product(2 * pair + 2));
        y[0] = hn::Add(y[0], even);
        y[1] = hn::MulAdd(odd, splat(x), y[1]);
        y[2] = hn::MulAdd(even, splat(x * x), y[2]);
        y[3] = hn::MulAdd(odd, splat(x * x * x), y[3]);
      }
      const Vector bias = epilogue.bias != nullptr ? load(epilogue.bias + at) : splat(0);
#pragma GCC unroll 4
      for (int i = 0; i < LineScheme::kTile; ++i) {
        if (first + i >= line.pixels) break;
        Vector sum = hn::Add(y[i], bias);
        if (epilogue.residual != nullptr) sum = hn::Add(sum, load(epilogue.at(first + i, at).residual));
        store(at_most(at_least(sum, low), high), line.out + (first + i) * line.stride + at);
      }
    }
  }
}

}  // namespace

void line_input_leaf(const LineInput& in, int64_t points, int64_t tiles, float* to, int64_t tile_stride,
                     float* energies) {
  static constexpr std::array kByPoints = {transform_line_input<6>, transform_line_input<7>,
                                           transform_line_input<8>};
  kByPoints[points - 6](in, tiles, to, tile_stride, energies);
}

void line_output_leaf(const LineOutput& line, int64_t points, const float* products, int64_t tile_stride,
                      const Epilogue& epilogue) {
  static constexpr std::array kByPoints = {transform_line_output<6>, transform_line_output<7>,
                                           transform_line_output<8>};
  kByPoints[points - 6](line, products, tile_stride, epilogue);
}

/// The finite points, in the order of the transforms.
float finite_point(int64_t points, int64_t index) {
  return index == 0 ? 0 : paired_points(points)[(index - 1) / 2] * (index % 2 == 1 ? 1.0F : -1.0F);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

LineScheme::LineScheme(int64_t taps)
    : taps(taps),
      chunks((taps + kTile - 2) / kTile),
      points(kTile - 1 + std::max(taps_of(0), taps_of(chunks - 1))) {}

std::array<float, LineScheme::kMostChunkTaps> LineScheme::filter_weights(int64_t point) const {
  std::array<float, kMostChunkTaps> weights{};
  const int64_t finite = (points - 1) / 2 * 2 + 1;
  if (point == finite) {
    weights[points - kTile] = 1;
    return weights;
  }
  const double x = HWY_STATIC_DISPATCH(finite_point)(points, point);
  double weight = 1;
  for (int64_t other = 0; other < finite; ++other) {
    if (other != point) weight /= x - HWY_STATIC_DISPATCH(finite_point)(points, other);
  }
  for (int64_t tap = 0; tap < kMostChunkTaps; ++tap, weight *= x) weights[tap] = static_cast<float>(weight);
  return weights;
}

void LineInput::transform(int64_t points, int64_t tiles, float* to, int64_t tile_stride,
                          float* energies) const {
  TENSORGRAFT_DISPATCH(line_input_leaf)(*this, points, tiles, to, tile_stride, energies);
  for (int64_t i = tiles * LineScheme::kTile; i < (tiles - 1) * LineScheme::kTile + points; ++i)
    energies[i] = pixel_energy(pixel(i), channels, gains);
}

void LineOutput::transform(int64_t points, const float* products, int64_t tile_stride,
                           const Epilogue& epilogue) const {
  TENSORGRAFT_DISPATCH(line_output_leaf)(*this, points, products, tile_stride, epilogue);
  if (!epilogue.clamps()) activate_rows(epilogue.activation, out, pixels, channels, stride);
}

}  // namespace tensorgraft
#endif
