// The ways to multiply a vector of 4- or 8-bit codes by four signed bytes. Included once for each SIMD
// target. The vectors are the compiler's own, as Highway has no dot products, and on x86's baseline no
// vectors.

#if defined(TENSORGRAFT_KERNELS_CODE_DOTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORGRAFT_KERNELS_CODE_DOTS_INL
#undef TENSORGRAFT_KERNELS_CODE_DOTS_INL
#else
#define TENSORGRAFT_KERNELS_CODE_DOTS_INL
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "kernels/blocks/rounded_groups.h"

#if HWY_ARCH_X86
#include <immintrin.h>
#elif HWY_ARCH_ARM_A64
#include <arm_neon.h>
#endif

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE::codes {

inline constexpr int kBytes = HWY_TARGET == HWY_AVX3 ? 64 : HWY_TARGET == HWY_AVX2 ? 32 : 16;
inline constexpr int kWords = kBytes / 4;

using Words = uint32_t __attribute__((vector_size(kBytes)));
using SignedWords = int32_t __attribute__((vector_size(kBytes)));
using Shorts = uint16_t __attribute__((vector_size(kBytes)));
using SignedShorts = int16_t __attribute__((vector_size(kBytes)));
using Reals = float __attribute__((vector_size(kBytes)));

template <class T>
HWY_INLINE T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

HWY_INLINE void write(Reals value, float* to) { std::memcpy(to, &value, sizeof(value)); }
HWY_INLINE Words repeat_word(const void* from) { return Words{} + read<uint32_t>(from); }
HWY_INLINE Reals to_reals(Words x) { return __builtin_convertvector(SignedWords(x), Reals); }

/// Makes the compiler forget where a value came from.
HWY_INLINE void hide([[maybe_unused]] Words& x) {
#if HWY_ARCH_X86
  asm("" : "+v"(x));
#endif
}

/// A byte in each word.
HWY_INLINE Words read_bytes(const uint8_t* from) {
#if HWY_TARGET == HWY_AVX3
  return Words(_mm512_maskz_cvtepu8_epi32(0xFFFF, read<__m128i>(from)));
#elif HWY_TARGET == HWY_AVX2
  return Words(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read<int64_t>(from))));
#else
  return Words{from[0], from[1], from[2], from[3]};
#endif
}

/// Spelled out, so that the compiler cannot round one tile otherwise than another.
HWY_INLINE Reals multiply_add(Reals a, Reals b, Reals c) {
#if HWY_TARGET == HWY_AVX3
  return _mm512_fmadd_ps(a, b, c);
#elif HWY_TARGET == HWY_AVX2
  return _mm256_fmadd_ps(a, b, c);
#elif HWY_ARCH_ARM_A64
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

/// In each word, the sum of the two products of signed 16-bit numbers.
HWY_INLINE Words dot_shorts(Words a, Words b) {
#if HWY_TARGET == HWY_AVX3
  return Words(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#elif HWY_TARGET == HWY_AVX2
  return Words(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#elif HWY_ARCH_X86
  return Words(_mm_madd_epi16(__m128i(a), __m128i(b)));
#else
  return Words((SignedWords(a << 16) >> 16) * (SignedWords(b << 16) >> 16) +
               (SignedWords(a) >> 16) * (SignedWords(b) >> 16));
#endif
}

/// A dot starts a group's sums at what the zero points take off, adds products, and finishes them as 32-bit
/// integers. This is the part of one whose sums have 32 bits throughout, and that takes `kOffset` off codes.
template <int kCodeBits, uint32_t kOffset = 0>
struct WideSums {
  static constexpr int kBits = kCodeBits;
  /// Whether adding to a sum takes several cycles.
  static constexpr bool kHasLatency = true;

  static HWY_INLINE Words start(const RoundedGroup& a) {
    // Or else GCC multiplies before it broadcasts, which takes a slower instruction.
    Words sum = repeat_word(&a.sum);
    hide(sum);
    return sum * ((1U << (kBits - 1)) - kOffset);
  }
  static HWY_INLINE Words start(const RoundedGroup& a, Words zero_points) {
    if (HWY_ARCH_X86) return dot_shorts(zero_points, repeat_word(&a.sum));
    return (zero_points - kOffset) * repeat_word(&a.sum);
  }
  static HWY_INLINE Words prepare(Words weights) { return weights ^ kOffset * 0x01010101U; }
  static HWY_INLINE Words finish(Words sums) { return sums; }
};

// Instructions that add to a sum are in assembly, because GCC 12 copies the sum to another register and back
// around their intrinsics, and so that one target's code can use an extension that the target does not have.

#if HWY_ARCH_ARM_A64

/// Arm multiplies signed bytes only.
template <int kBits>
using SignedSums = WideSums<kBits, kBits == 8 ? 128 : 0>;

template <int kBits>
struct WidenedDot : SignedSums<kBits> {
  static HWY_INLINE void add(Words& sums, Words weights, Words x) {
    const int16x8_t low = vmull_s8(vget_low_s8(int8x16_t(weights)), vget_low_s8(int8x16_t(x)));
    const int16x8_t high = vmull_high_s8(int8x16_t(weights), int8x16_t(x));
    sums = Words(vpadalq_s16(int32x4_t(sums), vpaddq_s16(low, high)));
  }
};

template <int kBits>
struct FoursDot : SignedSums<kBits> {
  static HWY_INLINE void add(Words& sums, Words weights, Words x) {
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(weights), "w"(x));
  }
};

#else

template <int kBits>
struct WidenedDot : WideSums<kBits> {
  static HWY_INLINE void add(Words& sums, Words weights, Words x) {
    const Words even = dot_shorts(weights & 0x00FF00FF, Words(SignedShorts(Shorts(x) << 8) >> 8));
    sums += even + dot_shorts(Words(Shorts(weights) >> 8), Words(SignedShorts(x) >> 8));
  }
};

#endif

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

template <int kBits>
struct FoursDot : WideSums<kBits> {
  static HWY_INLINE void add(Words& sums, Words weights, Words x) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(x));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(x));
#endif
  }
};

/// For 4-bit codes, with two 16-bit sums in each word. Each ends within 16 * 15 * 127, so nothing saturates.
struct PairsDot {
  static constexpr int kBits = 4;
  static constexpr bool kHasLatency = false;

  static HWY_INLINE Words start(const RoundedGroup& a) {
    return Words(Shorts(repeat_word(a.half_sums)) << 3);
  }
  static HWY_INLINE Words start(const RoundedGroup& a, Words zero_points) {
    return Words(Shorts(zero_points | zero_points << 16) * Shorts(repeat_word(a.half_sums)));
  }
  static HWY_INLINE Words prepare(Words weights) { return weights; }
  static HWY_INLINE void add(Words& sums, Words weights, Words x) {
    Words pairs;
    asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(sums), "=&v"(pairs) : "v"(weights), "v"(x));
  }
  static HWY_INLINE Words finish(Words sums) { return dot_shorts(sums, Words{} + 0x00010001); }
};

#endif

}  // namespace tensorgraft::HWY_NAMESPACE::codes
HWY_AFTER_NAMESPACE();

#endif
