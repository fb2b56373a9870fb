// Layers in float16. What follows one stays in float16 for as long as that is safe, and all else in float32,
// the values that enter and leave a graph or a body among them.

#include <algorithm>
#include <cmath>
#include <set>

#include "edit/scopes.h"
#include "quantise/layer_writer.h"
#include "quantise/observe.h"
#include "quantise/scheme.h"
#include "rewrite/operands.h"

namespace tensorgraft::quantise {
namespace {

constexpr float kLargestHalf = 65504;
/// Other inputs may give larger values than the samples did.
constexpr float kLargestSeen = kLargestHalf / 4;
/// The least that the largest element of a tensor may be. Below 2^-14, float16 loses digits.
constexpr float kLeastLargest = 0x1p-12F;
constexpr std::chrono::seconds kLongestGuess{60};

/// None of these gives more than about the size of its inputs.
constexpr std::string_view kHarmless[] = {"AveragePool",
                                          "Clip",
                                          "Concat",
                                          "Elu",
                                          "Erf",
                                          "Flatten",
                                          "Gelu",
                                          "HardSigmoid",
                                          "HardSwish",
                                          "LeakyRelu",
                                          "MaxPool",
                                          "Neg",
                                          "Relu",
                                          "Reshape",
                                          "Sigmoid",
                                          "Slice",
                                          "Split",
                                          "Squeeze",
                                          "Swish",
                                          "Tanh",
                                          "Transpose",
                                          "Unsqueeze",
                                          "LayerNormalization"};

bool fits(float largest, float limit) {
  return largest == 0 || (largest >= kLeastLargest && largest <= limit);
}
bool is_single(const Value* value) {
  return value != nullptr && value->type.is_tensor() && value->type.dtype == DType::kFloat32;
}
bool is_variable(const Value* value) { return is_single(value) && !value->constant(); }

/// Rewrites the chosen nodes of a model, in their order.
class Halver {
 public:
  Halver(Model& model, FunctionRef<WeightPtr(const WeightPtr&)> halve) : rewriting_(model), halve_(halve) {}

  void halve(Node& node) {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (is_single(node.input(i))) node.set_input(i, half_of(*node.input(i), node));
    }
    for (Value* result : node.outputs()) {
      if (!is_single(result)) continue;
      Node* widening = cast(node.block(), node.next(), DType::kFloat32);
      widening->output()->type = result->type;
      result->replace_uses_with(widening->output());
      widening->set_inputs({result});
      result->type.dtype = DType::kFloat16;
      halves_[widening->output()] = result;
    }
  }

  /// Stores the node's weight in float16, and leaves its arithmetic as it is.
  void store_narrow(Node& node, size_t input) {
    Node* widening = cast(node.block(), &node, DType::kFloat32);
    widening->set_inputs({half_constant(origin_of(*node.input(input)), node.block())});
    node.set_input(input, widening->output());
  }

 private:
  Node* cast(Block& block, Node* before, DType dtype) const {
    Node* node = block.add_node({"", "Cast", rewriting_.opset()}, {}, 1, before);
    node->set_attribute({"to", dtype});
    return node;
  }

  Value* half_constant(const Value& constant, Block& reader) {
    const std::string name = constant.name.empty() ? "" : constant.name + "_float16";
    return rewriting_.weight(halve_(constant.weight()), name, reader);
  }

  /// The value for `reader`, which is the first node to want it.
  Value* half_of(Value& value, Node& reader) {
    Value*& half = halves_[&value];
    if (half != nullptr) return half;
    bool is_transposed = false;
    if (const Value* constant = constant_behind(value, is_transposed)) {
      half = half_constant(*constant, reader.block());
      if (!is_transposed) return half;
      Node* transpose = reader.block().add_node({"", "Transpose", rewriting_.opset()}, {half}, 1, &reader);
      return half = transpose->output();
    }
    Node* narrowing = cast(reader.block(), &reader, DType::kFloat16);
    narrowing->set_inputs({&value});
    return half = narrowing->output();
  }

