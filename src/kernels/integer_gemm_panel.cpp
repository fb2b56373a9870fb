#include "kernels/integer_gemm_panel.h"

#include <algorithm>
#include <cstring>

#include "kernels/gemm_panel.h"
#include "kernels/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/integer_gemm_panel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/vector-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToSigned<Floats>;
using WordVector = hn::Vec<Words>;

// Six rows of sums, a row of the panel, a broadcast and a product take 6 * 2 + 2 + 2 registers, which is all
// that AVX2 has. NEON has twice as many but needs two for each sum.
constexpr int kVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
constexpr int64_t kWidth = kVectors * kLanes;
static_assert(kWidth <= kWidestIntegerPanel);

#if HWY_TARGET == HWY_SCALAR
/// Highway's scalar target has one lane, which cannot hold a pair.
struct PairSums {
  using Pairs = std::pair<int, int>;
  static Pairs widen(const int8_t* from) { return {from[0], from[1]}; }
  static Pairs repeat(const int16_t* from) { return {from[0], from[1]}; }
  void clear() { sum = 0; }
  void add(Pairs a, Pairs b) { sum += a.first * b.first + a.second * b.second; }
  WordVector total() const { return hn::Set(Words(), static_cast<int32_t>(sum)); }

  uint32_t sum;
};
#else
/// A running sum, in each 32-bit lane, of the products of that lane's two 16-bit halves.
struct PairSums {
  using Halves = hn::Repartition<int16_t, Words>;
  using Pairs = hn::Vec<Halves>;

  // An implicit constructor would not be compiled for the target, and could not call those of NEON's vectors.
  HWY_INLINE PairSums() {}  // NOLINT(modernize-use-equals-default)

  static HWY_INLINE Pairs widen(const int8_t* from) {
    return hn::PromoteTo(Halves(), hn::LoadU(hn::Rebind<int8_t, Halves>(), from));
  }
  static HWY_INLINE Pairs repeat(const int16_t* from) {
    int32_t pair = 0;
    std::memcpy(&pair, from, sizeof(pair));
    return hn::BitCast(Halves(), hn::Set(Words(), pair));
  }
  HWY_INLINE void clear() { sum = other = hn::Zero(Words()); }
  HWY_INLINE void add(Pairs a, Pairs b) {
    sum = hn::ReorderWidenMulAccumulate(Words(), a, b, sum, other);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    // Otherwise GCC makes all the products before it adds any, and spills the sums.
    asm("" : "+v"(sum.raw));
#endif
  }
  HWY_INLINE WordVector total() const { return hn::RearrangeToOddPlusEven(sum, other); }

  WordVector sum;
  WordVector other;
};
#endif

template <int kRows>
HWY_NOINLINE void multiply_tile(const int16_t* a, const int8_t* b, int64_t depth, int32_t* tile) {
  // A constructor would clear these in a loop that GCC does not unroll, which keeps them out of registers.
  PairSums sums[kRows][kVectors];
#pragma GCC unroll 24
  for (int n = 0; n < kRows * kVectors; ++n) sums[n / kVectors][n % kVectors].clear();
  for (int64_t k = 0; k < depth; k += 2, b += 2 * kWidth) {
    PairSums::Pairs panel_row[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) panel_row[j] = PairSums::widen(b + 2 * j * kLanes);
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      const PairSums::Pairs pair = PairSums::repeat(a + i * depth + k);
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) sums[i][j].add(pair, panel_row[j]);
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) hn::Store(sums[i][j].total(), Words(), tile + i * kWidth + j * kLanes);
  }
}

/// Takes out the zero points of B, which the products left in, and writes one row.
HWY_INLINE void finish_row(const IntegerPanel& p, int64_t row, const int32_t* sums) {
  HWY_ALIGN float ragged[kWidth];
  void* const out =
      p.scaled != nullptr ? static_cast<void*>(p.scaled + row * p.out_stride) : p.sums + row * p.out_stride;
  void* const to = p.columns == kWidth ? out : ragged;
#pragma GCC unroll 4
  for (int64_t j = 0; j < kWidth; j += kLanes) {
    const WordVector excess = hn::Mul(hn::LoadU(Words(), p.b_zero + j), hn::Set(Words(), p.row_sums[row]));
    const WordVector sum = hn::Sub(hn::Load(Words(), sums + j), excess);
    if (p.scaled != nullptr) {
      store(hn::MulAdd(hn::ConvertTo(Floats(), sum), load(p.scale + j), load(p.bias + j)),
            static_cast<float*>(to) + j);
    } else {
      hn::StoreU(sum, Words(), static_cast<int32_t*>(to) + j);
    }
  }
  if (to != out) std::memcpy(out, ragged, p.columns * sizeof(float));
}

}  // namespace

