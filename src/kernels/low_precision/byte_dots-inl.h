// The instructions that sum products of small integers into 32-bit lanes. Included once for each SIMD target.

#if defined(TENSORGRAFT_KERNELS_BYTE_DOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORGRAFT_KERNELS_BYTE_DOTS_INL
#undef TENSORGRAFT_KERNELS_BYTE_DOTS_INL
#else
#define TENSORGRAFT_KERNELS_BYTE_DOTS_INL
#endif

#include <cstring>
#include <utility>

#include "kernels/low_precision/byte_dots.h"
#include "kernels/low_precision/codes-inl.h"
#include "kernels/low_precision/sum_epilogue.h"

#undef TENSORGRAFT_HAS_PAIRS
#undef TENSORGRAFT_HAS_FOURS
#define TENSORGRAFT_HAS_PAIRS (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)
#define TENSORGRAFT_HAS_FOURS \
  (TENSORGRAFT_HAS_PAIRS || (HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128))

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

#if TENSORGRAFT_HAS_FOURS
/// Unsigned bytes less `kFoursShift`, as `add_fours` takes them.
HWY_INLINE SumVector shifted_for_fours(SumVector bytes) {
  return TENSORGRAFT_HAS_PAIRS ? bytes : hn::Xor(bytes, hn::Set(Sums(), static_cast<int32_t>(0x80808080)));
}

/// Adds to each lane the products of its four bytes. Those of `b` are signed. It is in assembly because GCC
/// 12 copies a sum to another register and back around each use of the intrinsics, and so that it needs no
/// target of its own.
HWY_INLINE void add_fours(SumVector& sum, SumVector a, SumVector b) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#else
  asm(TENSORGRAFT_SDOT "%0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw));
#endif
}
#endif

#if TENSORGRAFT_HAS_PAIRS
/// Multiplying by these adds each lane's halves.
HWY_INLINE SumVector pairs_of_ones() { return hn::Set(Sums(), 0x10001); }

/// Applies PlainCodes to rows of `kVectors` vectors of sums. `Row` is the tag of a row of codes.
template <int kVectors, class Row = hn::CappedTag<uint8_t, kCodeWidth>>
class PlainCoder {
 public:
  HWY_INLINE explicit PlainCoder(const PlainCodes& plain)
      : biases_(plain.biases),
        zero_(hn::Set(Halves(), plain.zero)),
        lowest_(hn::LoadU(Row(), plain.lowest)),
        highest_(hn::LoadU(Row(), plain.highest)) {
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) scales_[j] = load(plain.scales + j * kLanes);
  }

  /// Each 16 bytes of the result hold four codes from each vector in turn.
  HWY_INLINE ByteVector interleaved(const SumVector (&sums)[kVectors]) const {
    SumVector rounded[kVectors];
#pragma GCC unroll 4
    for (int j = 0; j < kVectors; ++j) {
      const Vector x = hn::MulAdd(hn::ConvertTo(Floats(), sums[j]), scales_[j], load(biases_ + j * kLanes));
      asm("vcvtps2dq %1, %0" : "=v"(rounded[j].raw) : "v"(x.raw));
    }
    const auto narrowed = [&](int j) HWY_ATTR {
      hn::Vec<Halves> halves;
      asm("vpackssdw %2, %1, %0"
          : "=v"(halves.raw)
          : "v"(rounded[j].raw), "v"(rounded[std::min(j + 1, kVectors - 1)].raw));
      return hn::SaturatedAdd(halves, zero_);
    };
    const auto lower = narrowed(0);
    const auto upper = kVectors > 2 ? narrowed(std::min(2, kVectors - 1)) : lower;
    ByteVector codes;
    asm("vpackuswb %2, %1, %0" : "=v"(codes.raw) : "v"(lower.raw), "v"(upper.raw));
    return codes;
  }

  /// The last step, for codes that are in the columns' order.
  HWY_INLINE hn::Vec<Row> clamped(hn::Vec<Row> codes) const {
    return hn::Min(hn::Max(codes, lowest_), highest_);
  }

  /// Under AVX-512, `mask` says which bytes to write.
  HWY_INLINE void write(const SumVector (&sums)[kVectors], uint8_t* to,
                        [[maybe_unused]] uint64_t mask) const {
#if HWY_TARGET == HWY_AVX3
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    _mm512_mask_storeu_epi8(to, mask, clamped({_mm512_permutexvar_epi32(order, interleaved(sums).raw)}).raw);
#else
    const __m256i codes =
        _mm256_permutevar8x32_epi32(interleaved(sums).raw, _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0));
    hn::StoreU(clamped({_mm256_castsi256_si128(codes)}), Row(), to);
#endif
  }

 private:
  using Halves = hn::Repartition<int16_t, Sums>;

  Vector scales_[kVectors];
  const float* biases_;
  hn::Vec<Halves> zero_;
  hn::Vec<Row> lowest_;
  hn::Vec<Row> highest_;
};
#endif

#if HWY_TARGET == HWY_SCALAR
/// Highway's scalar target has one lane, which cannot hold a pair.
struct PairSums {
  using Pairs = std::pair<int, int>;
  static Pairs widen(const int8_t* from) { return {from[0], from[1]}; }
  static Pairs repeat(const int16_t* from) { return {from[0], from[1]}; }
  void clear() { sum = 0; }
  void add(Pairs a, Pairs b) { sum += a.first * b.first + a.second * b.second; }
  SumVector total() const { return hn::Set(Sums(), static_cast<int32_t>(sum)); }

  uint32_t sum;
};
#else
/// A running sum, in each 32-bit lane, of the products of that lane's two 16-bit halves.
struct PairSums {
  using Halves = hn::Repartition<int16_t, Sums>;
  using Pairs = hn::Vec<Halves>;

  // An implicit constructor would not be compiled for the target, and could not call those of NEON's vectors.
  HWY_INLINE PairSums() {}  // NOLINT(modernize-use-equals-default)

  static HWY_INLINE Pairs widen(const int8_t* from) {
    return hn::PromoteTo(Halves(), hn::LoadU(hn::Rebind<int8_t, Halves>(), from));
  }
  static HWY_INLINE Pairs repeat(const int16_t* from) {
    int32_t pair = 0;
    std::memcpy(&pair, from, sizeof(pair));
    return hn::BitCast(Halves(), hn::Set(Sums(), pair));
  }
  HWY_INLINE void clear() { sum = other = hn::Zero(Sums()); }
  HWY_INLINE void add(Pairs a, Pairs b) {
    sum = hn::ReorderWidenMulAccumulate(Sums(), a, b, sum, other);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    // Otherwise GCC makes all the products before it adds any, and spills the sums.
    asm("" : "+v"(sum.raw));
#endif
  }
  HWY_INLINE SumVector total() const { return hn::RearrangeToOddPlusEven(sum, other); }

  SumVector sum;
  SumVector other;
};
#endif

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
