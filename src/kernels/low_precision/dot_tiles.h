#pragma once

// Panels for the dot-product instructions, which sum four bytes' or two bfloat16s' products into each 32-bit
// lane, and the tiles of bfloat16. Those of bytes are in byte_dots.h.

#include <cstdint>
#include <span>
#include <vector>

namespace tensorgraft {

/// What is used on top of AVX-512. Each implies those before it.
enum class DotInstructions {
  kNone,
  kBytes,             ///< VNNI.
  kEmulatedBFloat16,  ///< Slow, for checking results on a CPU that lacks the next.
  kBFloat16,
  kAmx,  ///< The matrix unit, for bytes and bfloat16.
};

/// Those that this CPU can run, best last.
std::vector<DotInstructions> supported_dot_instructions();

/// The fastest that the CPU itself has, unless TENSORGRAFT_SIMD or the SIMD target holds them lower.
DotInstructions dot_instructions();

/// For tests. A matrix packed under one choice must not be used under another.
void set_dot_instructions(DotInstructions instructions);

/// The columns of a panel: four vectors, so that six rows of sums fill 24 of the 32 registers.
inline constexpr int64_t kDotPanelWidth = 64;
inline constexpr int64_t kDotTileRows = 6;
/// What one lane takes from a row or a column at each step.
inline constexpr int64_t kDotBytes = 4;

/// Some rows times one panel, in which the columns' groups of `kDotBytes` lie side by side.
struct DotPanel {
  /// Row i is a piece at `starts[i] + offset` for each of the offsets.
  const uint8_t* const* starts = nullptr;
  int64_t rows = 0;
  std::span<const int64_t> offsets;
  int64_t piece_bytes = 0;  ///< A multiple of `kDotBytes`.

  const std::byte* b = nullptr;
  int64_t columns = 0;
  /// What the sums start from: one row of the panel's width, or `sums` itself, or null for zeros.
  const void* initial = nullptr;
  void* sums = nullptr;  ///< Rows of the panel's width. Those past `columns` may be left as they are.

  /// Memory to fetch meanwhile, which moves on by `ahead_step` for each step of each tile.
  const std::byte* ahead = nullptr;
  int64_t ahead_step = 0;

  int64_t initial_stride() const { return initial == sums ? kDotPanelWidth * kDotBytes : 0; }
};

/// bfloat16 times bfloat16, summed in float32.
void multiply_bfloat16_dots(DotPanel& panel);

}  // namespace tensorgraft
