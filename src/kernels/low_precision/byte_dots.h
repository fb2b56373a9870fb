#pragma once

// Tiles of an integer product on the CPU's 8-bit instructions, none of which Highway 1.0.3 has.

#include <cstdint>
#include <vector>

#include "kernels/low_precision/dot_tiles.h"
#include "kernels/low_precision/sum_epilogue.h"

namespace tensorgraft {

/// How the SIMD target in use multiplies bytes.
enum class ByteDots {
  kWidened,  ///< As 16-bit numbers.
  kPairs,    ///< x86's vpmaddubsw, which sums two products into 16 bits and saturates.
  kFours,    ///< AVX-512 VNNI, AVX-VNNI or Arm's dot product, which sum four products into 32 bits.
};

ByteDots byte_dots();

/// Whether the CPU has AVX-VNNI or Arm's dot product.
bool has_narrow_dots();

/// For tests: whether the targets below AVX-512 use those. Returns the former choice. A matrix packed under
/// one choice must not be used under the other.
bool set_narrow_dots(bool are_used);

/// What `kFours` subtracts from each unsigned byte. Arm multiplies only bytes of one signedness.
#ifdef __aarch64__
inline constexpr uint32_t kFoursShift = 128;
#else
inline constexpr uint32_t kFoursShift = 0;
#endif

/// The start of Arm's dot product in assembly. The assembler takes it only for Armv8.2 and later.
#ifdef __ARM_FEATURE_DOTPROD
#define TENSORGRAFT_SDOT "sdot "
#else
#define TENSORGRAFT_SDOT ".arch armv8.2-a+dotprod\n\tsdot "
#endif

/// What `kPairs` has to know of a panel. A 16-bit sum cannot saturate if its positive weights add up to at
/// most 128, and its negative ones to at least -128. The panel keeps only so much of its weights, and the
/// rest lies in further steps over the same bytes of the left operand.
struct PanelExcess {
  struct Step {
    int64_t piece;
    int64_t byte;  ///< Within the piece.
  };

  /// Whether each two steps of a piece share their 16-bit sums, which saves a quarter of the multiplications.
  bool joins_steps = false;
  std::vector<Step> steps;
  std::vector<int8_t> weights;  ///< For each step, as in a panel.
};

/// Takes out of a panel, in which each four rows are interleaved, all that could saturate.
PanelExcess take_excess(int8_t* panel, int64_t pieces, int64_t piece_bytes);

struct ByteTiles {
  /// Null unless the dots are `kPairs`.
  const PanelExcess* excess = nullptr;
  /// If this is not null, the tiles write these codes and not their sums.
  const PlainCodes* codes = nullptr;
};

/// uint8 times int8, exactly, for a panel of `integer_panel_width()` columns.
void multiply_byte_dots(DotPanel& panel, ByteTiles tiles);

}  // namespace tensorgraft
