#include "kernels/low_precision/byte_dots.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "kernels/simd/simd.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/low_precision/byte_dots.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "kernels/low_precision/byte_dots-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tensorgraft::HWY_NAMESPACE {
namespace {

#if TENSORGRAFT_HAS_FOURS
/// A step multiplies four bytes of each row by so many bytes of a panel.
constexpr int64_t kStepBytes = kCodeWidth * kDotBytes;

#define TENSORGRAFT_EACH_ROW _Pragma("GCC unroll 8") for (int i = 0; i < kRows; ++i)
#define TENSORGRAFT_EACH_VECTOR _Pragma("GCC unroll 4") for (int j = 0; j < kVectors; ++j)

HWY_INLINE SumVector repeat_four(const uint8_t* from) {
  int32_t four = 0;
  std::memcpy(&four, from, sizeof(four));
  return hn::Set(Sums(), four);
}

HWY_INLINE SumVector load_weights(const std::byte* step, int vector) {
  return hn::BitCast(Sums(),
                     hn::LoadU(Bytes(), reinterpret_cast<const uint8_t*>(step) + vector * kByteLanes));
}

template <class Dot, int kRows, int kVectors>
HWY_INLINE void add_step(SumVector (&sums)[kRows][kVectors], const uint8_t* const* a, int64_t k,
                         const std::byte* b) {
  SumVector weights[kVectors];
  TENSORGRAFT_EACH_VECTOR weights[j] = load_weights(b, j);
  TENSORGRAFT_EACH_ROW {
    const SumVector four = repeat_four(a[i] + k);
    TENSORGRAFT_EACH_VECTOR Dot::add(sums[i][j], four, weights[j]);
  }
}

// Each kind of dot has the height of its tiles, `add` for one vector of one step, and `add_steps` for
// `kSteps` whole steps. Those are two at least, which halves the instructions that the loop itself takes.

struct Fours {
  /// Two multipliers with a latency of four cycles need eight sums.
  static constexpr int rows(int vectors) { return 2 * vectors <= kCodeVectors ? 8 : 6; }

  static HWY_INLINE void add(SumVector& sum, SumVector a, SumVector b) {
    add_fours(sum, shifted_for_fours(a), b);
  }

#if TENSORGRAFT_HAS_PAIRS
  static constexpr int kSteps = 2;

  template <int kRows, int kVectors>
  static HWY_INLINE void add_steps(SumVector (&sums)[kRows][kVectors], const uint8_t* const* a, int64_t k,
                                   const std::byte* b) {
    add_step<Fours>(sums, a, k, b);
    add_step<Fours>(sums, a, k + kDotBytes, b + kStepBytes);
  }
#else
  /// Arm can take the four bytes from any lane, so one load of a row serves four steps.
  static constexpr int kSteps = 4;

  template <int kLane, int kRows, int kVectors>
  static HWY_INLINE void add_lane(SumVector (&sums)[kRows][kVectors], const SumVector (&a)[kRows],
                                  const std::byte* b) {
    TENSORGRAFT_EACH_VECTOR {
      const SumVector weights = load_weights(b + kLane * kStepBytes, j);
      TENSORGRAFT_EACH_ROW {
        asm(TENSORGRAFT_SDOT "%0.4s, %1.16b, %2.4b[%c3]"
            : "+w"(sums[i][j].raw)
            : "w"(weights.raw), "w"(a[i].raw), "i"(kLane));
      }
    }
    if constexpr (kLane + 1 < kSteps) add_lane<kLane + 1>(sums, a, b);
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void add_steps(SumVector (&sums)[kRows][kVectors], const uint8_t* const* a, int64_t k,
                                   const std::byte* b) {
    SumVector bytes[kRows];
    TENSORGRAFT_EACH_ROW bytes[i] = shifted_for_fours(hn::BitCast(Sums(), hn::LoadU(Bytes(), a[i] + k)));
    add_lane<0>(sums, bytes, b);
  }
#endif
};

#if TENSORGRAFT_HAS_PAIRS
// These are in assembly because GCC would make all the products before it added any, and spill the sums.
struct Pairs {
  /// The sums wait only for an addition, so a low tile will do, which leaves registers for the products.
  static constexpr int rows(int /*vectors*/) { return 4; }
  static constexpr int kSteps = 2;

