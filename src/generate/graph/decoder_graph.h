#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.h"
#include "runtime/state/fed_states.h"

namespace tensorgraft {

/// The decoder's input for the encoder's result.
inline constexpr const char* kEncodedInput = "encoder_hidden_states";

/// An output that `prepare_decoder` adds for one of the model's LengthChoices.
struct ChoiceOutput {
  std::string name;
  bool is_for_each_row;
};

/// What a decoder's graph tells of it.
struct DecoderLayout {
  /// Each layer's keys and values. Those of cross-attention have no output.
  std::vector<StatePorts> states;
  /// Its other inputs, such as input_ids and attention_mask.
  std::map<std::string, Type, std::less<>> inputs;
  std::optional<int64_t> positions;
  std::vector<ChoiceOutput> choices;
  bool has_hidden_choices = false;
  bool has_fixed_batch = false;
  bool takes_one_token = false;
  /// Whether it reads what an encoder has made.
  bool has_source = false;
  /// How many entries that has, if the model fixes it.
  std::optional<int64_t> source_length;
  /// Whether it quantises all the tokens of a run by one scale, so that each depends on the others.
  bool mixes_tokens = false;
  /// Whether it rounds activations to 16 bits or fewer, which makes much of the least difference.
  bool rounds_coarsely = false;
  /// Of the weights that each run reads whole.
  double weight_bytes = 0;
};

/// Makes a decoder's "logits" [wanted, 1, vocabulary], and drops what generating does not need. Unless it
/// `keeps_branches`, only the half of a merged decoder that has a cache is left.
DecoderLayout prepare_decoder(Model& model, bool keeps_branches);

/// Whether an input of this name is part of the KV cache.
bool is_cache_name(std::string_view input);

/// The name of the output that gives the cache for this input.
std::string present_of(const std::string& past);

}  // namespace tensorgraft
