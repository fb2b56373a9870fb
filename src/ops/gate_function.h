#pragma once

#include <vector>

#include "ops/call.h"
#include "ops/routines.h"

namespace tensorgraft {

/// One entry of a recurrent operator's `activations`, with its parameters.
struct GateFunction {
  enum class Kind {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus
  };

  /// Each works in place.
  void operator()(float* values, int64_t count, const Routines& routines) const;
  void operator()(double* values, int64_t count, const Routines& routines) const;

  Kind kind = Kind::kTanh;
  double alpha = 0;
  double beta = 0;
};

/// The functions of one direction after the other. `defaults` are those of one direction.
std::vector<GateFunction> gate_functions(const Call& call, std::span<const GateFunction::Kind> defaults,
                                         int64_t directions);

}  // namespace tensorgraft
