#include <algorithm>
#include <array>

#include "cpu/fusions.h"
#include "cpu/pointwise/elementwise_program.h"
#include "ops/fused/fused_activation.h"
#include "ops/fused/group.h"
#include "ops/inference.h"
#include "rewrite/chains.h"
#include "rewrite/fusions/quantised_nodes.h"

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
  if (const std::optional<Coding> coding = Coding::of(node)) {
    return Operation{
        .kind = node.is("QuantizeLinear") ? Operation::kEncodes : Operation::kDecodes,
        .coding = {coding->scale, static_cast<uint8_t>(coding->zero), coding->dtype == DType::kInt8}};
  }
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

/// Each node brings at most one more input with it.
constexpr size_t kMostMembers = (ElementwiseProgram::kMostValues - 1) / 2;

bool is_link(const Node& node) { return operation_of(node).has_value(); }

Values arrays_of(const Node& node) {
  return operation_of(node).value_or(Operation()).second >= 0 ? node.inputs() : Values{node.input(0)};
}

class ChainStep final : public Step {
 public:
  explicit ChainStep(ElementwiseProgram program) : program_(std::move(program)) {}

  bool bind(Binder& binder) const override {
    for (int i = 0; i < program_.inputs; ++i) {
      const Value* declared = binder.call().node().input(i);
      if (binder.input(i).dtype != declared->type.dtype) return false;
    }
    program_.bind(binder);
    return true;
  }

 private:
  ElementwiseProgram program_;
};

}  // namespace

void find_chain(Joining& j) { find_chain(j, j.match, {is_link, arrays_of, kMostMembers}, j.may_join); }

std::unique_ptr<Step> lower_chain(Lowering& lowering) {
  const Node& node = lowering.node();
  if (!is_group(node)) {
    const std::optional<Operation> operation = operation_of(node);
    if (!operation || operation->kind != Operation::kFloats) return nullptr;
    return std::make_unique<ChainStep>(ElementwiseProgram{operation->second >= 0 ? 2 : 1, {*operation}});
  }
  Values values = body_of_group(node).inputs();
  ElementwiseProgram program = {static_cast<int>(values.size())};
  const auto number = [&](const Value* value) {
    return static_cast<int>(number_in_chain(node, values, value));
  };
  for (const Node* member : members_of(node)) {
    Operation& operation = program.operations.emplace_back(operation_of(*member).value_or(Operation()));
    operation.first = number(member->input(0));
    if (operation.second >= 0) operation.second = number(member->input(1));
    values.push_back(member->output());
  }
  return std::make_unique<ChainStep>(std::move(program));
}

}  // namespace tensorgraft
