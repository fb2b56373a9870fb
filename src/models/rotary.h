#pragma once

// Rotary position embeddings (RoPE), and the ways of stretching them over a longer context.

#include <string>
#include <vector>

#include "models/causal_text.h"
#include "models/settings.h"

namespace tensorgraft::models {

struct RotaryFrequencies {
  /// What a model says outside its rope_parameters.
  struct Defaults {
    double theta;
    int64_t head_size;
    int64_t positions;
    double fraction = 1;             ///< Of each head, that is rotated.
    int64_t original_positions = 0;  ///< If not 0, it overrules the parameters' own.
    bool is_phi = false;             ///< Phi-3 may rotate part of a head, and has older names for LongRoPE.
  };

  /// `parameters` is rope_parameters, or rope_scaling as it was called.
  RotaryFrequencies(const Settings& parameters, const Defaults& defaults);

  /// The angle for each step of position, for each pair of elements.
  std::vector<float> frequencies;
  /// A factor on the cosines and sines.
  double amplitude = 1;
  int64_t context_length;

  /// A text of more tokens than this takes LongRoPE's `long_frequencies`, or is stretched as dynamic NTK
  /// does.
  int64_t threshold = 0;
  std::vector<float> long_frequencies;
  double dynamic_factor = 0;
};

/// The cosines and sines of a text's positions. They are worked out in each run, as a table for a long
/// context can be larger than a small model.
class Rotation {
 public:
  Rotation(const Builder& builder, const RotaryFrequencies& rotary, const CausalText& text);

  /// `x` is [batch, tokens, heads * size].
  ValueRef operator()(const ValueRef& x, int64_t heads) const;

 private:
  Argument cosines_;
  Argument sines_;
  int64_t width_;
};

}  // namespace tensorgraft::models
