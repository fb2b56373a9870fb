#include "generate/decoder_graph.h"

#include <algorithm>

#include "core/fail.h"
#include "generate/cache_sizes.h"
#include "generate/length_choices.h"
#include "generate/wanted_logits.h"
#include "ir/clone.h"
#include "ir/dead_code.h"
#include "ops/call.h"
#include "ops/registry.h"
#include "rewrite/inline_functions.h"

namespace tensorgraft {
namespace {

size_t output_index(const Block& main, const std::string& name) {
  for (size_t i = 0; i < main.ports().size(); ++i) {
    if (main.ports()[i].name == name) return i;
  }
  fail(ErrorKind::kUnsupported, "a decoder needs the output '{}', which this model lacks", name);
}

bool is_empty(const Value* value) { return value->type.shape && product(*value->type.shape) == 0; }

/// Looks back through Identity, and through the Concat with nothing that starts a traced cache.
Value* source_of(Value* value) {
  while (const Node* node = value->producer()) {
    if (!node->is("Identity") && !node->is("Concat")) break;
    Values parts = node->inputs();
    std::erase_if(parts, [](const Value* part) { return part == nullptr || is_empty(part); });
    if (parts.size() != 1) break;
    value = parts[0];
  }
  return value;
}

bool is_group_query_attention(const Node* node) {
  return node != nullptr && node->op.domain == kMicrosoftDomain && node->op.type == "GroupQueryAttention";
}

CacheSlot slot_for(const Block& main, const Value& past) {
  const Type& type = past.type;
  const bool fits = type.is_tensor() && type.rank() == 4 && (*type.shape)[1].is_constant() &&
                    !(*type.shape)[2].is_constant() && (*type.shape)[3].is_constant();
  if (!fits) {
    fail(ErrorKind::kUnsupported,
         "input '{}' must be [batch,heads,past,size] with fixed heads and size and a dynamic past, but is {}",
         past.name, type.text());
  }
  const std::string present = "present" + past.name.substr(past.name.find('.'));
  return {{past.name, present},
          type.dtype,
          (*type.shape)[1].value(),
          (*type.shape)[3].value(),
          is_group_query_attention(source_of(main.outputs()[output_index(main, present)])->producer())};
}

/// The rows of the table that `value`, perhaps reshaped, picks from.
std::optional<int64_t> table_size(const Value& value) {
  for (const Use& use : value.uses()) {
    const Node& node = *use.node;
    if (node.is("Gather") && use.index == 1 && node.input(0) != nullptr && node.input(0)->constant()) {
      const Shape& shape = node.input(0)->constant()->shape();
      if (!shape.empty() && Call(node).get_int("axis") == 0) return shape[0];
    } else if (use.index == 0 && (has_trait(node, kReshape) || node.is("Cast")) && node.output() != nullptr) {
      if (const std::optional<int64_t> size = table_size(*node.output())) return size;
    }
  }
  return std::nullopt;
}

/// The table of cosines in which the node looks up positions, or null.
const Value* rotary_table(const Node& node) {
  if (is_group_query_attention(&node)) return Call(node).get_bool("do_rotary") ? node.input(7) : nullptr;
  if (node.op.type != "RotaryEmbedding") return nullptr;
  if (node.op.domain == kMicrosoftDomain) return node.input(2);
  return node.op.domain.empty() && node.input(3) != nullptr ? node.input(1) : nullptr;
}

void limit_to_rotary_tables(const Block& main, std::optional<int64_t>& positions) {
  for (const Node* node : main.nodes()) {
    const Value* table = rotary_table(*node);
    if (table == nullptr || table->type.rank() != 2 || !table->type.shape->front().is_constant()) continue;
    positions = std::min(positions.value_or(INT64_MAX), table->type.shape->front().value());
  }
}

double streamed_bytes(const Block& main) {
  double bytes = 0;
  const auto is_lookup = [](const Use& use) { return use.node->is("Gather") && use.index == 0; };
  for (const Value* constant : main.constants()) {
    if (std::all_of(constant->uses().begin(), constant->uses().end(), is_lookup)) continue;
    bytes += static_cast<double>(constant->weight()->size() * size_of(constant->weight()->dtype()));
  }
  return bytes;
}

}  // namespace

DecoderGraph prepare_decoder(const Graph& original) {
  DecoderGraph decoder = {Graph(clone(original.model()))};
  Model& model = decoder.graph.model();
  Block& main = model.main;
  inline_functions(model);
  model.is_inferred = false;

  Values pasts;
  for (Value* input : main.inputs()) {
    const std::string& name = input->name;
    if (name.starts_with("past_key_values.") || name.starts_with("past.")) {
      pasts.push_back(input);
    } else if (name == "input_ids" || name == "attention_mask" || name == "position_ids" ||
               name == "use_cache_branch") {
      decoder.inputs[name] = input->type.dtype;
      if (name == "input_ids" && input->type.rank() > 0)
        decoder.has_fixed_batch = input->type.shape->front().is_constant();
      if (name == "position_ids") decoder.positions = table_size(*input);
    } else if (!input->weight()) {
      fail(ErrorKind::kUnsupported,
           "input '{}' cannot be fed; a decoder takes input_ids, attention_mask, position_ids and "
           "past_key_values.*",
           name);
    }
  }
  if (pasts.empty() || !decoder.inputs.contains("input_ids")) {
    fail(ErrorKind::kUnsupported,
         "a decoder needs the inputs input_ids and past_key_values.*; export it with its cache");
  }
  infer_with_cache_sizes(main, pasts);
  for (const Value* past : pasts) decoder.cache.push_back(slot_for(main, *past));
  limit_to_rotary_tables(main, decoder.positions);
  const LengthChoices found = find_length_choices(main);
  decoder.has_hidden_choices = found.has_hidden;
  // The engine appends in place only where it sees `past` itself extended.
  for (const Node* node : main.nodes()) {
    Value* joined = node->is("Concat") ? node->output() : nullptr;
    if (joined != nullptr && source_of(joined) != joined) joined->replace_uses_with(source_of(joined));
  }
  for (size_t i = main.ports().size(); i-- > 0;) {
    if (main.ports()[i].name != "logits" && !main.ports()[i].name.starts_with("present"))
      main.remove_output(i);
  }
  for (const LengthChoices::Choice& choice : found.choices) {
    decoder.choices.push_back(
        {fmt::format("tensorgraft.choice.{}", decoder.choices.size()), choice.is_for_each_row});
    main.add_output(choice.value, {decoder.choices.back().name});
  }
  remove_dead_code(main);
  pick_logits(main, output_index(main, "logits"));
  decoder.weight_bytes = streamed_bytes(main);
  return decoder;
}

}  // namespace tensorgraft
