#include "kernels/conv/winograd.h"

#include <algorithm>

#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv/winograd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/simd/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, +-kA, +-kB and infinity. These points lose less than half of what the
// textbook's 1 and 2 do to rounding, and their powers are exact in float32.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;

HWY_INLINE Vector plus_times(Vector x, float factor, Vector y) { return hn::MulAdd(splat(factor), y, x); }

/// It reads each element once.
template <class Read, class Write>
HWY_INLINE void transform_input(Read d, Write write) {
  const Vector d1 = d(1);
  const Vector d2 = d(2);
  const Vector d3 = d(3);
  const Vector d4 = d(4);
  write(0, plus_times(plus_times(d4, -(kA2 + kB2), d2), kA2 * kB2, d(0)));
  const Vector even_a = plus_times(d4, -kB2, d2);
  const Vector odd_a = plus_times(d3, -kB2, d1);
  write(1, plus_times(even_a, kA, odd_a));
  write(2, plus_times(even_a, -kA, odd_a));
  const Vector even_b = plus_times(d4, -kA2, d2);
  const Vector odd_b = plus_times(d3, -kA2, d1);
  write(3, plus_times(even_b, kB, odd_b));
  write(4, plus_times(even_b, -kB, odd_b));
  write(5, plus_times(plus_times(d(5), -(kA2 + kB2), d3), kA2 * kB2, d1));
}

template <class Read, class Write>
HWY_INLINE void transform_filter(Read g, Write write) {
  const auto at = [&](float point, float scale) HWY_ATTR {
    return hn::Div(plus_times(g(0), point, plus_times(g(1), point, g(2))), splat(scale));
  };
  write(0, at(0, kA2 * kB2));
  write(1, at(kA, 2 * kA2 * (kA2 - kB2)));
  write(2, at(-kA, 2 * kA2 * (kA2 - kB2)));
  write(3, at(kB, 2 * kB2 * (kB2 - kA2)));
  write(4, at(-kB, 2 * kB2 * (kB2 - kA2)));
  write(5, g(2));
}

template <class Read, class Write>
HWY_INLINE void transform_output(Read m, Write write) {
  const Vector even_a = hn::Add(m(1), m(2));
  const Vector odd_a = hn::Sub(m(1), m(2));
  const Vector even_b = hn::Add(m(3), m(4));
  const Vector odd_b = hn::Sub(m(3), m(4));
  write(0, hn::Add(m(0), hn::Add(even_a, even_b)));
  write(1, plus_times(hn::Mul(odd_a, splat(kA)), kB, odd_b));
  write(2, plus_times(hn::Mul(even_a, splat(kA2)), kB2, even_b));
  write(3, plus_times(plus_times(m(5), kA2 * kA, odd_a), kB2 * kB, odd_b));
}

/// The start of each vector of a run. The last one overlaps its neighbour rather than pass the end.
HWY_INLINE int64_t vector_start(int64_t index, int64_t count) { return std::min(index, count - kLanes); }

}  // namespace

void winograd_filters_leaf(const float* taps, int64_t tap_stride, int64_t count, float* planes,
                           int64_t stride) {
  for (int64_t index = 0; index < count; index += kLanes) {
    const int64_t at = vector_start(index, count);
    Vector half[6][3];
    for (int x = 0; x < 3; ++x) {
      transform_filter([&](int y) HWY_ATTR { return load(taps + (y * 3 + x) * tap_stride + at); },
                       [&](int y, Vector v) HWY_ATTR { half[y][x] = v; });
    }
    for (int y = 0; y < 6; ++y) {
      transform_filter([&](int x) HWY_ATTR { return half[y][x]; },
                       [&](int x, Vector v) HWY_ATTR { store(v, planes + (y * 6 + x) * stride + at); });
    }
  }
}

