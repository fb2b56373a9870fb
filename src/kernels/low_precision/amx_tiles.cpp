#include "kernels/low_precision/amx_tiles.h"

#include <algorithm>

#include "core/fail.h"

#if defined(__x86_64__) && defined(__linux__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace tensorgraft {
namespace {

constexpr int64_t kPanelRowBytes = kDotPanelWidth * kDotBytes;
constexpr int64_t kTileColumns = kAmxBytes / kDotBytes;

// Registers 0 to 3 hold two by two tiles of sums, 4 and 5 the left operand, and 6 and 7 the right one.
constexpr int kLeft = 4;
constexpr int kRight = 6;

// These are in assembly because GCC 12's intrinsics do not say that they touch memory.
template <int kTile>
void load(const void* from, int64_t stride) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(kTile) : "memory");
}

/// Leaves the first-level cache to the left operand, which is read again for the panel's other half.
template <int kTile>
void stream(const void* from) {
  asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(kPanelRowBytes), "i"(kTile) : "memory");
}

/// One of the four tiles of sums, or nothing at the edge of a result.
template <int kRow, int kColumn, bool kExists>
struct Sums {
  static constexpr int kTile = 2 * kRow + kColumn;

  static void start(const DotPanel& p, const int64_t (&rows)[2], int64_t column) {
    if constexpr (!kExists) return;
    if (p.initial == nullptr) {
      asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
    } else {
      const int64_t stride = p.initial_stride();
      load<kTile>(static_cast<const std::byte*>(p.initial) + rows[kRow] * stride + offset(column), stride);
    }
  }

  template <bool kIsFloat>
  static void add() {
    if constexpr (!kExists) return;
    if constexpr (kIsFloat) {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(kTile), "i"(kLeft + kRow), "i"(kRight + kColumn));
    } else {
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(kTile), "i"(kLeft + kRow), "i"(kRight + kColumn));
    }
  }

  static void store(const DotPanel& p, const int64_t (&rows)[2], int64_t column) {
    if constexpr (!kExists) return;
    std::byte* to = static_cast<std::byte*>(p.sums) + rows[kRow] * kPanelRowBytes + offset(column);
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(kPanelRowBytes), "i"(kTile) : "memory");
  }

  static int64_t offset(int64_t column) { return (column + kColumn * kTileColumns) * kDotBytes; }
};

/// The tiles that start at `rows` and at `column`.
template <bool kIsFloat, bool kTwoHigh, bool kTwoWide>
void multiply_square(DotPanel& p, int64_t height, const int64_t (&rows)[2], int64_t column) {
  constexpr int64_t kCacheLine = 64;
  using UpperLeft = Sums<0, 0, true>;
  using UpperRight = Sums<0, 1, kTwoWide>;
  using LowerLeft = Sums<1, 0, kTwoHigh>;
  using LowerRight = Sums<1, 1, kTwoHigh && kTwoWide>;
  UpperLeft::start(p, rows, column);
  UpperRight::start(p, rows, column);
  LowerLeft::start(p, rows, column);
  LowerRight::start(p, rows, column);
  const uint8_t* upper = p.starts[rows[0]];
  const uint8_t* lower = p.starts[rows[1]];
  const int64_t upper_stride = height > 1 ? p.starts[rows[0] + 1] - upper : 0;
  const int64_t lower_stride = height > 1 ? p.starts[rows[1] + 1] - lower : 0;
  const std::byte* b = p.b + column * kDotBytes;
  const std::byte* ahead = p.ahead;
  const int64_t step = p.ahead_step;
  for (const int64_t offset : p.offsets) {
    const int64_t end = offset + p.piece_bytes;
    for (int64_t k = offset; k != end; k += kAmxBytes, b += kAmxRows * kPanelRowBytes, ahead += step) {
      load<kLeft>(upper + k, upper_stride);
      stream<kRight>(b);
      UpperLeft::template add<kIsFloat>();
      if constexpr (kTwoWide) stream<kRight + 1>(b + kAmxBytes);
      UpperRight::template add<kIsFloat>();
      if constexpr (kTwoHigh) load<kLeft + 1>(lower + k, lower_stride);
      LowerLeft::template add<kIsFloat>();
      LowerRight::template add<kIsFloat>();
      for (int64_t i = 0; i < step; i += kCacheLine) __builtin_prefetch(ahead + i, 0, 2);
    }
  }
  p.ahead = ahead;
  UpperLeft::store(p, rows, column);
  UpperRight::store(p, rows, column);
  LowerLeft::store(p, rows, column);
  LowerRight::store(p, rows, column);
}

template <bool kIsFloat>
void multiply_squares(DotPanel& p, int64_t height) {
  static constexpr decltype(&multiply_square<kIsFloat, true, true>) kByShape[2][2] = {
      {multiply_square<kIsFloat, false, false>, multiply_square<kIsFloat, false, true>},
      {multiply_square<kIsFloat, true, false>, multiply_square<kIsFloat, true, true>}};
  const int64_t last = p.rows - height;
  for (int64_t row = 0; row < p.rows; row += 2 * height) {
    const int64_t rows[2] = {std::min(row, last), std::min(row + height, last)};
    for (int64_t column = 0; column < p.columns; column += 2 * kTileColumns)
      kByShape[rows[0] != rows[1]][p.columns - column > kTileColumns](p, height, rows, column);
  }
}

}  // namespace

bool can_use_amx() {
  static const bool is_granted = [] {
    // CPUID leaf 7 has a bit each for AMX-BF16, AMX-TILE and AMX-INT8.
    constexpr unsigned kFeatures = 1U << 22 | 1U << 24 | 1U << 25;
    // ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA, which headers older than Linux 5.16 lack.
    constexpr int kRequestPermission = 0x1023;
    constexpr int kTileData = 18;
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (edx & kFeatures) == kFeatures &&
           syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  }();
  return is_granted;
}

void configure_amx(int64_t height) {
  struct alignas(64) {
    uint8_t palette = 1;
    uint8_t reserved[15] = {};
    uint16_t row_bytes[16] = {};
    uint8_t rows[16] = {};
  } shapes;
  for (int tile = 0; tile < kRight + 2; ++tile) {
    shapes.row_bytes[tile] = kAmxBytes;
    shapes.rows[tile] = static_cast<uint8_t>(tile < kRight ? height : kAmxRows);
  }
  asm volatile("ldtilecfg %0" : : "m"(shapes));
}

void release_amx() { asm volatile("tilerelease"); }

void multiply_amx_bytes(DotPanel& panel, int64_t height) { multiply_squares<false>(panel, height); }
void multiply_amx_bfloat16(DotPanel& panel, int64_t height) { multiply_squares<true>(panel, height); }

}  // namespace tensorgraft
#else
namespace tensorgraft {

bool can_use_amx() { return false; }
void configure_amx(int64_t /*height*/) { fail("this CPU has no AMX"); }
void release_amx() {}
void multiply_amx_bytes(DotPanel& /*panel*/, int64_t /*height*/) { fail("this CPU has no AMX"); }
void multiply_amx_bfloat16(DotPanel& /*panel*/, int64_t /*height*/) { fail("this CPU has no AMX"); }

}  // namespace tensorgraft
#endif
