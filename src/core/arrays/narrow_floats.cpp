#include "core/arrays/narrow_floats.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "core/arrays/dtypes.h"
#include "core/arrays/vector_loop.h"
#include "core/fail.h"

namespace tensorgraft {
namespace {

/// How a format spells what is not a finite number.
enum class Specials {
  kIeee,            ///< The top exponent holds infinity and the NaNs.
  kAllOnesIsNan,    ///< No infinity.
  kMinusZeroIsNan,  ///< No infinity, and one zero.
  kNone,
};

struct Format {
  DType dtype;
  int bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  uint32_t sign_bit() const { return 1U << (bits - 1); }
  /// The code of the largest finite value.
  uint32_t largest() const {
    if (specials == Specials::kIeee) return sign_bit() - (1U << mantissa_bits) - 1;
    return sign_bit() - (specials == Specials::kAllOnesIsNan ? 2 : 1);
  }
};

constexpr std::array<Format, 9> kFormats = {{
    {DType::kFloat16, 16, 10, 15, Specials::kIeee},
    {DType::kBFloat16, 16, 7, 127, Specials::kIeee},
    {DType::kFloat8E4M3FN, 8, 3, 7, Specials::kAllOnesIsNan},
    {DType::kFloat8E4M3FNUZ, 8, 3, 8, Specials::kMinusZeroIsNan},
    {DType::kFloat8E5M2, 8, 2, 15, Specials::kIeee},
    {DType::kFloat8E5M2FNUZ, 8, 2, 16, Specials::kMinusZeroIsNan},
    {DType::kFloat6E2M3, 6, 3, 1, Specials::kNone},
    {DType::kFloat6E3M2, 6, 2, 3, Specials::kNone},
    {DType::kFloat4E2M1, 4, 1, 1, Specials::kNone},
}};

constexpr int kE8m0Bias = 127;
constexpr int kE8m0Nan = 255;

size_t format_index(DType dtype) {
  for (size_t i = 0; i < kFormats.size(); ++i) {
    if (kFormats[i].dtype == dtype) return i;
  }
  fail(ErrorKind::kUnsupported, "cannot convert {}", name_of(dtype));
}

float decode(const Format& format, uint32_t code) {
  const bool negative = (code & format.sign_bit()) != 0;
  const uint32_t magnitude = code & (format.sign_bit() - 1);
  if (format.specials == Specials::kMinusZeroIsNan && negative && magnitude == 0) return NAN;
  const int exponent = std::max(static_cast<int>(magnitude >> format.mantissa_bits), 1);
  const uint32_t units = magnitude - ((exponent - 1) << format.mantissa_bits);
  float value = std::ldexp(static_cast<float>(units), exponent - format.bias - format.mantissa_bits);
  if (magnitude > format.largest()) {
    value = format.specials == Specials::kIeee && magnitude == format.largest() + 1 ? INFINITY : NAN;
  }
  return negative ? -value : value;
}

using DecodeTable = std::array<float, 256>;

const DecodeTable& decode_table(DType dtype) {
  static const auto tables = [] {
    std::array<DecodeTable, kFormats.size() + 1> all{};
    for (int code = 0; code < 256; ++code) {
      for (size_t i = 0; i < kFormats.size(); ++i) all[i][code] = decode(kFormats[i], code);
      all.back()[code] = code == kE8m0Nan ? NAN : std::ldexp(1.0F, code - kE8m0Bias);
    }
    return all;
  }();
  return dtype == DType::kFloat8E8M0 ? tables.back() : tables[format_index(dtype)];
}

uint32_t encode_nan(const Format& format, uint32_t sign) {
  switch (format.specials) {
    case Specials::kIeee:
      return sign | (format.largest() + 1) | (1U << (format.mantissa_bits - 1));
    case Specials::kAllOnesIsNan:
      return sign | (format.largest() + 1);
    case Specials::kMinusZeroIsNan:
      return format.sign_bit();
    default:
      // There is no NaN to give. This zero is the one that ml_dtypes gives.
      return sign ^ format.sign_bit();
  }
}

uint32_t encode(const Format& format, double value, bool saturate) {
  const uint32_t sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isnan(value)) return encode_nan(format, sign);
  // Far above every format's range, and far enough below a double's that nothing here overflows.
  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, 1 - format.bias);
  // Adding a double whose last bit is worth the format's last bit rounds, and leaves the count of such units
  // at the low end. A carry out of the mantissa then raises the exponent by itself.
  const uint64_t rounder = static_cast<uint64_t>(exponent - format.mantissa_bits + 52 + 1023) << 52;
  const uint64_t units = std::bit_cast<uint64_t>(magnitude + std::bit_cast<double>(rounder)) - rounder;
  const auto code = static_cast<uint32_t>(units + ((exponent + format.bias - 1) << format.mantissa_bits));
  if (code == 0 && format.specials == Specials::kMinusZeroIsNan) return 0;
  if (code <= format.largest()) return sign | code;
  if (saturate || format.specials == Specials::kNone) return sign | format.largest();
  return format.specials == Specials::kIeee ? sign | (format.largest() + 1) : encode_nan(format, sign);
}