int64_t integer_panel_width_leaf() { return kWidth; }

int32_t centre_row_leaf(const uint8_t* from, int64_t count, uint8_t flip, int zero, int16_t* to) {
  const hn::Rebind<uint8_t, Words> bytes;
  const hn::Rebind<int16_t, Words> halves;
  WordVector sums = hn::Zero(Words());
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto flipped = hn::Xor(hn::LoadU(bytes, from + i), hn::Set(bytes, flip));
    const auto centred = hn::Sub(hn::PromoteTo(halves, flipped), hn::Set(halves, static_cast<int16_t>(zero)));
    hn::StoreU(centred, halves, to + i);
    sums = hn::Add(sums, hn::PromoteTo(Words(), centred));
  }
  auto sum = static_cast<uint32_t>(hn::GetLane(hn::SumOfLanes(Words(), sums)));
  for (; i < count; ++i) sum += to[i] = static_cast<int16_t>((from[i] ^ flip) - zero);
  if (count % 2 != 0) to[count] = 0;
  return static_cast<int32_t>(sum);
}

void pack_integer_panel_leaf(const uint8_t* from, int64_t row_stride, int64_t depth, int64_t columns,
                             uint8_t flip, int8_t* to) {
  const hn::CappedTag<uint8_t, kWidth> bytes;
  uint8_t padded[2][kWidth] = {};
  for (int64_t k = 0; k < depth; k += 2, to += 2 * kWidth) {
    // The row past an odd depth meets zeros, so any bytes will do for it.
    const uint8_t* rows[2] = {from + k * row_stride, from + std::min(k + 1, depth - 1) * row_stride};
    for (int i = 0; i < 2 && columns < kWidth; ++i) {
      rows[i] = static_cast<const uint8_t*>(std::memcpy(padded[i], rows[i], columns));
    }
    for (int64_t j = 0; j < kWidth; j += hn::Lanes(bytes)) {
      hn::StoreInterleaved2(hn::Xor(hn::LoadU(bytes, rows[0] + j), hn::Set(bytes, flip)),
                            hn::Xor(hn::LoadU(bytes, rows[1] + j), hn::Set(bytes, flip)), bytes,
                            reinterpret_cast<uint8_t*>(to) + 2 * j);
    }
  }
}

void multiply_integer_panel_leaf(const IntegerPanel& p) {
  static constexpr decltype(&multiply_tile<1>) kByRows[kTileRows] = {multiply_tile<1>, multiply_tile<2>,
                                                                     multiply_tile<3>, multiply_tile<4>,
                                                                     multiply_tile<5>, multiply_tile<6>};
  HWY_ALIGN int32_t tile[kTileRows * kWidth];
  for (int64_t row = 0; row < p.rows; row += kTileRows) {
    const int64_t rows = std::min(kTileRows, p.rows - row);
    kByRows[rows - 1](p.a + row * p.depth, p.b, p.depth, tile);
    for (int64_t i = 0; i < rows; ++i) finish_row(p, row + i, tile + i * kWidth);
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

int64_t integer_panel_width() { return TENSORGRAFT_DISPATCH(integer_panel_width_leaf)(); }

int32_t centre_row(const uint8_t* from, int64_t count, uint8_t flip, int zero, int16_t* to) {
  return TENSORGRAFT_DISPATCH(centre_row_leaf)(from, count, flip, zero, to);
}

void pack_integer_panel(const uint8_t* from, int64_t row_stride, int64_t depth, int64_t columns, uint8_t flip,
                        int8_t* to) {
  TENSORGRAFT_DISPATCH(pack_integer_panel_leaf)(from, row_stride, depth, columns, flip, to);
}

void multiply_integer_panel(const IntegerPanel& panel) {
  TENSORGRAFT_DISPATCH(multiply_integer_panel_leaf)(panel);
}

}  // namespace tensorgraft
#endif
