#include "kernels/low_precision/dot_operands.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "core/memory/memory.h"
#include "kernels/low_precision/dot_unit.h"

#ifdef __x86_64__
#include <immintrin.h>

#define TENSORGRAFT_AVX512 __attribute__((target("avx512f,avx512bw,bmi2")))

namespace tensorgraft {
namespace {

constexpr int64_t kVectorBytes = sizeof(__m512i);
constexpr int64_t kLanes = kVectorBytes / sizeof(float);

/// Each gives the sixteen floats of `low`, and then those of `high`.
struct Instruction {
  TENSORGRAFT_AVX512 static __m512i narrow(__m512 low, __m512 high) {
    __m512i halves;
    asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(halves) : "v"(high), "v"(low));
    return halves;
  }
};

struct Emulated {
  using Words = uint32_t __attribute__((vector_size(64)));
  using Halves = uint16_t __attribute__((vector_size(64)));

  TENSORGRAFT_AVX512 static __m512i rounded(__m512 x) {
    const Words sum = Words(x) + (Words(x) >> 16 & 1) + 0x7FFF;
    // Rounding would turn some NaNs into an infinity or a zero.
    return _mm512_mask_mov_epi32(__m512i(sum), _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q), _mm512_set1_epi32(-1));
  }
  TENSORGRAFT_AVX512 static __m512i narrow(__m512 low, __m512 high) {
    const Halves upper = {1,  3,  5,  7,  9,  11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31,
                          33, 35, 37, 39, 41, 43, 45, 47, 49, 51, 53, 55, 57, 59, 61, 63};
    return _mm512_permutex2var_epi16(rounded(low), __m512i(upper), rounded(high));
  }
};

bool has_instruction() { return dot_instructions() >= DotInstructions::kBFloat16; }

TENSORGRAFT_AVX512 uint64_t first_bits(int64_t count) {
  return _bzhi_u64(~uint64_t{0}, std::clamp<int64_t>(count, 0, 64));
}

/// The 32 floats at `from`, or those that the mask has and zeros.
template <class Convert>
TENSORGRAFT_AVX512 __m512i load_narrow(const std::byte* from, uint64_t mask) {
  return Convert::narrow(_mm512_maskz_loadu_ps(mask, from),
                         _mm512_maskz_loadu_ps(mask >> kLanes, from + kVectorBytes));
}

template <class Convert>
TENSORGRAFT_AVX512 void narrow_rows_by(const std::byte* from, int64_t from_stride, int64_t rows,
                                       int64_t columns, uint16_t* to, int64_t to_stride) {
  const int64_t whole = columns / (2 * kLanes) * (2 * kLanes);
  const uint64_t rest = first_bits(columns - whole);
  for (; rows > 0; --rows, from += from_stride * sizeof(float), to += to_stride) {
    for (int64_t i = 0; i < whole; i += 2 * kLanes)
      _mm512_storeu_si512(to + i, load_narrow<Convert>(from + i * sizeof(float), ~uint64_t{0}));
    if (rest != 0)
      _mm512_mask_storeu_epi16(to + whole, rest, load_narrow<Convert>(from + whole * sizeof(float), rest));
  }
}