  Rewriting rewriting_;
  FunctionRef<WeightPtr(const WeightPtr&)> halve_;
  std::unordered_map<const Value*, Value*> halves_;
};

class Float16 final : public Scheme {
 public:
  Float16(const Graph& graph, const Layers& layers, const Job& job) : job_(job) {
    std::vector<Node*> nodes;
    for (const Layer& layer : layers) {
      if (obstacle(layer).empty() && layer.kind != Layer::kOther) nodes.push_back(layer.node);
    }
    find_misfits(graph, with_followers(graph.model().main, nodes));
  }

  std::string obstacle(const Layer& layer) const override {
    if (layer.dtype != DType::kFloat32) return "it has 16 bits already";
    if (layer.kind == Layer::kOther) return weight_fits(*layer.rows.weight) ? "" : kBadWeights;
    if (!constants_fit(*layer.node)) return kBadWeights;
    return values_fit(*layer.node) ? "" : "its input or result is too large or too small for float16";
  }

  std::string precision(const Layer& /*layer*/, Width /*width*/) const override { return "float16"; }

  void write(Model& copy, const Layers& layers, std::span<const Width> widths) override {
    const auto halve = [&](const WeightPtr& weight) {
      WeightPtr& half = halves_[weight];
      if (!half) half = make_weight(converted(*weight, DType::kFloat16, job_.threads()));
      return half;
    };
    Halver halver(copy, halve);
    std::vector<Node*> nodes;
    for (const Layer& layer : layers) {
      if (widths[layer.number] != Width::kOriginal && layer.kind != Layer::kOther)
        nodes.push_back(layer.node);
    }
    nodes = with_followers(copy.main, nodes);
    for (size_t i = 0; i < nodes.size(); ++i) {
      job_.show("Rounding weights", i, nodes.size());
      halver.halve(*nodes[i]);
    }
    for (const Layer& layer : layers) {
      if (widths[layer.number] == Width::kOriginal || layer.kind != Layer::kOther) continue;
      for (size_t i = 0; i < layer.node->inputs().size(); ++i) {
        const Value* input = layer.node->input(i);
        if (is_single(input) && input->constant() && input->type.rank() >= 2 &&
            weight_fits(*input->constant()))
          halver.store_narrow(*layer.node, i);
      }
    }
  }

 private:
  static constexpr const char* kBadWeights = "its weights are too large or too small for float16";

  float largest_of(const Weight& weight) const {
    const auto [entry, is_new] = largest_.try_emplace(&weight);
    if (is_new) entry->second = largest_magnitude(weight, job_.threads());
    return entry->second;
  }

  bool weight_fits(const Weight& weight) const { return fits(largest_of(weight), kLargestHalf); }

  bool constants_fit(const Node& node) const {
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      bool is_transposed = false;
      const Value* constant =
          is_single(node.input(i)) ? constant_behind(*node.input(i), is_transposed) : nullptr;
      if (constant == nullptr) continue;
      // A tiny bias does no harm, but a tiny factor would lose its digits.
      const bool is_bias = i == 2 || (node.is("Add") && constant->weight()->size() > 1);
      if (is_bias ? !(largest_of(*constant->weight()) <= kLargestSeen) : !weight_fits(*constant->weight()))
        return false;
    }
    return true;
  }

  bool values_fit(const Node& node) const {
    const auto misfits = [&](const Value* value) {
      return value != nullptr && misfits_.contains(value->name);
    };
    return std::ranges::none_of(node.inputs(), misfits) && std::ranges::none_of(node.outputs(), misfits);
  }

