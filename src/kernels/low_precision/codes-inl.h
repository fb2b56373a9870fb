// Conversions between floats and 8-bit codes that several leaf loops share. Included once for each SIMD
// target.

#if defined(TENSORGRAFT_KERNELS_CODES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORGRAFT_KERNELS_CODES_INL
#undef TENSORGRAFT_KERNELS_CODES_INL
#else
#define TENSORGRAFT_KERNELS_CODES_INL
#endif

#include <cstring>

#include "kernels/low_precision/quantise_math.h"
#include "kernels/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {

using Sums = hn::RebindToSigned<Floats>;
using SumVector = hn::Vec<Sums>;
using Codes = hn::Rebind<uint8_t, Floats>;
using Bytes = hn::ScalableTag<uint8_t>;
using ByteVector = hn::Vec<Bytes>;
inline constexpr int64_t kByteLanes = hn::MaxLanes(Bytes());

/// The vectors across a panel of an integer product. Six rows of sums, a row of the panel, a broadcast and a
/// product take 6 * 2 + 2 + 2 registers, which is all that AVX2 has. NEON has twice as many but needs two
/// for each sum.
inline constexpr int kCodeVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
inline constexpr int64_t kCodeWidth = kCodeVectors * kLanes;

HWY_INLINE SumVector load_codes(const uint8_t* from, uint8_t flip) {
  return hn::PromoteTo(Sums(), hn::Xor(hn::LoadU(Codes(), from), hn::Set(Codes(), flip)));
}

/// Rounds `kCodeWidth` floats to even, adds `zero`, saturates and writes the bytes xor `flip`. The floats are
/// within 2^15 of 0. Under AVX-512, `mask` says which bytes to write.
HWY_INLINE void store_codes(const Vector (&values)[kCodeVectors], int zero, uint8_t flip, uint8_t* to,
                            [[maybe_unused]] uint64_t mask = ~uint64_t{0}) {
  // Highway narrows one vector at a time, in three times the instructions.
#if HWY_TARGET == HWY_AVX3
  const __m512i zeros = _mm512_set1_epi16(static_cast<int16_t>(zero));
  const __m512i low =
      _mm512_packs_epi32(_mm512_cvtps_epi32(values[0].raw), _mm512_cvtps_epi32(values[1].raw));
  const __m512i high =
      _mm512_packs_epi32(_mm512_cvtps_epi32(values[2].raw), _mm512_cvtps_epi32(values[3].raw));
  const __m512i bytes = _mm512_packus_epi16(_mm512_adds_epi16(low, zeros), _mm512_adds_epi16(high, zeros));
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  _mm512_mask_storeu_epi8(
      to, mask,
      _mm512_xor_si512(_mm512_permutexvar_epi32(order, bytes), _mm512_set1_epi8(static_cast<char>(flip))));
#elif HWY_TARGET == HWY_AVX2
  const __m256i halves = _mm256_adds_epi16(
      _mm256_packs_epi32(_mm256_cvtps_epi32(values[0].raw), _mm256_cvtps_epi32(values[1].raw)),
      _mm256_set1_epi16(static_cast<int16_t>(zero)));
  const __m256i bytes = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(halves, halves),
                                                    _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm_xor_si128(_mm256_castsi256_si128(bytes), _mm_set1_epi8(static_cast<char>(flip))));
#else
  for (int j = 0; j < kCodeVectors; ++j) {
    const auto codes = hn::DemoteTo(Codes(), hn::Add(hn::NearestInt(values[j]), hn::Set(Sums(), zero)));
    hn::StoreU(hn::Xor(codes, hn::Set(Codes(), flip)), Codes(), to + j * kLanes);
  }
#endif
}

/// A bit for each of the first `count` of 64 lanes.
HWY_INLINE uint64_t first_bits(int64_t count) {
  return count >= 64 ? ~uint64_t{0} : count <= 0 ? 0 : (uint64_t{1} << count) - 1;
}

/// Applies `convert` to each `kStep` elements, and to a padded copy of what is left.
template <int64_t kStep, class From, class To, class Convert>
HWY_INLINE void convert_all(const From* in, To* out, int64_t count, Convert convert) {
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep) convert(in + i, out + i);
  if (i == count) return;
  From last_in[kStep] = {};
  To last_out[kStep];
  std::memcpy(last_in, in + i, (count - i) * sizeof(From));
  convert(last_in, last_out);
  std::memcpy(out + i, last_out, (count - i) * sizeof(To));
}

/// Gives `low` for NaN.
HWY_INLINE Vector clamp_to_codes(Vector x, Vector low, Vector high) {
  return at_most(high, at_least(low, x));
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
