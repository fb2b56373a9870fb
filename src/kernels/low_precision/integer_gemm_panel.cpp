#include "kernels/low_precision/integer_gemm_panel.h"

#include <algorithm>
#include <cstring>

#include "kernels/gemm/panel_regions.h"
#include "kernels/simd/simd.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/low_precision/integer_gemm_panel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/low_precision/byte_dots-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

template <int kRows>
HWY_NOINLINE void multiply_tile(const int16_t* a, const int8_t* b, int64_t depth, const int32_t* initial,
                                int32_t* tile) {
  // A constructor would clear these in a loop that GCC does not unroll, which keeps them out of registers.
  PairSums sums[kRows][kCodeVectors];
#pragma GCC unroll 24
  for (int n = 0; n < kRows * kCodeVectors; ++n) sums[n / kCodeVectors][n % kCodeVectors].clear();
  for (int64_t k = 0; k < depth; k += 2, b += 2 * kCodeWidth) {
    PairSums::Pairs panel_row[kCodeVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kCodeVectors; ++j) panel_row[j] = PairSums::widen(b + 2 * j * kLanes);
#pragma GCC unroll 6
    for (int i = 0; i < kRows; ++i) {
      const PairSums::Pairs pair = PairSums::repeat(a + i * depth + k);
#pragma GCC unroll 4
      for (int j = 0; j < kCodeVectors; ++j) sums[i][j].add(pair, panel_row[j]);
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int j = 0; j < kCodeVectors; ++j) {
      hn::Store(hn::Add(sums[i][j].total(), hn::Load(Sums(), initial + j * kLanes)), Sums(),
                tile + i * kCodeWidth + j * kLanes);
    }
  }
}

}  // namespace

int64_t integer_panel_width_leaf() { return kCodeWidth; }

void pack_integer_panel_leaf(const PanelSource& source, int8_t* to, int32_t* column_sums) {
  const hn::CappedTag<uint8_t, kCodeWidth> bytes;
  auto* out = reinterpret_cast<uint8_t*>(to);
  SumVector sums[kCodeVectors];
  for (SumVector& sum : sums) sum = hn::Set(Sums(), static_cast<int32_t>(-128 * source.depth));
  for (int64_t k = 0; k < source.depth; k += 4, out += 4 * kCodeWidth) {
    const uint8_t* from = source.data + k * source.stride;
    for (int64_t j = 0; j < kCodeWidth; j += hn::Lanes(bytes)) {
      const auto row = [&](int i) HWY_ATTR {
        return hn::Xor(hn::LoadU(bytes, from + i * source.stride + j), hn::Set(bytes, source.flip));
      };
      if (source.in_fours) {
        hn::StoreInterleaved4(row(0), row(1), row(2), row(3), bytes, out + 4 * j);
      } else {
        hn::StoreInterleaved2(row(0), row(1), bytes, out + 2 * j);
        hn::StoreInterleaved2(row(2), row(3), bytes, out + 2 * kCodeWidth + 2 * j);
      }
    }
#pragma GCC unroll 16
    for (int n = 0; n < 4 * kCodeVectors; ++n) {
      sums[n / 4] =
          hn::Add(sums[n / 4], load_codes(from + n % 4 * source.stride + n / 4 * kLanes, source.flip ^ 0x80));
    }
  }
  for (int j = 0; j < kCodeVectors; ++j) hn::StoreU(sums[j], Sums(), column_sums + j * kLanes);
}

void widen_bytes_leaf(const uint8_t* from, uint8_t flip, int16_t* to, int64_t count) {
  const hn::ScalableTag<int16_t> halves;
  const hn::Rebind<uint8_t, decltype(halves)> bytes;
  int64_t i = 0;
  for (; i + hn::Lanes(halves) <= count; i += hn::Lanes(halves)) {
    hn::StoreU(hn::PromoteTo(halves, hn::Xor(hn::LoadU(bytes, from + i), hn::Set(bytes, flip))), halves,
               to + i);
  }
  for (; i < count; ++i) to[i] = static_cast<int16_t>(from[i] ^ flip);
}