uint8_t encode_e8m0(double value, const ConvertOptions& options) {
  using Rounding = ConvertOptions::Rounding;
  const double magnitude = std::abs(value);
  if (std::isnan(value)) return kE8m0Nan;
  if (magnitude < 0x1p-127) return options.saturate ? 0 : kE8m0Nan;
  if (magnitude > 0x1p127) return options.saturate ? kE8m0Nan - 1 : kE8m0Nan;
  int exponent = 0;
  const double fraction = std::frexp(magnitude, &exponent);
  const bool up = options.e8m0_rounding == Rounding::kUp
                      ? fraction > 0.5
                      : options.e8m0_rounding == Rounding::kNearest && fraction >= 0.75;
  return static_cast<uint8_t>(exponent + kE8m0Bias - (up ? 0 : 1));
}

/// A choice without a branch, so that the loops over 16-bit floats vectorise.
inline uint32_t choose(bool first, uint32_t a, uint32_t b) {
  const uint32_t mask = 0U - static_cast<uint32_t>(first);
  return (a & mask) | (b & ~mask);
}

/// The difference between the exponent biases of float and float16, in a float's exponent field.
constexpr uint32_t kHalfRebias = (127U - 15U) << 23;

inline float from_half(uint32_t code) {
  const auto magnitude = static_cast<int32_t>(code & 0x7FFFU);
  const uint32_t normal = (magnitude << 13) + choose(magnitude >= 0x7C00, 2 * kHalfRebias, kHalfRebias);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(choose(magnitude < 0x400, subnormal, normal) | ((code & 0x8000U) << 16));
}

inline uint16_t to_half(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const auto magnitude = static_cast<int32_t>(bits & 0x7FFFFFFFU);
  const uint32_t normal = (magnitude - kHalfRebias + 0xFFFU + ((bits >> 13) & 1U)) >> 13;
  // The last bit of 0.5 is worth 2^-24, as a subnormal float16's is.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::abs(value) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  uint32_t code = choose(magnitude < std::bit_cast<int32_t>(0x1p-14F), subnormal, normal);
  code = choose(magnitude >= std::bit_cast<int32_t>(0x1p16F), 0x7C00U, code);
  code = choose(magnitude > std::bit_cast<int32_t>(INFINITY), 0x7E00U, code);
  return static_cast<uint16_t>(code | ((bits >> 16) & 0x8000U));
}

inline uint16_t to_bfloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool is_nan = static_cast<int32_t>(bits & 0x7FFFFFFFU) > std::bit_cast<int32_t>(INFINITY);
  return static_cast<uint16_t>(choose(is_nan, bits | 0x400000U, bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

#if defined(__x86_64__)
/// How many float16 elements the CPU's own instructions can convert. Every CPU with AVX2 has them.
int64_t hardware_part(int64_t count) { return __builtin_cpu_supports("avx2") ? count / 8 * 8 : 0; }

[[gnu::target("f16c")]] void widen_halves(const uint16_t* from, float* to, int64_t count) {
  for (int64_t i = 0; i < count; i += 8) {
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  }
}

[[gnu::target("f16c")]] void narrow_to_halves(const float* from, uint16_t* to, int64_t count) {
  for (int64_t i = 0; i < count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
}
#endif

void from_halves(const uint16_t* from, float* to, int64_t count) {
  int64_t done = 0;
#if defined(__x86_64__)
  done = hardware_part(count);
  if (done > 0) widen_halves(from, to, done);
#endif
  vector_loop(count - done, [in = from + done, out = to + done](int64_t i) { out[i] = from_half(in[i]); });
}

void to_halves(const float* from, uint16_t* to, int64_t count) {
  int64_t done = 0;
#if defined(__x86_64__)
  done = hardware_part(count);
  if (done > 0) narrow_to_halves(from, to, done);
#endif
  vector_loop(count - done, [in = from + done, out = to + done](int64_t i) { out[i] = to_half(in[i]); });
}

template <class T>
void encode_all(const T* from, DType dtype, std::byte* to, int64_t count, const ConvertOptions& options) {
  if (dtype == DType::kFloat8E8M0) {
    for (int64_t i = 0; i < count; ++i) to[i] = std::byte{encode_e8m0(from[i], options)};
    return;
  }
  const Format format = kFormats[format_index(dtype)];
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t code = encode(format, from[i], options.saturate && format.bits == 8);
    if (format.bits == 16) {
      reinterpret_cast<uint16_t*>(to)[i] = static_cast<uint16_t>(code);
    } else {
      to[i] = static_cast<std::byte>(code);
    }
  }
}

}  // namespace

void widen_floats(DType dtype, const std::byte* from, float* to, int64_t count) {
  const auto* words = reinterpret_cast<const uint16_t*>(from);
  if (dtype == DType::kFloat16) return from_halves(words, to, count);
  if (dtype == DType::kBFloat16) {
    return vector_loop(count, [=](int64_t i) { to[i] = std::bit_cast<float>(uint32_t{words[i]} << 16); });
  }
  const DecodeTable& table = decode_table(dtype);
  for (int64_t i = 0; i < count; ++i) to[i] = table[static_cast<size_t>(from[i])];
}

void narrow_floats(const float* from, DType dtype, std::byte* to, int64_t count,
                   const ConvertOptions& options) {
  auto* words = reinterpret_cast<uint16_t*>(to);
  if (dtype == DType::kFloat16) return to_halves(from, words, count);
  if (dtype == DType::kBFloat16) return vector_loop(count, [=](int64_t i) { words[i] = to_bfloat(from[i]); });
  encode_all(from, dtype, to, count, options);
}

void narrow_floats(const double* from, DType dtype, std::byte* to, int64_t count,
                   const ConvertOptions& options) {
  encode_all(from, dtype, to, count, options);
}

}  // namespace tensorgraft
