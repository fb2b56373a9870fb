#include "kernels/low_precision/sum_epilogue.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "kernels/low_precision/byte_rows.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/low_precision/sum_epilogue.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/low_precision/codes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

static_assert(kCodeWidth <= SumBlock::kMostColumns);

enum class Residual { kNone, kGate, kFloats, kUnsigned, kSigned };

/// Whether loads and stores can stop at a block's edge.
constexpr bool kHasMasks = HWY_TARGET == HWY_AVX3;

/// A vector of the `count` floats. What is beyond them, or all if there are none, is `fill`.
HWY_INLINE Vector load_columns(const float* from, int64_t column, int64_t count, float fill) {
  const int64_t left = from == nullptr ? 0 : count - column;
  return left <= 0        ? splat(fill)
         : left >= kLanes ? load(from + column)
                          : load_first(from + column, left, fill);
}

template <Residual kResidual>
HWY_INLINE Vector load_residual(const uint8_t* row, int64_t column, [[maybe_unused]] uint16_t mask) {
  if constexpr (kResidual <= Residual::kFloats) {
#if HWY_TARGET == HWY_AVX3
    return {_mm512_maskz_loadu_ps(mask, reinterpret_cast<const float*>(row) + column)};
#else
    return load(reinterpret_cast<const float*>(row) + column);
#endif
  } else {
    using Code = std::conditional_t<kResidual == Residual::kSigned, int8_t, uint8_t>;
#if HWY_TARGET == HWY_AVX3
    const hn::Vec<hn::Rebind<Code, Floats>> codes = {_mm_maskz_loadu_epi8(mask, row + column)};
#else
    const auto codes = hn::LoadU(hn::Rebind<Code, Floats>(), reinterpret_cast<const Code*>(row) + column);
#endif
    return hn::ConvertTo(Floats(), hn::PromoteTo(Sums(), codes));
  }
}

HWY_INLINE void store_floats(Vector x, float* to, [[maybe_unused]] uint16_t mask) {
#if HWY_TARGET == HWY_AVX3
  _mm512_mask_storeu_ps(to, mask, x.raw);
#else
  store(x, to);
#endif
}

bool is_clamp(const Activation& f) {
  return f.kind == Activation::Kind::kIdentity || f.kind == Activation::Kind::kRelu ||
         f.kind == Activation::Kind::kClip;
}

/// Whether the result needs passes over floats after the one that scales the sums.
bool has_later_passes(const SumEpilogue& e) { return !is_clamp(e.activation) || e.factor != nullptr; }

/// Where some rows lie. Steps are in bytes.
struct Rows {
  const int32_t* sums;
  int64_t count;
  const float* scales;
  const uint8_t* residual;
  int64_t residual_step;
  uint8_t* out;
  int64_t out_step;
};

/// Without masks, it reads and writes a panel's whole width. The activation is applied only if it is a clamp.
template <bool kRounds, Residual kResidual, bool kToCodes, int kVectors>
HWY_NOINLINE void finish_rows(const PanelEpilogue& p, Rows rows) {
  const ByteCoding coding = p.e.coding.value_or(ByteCoding());
  const int rounding_zero = p.e.rounding.value_or(ByteCoding()).unsigned_zero();
  const Vector lowest_rounded = splat(static_cast<float>(-rounding_zero));
  const Vector highest_rounded = splat(static_cast<float>(255 - rounding_zero));
  const Vector from_rounded = splat(p.from_rounded);
  const Vector from_residual = splat(p.from_residual);
  const Vector residual_offset = splat(p.residual_offset);
  const uint64_t mask = first_bits(p.columns);
  const auto last_mask = static_cast<uint16_t>(mask >> (kVectors - 1) * kLanes);
  const bool is_float = !kRounds && !kToCodes && p.are_floats;
  Vector scales[kVectors];
  Vector biases[kVectors];
#pragma GCC unroll 4
  for (int j = 0; j < kVectors; ++j) {
    scales[j] = load(p.scales + j * kLanes);
    biases[j] = load(p.biases + j * kLanes);
  }
  for (int64_t i = 0; i < rows.count; ++i, rows.sums += kCodeWidth, rows.out += rows.out_step) {
    Vector values[kCodeVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) {
      const SumVector sum = hn::Load(Sums(), rows.sums + j * kLanes);
      values[j] = is_float ? hn::BitCast(Floats(), sum) : hn::ConvertTo(Floats(), sum);
    }
    if (rows.scales == nullptr) {
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) values[j] = hn::MulAdd(values[j], scales[j], biases[j]);
    } else {
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j)
        values[j] = hn::MulAdd(hn::Mul(values[j], scales[j]), splat(rows.scales[i]), biases[j]);
    }
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) {
      const uint16_t lanes = j == kVectors - 1 ? last_mask : 0xFFFF;
      const Vector low = load(p.lows + j * kLanes);
      const Vector high = load(p.highs + j * kLanes);
      Vector x = values[j];
      if constexpr (kRounds) {
        x = hn::MulAdd(hn::Round(clamp_to_codes(x, lowest_rounded, highest_rounded)), from_rounded,
                       residual_offset);
      }
      if constexpr (kResidual == Residual::kGate) {
        x = hn::Mul(x, load_residual<kResidual>(rows.residual, j * kLanes, lanes));
      } else if constexpr (kResidual != Residual::kNone) {
        x = hn::MulAdd(load_residual<kResidual>(rows.residual, j * kLanes, lanes), from_residual, x);
      }
      if constexpr (kToCodes) {
        values[j] = clamp_to_codes(x, low, high);
      } else {
        store_floats(at_most(at_least(x, low), high), reinterpret_cast<float*>(rows.out) + j * kLanes, lanes);
      }
    }
    if constexpr (kToCodes) {
#pragma GCC unroll 4
      for (int j = kVectors; j < kCodeVectors; ++j) values[j] = values[j % kVectors];
      store_codes(values, coding.unsigned_zero(), coding.flip(), rows.out, mask);
    }
    if constexpr (kResidual != Residual::kNone) rows.residual += rows.residual_step;
  }
}

