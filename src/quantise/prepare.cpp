#include "quantise/prepare.h"

#include <algorithm>
#include <unordered_set>

#include "core/arrays/dtypes.h"
#include "ir/clone.h"
#include "ir/dead_code.h"
#include "ops/expansion.h"
#include "ops/infer_types.h"
#include "ops/known_opsets.h"
#include "rewrite/fused_functions.h"
#include "rewrite/inline_functions.h"
#include "rewrite/optimize_model.h"
#include "rewrite/raise_opset.h"
#include "rewrite/targets.h"

namespace tensorgraft::quantise {
namespace {

/// Before this version of the format, every initializer had to be an input too.
constexpr int64_t kIrWithConstants = 4;

/// Some exporters list weights among the inputs. An input that a sample feeds is none of those.
void freeze_weights(Model& model, const Job& job) {
  const auto is_fed = [&](const std::string& name) {
    const auto& samples = job.options().calibration;
    return samples && std::ranges::any_of(*samples, [&](const Feeds& feeds) { return feeds.contains(name); });
  };
  for (Value* input : Values(model.main.inputs())) {
    const WeightPtr& weight = input->weight();
    if (!weight || is_fed(input->name)) continue;
    if (model.info.ir_version < kIrWithConstants || (is_float(weight->dtype()) && weight->size() > 1))
      model.main.freeze_input(input);
  }
}

/// Leaves a Gemm only its product and an addend.
void take_apart(Node& gemm) {
  const Call call(gemm);
  Emitter e(gemm);
  Value* x = gemm.input(0);
  if (call.get_bool("transA")) gemm.set_input(0, e("Transpose", {x}, {{"perm", Ints{1, 0}}}));
  if (call.get_float("beta") == 0) gemm.set_inputs({gemm.input(0), gemm.input(1)});
  for (const auto& [name, input] : {std::pair("alpha", 0), std::pair("beta", 2)}) {
    const float factor = call.get_float(name);
    if (factor != 1 && gemm.input(input) != nullptr)
      gemm.set_input(input, e("Mul", {gemm.input(input), e.scalar(factor, x)}));
  }
  std::erase_if(gemm.attributes, [](const Attribute& attribute) { return attribute.name != "transB"; });
}

void uncover_layers(Model& model) {
  infer_types(model.main);
  model.main.for_each_node([](Node& node) {
    const std::string& type = node.op.type;
    const bool is_fused =
        type == "Dense" || type == "FusedConv" || type == "FusedGemm" || type == "FusedMatMul";
    if (is_fused && (node.op.domain == kOwnDomain || node.op.domain == kMicrosoftDomain)) expand_node(node);
  });
  model.main.for_each_node([](Node& node) {
    if (node.is("Gemm") && node.output() != nullptr && is_float(node.output()->type.dtype) &&
        node.input(0) != nullptr && is_float(node.input(0)->type.dtype)) {
      take_apart(node);
    }
  });
}

/// Folding a layer's Transpose would copy its weight, and all such copies would be held at once. So these
/// weights pass for inputs meanwhile.
Values hide_transposed_weights(Block& main) {
  const auto multiplies = [](const Use& use) { return use.node->is("MatMul") && use.index == 1; };
  const auto transposes = [&](const Use& use) {
    return use.node->is("Transpose") && use.node->output() != nullptr &&
           std::ranges::any_of(use.node->output()->uses(), multiplies);
  };
  Values hidden;
  for (Value* constant : main.constants()) {
    if (constant->type.rank() != 2 || std::ranges::none_of(constant->uses(), transposes)) continue;
    hidden.push_back(main.add_input(constant->name, constant->type, constant->weight()));
    constant->replace_uses_with(hidden.back());
  }
  return hidden;
}

/// A Conv that takes in its BatchNormalization keeps its own name, by which users will know the layer.
void simplify(const Graph& graph) {
  std::unordered_set<std::string> convs;
  graph.model().main.for_each_node([&](const Node& node) {
    if (node.is("Conv")) convs.insert(node.label());
  });
  RewriteReport report;
  optimize_model(graph, {.skip = {"gemm"}}, report);
  graph.model().main.for_each_node([&](Node& node) {
    for (const std::string& source : report.sources[&node]) {
      if (node.is("Conv") && convs.contains(source)) node.name = source;
    }
  });
}

}  // namespace

Graph prepared(const Graph& graph, int opset, const Job& job) {
  refuse_newer_opsets(graph.model());
  const Graph copy(clone(graph.model()));
  Model& model = copy.model();
  freeze_weights(model, job);
  inline_functions(model);
  if (default_opset(model) < opset) raise_to_opset(model, opset);
  uncover_layers(model);
  const Values hidden = hide_transposed_weights(model.main);
  simplify(copy);
  for (Value* input : hidden) model.main.freeze_input(input);
  remove_dead_code(model.main);
  infer_types(model.main);
  return copy;
}

void replace_contents(const Graph& graph, const Graph& result) {
  Model& model = graph.model();
  Model& source = result.model();
  infer_types(source.main);
  define_fused_operators(source, default_opset(source));

  Block& main = model.main;
  while (!main.outputs().empty()) main.remove_output(main.outputs().size() - 1);
  ValueMap map;
  remove_dead_code(main);
  auto kept = source.main.inputs().begin();
  for (Value* input : Values(main.inputs())) {
    const bool stays = kept != source.main.inputs().end() && (*kept)->name == input->name;
    stays ? void(map[*kept++] = input) : main.erase(input);
  }
  copy_nodes(source.main, main, map);
  for (size_t i = 0; i < source.main.outputs().size(); ++i)
    main.add_output(map.at(source.main.outputs()[i]), source.main.ports()[i]);
  model.info = source.info;
  model.functions = std::move(source.functions);
  model.is_inferred = false;
  model.edit_cache.reset();
}

}  // namespace tensorgraft::quantise
