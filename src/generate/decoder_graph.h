#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/state/fed_states.h"
#include "tensorgraft/graph.h"

namespace tensorgraft {

/// One layer's keys or values, [batch, heads, length, size].
struct CacheSlot {
  StatePorts ports;
  DType dtype = DType::kUndefined;
  int64_t heads = 0;
  int64_t size = 0;
  /// Whether the model puts each row's new entries right after its own past, and not after the masked gap.
  bool closes_gaps = false;
};

/// An output that `prepare_decoder` adds for one of the model's LengthChoices.
struct ChoiceOutput {
  std::string name;
  bool is_for_each_row;
};

struct DecoderGraph {
  Graph graph;
  std::vector<CacheSlot> cache;
  /// Those of input_ids, attention_mask, position_ids and use_cache_branch that the model has.
  std::map<std::string, DType> inputs;
  std::optional<int64_t> positions;
  std::vector<ChoiceOutput> choices;
  bool has_hidden_choices = false;
  bool has_fixed_batch = false;
  /// Of the weights that each run reads whole.
  double weight_bytes = 0;
};

/// A copy of a decoder whose "logits" are [wanted, vocabulary].
DecoderGraph prepare_decoder(const Graph& original);

}  // namespace tensorgraft