  /// Only real samples can vouch for a sum or a product of two activations, such as a residual stream.
  bool is_safe(const Node& node) const {
    if (!node.op.domain.empty() || (node.outputs().size() > 1 && !node.is("Split"))) return false;
    if (std::ranges::count(kHarmless, node.op.type) > 0) return true;
    if (!node.is("Add") && !node.is("Sub") && !node.is("Mul") && !node.is("Div")) return false;
    if (node.is("Div")) return std::abs(scalar_of(node.input(1)).value_or(0)) >= 1;
    if (job_.sample_count() > 0) return node.input(0) != node.input(1);
    const WeightPtr& constant = node.input(node.input(0)->constant() ? 0 : 1)->constant();
    return constant && is_single(node.input(0)) && (!node.is("Mul") || largest_of(*constant) <= 1);
  }

  /// The layers, and the nodes that lead from one to another and are safe in float16, in their order.
  std::vector<Node*> with_followers(const Block& main, const std::vector<Node*>& layers) const {
    const NodeSet chosen(layers.begin(), layers.end());
    NodeSet halved;
    std::vector<Node*> nodes;
    const auto is_half = [&](const Value* value) { return halved.contains(value->producer()); };
    main.for_each_node([&](Node& node) {
      const auto stays_single = [&](const Value* input) { return is_variable(input) && !is_half(input); };
      const bool follows = is_variable(node.output()) && std::ranges::any_of(node.inputs(), is_variable) &&
                           std::ranges::none_of(node.inputs(), stays_single) && is_safe(node) &&
                           constants_fit(node) && values_fit(node);
      if (!follows && !chosen.contains(&node)) return;
      halved.insert(&node);
      nodes.push_back(&node);
    });
    // A Cast amid a GELU or an attention would keep runtimes from fusing it, so Casts move up to the layers.
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      const auto wants_half = [&](const Use& use) { return halved.contains(use.node); };
      const auto is_wanted = [&](const Value* v) {
        return v != nullptr && std::ranges::any_of(v->uses(), wants_half);
      };
      const Value* first = (*node)->input(0);
      const Value* second = (*node)->input(1);
      const bool is_bias =
          (*node)->is("Add") && ((first->constant() && chosen.contains(second->producer())) ||
                                 (second->constant() && chosen.contains(first->producer())));
      if (!chosen.contains(*node) && !is_bias && std::ranges::none_of((*node)->outputs(), is_wanted))
        halved.erase(*node);
    }
    std::erase_if(nodes, [&](Node* node) { return !halved.contains(node); });
    return nodes;
  }

  /// Runs the model to see how large these nodes' values get. Without samples, made-up inputs still show what
  /// the weights do.
  void find_misfits(const Graph& graph, const std::vector<Node*>& nodes) {
    Values values;
    std::unordered_set<const Value*> seen;
    for (const Node* node : nodes) {
      for (const Values* list : {&node->inputs(), &node->outputs()}) {
        for (Value* value : *list) {
          bool is_transposed = false;
          if (is_variable(value) && !constant_behind(*value, is_transposed) && seen.insert(value).second)
            values.push_back(value);
        }
      }
    }
    std::vector<float> largest(values.size());
    const auto record = [&](size_t i, const Tensor& x) {
      largest[i] = largest_magnitude(std::array{largest[i], largest_magnitude(x.data<float>())});
    };
    if (values.empty()) return;
    if (job_.sample_count() > 0) {
      Observer(graph.model(), values, record, job_).run_samples("Finding ranges");
    } else {
      job_.show("Finding ranges");
      // A model that cannot run on such inputs is still converted, by what they showed until then.
      failure_of([&] {
        Observer(graph.model(), values, record, job_)
            .run(job_.made_up_feeds(graph).feeds, {.timeout = kLongestGuess});
      });
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (!fits(largest[i], kLargestSeen)) misfits_.insert(values[i]->name);
    }
  }

  const Job& job_;
  /// The names of the values that float16 cannot hold.
  std::set<std::string> misfits_;
  mutable std::unordered_map<const Weight*, float> largest_;
  std::map<WeightPtr, WeightPtr> halves_;
};

}  // namespace

std::unique_ptr<Scheme> float16_scheme(const Graph& graph, const Layers& layers, const Job& job) {
  return std::make_unique<Float16>(graph, layers, job);
}

}  // namespace tensorgraft::quantise