float pixel_energy_leaf(const float* pixel, int64_t channels, const float* gains) {
  Vector energy = splat(0);
  for (int64_t index = 0; index < channels; index += kLanes) {
    const int64_t at = vector_start(index, channels);
    energy = hn::MulAdd(hn::Mul(load(pixel + at), load(pixel + at)), load(gains + at), energy);
  }
  return sum_of(energy);
}

float winograd_input_leaf(const float* const* pixels, int64_t channels, const float* gains, float* planes,
                          int64_t stride) {
  Vector energy = splat(0);
  for (int64_t index = 0; index < channels; index += kLanes) {
    const int64_t at = vector_start(index, channels);
    Vector half[6][6];
    for (int x = 0; x < 6; ++x) {
      Vector squares = splat(0);
      const auto read = [&](int y) HWY_ATTR {
        const Vector v = load(pixels[y * 6 + x] + at);
        squares = hn::MulAdd(v, v, squares);
        return v;
      };
      transform_input(read, [&](int y, Vector v) HWY_ATTR { half[y][x] = v; });
      energy = hn::MulAdd(squares, load(gains + at), energy);
    }
    for (int y = 0; y < 6; ++y) {
      transform_input([&](int x) HWY_ATTR { return half[y][x]; },
                      [&](int x, Vector v) HWY_ATTR { store(v, planes + (y * 6 + x) * stride + at); });
    }
  }
  return sum_of(energy);
}

// The descriptions are taken by value, so that the compiler knows that no store changes them.
void winograd_output_leaf(const float* planes, int64_t stride, const WinogradTile tile,
                          const Epilogue epilogue) {
  const Vector low = splat(epilogue.clamps() ? epilogue.low() : -INFINITY);
  const Vector high = splat(epilogue.clamps() ? epilogue.high() : INFINITY);
  for (int64_t index = 0; index < tile.channels; index += kLanes) {
    const int64_t at = vector_start(index, tile.channels);
    const Vector bias = epilogue.bias != nullptr ? load(epilogue.bias + at) : splat(0);
    Vector half[4][6];
    for (int x = 0; x < 6; ++x) {
      transform_output([&](int y) HWY_ATTR { return load(planes + (y * 6 + x) * stride + at); },
                       [&](int y, Vector v) HWY_ATTR { half[y][x] = v; });
    }
    for (int y = 0; y < tile.rows; ++y) {
      transform_output([&](int x) HWY_ATTR { return half[y][x]; },
                       [&](int x, Vector v) HWY_ATTR {
                         if (x >= tile.columns) return;
                         const int64_t offset = y * tile.line_stride + x * tile.pixel_stride + at;
                         v = hn::Add(v, bias);
                         if (epilogue.residual != nullptr) v = hn::Add(v, load(epilogue.residual + offset));
                         store(at_most(at_least(v, low), high), tile.out + offset);
                       });
    }
  }
  for (int y = 0; y < tile.rows && !epilogue.clamps(); ++y) {
    activate_rows(epilogue.activation, tile.out + y * tile.line_stride, tile.columns, tile.channels,
                  tile.pixel_stride);
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

void winograd_filters(const float* taps, int64_t tap_stride, int64_t count, float* planes, int64_t stride) {
  TENSORGRAFT_DISPATCH(winograd_filters_leaf)(taps, tap_stride, count, planes, stride);
}

float winograd_input(const WinogradPixels& pixels, int64_t channels, const float* gains, float* planes,
                     int64_t stride) {
  return TENSORGRAFT_DISPATCH(winograd_input_leaf)(pixels.data(), channels, gains, planes, stride);
}

float pixel_energy(const float* pixel, int64_t channels, const float* gains) {
  return TENSORGRAFT_DISPATCH(pixel_energy_leaf)(pixel, channels, gains);
}

void winograd_output(const float* planes, int64_t stride, const WinogradTile& tile,
                     const Epilogue& epilogue) {
  TENSORGRAFT_DISPATCH(winograd_output_leaf)(planes, stride, tile, epilogue);
}

}  // namespace tensorgraft
#endif