template <bool kRounds, Residual kResidual, bool kToCodes, int kVectors = kCodeVectors>
HWY_INLINE void finish_by_width(const PanelEpilogue& p, const Rows& rows) {
  if constexpr (kHasMasks && kVectors > 1) {
    if (p.columns <= (kVectors - 1) * kLanes)
      return finish_by_width<kRounds, kResidual, kToCodes, kVectors - 1>(p, rows);
  }
  finish_rows<kRounds, kResidual, kToCodes, kVectors>(p, rows);
}

template <bool kRounds, bool kToCodes>
HWY_INLINE void finish_by_residual(const PanelEpilogue& p, const Rows& rows) {
  const SumEpilogue& e = p.e;
  if (e.residual == nullptr) return finish_by_width<kRounds, Residual::kNone, kToCodes>(p, rows);
  if (!e.residual_coding) return finish_by_width<kRounds, Residual::kFloats, kToCodes>(p, rows);
  if (e.residual_coding->is_signed) return finish_by_width<kRounds, Residual::kSigned, kToCodes>(p, rows);
  finish_by_width<kRounds, Residual::kUnsigned, kToCodes>(p, rows);
}

void scale_rows(const PanelEpilogue& p, const Rows& rows) {
  const SumEpilogue& e = p.e;
  if (e.is_gated && e.residual != nullptr) return finish_by_width<false, Residual::kGate, false>(p, rows);
  if (e.coding && !has_later_passes(e))
    return e.rounding ? finish_by_residual<true, true>(p, rows) : finish_by_residual<false, true>(p, rows);
  e.rounding ? finish_by_residual<true, false>(p, rows) : finish_by_residual<false, false>(p, rows);
}

HWY_INLINE Rows rows_at(const SumEpilogue& e, const void* sums, int64_t row, int64_t count) {
  const int64_t residual_step = e.residual != nullptr ? e.residual_stride * e.residual_bytes() : 0;
  const int64_t out_step = e.stride * e.out_bytes();
  return {static_cast<const int32_t*>(sums),
          count,
          e.row_scale != nullptr ? e.row_scale + row : nullptr,
          static_cast<const uint8_t*>(e.residual) + row * residual_step,
          residual_step,
          static_cast<uint8_t*>(e.out) + row * out_step,
          out_step};
}

void copy_sums(const PanelEpilogue& p, void* sums, int64_t row, int64_t count) {
  constexpr int64_t kSum = sizeof(int32_t);
  copy_rows({static_cast<const uint8_t*>(sums), kCodeWidth * kSum},
            {static_cast<uint8_t*>(p.e.out) + row * p.e.stride * kSum, p.e.stride * kSum},
            {count, p.columns * kSum});
}

void finish_in_place(const PanelEpilogue& p, void* sums, int64_t row, int64_t count) {
  const Rows rows = rows_at(p.e, sums, row, count);
  scale_rows(p, rows);
  if (!is_clamp(p.e.activation))
    activate_rows(p.e.activation, reinterpret_cast<float*>(rows.out), count, p.columns, p.e.stride);
}

