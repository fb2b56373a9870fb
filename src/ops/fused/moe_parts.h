#pragma once

// The two halves of a mixture of experts, as docs/attention.md defines them.

#include <optional>
#include <string>

#include "ops/expansion.h"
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

/// The start of the record of ONNX Runtime's MoE or QMoE.
Op microsoft_mixture_op(std::string_view type);

/// The weights and the indices that such a node chooses. `matrices` are those of its fc1.
Values emit_microsoft_routing(Expansion& e, Value* logits, const Value* matrices);

/// What such a node does between its projections: function(min(gate, limit)) * (clip(linear, limit) + beta).
struct MicrosoftActivation {
  /// Throws if the attributes do not fit each other, or the presence of fc3.
  static MicrosoftActivation of(const Call& call, bool has_third);

  const char* name;  ///< As Experts calls the function.
  Activation function;
  float beta = 0;
  std::optional<float> limit;
  int64_t fusion = 0;  ///< 1 if fc1 holds both projections in turns, and 2 if one after the other.
};

/// The gate's part of a fused fc1, or of its result, or else the linear one.
Value* fused_projection_half(Emitter& e, Value* both, int64_t axis, int64_t width, int64_t fusion,
                             bool is_linear);

}  // namespace tensorgraft
