#pragma once

#include <optional>
#include <vector>

#include "core/activation.h"
#include "ops/call.h"

namespace tensorgraft {

/// What an RNN, GRU or LSTM node asks for, whatever its element type.
struct Recurrence {
  enum Input { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };
  enum Output { kY, kLastHidden, kLastCell };
  enum class Direction { kForward, kReverse, kBoth };
  /// Numbered by how many gates each has.
  enum Cell { kRnn = 1, kGru = 3, kLstm = 4 };

  /// Takes the shapes of X and R, which inference has accepted. Throws if an attribute is out of range.
  Recurrence(const Call& call, IntSpan x, IntSpan r);

  /// Throws unless a row's sequence can be so long.
  void check_length(int64_t length) const;

  Cell cell;
  Direction direction;
  bool batch_first;
  int64_t steps, batch, features, directions, gates, hidden;
  bool resets_first;  ///< Whether a GRU's reset gate acts before the product with R.
  bool couples_gates;
  std::optional<float> clip;
  std::vector<Activation> functions;  ///< For one direction after the other.
};

}  // namespace tensorgraft