  template <int kRows, int kVectors>
  static HWY_INLINE void add_steps(SumVector (&sums)[kRows][kVectors], const uint8_t* const* a, int64_t k,
                                   const std::byte* b) {
    add_step<Pairs>(sums, a, k, b);
    add_step<Pairs>(sums, a, k + kDotBytes, b + kStepBytes);
  }

  static HWY_INLINE void add(SumVector& sum, SumVector a, SumVector b) {
    SumVector product;
    asm("vpmaddubsw %[b], %[a], %[p]\n\tvpmaddwd %[ones], %[p], %[p]\n\tvpaddd %[p], %[sum], %[sum]"
        : [sum] "+v"(sum.raw), [p] "=&v"(product.raw)
        : [a] "v"(a.raw), [b] "v"(b.raw), [ones] "v"(pairs_of_ones().raw));
  }
};

struct JoinedPairs : Pairs {
  /// Eight sums, four vectors of weights, two of a row and two products are all the registers that AVX2 has,
  /// so the ones stay in memory.
  template <int kRows, int kVectors>
  static HWY_INLINE void add_steps(SumVector (&sums)[kRows][kVectors], const uint8_t* const* a, int64_t k,
                                   const std::byte* b) {
    alignas(64) static constexpr std::array<int16_t, 2 * kLanes> kOnes = [] {
      std::array<int16_t, 2 * kLanes> ones{};
      ones.fill(1);
      return ones;
    }();
    SumVector first[kVectors];
    SumVector second[kVectors];
    TENSORGRAFT_EACH_VECTOR first[j] = load_weights(b, j);
    TENSORGRAFT_EACH_VECTOR second[j] = load_weights(b + kStepBytes, j);
    TENSORGRAFT_EACH_ROW {
      const SumVector x = repeat_four(a[i] + k);
      const SumVector y = repeat_four(a[i] + k + kDotBytes);
      TENSORGRAFT_EACH_VECTOR {
        SumVector p;
        SumVector q;
        asm("vpmaddubsw %[first], %[x], %[p]\n\tvpmaddubsw %[second], %[y], %[q]\n\t"
            "vpaddw %[q], %[p], %[p]\n\tvpmaddwd %[ones], %[p], %[p]\n\tvpaddd %[p], %[sum], %[sum]"
            : [sum] "+v"(sums[i][j].raw), [p] "=&v"(p.raw), [q] "=&v"(q.raw)
            : [x] "v"(x.raw), [y] "v"(y.raw), [first] "v"(first[j].raw), [second] "v"(second[j].raw),
              [ones] "m"(kOnes));
      }
    }
  }
};

/// Divides some steps that share their 16-bit sums into what those can hold, and the rest. Earlier weights
/// are served first. Returns a bit for each step that has a rest. `kept` may be `from`.
unsigned divide_steps(const int8_t* from, int steps, int8_t* kept, int8_t* rest) {
  const hn::Repartition<int16_t, Sums> halves;
  const hn::Repartition<int8_t, Sums> bytes;
  using HalfVector = hn::Vec<decltype(halves)>;
  const HalfVector zero = hn::Zero(halves);
  unsigned has_rest = 0;
  for (int64_t j = 0; j < kStepBytes; j += kByteLanes) {
    HalfVector most = hn::Set(halves, 128);
    HalfVector least = hn::Set(halves, -128);
    const auto take = [&](HalfVector weights) HWY_ATTR {
      const HalfVector taken = hn::Min(hn::Max(weights, least), most);
      most = hn::Sub(most, hn::Max(taken, zero));
      least = hn::Sub(least, hn::Min(taken, zero));
      return taken;
    };
    for (int step = 0; step < steps; ++step) {
      const int64_t at = step * kStepBytes + j;
      const auto given = hn::LoadU(bytes, from + at);
      const HalfVector pairs = hn::BitCast(halves, given);
      const HalfVector even = hn::And(take(hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs))), hn::Set(halves, 255));
      const auto taken = hn::BitCast(bytes, hn::Or(even, hn::ShiftLeft<8>(take(hn::ShiftRight<8>(pairs)))));
      hn::StoreU(taken, bytes, kept + at);
      hn::StoreU(hn::Sub(given, taken), bytes, rest + at);
      if (!hn::AllTrue(bytes, hn::Eq(given, taken))) has_rest |= 1U << step;
    }
  }
  return has_rest;
}