template <class Convert>
TENSORGRAFT_AVX512 void narrow_to_panel_by(const std::byte* from, int64_t row_bytes, int64_t rows,
                                           int64_t padded_rows, int64_t columns, std::byte* to) {
  constexpr int64_t kPanelRowBytes = kDotPanelWidth * kDotBytes;
  const Emulated::Halves in_turn = {0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
                                    8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
  for (int64_t column = 0; column < columns; column += kLanes) {
    const auto mask = static_cast<__mmask16>(first_bits(columns - column));
    const std::byte* in = from + column * sizeof(float);
    std::byte* out = to + column * kDotBytes;
    int64_t row = 0;
    for (; row < rows; row += 2, in += 2 * row_bytes, out += kPanelRowBytes) {
      const __m512 second =
          row + 1 < rows ? _mm512_maskz_loadu_ps(mask, in + row_bytes) : _mm512_setzero_ps();
      const __m512i halves = Convert::narrow(_mm512_maskz_loadu_ps(mask, in), second);
      _mm512_storeu_si512(out, _mm512_maskz_permutexvar_epi16(~0U, __m512i(in_turn), halves));
    }
    for (; row < padded_rows; row += 2, out += kPanelRowBytes)
      _mm512_storeu_si512(out, _mm512_setzero_si512());
  }
}

/// A piece's last vector is stored whole, and the next piece overwrites what it has to spare.
template <class Convert, bool kAreFloats>
TENSORGRAFT_AVX512 void join_rows_by(const ScatteredRows& rows, int64_t piece_stride) {
  const int64_t count = kAreFloats ? rows.piece_bytes / sizeof(float) : rows.piece_bytes;
  constexpr int64_t kStep = kAreFloats ? 2 * kLanes : kVectorBytes;
  const int64_t whole = count / kStep;
  const uint64_t rest = first_bits(count % kStep);
  const __m512i flip = _mm512_set1_epi8(static_cast<char>(rows.flip));
  const int64_t row_bytes = std::ssize(rows.offsets) * piece_stride;
  const int64_t stride = DotUnit::copy_stride(row_bytes);
  std::byte* row = thread_scratch(std::ssize(rows.starts) * stride + kVectorBytes);
  for (const uint8_t*& start : rows.starts) {
    if (row_bytes % kVectorBytes != 0)
      _mm512_storeu_si512(row + row_bytes / kVectorBytes * kVectorBytes, _mm512_setzero_si512());
    std::byte* piece = row;
    for (const int64_t offset : rows.offsets) {
      const auto* from = reinterpret_cast<const std::byte*>(start + offset);
      std::byte* to = std::exchange(piece, piece + piece_stride);
      for (int64_t i = 0; i < whole; ++i, from += kVectorBytes << kAreFloats, to += kVectorBytes) {
        _mm512_storeu_si512(
            to, kAreFloats ? load_narrow<Convert>(from, ~uint64_t{0}) : _mm512_loadu_si512(from) ^ flip);
      }
      if (rest == 0) continue;
      _mm512_storeu_si512(to, kAreFloats ? load_narrow<Convert>(from, rest)
                                         : _mm512_mask_loadu_epi8(flip, rest, from) ^ flip);
    }
    start = reinterpret_cast<const uint8_t*>(std::exchange(row, row + stride));
  }
}

}  // namespace

void narrow_rows(const void* from, int64_t from_stride, int64_t rows, int64_t columns, uint16_t* to,
                 int64_t to_stride) {
  (has_instruction() ? narrow_rows_by<Instruction>
                     : narrow_rows_by<Emulated>)(static_cast<const std::byte*>(from), from_stride, rows,
                                                 columns, to, to_stride);
}

void narrow_to_panel(const void* from, int64_t from_stride, int64_t rows, int64_t padded_rows,
                     int64_t columns, void* to) {
  (has_instruction() ? narrow_to_panel_by<Instruction>
                     : narrow_to_panel_by<Emulated>)(static_cast<const std::byte*>(from),
                                                     from_stride * int64_t{sizeof(float)}, rows, padded_rows,
                                                     columns, static_cast<std::byte*>(to));
}

void join_rows(const ScatteredRows& rows, int64_t piece_stride) {
  if (!rows.are_floats) return join_rows_by<Emulated, false>(rows, piece_stride);
  (has_instruction() ? join_rows_by<Instruction, true> : join_rows_by<Emulated, true>)(rows, piece_stride);
}

}  // namespace tensorgraft
#else
namespace tensorgraft {

void narrow_rows(const void*, int64_t, int64_t, int64_t, uint16_t*, int64_t) {
  fail("this CPU has no AVX-512");
}
void narrow_to_panel(const void*, int64_t, int64_t, int64_t, int64_t, void*) {
  fail("this CPU has no AVX-512");
}
void join_rows(const ScatteredRows&, int64_t) { fail("this CPU has no AVX-512"); }

}  // namespace tensorgraft
#endif