/// Works on padded copies, so that it touches nothing beyond the block's edge and can take any activation.
void finish_in_steps(const PanelEpilogue& p, void* sums, int64_t row, int64_t count) {
  const SumEpilogue& e = p.e;
  HWY_ALIGN float residual[SumBlock::kMostRows * kCodeWidth];
  HWY_ALIGN float results[SumBlock::kMostRows * kCodeWidth];
  const int64_t width = kHasMasks ? (p.columns + kLanes - 1) / kLanes * kLanes : kCodeWidth;
  const Rows rows = rows_at(e, sums, row, count);
  Rows inner = rows;
  inner.out = reinterpret_cast<uint8_t*>(results);
  inner.out_step = width * (has_later_passes(e) ? 4 : e.out_bytes());
  if (!kHasMasks && e.residual != nullptr && p.columns < width) {
    std::fill_n(residual, count * width, 0.F);
    inner.residual = reinterpret_cast<const uint8_t*>(residual);
    inner.residual_step = width * e.residual_bytes();
    copy_rows({rows.residual, rows.residual_step},
              {reinterpret_cast<uint8_t*>(residual), inner.residual_step},
              {count, p.columns * e.residual_bytes()});
  }
  // The activation meets the padding too, and could be slow on what lies there.
  if (kHasMasks && p.columns < width) std::fill_n(results, count * width, 0.F);
  scale_rows(p, inner);
  if (!is_clamp(e.activation)) activate(e.activation, results, results, count * width);
  for (int64_t j = 0; j < width && e.factor != nullptr; j += kLanes) {
    const Vector factor = load(p.factors + j);
    for (int64_t i = j; i < count * width; i += width) store(hn::Mul(load(results + i), factor), results + i);
  }
  if (e.coding && has_later_passes(e)) {
    inner.out = static_cast<uint8_t*>(sums);
    inner.out_step = width;
    quantise_bytes(*e.coding, results, inner.out, count * width);
  }
  copy_rows({inner.out, inner.out_step}, {rows.out, rows.out_step}, {count, p.columns * e.out_bytes()});
}

}  // namespace