uint32_t sum_bytes_leaf(const uint8_t* from, int64_t count, uint8_t flip) {
  SumVector sums = hn::Zero(Sums());
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) sums = hn::Add(sums, load_codes(from + i, flip));
  auto sum = static_cast<uint32_t>(hn::GetLane(hn::SumOfLanes(Sums(), sums)));
  for (; i < count; ++i) sum += from[i] ^ flip;
  return sum;
}

void start_sums_leaf(const int32_t* column_sums, uint32_t zero, const int32_t* bias, int64_t columns,
                     int32_t* initial) {
  const SumVector factor = hn::Set(Sums(), static_cast<int32_t>(-zero));
  std::fill_n(initial, kCodeWidth, 0);
  if (bias != nullptr) std::copy_n(bias, columns, initial);
  for (int64_t j = 0; j < kCodeWidth; j += kLanes) {
    hn::Store(hn::Add(hn::Mul(hn::LoadU(Sums(), column_sums + j), factor), hn::Load(Sums(), initial + j)),
              Sums(), initial + j);
  }
}

void multiply_widened_leaf(const int16_t* a, int64_t rows, int64_t depth, const int8_t* b,
                           const int32_t* initial, int32_t* sums) {
  static constexpr decltype(&multiply_tile<1>) kByRows[kTileRows] = {multiply_tile<1>, multiply_tile<2>,
                                                                     multiply_tile<3>, multiply_tile<4>,
                                                                     multiply_tile<5>, multiply_tile<6>};
  for (int64_t row = 0; row < rows; row += kTileRows) {
    kByRows[std::min(kTileRows, rows - row) - 1](a + row * depth, b, depth, initial, sums + row * kCodeWidth);
  }
}

void subtract_outer_product_leaf(const uint32_t* of_rows, int64_t rows, const int32_t* of_columns,
                                 int32_t* sums) {
  for (int64_t i = 0; i < rows; ++i) {
    const SumVector factor = hn::Set(Sums(), static_cast<int32_t>(of_rows[i]));
    for (int64_t j = 0; j < kCodeWidth; j += kLanes, sums += kLanes) {
      hn::Store(hn::Sub(hn::Load(Sums(), sums), hn::Mul(hn::LoadU(Sums(), of_columns + j), factor)), Sums(),
                sums);
    }
  }
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

int64_t integer_panel_width() { return TENSORGRAFT_DISPATCH(integer_panel_width_leaf)(); }

void pack_integer_panel(const PanelSource& source, int8_t* to, int32_t* column_sums) {
  TENSORGRAFT_DISPATCH(pack_integer_panel_leaf)(source, to, column_sums);
}

void widen_bytes(const uint8_t* from, uint8_t flip, int16_t* to, int64_t count) {
  TENSORGRAFT_DISPATCH(widen_bytes_leaf)(from, flip, to, count);
}

uint32_t sum_bytes(const uint8_t* from, int64_t count, uint8_t flip) {
  return TENSORGRAFT_DISPATCH(sum_bytes_leaf)(from, count, flip);
}

void start_sums(const int32_t* column_sums, uint32_t zero, const int32_t* bias, int64_t columns,
                int32_t* initial) {
  TENSORGRAFT_DISPATCH(start_sums_leaf)(column_sums, zero, bias, columns, initial);
}

void multiply_widened(const int16_t* a, int64_t rows, int64_t depth, const int8_t* b, const int32_t* initial,
                      int32_t* sums) {
  TENSORGRAFT_DISPATCH(multiply_widened_leaf)(a, rows, depth, b, initial, sums);
}

void subtract_outer_product(const uint32_t* of_rows, int64_t rows, const int32_t* of_columns, int32_t* sums) {
  TENSORGRAFT_DISPATCH(subtract_outer_product_leaf)(of_rows, rows, of_columns, sums);
}

}  // namespace tensorgraft
#endif
