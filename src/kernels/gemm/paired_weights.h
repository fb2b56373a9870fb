#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/threads/threads.h"

// Winograd's inner product makes two terms with one multiplication:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1.
//
// The sum of the a0 a1 belongs to a row and that of the b0 b1 to a column, so they cost next to nothing. The
// two additions are free on a CPU whose adders are apart from its multipliers. Half of each sum's terms are
// paired like this, which keeps both kinds of unit busy and saves a quarter of the multiplications.
//
// The rounding error then follows the norms of the row and the column, and not the terms themselves. The two
// are alike if the norms are level, and the row's weight lies where the column's does. So each row is scaled
// by a power of two, and a row or a panel of columns that fails a check is multiplied in the ordinary way.

namespace tensorgraft {

class PackedMatrix;

/// Whether this CPU is one on which pairs are known to pay.
bool gains_from_pairs();

/// What a paired product needs to know of its right operand.
struct PairedWeights {
  /// The depth is a multiple of this.
  static constexpr int64_t kDepthStep = 16;

  /// Null if the matrix is too small, or has no panel that is fit.
  static std::shared_ptr<const PairedWeights> of(const PackedMatrix& matrix, const Threads& threads);

  /// The norm of a typical column, to which rows are scaled.
  float norm = 0;
  /// For each position of the depth, how large its weights are beside the rest: from 0 up to 1.
  std::vector<float> presence;
  /// Each column's sum of b0 b1.
  std::vector<float> surplus;
  /// For each panel.
  std::vector<bool> is_fit;
};

/// Whether a row's or column's sum of pairs is about as small as chance makes it. A larger one would stay in
/// the running sum, and round the terms away. `energy` is the sum of the squares.
inline bool is_slight(float surplus, float energy, int64_t depth) {
  const double share = double{surplus} / energy;
  return share * share * static_cast<double>(depth) <= 16;
}

}  // namespace tensorgraft