/// Judged by a panel's first steps. Joining two steps saves as much as half a step costs.
bool gains_by_joining(const int8_t* panel, int64_t steps) {
  constexpr int64_t kSample = 64;
  const int64_t pairs = std::min(steps, kSample) / 2;
  int8_t kept[2 * kStepBytes];
  int8_t rest[2 * kStepBytes];
  const auto rests = [&](int64_t step, int count) {
    return std::popcount(divide_steps(panel + step * kStepBytes, count, kept, rest));
  };
  int64_t more_steps = 0;
  for (int64_t step = 0; step < 2 * pairs; step += 2)
    more_steps += rests(step, 2) - rests(step, 1) - rests(step + 1, 1);
  return 3 * more_steps < pairs;
}
#endif

/// The tiles from `row` up to `end`.
template <class Dot, int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(DotPanel& p, [[maybe_unused]] ByteTiles tiles, int64_t row, int64_t end) {
  constexpr int64_t kBytes = Dot::kSteps * kDotBytes;
  const std::byte* ahead = p.ahead;
  const int64_t ahead_step = std::min<int64_t>(Dot::kSteps * p.ahead_step, 64);
  const int64_t piece_bytes = p.piece_bytes;
  for (; row < end; row += kRows) {
    SumVector sums[kRows][kVectors];
    const uint8_t* a[kRows];
    TENSORGRAFT_EACH_ROW {
      a[i] = p.starts[row + i];
      TENSORGRAFT_EACH_VECTOR sums[i][j] = load_weights(static_cast<const std::byte*>(p.initial), j);
    }
    const std::byte* b = p.b;
    for (int64_t k : p.offsets) {
      const int64_t stop = k + piece_bytes;
      for (; k <= stop - kBytes; k += kBytes, b += Dot::kSteps * kStepBytes, ahead += ahead_step) {
        __builtin_prefetch(ahead, 0, 2);
        Dot::add_steps(sums, a, k, b);
      }
      for (int i = 1; i < Dot::kSteps && k != stop; ++i, k += kDotBytes, b += kStepBytes)
        add_step<Dot>(sums, a, k, b);
    }
#if TENSORGRAFT_HAS_PAIRS
    if constexpr (!std::is_same_v<Dot, Fours>) {
      b = reinterpret_cast<const std::byte*>(tiles.excess->weights.data());
      for (const PanelExcess::Step& step : tiles.excess->steps) {
        add_step<Dot>(sums, a, p.offsets[step.piece] + step.byte, b);
        b += kStepBytes;
      }
    }
    if (tiles.codes != nullptr) {
      const PlainCoder<kVectors> coder(*tiles.codes);
      const int64_t stride = tiles.codes->stride;
      const uint64_t mask = first_bits(p.columns);
      uint8_t* out = tiles.codes->out + row * stride;
      TENSORGRAFT_EACH_ROW coder.write(sums[i], out + i * stride, mask);
      continue;
    }
#endif
    int32_t* out = static_cast<int32_t*>(p.sums) + row * kCodeWidth;
    TENSORGRAFT_EACH_ROW TENSORGRAFT_EACH_VECTOR hn::Store(sums[i][j], Sums(),
                                                           out + i * kCodeWidth + j * kLanes);
  }
  p.ahead = ahead;
}

#undef TENSORGRAFT_EACH_ROW
#undef TENSORGRAFT_EACH_VECTOR

template <class Dot, int kVectors, int kRows = Dot::rows(kVectors)>
HWY_INLINE void multiply_low_tile(DotPanel& p, ByteTiles tiles, int64_t row, int64_t end) {
  if (end - row == kRows) return multiply_tiles<Dot, kRows, kVectors>(p, tiles, row, end);
  if constexpr (kRows > 1) multiply_low_tile<Dot, kVectors, kRows - 1>(p, tiles, row, end);
}

