#include "kernels/low_precision/sum_epilogue.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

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

/// `count` floats, padded to a panel's width, or else `fill`.
HWY_INLINE void load_columns(const float* from, int64_t count, float fill, Vector (&to)[kCodeVectors]) {
#pragma GCC unroll 4
  for (int j = 0; j < kCodeVectors; ++j) {
    const int64_t left = from == nullptr ? 0 : count - j * kLanes;
    to[j] = left <= 0        ? splat(fill)
            : left >= kLanes ? load(from + j * kLanes)
                             : load_first(from + j * kLanes, left);
  }
}

template <Residual kResidual>
HWY_INLINE Vector load_residual(const uint8_t* row, int64_t column) {
  if constexpr (kResidual <= Residual::kFloats) {
    return load(reinterpret_cast<const float*>(row) + column);
  } else {
    using Code = std::conditional_t<kResidual == Residual::kSigned, int8_t, uint8_t>;
    const auto codes = hn::LoadU(hn::Rebind<Code, Floats>(), reinterpret_cast<const Code*>(row) + column);
    return hn::ConvertTo(Floats(), hn::PromoteTo(Sums(), codes));
  }
}

bool is_clamp(const Activation& f) {
  return f.kind == Activation::Kind::kIdentity || f.kind == Activation::Kind::kRelu ||
         f.kind == Activation::Kind::kClip;
}

/// Rows of whole vectors, and if it writes codes of a panel's whole width. The activation is applied only if
/// it is a clamp. Each division by a scale is folded into the factors that come before it.
template <bool kRounds, Residual kResidual, bool kToCodes>
HWY_NOINLINE void finish_rows(const SumBlock& block, const SumEpilogue& e) {
  const ByteCoding coding = e.coding.value_or(ByteCoding());
  const ByteCoding rounding = e.rounding.value_or(ByteCoding());
  const ByteCoding residual_coding =
      kResidual == Residual::kNone ? ByteCoding() : e.residual_coding.value_or(ByteCoding());
  const float to_result = 1 / coding.scale;
  const Vector to_first = splat(kRounds ? 1 / rounding.scale : to_result);
  const Vector from_rounded = splat(rounding.scale * to_result);
  const Vector from_residual = splat(residual_coding.scale * to_result);
  const Vector lowest_rounded = splat(static_cast<float>(-rounding.unsigned_zero()));
  const Vector highest_rounded = splat(static_cast<float>(255 - rounding.unsigned_zero()));
  const int residual_zero = residual_coding.unsigned_zero() - residual_coding.flip();
  const Vector residual_offset = hn::Mul(splat(static_cast<float>(-residual_zero)), from_residual);

  const bool clips = e.activation.kind == Activation::Kind::kClip;
  const auto bound = [&](float x) { return kToCodes ? std::clamp(x * to_result, -256.F, 256.F) : x; };
  const Vector low = splat(bound(clips                                          ? e.activation.alpha
                                 : e.activation.kind == Activation::Kind::kRelu ? 0
                                                                                : -INFINITY));
  const Vector high = splat(bound(clips ? e.activation.beta : INFINITY));

  Vector scales[kCodeVectors];
  Vector biases[kCodeVectors];
  load_columns(e.column_scale.repeated ? nullptr : e.column_scale.data, block.columns,
               e.column_scale.data != nullptr ? *e.column_scale.data : 1, scales);
  load_columns(e.bias, block.columns, 0, biases);
#pragma GCC unroll 4
  for (int j = 0; j < kCodeVectors; ++j) {
    scales[j] = hn::Mul(hn::Mul(scales[j], splat(e.scale)), to_first);
    biases[j] = hn::MulAdd(biases[j], to_first, kRounds ? splat(0) : residual_offset);
  }

  const int64_t columns = block.columns;
  const bool are_floats = block.are_floats;
  const auto* sums = static_cast<const int32_t*>(block.sums);
  const auto* residual = static_cast<const uint8_t*>(e.residual);
  auto* out = static_cast<uint8_t*>(e.out);
  const int64_t residual_step = e.residual_stride * (kResidual <= Residual::kFloats ? 4 : 1);
  const int64_t out_step = e.stride * (kToCodes ? 1 : 4);
  for (int64_t i = block.rows; i > 0; --i, sums += kCodeWidth, out += out_step) {
    Vector values[kCodeVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kCodeVectors; ++j) {
      values[j] = splat(0);
      if (j * kLanes >= columns) continue;
      const SumVector sum = hn::Load(Sums(), sums + j * kLanes);
      const bool is_float = !kRounds && !kToCodes && are_floats;
      Vector x = hn::MulAdd(is_float ? hn::BitCast(Floats(), sum) : hn::ConvertTo(Floats(), sum), scales[j],
                            biases[j]);
      if constexpr (kRounds) {
        x = hn::MulAdd(hn::Round(clamp_to_codes(x, lowest_rounded, highest_rounded)), from_rounded,
                       residual_offset);
      }
      if constexpr (kResidual == Residual::kGate) {
        x = hn::Mul(x, load_residual<kResidual>(residual, j * kLanes));
      } else if constexpr (kResidual != Residual::kNone) {
        x = hn::MulAdd(load_residual<kResidual>(residual, j * kLanes), from_residual, x);
      }
      if constexpr (kToCodes) {
        values[j] = clamp_to_codes(x, low, high);
      } else {
        store(at_most(at_least(x, low), high), reinterpret_cast<float*>(out) + j * kLanes);
      }
    }
    if constexpr (kToCodes) store_codes(values, coding.unsigned_zero(), coding.flip(), out);
    if constexpr (kResidual != Residual::kNone) residual += residual_step;
  }
}

