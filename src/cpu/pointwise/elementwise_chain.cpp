#include <algorithm>
#include <array>

#include "cpu/fusions.h"
#include "cpu/pointwise/elementwise_program.h"
#include "ops/fused/fused_activation.h"
#include "ops/fused/group.h"
#include "ops/inference.h"
#include "rewrite/operands.h"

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

/// Each node brings at most one more input with it.
constexpr size_t kMostMembers = (ElementwiseProgram::kMostValues - 1) / 2;

/// How many elementwise nodes this one is or holds.
size_t links_in(const Node& node) {
  if (!is_group(node)) return operation_of(node) ? 1 : 0;
  return Call(node).get_string("pass") == "elementwise_chain" ? body_of_group(node).node_count() : 0;
}

/// The inputs that the node's arithmetic reads as arrays.
Values arrays_of(const Node& node) {
  if (is_group(node) || operation_of(node).value_or(Operation()).second >= 0) return node.inputs();
  return {node.input(0)};
}

class ChainStep final : public Step {
 public:
  explicit ChainStep(ElementwiseProgram program) : program_(std::move(program)) {}

  bool bind(Binder& binder) const override {
    for (int i = 0; i < program_.inputs; ++i) {
      if (binder.input(i).dtype != DType::kFloat32) return false;
    }
    program_.bind(binder);
    return true;
  }

 private:
  ElementwiseProgram program_;
};

}  // namespace

void find_chain(Joining& j) {
  Node& root = j.root();
  if (is_group(root) || links_in(root) == 0) return;
  j.members = {&root};
  const auto is_member = [&](const Node* node) {
    return std::count(j.members.begin(), j.members.end(), node) > 0;
  };
  size_t links = 1;
  // A source joins once all its readers have, so the members come last to first.
  for (size_t next = 0; next < j.members.size(); ++next) {
    for (const Value* input : arrays_of(*j.members[next])) {
      Node* source = input->producer();
      const size_t more = source != nullptr && !is_member(source) ? links_in(*source) : 0;
      if (more == 0 || links + more > kMostMembers || !j.may_join(*source)) continue;
      const auto other = std::find_if(input->uses().begin(), input->uses().end(),
                                      [&](const Use& use) { return !is_member(use.node); });
      if (other != input->uses().end()) {
        j.match.refuse(describe_other_use(*input, *other));
      } else if (!same_shape(input, root.output())) {
        j.match.refuse(fmt::format("{} may not have the result's shape", source->label()));
      } else {
        j.members.push_back(source);
        links += more;
      }
    }
  }
  std::reverse(j.members.begin(), j.members.end());
  for (const Node* member : j.members) {
    for (Value* input : arrays_of(*member)) {
      if (!is_member(input->producer()) && std::count(j.inputs.begin(), j.inputs.end(), input) == 0)
        j.inputs.push_back(input);
    }
  }
}

std::unique_ptr<Step> lower_chain(Lowering& lowering) {
  const Node& node = lowering.node();
  if (!is_group(node)) {
    const std::optional<Operation> operation = operation_of(node);
    if (!operation) return nullptr;
    return std::make_unique<ChainStep>(ElementwiseProgram{operation->second >= 0 ? 2 : 1, {*operation}});
  }
  Values values = body_of_group(node).inputs();
  ElementwiseProgram program = {static_cast<int>(values.size())};
  const auto number = [&](const Value* value) {
    for (int i = 0; value->constant() && i < program.inputs; ++i) {
      if (node.input(i)->constant() == value->constant()) return i;
    }
    return static_cast<int>(std::find(values.begin(), values.end(), value) - values.begin());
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
