#pragma once

#include <vector>

#include "ir/block.h"

namespace tensorgraft {

/// What a decoder chooses once for all the tokens of a run, from the length of the text: LongRoPE's table, or
/// the frequencies of dynamic NTK scaling. Padding, a longer row or a proposal may change such a choice.
struct LengthChoices {
  struct Choice {
    Value* value;
    bool is_for_each_row;  ///< Whether its first axis is the batch.
  };

  std::vector<Choice> choices;
  /// Whether a body makes others, which cannot be outputs.
  bool has_hidden = false;
};

/// The types must have been inferred. It may find values that turn out never to change.
LengthChoices find_length_choices(const Block& main);

}  // namespace tensorgraft