template <bool kRounds, bool kToCodes>
void finish_by_residual(const SumBlock& block, const SumEpilogue& e) {
  if (e.residual == nullptr) return finish_rows<kRounds, Residual::kNone, kToCodes>(block, e);
  if (!e.residual_coding) return finish_rows<kRounds, Residual::kFloats, kToCodes>(block, e);
  if (e.residual_coding->is_signed) return finish_rows<kRounds, Residual::kSigned, kToCodes>(block, e);
  finish_rows<kRounds, Residual::kUnsigned, kToCodes>(block, e);
}

void finish_whole_rows(const SumBlock& block, const SumEpilogue& e) {
  if (e.is_gated && e.residual != nullptr) return finish_rows<false, Residual::kGate, false>(block, e);
  if (e.coding)
    return e.rounding ? finish_by_residual<true, true>(block, e) : finish_by_residual<false, true>(block, e);
  e.rounding ? finish_by_residual<true, false>(block, e) : finish_by_residual<false, false>(block, e);
}

void copy_rows(const SumBlock& block, int64_t element_bytes, const void* from, int64_t from_stride, void* to,
               int64_t to_stride) {
  const int64_t size = block.columns * element_bytes;
  const auto* in = static_cast<const uint8_t*>(from);
  auto* out = static_cast<uint8_t*>(to);
  for (int64_t i = block.rows; i > 0;
       --i, in += from_stride * element_bytes, out += to_stride * element_bytes) {
#if HWY_TARGET == HWY_AVX3
    const hn::ScalableTag<uint8_t> bytes;
    if (size <= hn::Lanes(bytes)) {
      const auto mask = hn::FirstN(bytes, size);
      hn::BlendedStore(hn::MaskedLoad(mask, bytes, in), mask, bytes, out);
      continue;
    }
#endif
    std::memcpy(out, in, size);
  }
}

/// Works on padded copies, so that it touches nothing beyond the block's edge and can take any activation.
HWY_NOINLINE void finish_in_steps(const SumBlock& block, const SumEpilogue& e) {
  HWY_ALIGN float residual[SumBlock::kMostRows * kCodeWidth];
  HWY_ALIGN float results[SumBlock::kMostRows * kCodeWidth];
  SumEpilogue inner = e;
  inner.out = results;
  inner.stride = kCodeWidth;
  if (e.residual != nullptr && block.columns < kCodeWidth) {
    std::fill_n(residual, block.rows * kCodeWidth / (e.residual_coding ? 2 : 1), 0.F);
    copy_rows(block, e.residual_coding ? 1 : 4, e.residual, e.residual_stride, residual, kCodeWidth);
    inner.residual = residual;
    inner.residual_stride = kCodeWidth;
  }
  if (!is_clamp(e.activation)) {
    inner.coding.reset();
    // The activation meets the padding too, and could be slow on what lies there.
    if (block.columns < kCodeWidth) std::fill_n(results, block.rows * kCodeWidth, 0.F);
  }
  finish_whole_rows(block, inner);
  if (!is_clamp(e.activation)) activate(e.activation, results, results, block.rows * kCodeWidth);
  const bool quantises = e.coding && !inner.coding;
  if (quantises)
    quantise_bytes(*e.coding, results, static_cast<uint8_t*>(block.sums), block.rows * kCodeWidth);
  copy_rows(block, e.coding ? 1 : 4, quantises ? block.sums : results, kCodeWidth, e.out, e.stride);
}

}  // namespace

void finish_sums_leaf(const SumBlock& block, const SumEpilogue& e) {
  if (e.keeps_sums) return copy_rows(block, 4, block.sums, kCodeWidth, e.out, e.stride);
  if (block.columns < kCodeWidth || (e.coding && !is_clamp(e.activation))) return finish_in_steps(block, e);
  finish_whole_rows(block, e);
  if (!is_clamp(e.activation))
    activate_rows(e.activation, static_cast<float*>(e.out), block.rows, kCodeWidth, e.stride);
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {

SumEpilogue SumEpilogue::at(int64_t row, int64_t column) const {
  SumEpilogue part = *this;
  if (out != nullptr) part.out = static_cast<std::byte*>(out) + (row * stride + column) * (coding ? 1 : 4);
  part.column_scale = column_scale.from(column);
  if (bias != nullptr) part.bias += column;
  if (residual != nullptr) {
    part.residual = static_cast<const std::byte*>(residual) +
                    (row * residual_stride + column) * (residual_coding ? 1 : 4);
  }
  return part;
}

void SumEpilogue::fetch(int64_t rows, int64_t columns) const {
  const auto fetch_rows = [&](const void* first, int64_t row_stride, int64_t element_bytes) {
    constexpr int64_t kCacheLine = 64;
    for (int64_t j = 0; j < columns * element_bytes; j += kCacheLine) {
      for (int64_t i = 0; i < rows; ++i) {
        __builtin_prefetch(static_cast<const std::byte*>(first) + i * row_stride * element_bytes + j);
      }
    }
  };
  fetch_rows(out, stride, coding ? 1 : 4);
  if (residual != nullptr && residual != out) fetch_rows(residual, residual_stride, residual_coding ? 1 : 4);
}

void finish_sums(const SumBlock& block, const SumEpilogue& epilogue) {
  TENSORGRAFT_DISPATCH(finish_sums_leaf)(block, epilogue);
}

}  // namespace tensorgraft
#endif