void prepare_epilogue_leaf(PanelEpilogue& p) {
  SumEpilogue& e = p.e;
  p.finish_block = copy_sums;
  if (e.keeps_sums) return;

  // A moderate positive factor can go ahead of a clamp, and join the scale, the bias and the bounds.
  bool folds_factor = e.coding && is_clamp(e.activation) && !e.rounding && e.residual == nullptr;
  for (int64_t j = 0; j < kCodeWidth; j += kLanes) {
    const Vector factor = load_columns(e.factor, j, p.columns, 1);
    store(factor, p.factors + j);
    folds_factor = folds_factor && hn::AllTrue(Floats(), hn::And(hn::Gt(factor, splat(0x1p-20F)),
                                                                 hn::Lt(factor, splat(0x1p20F))));
  }
  if (folds_factor) e.factor = nullptr;
  const bool needs_steps =
      (!kHasMasks && p.columns < kCodeWidth) || e.factor != nullptr || (e.coding && has_later_passes(e));
  p.finish_block = needs_steps ? finish_in_steps : finish_in_place;

  const bool is_to_codes = e.coding && !has_later_passes(e);
  const ByteCoding coding = e.coding.value_or(ByteCoding());
  const ByteCoding residual = e.residual == nullptr ? ByteCoding() : e.residual_coding.value_or(ByteCoding());
  const float to_result = is_to_codes ? 1 / coding.scale : 1;
  p.from_rounded = e.rounding.value_or(ByteCoding()).scale * to_result;
  p.from_residual = residual.scale * to_result;
  p.residual_offset = static_cast<float>(residual.flip() - residual.unsigned_zero()) * p.from_residual;
  const bool clips = e.activation.kind == Activation::Kind::kClip;
  const float low = clips ? e.activation.alpha : e.activation.kind == Activation::Kind::kRelu ? 0 : -INFINITY;
  const float high = clips ? e.activation.beta : INFINITY;
  p.is_plain = (kHasMasks || (HWY_TARGET == HWY_AVX2 && p.columns == kCodeWidth)) && is_to_codes &&
               !coding.is_signed && !e.rounding && e.residual == nullptr && e.row_scale == nullptr &&
               low <= high;

  const PerLine<float> scale = e.column_scale;
  Vector lows[kCodeVectors];
  Vector highs[kCodeVectors];
  for (int n = 0; n < kCodeVectors; ++n) {
    const int64_t j = n * kLanes;
    const Vector to_last = hn::Mul(folds_factor ? load(p.factors + j) : splat(1), splat(to_result));
    const Vector to_first = e.rounding ? splat(1 / e.rounding->scale) : to_last;
    const Vector given = load_columns(scale.repeated ? nullptr : scale.data, j, p.columns,
                                      scale.data != nullptr ? *scale.data : 1);
    const Vector scales = hn::Mul(hn::Mul(given, splat(e.scale)), to_first);
    const Vector biases = hn::MulAdd(load_columns(e.bias, j, p.columns, 0), to_first,
                                     splat(e.rounding ? 0 : p.residual_offset));
    const auto bound = [&](float x) HWY_ATTR {
      return is_to_codes ? at_most(at_least(hn::Mul(splat(x), to_last), splat(-256)), splat(256)) : splat(x);
    };
    store(scales, p.scales + j);
    store(biases, p.biases + j);
    store(lows[n] = bound(low), p.lows + j);
    store(highs[n] = bound(high), p.highs + j);
    // A sum is at most 2^31.
    const Vector most = hn::MulAdd(hn::Abs(scales), splat(0x1p31F), hn::Abs(biases));
    p.is_plain = p.is_plain && hn::AllTrue(Floats(), hn::Lt(most, splat(0x1p30F)));
  }
  if (!p.is_plain) return;
  store_codes(lows, coding.zero_point, 0, p.lowest_codes);
  store_codes(highs, coding.zero_point, 0, p.highest_codes);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

namespace {

void fetch_rows(const SumEpilogue& e, int64_t row, int64_t rows, int64_t columns) {
  const auto fetch = [&](const void* first, int64_t row_stride, int64_t element_bytes) {
    constexpr int64_t kCacheLine = 64;
    const int64_t step = row_stride * element_bytes;
    // Rows that share a line need one request between them.
    const int64_t rows_in_line = step > 0 && step <= kCacheLine / 2 ? 2 : 1;
    for (int64_t j = 0; j < columns * element_bytes; j += kCacheLine) {
      for (int64_t i = row; i < row + rows; i += rows_in_line)
        __builtin_prefetch(static_cast<const std::byte*>(first) + i * step + j);
    }
  };
  fetch(e.out, e.stride, e.out_bytes());
  if (e.residual != nullptr && e.residual != e.out) fetch(e.residual, e.residual_stride, e.residual_bytes());
}

}  // namespace

SumEpilogue SumEpilogue::at(int64_t row, int64_t column) const {
  SumEpilogue part = *this;
  if (out != nullptr) part.out = static_cast<std::byte*>(out) + (row * stride + column) * out_bytes();
  part.column_scale = column_scale.from(column);
  if (row_scale != nullptr) part.row_scale += row;
  if (bias != nullptr) part.bias += column;
  if (factor != nullptr) part.factor += column;
  if (residual != nullptr) {
    part.residual =
        static_cast<const std::byte*>(residual) + (row * residual_stride + column) * residual_bytes();
  }
  return part;
}

void SumEpilogue::fetch(int64_t rows, int64_t columns) const { fetch_rows(*this, 0, rows, columns); }

void SumEpilogue::look_up(int64_t rows, int64_t columns) const {
  auto* codes = static_cast<uint8_t*>(out);
  if (table != nullptr) look_up_rows(table, {codes, stride}, {codes, stride}, {rows, columns});
}

PanelEpilogue::PanelEpilogue(const SumEpilogue& epilogue, int64_t columns, bool are_floats)
    : e(epilogue), columns(columns), are_floats(are_floats) {
  TENSORGRAFT_DISPATCH(prepare_epilogue_leaf)(*this);
}

void PanelEpilogue::fetch(int64_t row, int64_t rows) const { fetch_rows(e, row, rows, columns); }

std::optional<PlainCodes> PanelEpilogue::plain_codes() const {
  if (!is_plain) return std::nullopt;
  return PlainCodes{scales,       biases,        e.coding.value_or(ByteCoding()).zero_point,
                    lowest_codes, highest_codes, static_cast<uint8_t*>(e.out),
                    e.stride};
}

void finish_sums(const SumBlock& block, const SumEpilogue& epilogue) {
  PanelEpilogue(epilogue, block.columns, block.are_floats).finish(block.sums, 0, block.rows);
}

}  // namespace tensorgraft
#endif
