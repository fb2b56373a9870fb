#pragma once

// The subgraphs of BeamSearch and its relatives, which ONNX Runtime's convert_generation writes. It fixes the
// order of their inputs and outputs for each `model_type`.

#include <memory>
#include <vector>

#include "ops/inference.h"
#include "ops/kernel.h"

namespace tensorgraft {

using Text = std::vector<int32_t>;

/// A model that reads texts a token at a time, and keeps a cache with a row for each.
class SearchedModel {
 public:
  /// `mask` and `forced_ids` are the node's `attention_mask` and `decoder_input_ids`, and may be undefined.
  static std::unique_ptr<SearchedModel> of(KernelCall& k, const Tensor& mask, const Tensor& forced_ids);

  virtual ~SearchedModel() = default;

  /// The texts that are to be continued, one for each row of the batch. They have one length, and some token.
  virtual std::vector<Text> prompts() const = 0;
  /// Reads the prompts. The logits are [rows, tokens, vocabulary].
  virtual Tensor start() = 0;
  /// Reads the last token of each text, of which the rest was the row `sources[i]` of the call before.
  virtual Tensor advance(const std::vector<Text>& texts, const Ints& sources) = 0;
};

/// Gives the inputs of the node's subgraphs the types that they declare, and infers them.
void infer_searched_model(Inference& in);

}  // namespace tensorgraft
