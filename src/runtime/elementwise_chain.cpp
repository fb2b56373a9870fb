#include "runtime/elementwise_chain.h"

#include <algorithm>
#include <array>

#include "ops/fused_activation.h"
#include "ops/inference.h"
#include "runtime/elementwise_program.h"

namespace tensorgraft {
namespace {

using Operation = ElementwiseProgram::Operation;

std::optional<Arithmetic> arithmetic_of(const Call& call) {
  static constexpr std::array<std::pair<std::string_view, Arithmetic>, 8> kKnown = {
      {{"Add", Arithmetic::kAdd},
       {"Sum", Arithmetic::kAdd},
       {"Sub", Arithmetic::kSub},
       {"Mul", Arithmetic::kMul},
       {"Div", Arithmetic::kDiv},
       {"Min", Arithmetic::kMin},
       {"Max", Arithmetic::kMax},
       {"PRelu", Arithmetic::kPRelu}}};
  // Before version 7, attributes steered the broadcasting.
  if (call.version() < 7 || call.input_count() != 2 || !call.has_input(1)) return std::nullopt;
  if (call.node().input(1)->type.dtype != DType::kFloat32) return std::nullopt;
  for (const auto& [name, arithmetic] : kKnown) {
    if (name == call.op().type) return arithmetic;
  }
  return std::nullopt;
}

/// The node's operation, with its own inputs for operands.
std::optional<Operation> operation_of(const Node& node) {
  const auto is_float32 = [](const Value* value) {
    return value != nullptr && value->type.is_tensor() && value->type.dtype == DType::kFloat32;
  };
  if (!node.op.domain.empty() || !is_float32(node.input(0)) || !is_float32(node.output()))
    return std::nullopt;
  try {
    const Call call(node);
    if (const std::optional<Activation> function = activation_of(node))
      return Operation{.function = *function};
    if (const std::optional<Arithmetic> op = arithmetic_of(call))
      return Operation{.second = 1, .arithmetic = *op};
  } catch (const Error&) {
    // A malformed node is left to its reference kernel, which says what is wrong if it ever runs.
  }
  return std::nullopt;
}

class ChainStep final : public Step {
 public:
  ChainStep(ElementwiseProgram program, std::vector<const Node*> nodes)
      : program_(std::move(program)), nodes_(std::move(nodes)) {}

  void infer(Inference& in) const override {
    std::vector<Dims> shapes;
    shapes.reserve(program_.inputs + nodes_.size());
    for (const Type* type : in.operands()) shapes.push_back(type->shape.value_or(Dims()));
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const Operation& operation = program_.operations[i];
      const Dims& first = shapes[operation.first];
      try {
        shapes.push_back(operation.second < 0 ? first : broadcast_shapes(first, shapes[operation.second]));
        if (operation.arithmetic == Arithmetic::kPRelu && shapes.back() != first) {
          fail("cannot broadcast the slope {} to {}", to_string(shapes[operation.second]), to_string(first));
        }
      } catch (...) {
        rethrow_at(*nodes_[i]);
      }
    }
    in.set_output(0, DType::kFloat32, std::move(shapes.back()));
  }

  bool bind(Binder& binder) const override {
    if (!binder.all_float32()) return false;
    program_.bind(binder);
    return true;
  }

 private:
  ElementwiseProgram program_;
  std::vector<const Node*> nodes_;
};

}  // namespace

ElementwiseChains::ElementwiseChains(const Block& block, const LoopBody& loop) {
  // Each node brings at most one more input with it.
  constexpr size_t kMostMembers = (ElementwiseProgram::kMostValues - 1) / 2;
  for (const Node* node = block.last_node(); node != nullptr; node = node->previous()) {
    if (!operation_of(*node)) continue;
    const Value& result = *node->output();
    const auto chain_of = [&](const Use& use) {
      const auto found = last_of_.find(use.node);
      return found != last_of_.end() ? found->second : nullptr;
    };
    const Node* last = result.uses().empty() ? nullptr : chain_of(result.uses()[0]);
    const bool joins = last != nullptr && members_[last].size() < kMostMembers &&
                       loop.is_invariant(*node) == loop.is_invariant(*last) && result.type.shape &&
                       result.type.shape == last->output()->type.shape &&
                       std::all_of(result.uses().begin(), result.uses().end(),
                                   [&](const Use& use) { return chain_of(use) == last; });
    last_of_[node] = joins ? last : node;
    members_[last_of_[node]].push_back(node);
  }
}

bool ElementwiseChains::is_inside_a_chain(const Node& node) const {
  return last_of_.contains(&node) && !members_.contains(&node);
}

std::optional<ElementwiseChains::Chain> ElementwiseChains::ending_at(const Node& node) const {
  const auto found = members_.find(&node);
  if (found == members_.end()) return std::nullopt;
  std::vector<const Node*> nodes(found->second.rbegin(), found->second.rend());
  ElementwiseProgram program;
  Values values;
  const auto number = [&](const Value* value) {
    return static_cast<int>(std::find(values.begin(), values.end(), value) - values.begin());
  };
  for (const Node* member : nodes) {
    const Operation& operation = program.operations.emplace_back(operation_of(*member).value_or(Operation()));
    for (int i = 0; i <= std::max(0, operation.second); ++i) {
      Value* input = member->input(i);
      const bool is_inner = std::find(nodes.begin(), nodes.end(), input->producer()) != nodes.end();
      if (!is_inner && number(input) == static_cast<int>(values.size())) values.push_back(input);
    }
  }
  Values leaves = values;
  program.inputs = static_cast<int>(leaves.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    Operation& operation = program.operations[i];
    operation.first = number(nodes[i]->input(0));
    if (operation.second >= 0) operation.second = number(nodes[i]->input(1));
    values.push_back(nodes[i]->output());
  }
  return Chain{std::move(leaves), std::make_unique<ChainStep>(std::move(program), std::move(nodes))};
}

}  // namespace tensorgraft
