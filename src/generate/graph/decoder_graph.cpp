#include "generate/graph/decoder_graph.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "generate/graph/cache_sizes.h"
#include "generate/graph/context_length.h"
#include "generate/graph/length_choices.h"
#include "generate/graph/merged_decoder.h"
#include "generate/graph/wanted_logits.h"
#include "generate/graph/wide_caches.h"
#include "ir/dead_code.h"
#include "ops/call.h"
#include "rewrite/inline_functions.h"

namespace tensorgraft {
namespace {

constexpr const char* kTokens = "tokens";
constexpr const char* kPast = "past";
constexpr const char* kSource = "source";

/// An input that the Generator can make, and the names of its axes.
struct KnownInput {
  std::string_view name;
  std::array<const char*, 4> axes;
};

constexpr std::array<KnownInput, 7> kKnownInputs = {{{"input_ids", {"batch", kTokens}},
                                                     {"attention_mask", {"batch", "total"}},
                                                     {"position_ids", {"batch", kTokens}},
                                                     {"cache_position", {kTokens}},
                                                     {kBranchInput, {}},
                                                     {kEncodedInput, {"batch", kSource}},
                                                     {"encoder_attention_mask", {"batch", kSource}}}};

bool is_cache(const Value* input) { return is_cache_name(input->name); }

bool is_cross(const Value* cache) { return cache->name.find(".encoder.") != std::string::npos; }

/// Exporters give one name to sizes that differ, and several to one size.
void name_axes(Value& input) {
  KnownInput known = {"", {"batch", nullptr, is_cross(&input) ? kSource : kPast}};
  if (!is_cache(&input)) {
    const auto found = std::ranges::find(kKnownInputs, input.name, &KnownInput::name);
    if (found == kKnownInputs.end()) {
      fail(ErrorKind::kUnsupported,
           "input '{}' cannot be fed; a decoder takes input_ids, attention_mask, position_ids and "
           "past_key_values.*",
           input.name);
    }
    known = *found;
  }
  for (int axis = 0; axis < std::min<int>(input.type.rank(), known.axes.size()); ++axis) {
    Dim& size = (*input.type.shape)[axis];
    if (known.axes[axis] != nullptr && !size.is_constant()) size = Dim::symbol(known.axes[axis]);
  }
}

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

StatePorts ports_of(const Block& main, const Value& past) {
  const Type& type = past.type;
  const bool fits = type.is_tensor() && type.rank() == 4 && (*type.shape)[1].is_constant() &&
                    (is_cross(&past) || !(*type.shape)[2].is_constant()) && (*type.shape)[3].is_constant();
  if (!fits) {
    fail(ErrorKind::kUnsupported,
         "input '{}' must be [batch,heads,past,size] with fixed heads and size and a dynamic past, but is {}",
         past.name, type.text());
  }
  if (is_cross(&past)) return {past.name};
  const std::string present = present_of(past.name);
  const Node* maker = source_of(main.outputs()[output_index(main, present)])->producer();
  return {past.name, present, maker != nullptr && maker->is("GroupQueryAttention", kMicrosoftDomain)};
}

std::optional<int64_t> fixed_size(const Value& input, int axis) {
  if (axis >= input.type.rank() || !(*input.type.shape)[axis].is_constant()) return std::nullopt;
  return (*input.type.shape)[axis].value();
}

void note_inputs(const Block& main, DecoderLayout& layout) {
  for (const Value* input : main.inputs()) {
    if (input->weight()) continue;
    if (is_cache(input)) {
      layout.states.push_back(ports_of(main, *input));
    } else {
      layout.inputs[input->name] = input->type;
    }
    if (input->name == "input_ids") {
      layout.has_fixed_batch = fixed_size(*input, 0).has_value();
      layout.takes_one_token = fixed_size(*input, 1) == 1;
    } else if (is_cross(input) || input->name == kEncodedInput) {
      layout.has_source = true;
      if (const auto length = fixed_size(*input, is_cache(input) ? 2 : 1)) layout.source_length = length;
    }
  }
}

void note_rounding(const Block& main, DecoderLayout& layout) {
  main.for_each_node([&](const Node& node) {
    layout.mixes_tokens |=
        node.op.type.starts_with("DynamicQuantize") || node.is("QAttention", kMicrosoftDomain);
    const DType dtype = node.output() != nullptr ? node.output()->type.dtype : DType::kUndefined;
    layout.rounds_coarsely |=
        dtype == DType::kFloat16 || dtype == DType::kBFloat16 || node.is("QuantizeLinear") ||
        (node.is("MatMulNBits", kMicrosoftDomain) && Call(node).get_int("accuracy_level") > 1);
  });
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

bool is_cache_name(std::string_view input) {
  return input.starts_with("past_key_values.") || input.starts_with("past.");
}

std::string present_of(const std::string& past) { return "present" + past.substr(past.find('.')); }

DecoderLayout prepare_decoder(Model& model, bool keeps_branches) {
  Block& main = model.main;
  model.is_inferred = false;
  inline_functions(model);
  // A slice from -0 on is the whole.
  for (const char* name : {"num_logits_to_keep", "logits_to_keep"})
    fix_input(main, name, Tensor::of<int64_t>({1}, {0}));
  for (Value* input : main.inputs()) {
    if (!input->weight()) name_axes(*input);
  }
  if (!keeps_branches) take_branch(main, /*uses_cache=*/true);
  keep_outputs(main, [](const std::string& name) {
    return name == "logits" || (name.starts_with("present") && name.find(".encoder.") == std::string::npos);
  });
  Values caches = main.inputs();
  std::erase_if(caches, std::not_fn(is_cache));
  if (std::ranges::all_of(caches, is_cross) || find_input(main, "input_ids") == nullptr) {
    fail(ErrorKind::kUnsupported,
         "a decoder needs the inputs input_ids and past_key_values.*; export it with its cache");
  }
  infer_with_cache_sizes(main, caches);
  widen_caches(main);

  DecoderLayout layout;
  note_inputs(main, layout);
  note_rounding(main, layout);
  layout.positions =
      context_length(model, Dim::symbol(kPast), layout.takes_one_token ? 1 : Dim::symbol(kTokens));
  const LengthChoices found = find_length_choices(main);
  layout.has_hidden_choices = found.has_hidden;
  for (const LengthChoices::Choice& choice : found.choices) {
    layout.choices.push_back(
        {fmt::format("tensorgraft.choice.{}", layout.choices.size()), choice.is_for_each_row});
    main.add_output(choice.value, {layout.choices.back().name});
  }
  // The engine appends in place only where it sees `past` itself extended.
  for (const Node* node : main.nodes()) {
    Value* joined = node->is("Concat") ? node->output() : nullptr;
    if (joined != nullptr && source_of(joined) != joined) joined->replace_uses_with(source_of(joined));
  }
  remove_dead_code(main);
  pick_logits(main, output_index(main, "logits"));
  layout.weight_bytes = streamed_bytes(main);
  return layout;
}

}  // namespace tensorgraft
