#pragma once

#include <span>
#include <vector>

#include "tensorgraft/generate.h"

namespace tensorgraft {

/// A prompt and the tokens that have followed it.
struct Text {
  Tokens tokens;
  size_t prompt_size = 0;

  std::span<const int64_t> added() const { return std::span(tokens).subspan(prompt_size); }
};

/// The logits for the token after `text`, with the options' bias, penalties and rules. They are in `room`,
/// unless nothing changes them.
std::span<const float> apply_rules(std::span<const float> logits, const Text& text,
                                   const GenerateOptions& options, std::vector<float>& room);

/// Whether the last token ends the text, which may have `limit` new ones.
Ending ending_of(const Text& text, const GenerateOptions& options, int64_t limit);

}  // namespace tensorgraft
