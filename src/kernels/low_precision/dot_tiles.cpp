#include "kernels/low_precision/dot_tiles.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "core/fail.h"
#include "kernels/low_precision/amx_tiles.h"
#include "kernels/simd/simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace tensorgraft {
namespace {

constexpr int64_t kStepBytes = kDotPanelWidth * kDotBytes;

/// Stops at `limit`, so that a process that is held below the matrix unit does not ask the system for it.
DotInstructions best_up_to(DotInstructions limit) {
  using enum DotInstructions;
#ifdef __x86_64__
  if (supported_simd_targets().back() != SimdTarget::kAvx512 || !__builtin_cpu_supports("avx512vnni"))
    return kNone;
  if (!__builtin_cpu_supports("avx512bf16")) return std::min(limit, kEmulatedBFloat16);
  return limit == kAmx && !can_use_amx() ? kBFloat16 : limit;
#else
  return std::min(limit, kNone);
#endif
}

/// Intel's vdpbf16ps does no more multiplications in a cycle than float32's multiply-add, or only half as
/// many.
bool is_slower_than_float32(DotInstructions instructions) {
#ifdef __x86_64__
  if (instructions == DotInstructions::kBFloat16) return __builtin_cpu_is("intel");
#endif
  return instructions == DotInstructions::kEmulatedBFloat16;
}

std::atomic<DotInstructions>& chosen_instructions() {
  static std::atomic<DotInstructions> chosen = [] {
    using enum DotInstructions;
    const std::string_view limit = simd_limit();
    if (limit == "avx512") return kNone;
    if (limit == "avx512_emulated_bf16") return best_up_to(kEmulatedBFloat16);
    const DotInstructions best = best_up_to(limit == "avx512_vnni"   ? kBytes
                                            : limit == "avx512_bf16" ? kBFloat16
                                                                     : kAmx);
    if (limit == "avx512_bf16" && best == kBFloat16) return best;
    return is_slower_than_float32(best) ? kBytes : best;
  }();
  return chosen;
}

#ifdef __x86_64__
#define TENSORGRAFT_AVX512 __attribute__((target("avx512f")))

// The instructions are in assembly because GCC 12 copies a sum to another register and back around each use
// of their intrinsics. It also lets one tile, compiled for one target, serve both.
struct BFloat16Dot {
  TENSORGRAFT_AVX512 static void add(__m512i& sum, __m512i a, __m512i b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  }
};

/// As Intel defines vdpbf16ps, with the upper halves first, except that subnormals are not flushed.
struct EmulatedBFloat16Dot {
  using Words = uint32_t __attribute__((vector_size(64)));

  TENSORGRAFT_AVX512 static void add(__m512i& sum, __m512i a, __m512i b) {
    constexpr uint32_t kUpper = 0xFFFF0000;
    const __m512 first = _mm512_fmadd_ps(__m512(Words(a) & kUpper), __m512(Words(b) & kUpper), __m512(sum));
    sum = __m512i(_mm512_fmadd_ps(__m512(Words(a) << 16), __m512(Words(b) << 16), first));
  }
};

#define TENSORGRAFT_EACH_SUM                              \
  _Pragma("GCC unroll 6") for (int i = 0; i < kRows; ++i) \
      _Pragma("GCC unroll 4") for (int j = 0; j < kVectors; ++j)

template <class Dot, int kRows, int kVectors>
TENSORGRAFT_AVX512 void multiply_tile(DotPanel& p, int64_t row) {
  constexpr int64_t kVectorBytes = sizeof(__m512i);
  __m512i sums[kRows][kVectors];
  static constexpr std::byte kZeros[kStepBytes] = {};
  const std::byte* initial = p.initial != nullptr ? static_cast<const std::byte*>(p.initial) : kZeros;
  const int64_t stride = p.initial_stride();
  TENSORGRAFT_EACH_SUM sums[i][j] = _mm512_loadu_si512(initial + (row + i) * stride + j * kVectorBytes);
  const uint8_t* a[kRows];
#pragma GCC unroll 6
  for (int i = 0; i < kRows; ++i) a[i] = p.starts[row + i];
  const std::byte* b = p.b;
  const std::byte* ahead = p.ahead;
  const int64_t step = p.ahead_step;
  for (const int64_t offset : p.offsets) {
    const int64_t end = offset + p.piece_bytes;
    for (int64_t k = offset; k != end; k += kDotBytes, b += kStepBytes, ahead += step) {
      __builtin_prefetch(ahead, 0, 2);
      __m512i panel_row[kVectors];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) panel_row[j] = _mm512_loadu_si512(b + j * kVectorBytes);
#pragma GCC unroll 6
      for (int i = 0; i < kRows; ++i) {
        int32_t group = 0;
        std::memcpy(&group, a[i] + k, sizeof(group));
        const __m512i repeated = _mm512_set1_epi32(group);
#pragma GCC unroll 4
        for (int j = 0; j < kVectors; ++j) Dot::add(sums[i][j], repeated, panel_row[j]);
      }
    }
  }
  p.ahead = ahead;
  std::byte* out = static_cast<std::byte*>(p.sums) + row * kStepBytes;
  TENSORGRAFT_EACH_SUM _mm512_storeu_si512(out + i * kStepBytes + j * kVectorBytes, sums[i][j]);
}

#undef TENSORGRAFT_EACH_SUM

template <class Dot, int kVectors = 4>
void multiply_tiles(DotPanel& p) {
  if constexpr (kVectors > 1) {
    if (p.columns <= (kVectors - 1) * kDotPanelWidth / 4) return multiply_tiles<Dot, kVectors - 1>(p);
  }
  static constexpr decltype(&multiply_tile<Dot, 1, 1>) kByRows[kDotTileRows] = {
      multiply_tile<Dot, 1, kVectors>, multiply_tile<Dot, 2, kVectors>, multiply_tile<Dot, 3, kVectors>,
      multiply_tile<Dot, 4, kVectors>, multiply_tile<Dot, 5, kVectors>, multiply_tile<Dot, 6, kVectors>};
  for (int64_t row = 0, height = 0; row < p.rows; row += height) {
    // A last tile of one or two rows would leave the multipliers idle, so it borrows from the one before.
    const int64_t left = p.rows - row;
    height = left > kDotTileRows && left <= kDotTileRows + 2 ? 4 : std::min(left, kDotTileRows);
    kByRows[height - 1](p, row);
  }
}
#endif

}  // namespace

std::vector<DotInstructions> supported_dot_instructions() {
  std::vector<DotInstructions> supported;
  for (int i = 0; i <= static_cast<int>(best_up_to(DotInstructions::kAmx)); ++i)
    supported.push_back(static_cast<DotInstructions>(i));
  return supported;
}

DotInstructions dot_instructions() {
  return simd_target() == SimdTarget::kAvx512 ? chosen_instructions().load(std::memory_order_relaxed)
                                              : DotInstructions::kNone;
}

void set_dot_instructions(DotInstructions instructions) { chosen_instructions() = instructions; }

#ifdef __x86_64__
void multiply_bfloat16_dots(DotPanel& panel) {
  if (dot_instructions() == DotInstructions::kBFloat16) return multiply_tiles<BFloat16Dot>(panel);
  multiply_tiles<EmulatedBFloat16Dot>(panel);
}
#else
void multiply_bfloat16_dots(DotPanel& /*panel*/) { fail("this CPU has no AVX-512 BF16 instructions"); }
#endif

}  // namespace tensorgraft
