#pragma once

#include <vector>

#include "kernels/low_precision/quantise_math.h"
#include "kernels/vector/vector_math.h"
#include "runtime/plan/step.h"

namespace tensorgraft {

/// A short straight-line program over arrays of float32 or of codes that broadcast to one shape. It runs tile
/// by tile, so that its intermediate values never leave the first-level cache.
struct ElementwiseProgram {
  /// Operands are numbered with the inputs first and then the operations' results.
  struct Operation {
    int first = 0;
    int second = -1;  ///< -1 for a function of one operand.
    Activation function;
    Arithmetic arithmetic = Arithmetic::kAdd;
    /// The operation may instead turn 8-bit codes into floats, or floats into codes.
    enum { kFloats, kDecodes, kEncodes } kind = kFloats;
    ByteCoding coding;
  };

  /// The most inputs and operations, together.
  static constexpr int kMostValues = 24;

  int inputs = 0;
  std::vector<Operation> operations;  ///< The last gives the output.

  /// Chooses the output's layout and emits the work. The binder's inputs are the program's.
  void bind(Binder& binder) const;
};

}  // namespace tensorgraft
