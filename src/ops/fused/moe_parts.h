#pragma once

// The two halves of a mixture of experts, as docs/attention.md defines them.

#include <string>

#include "ops/emitter.h"
#include "ops/fused/fused_activation.h"

namespace tensorgraft {

/// The attributes of MoeGate.
struct GateSettings {
  enum class Scoring { kNone, kSigmoid, kSoftmax };

  /// Throws if an attribute is out of range.
  static GateSettings of(const Call& call);

  int64_t k = 1;
  Scoring scoring = Scoring::kNone;
  int64_t groups = 1;
  int64_t kept_groups = 1;
  int64_t group_terms = 1;  ///< A group's score is the sum of this many of its best: 1 or 2.
  float fill = 0;           ///< What the experts of the other groups count as.
  bool normalize = false;
  float epsilon = 0;
  float scale = 1;
};

/// A MoeGate. Its results are the weights and the indices.
Values emit_gate(Emitter& e, Value* logits, Value* bias, const GateSettings& settings);

/// The scores of the logits, in standard operators.
Value* emit_scores(Emitter& e, Value* logits, GateSettings::Scoring scoring);

/// The inputs of Experts. Each matrix is followed by its bias.
enum ExpertsInput {
  kTokens,
  kRoutingWeights,
  kChosenExperts,
  kInner,
  kInnerBias,
  kOuter,
  kOuterBias,
  kLinear,
  kLinearBias
};

/// Throws unless it is one that Experts takes.
Activation expert_activation(const Call& call);

}  // namespace tensorgraft