template <class Dot, int kVectors = kCodeVectors>
HWY_INLINE void multiply_panel(DotPanel& p, ByteTiles tiles) {
  if constexpr (kVectors > 1) {
    if (p.columns <= (kVectors - 1) * kLanes) return multiply_panel<Dot, kVectors - 1>(p, tiles);
  }
  constexpr int kRows = Dot::rows(kVectors);
  // A very low last tile would leave the multipliers idle, so it shares with the one before.
  const int64_t left = p.rows % kRows;
  const int64_t shared = p.rows > kRows && left > 0 && 2 * left < kRows ? kRows + left : 0;
  const int64_t whole = p.rows - std::max(shared, left);
  if (whole > 0) multiply_tiles<Dot, kRows, kVectors>(p, tiles, 0, whole);
  for (int64_t row = whole, end = whole + shared / 2; row < p.rows; row = std::exchange(end, p.rows))
    multiply_low_tile<Dot, kVectors>(p, tiles, row, end);
}
#endif

}  // namespace

PanelExcess take_excess_leaf([[maybe_unused]] int8_t* panel, [[maybe_unused]] int64_t pieces,
                             [[maybe_unused]] int64_t piece_bytes) {
  PanelExcess excess;
#if TENSORGRAFT_HAS_PAIRS
  const int64_t steps = piece_bytes / kDotBytes;
  excess.joins_steps = steps > 1 && gains_by_joining(panel, pieces * steps);
  int8_t rest[2 * kStepBytes];
  int8_t kept[kStepBytes];
  for (int64_t piece = 0; piece < pieces; ++piece) {
    int count = 1;
    for (int64_t step = 0; step < steps; step += count, panel += count * kStepBytes) {
      count = excess.joins_steps && step + 1 < steps ? 2 : 1;
      const unsigned has_rest = divide_steps(panel, count, panel, rest);
      for (int i = 0; i < count; ++i) {
        for (bool is_left = (has_rest >> i & 1) != 0; is_left;) {
          is_left = divide_steps(rest + i * kStepBytes, 1, kept, rest + i * kStepBytes) != 0;
          excess.steps.push_back({piece, (step + i) * kDotBytes});
          excess.weights.insert(excess.weights.end(), std::begin(kept), std::end(kept));
        }
      }
    }
  }
  excess.weights.shrink_to_fit();
#endif
  return excess;
}

void multiply_byte_dots_leaf([[maybe_unused]] DotPanel& panel, [[maybe_unused]] ByteTiles tiles) {
#if TENSORGRAFT_HAS_PAIRS
  if (tiles.excess != nullptr)
    return tiles.excess->joins_steps ? multiply_panel<JoinedPairs>(panel, tiles)
                                     : multiply_panel<Pairs>(panel, tiles);
#endif
#if TENSORGRAFT_HAS_FOURS
  multiply_panel<Fours>(panel, tiles);
#else
  fail("this CPU has no instructions that multiply bytes");
#endif
}

}  // namespace tensorgraft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorgraft {
namespace {

std::atomic<bool>& uses_narrow_dots() {
  static std::atomic<bool> uses = has_narrow_dots() && simd_limit() != "baseline" && simd_limit() != "avx2";
  return uses;
}

}  // namespace

bool has_narrow_dots() {
#if defined(__x86_64__)
  // Clang 14's __builtin_cpu_supports does not know AVX-VNNI.
  constexpr unsigned kAvxVnni = 1U << 4;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & kAvxVnni) != 0;
#elif defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;
#else
  return false;
#endif
}

bool set_narrow_dots(bool are_used) { return uses_narrow_dots().exchange(are_used); }

ByteDots byte_dots() {
  using enum ByteDots;
  const SimdTarget target = simd_target();
  if (target == SimdTarget::kAvx512) return dot_instructions() >= DotInstructions::kBytes ? kFours : kPairs;
  const bool has_fours = uses_narrow_dots().load(std::memory_order_relaxed);
  if (target == SimdTarget::kAvx2) return has_fours ? kFours : kPairs;
  return HWY_ARCH_ARM_A64 && has_fours ? kFours : kWidened;
}

PanelExcess take_excess(int8_t* panel, int64_t pieces, int64_t piece_bytes) {
  return TENSORGRAFT_DISPATCH(take_excess_leaf)(panel, pieces, piece_bytes);
}

void multiply_byte_dots(DotPanel& panel, ByteTiles tiles) {
  TENSORGRAFT_DISPATCH(multiply_byte_dots_leaf)(panel, tiles);
}

}  // namespace tensorgraft
#endif
