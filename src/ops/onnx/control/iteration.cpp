#include "ops/onnx/control/iteration.h"

#include <algorithm>
#include <utility>

#include "core/arrays/strided_copy.h"
#include "ir/clone.h"
#include "ops/fused/group.h"
#include "ops/infer_types.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// A loop infers its body once for each pass, so passes multiply with nesting. Only the innermost loops,
/// where the time goes, look for a fixed point, and the others give up their shapes at once.
constexpr int kMostPasses = 5;
constexpr int kMostRefinedLevels = 3;

bool has_nested_loops(const Block& block, int levels) {
  if (levels == 0) return true;
  for (const Node* node : block.nodes()) {
    for (const Body& body : node->bodies()) {
      if (has_nested_loops(*body.block, body.name == "body" ? levels - 1 : levels)) return true;
    }
  }
  return false;
}

/// Replaces the sizes that a trip changes by symbols. Sizes that start equal and change alike, such as the
/// lengths of a key cache and a value cache, share one.
class Widening {
 public:
  void start_pass() { steps_.clear(); }

  /// Makes `type` cover `next` too, and says whether it had to change.
  bool widen(Type& type, const Type& next) {
    Type wider = either(type, next);
    for (int axis = 0; axis < wider.rank(); ++axis) {
      (*wider.shape)[axis] = widen((*type.shape)[axis], (*next.shape)[axis]);
    }
    return std::exchange(type, wider) != wider;
  }

 private:
  struct Step {
    Dim before;
    Dim after;
    Dim widened;
  };

  Dim widen(const Dim& before, const Dim& after) {
    const bool is_ours = std::find(symbols_.begin(), symbols_.end(), before) != symbols_.end();
    if (!is_ours && before == after) return before;
    bool is_taken = false;
    for (const Step& step : steps_) {
      if (step.before != before) continue;
      if (step.after == after) return step.widened;
      is_taken = true;
    }
    steps_.push_back({before, after, is_ours && !is_taken ? before : symbols_.emplace_back(Dim::unknown())});
    return steps_.back().widened;
  }

  Dims symbols_;
  std::vector<Step> steps_;
};

/// Replaces a node whose inputs and results are small by its results, if its inputs are known. The tuned
/// engine has folded the body, and the reference engine must learn as much of it.
void fold_if_small(Node& node) {
  const auto is_small = [](const Value* value) {
    if (!value->type.is_static()) return false;
    const Dim size = product(*value->type.shape);
    return size.is_constant() && size.value() <= kMostTracked;
  };
  if ((!node.bodies().empty() && !is_group(node)) || node.outputs().size() != 1 || node.output() == nullptr)
    return;
  if (!is_pure(node) || !is_small(node.output())) return;
  std::vector<Datum> operands;
  for (const Value* input : node.inputs()) {
    Datum& operand = operands.emplace_back();
    if (input == nullptr) continue;
    if (!is_small(input)) return;
    if (const Type& type = input->type; type.contents && all_constant(*type.contents)) {
      operand = convert(Tensor::of(to_ints(*type.shape), to_ints(*type.contents)), type.dtype);
    } else if (input->constant()) {
      operand = input->constant()->tensor();
    }
    // A weight that a step has packed has no elements left.
    if (operand.is_none() || (operand.tensor().size() > 0 && operand.tensor().bytes() == nullptr)) return;
  }
  Evaluator evaluator;
  const Tensor result = evaluate(node, operands, evaluator)[0].tensor();
  node.output()->replace_uses_with(node.block().add_constant("", make_weight(result)));
}

/// Infers a copy of the body, as the body itself is shared between runs.
std::vector<Type> output_types_for(const Block& body, std::span<const Type> inputs,
                                   std::span<const Datum> captured) {
  Block scratch;
  ValueMap map;
  for (size_t i = 0; i < inputs.size(); ++i) map[body.inputs()[i]] = scratch.add_input("", inputs[i]);
  for (size_t i = 0; i < captured.size(); ++i) {
    const Datum& datum = captured[i];
    map[body.captures()[i]] = datum.is_tensor() ? scratch.add_constant("", make_weight(datum.tensor()))
                                                : scratch.add_input("", Type::of(datum));
  }
  copy_nodes(body, scratch, map, nullptr);
  for (Value* output : body.outputs()) scratch.add_output(map.at(output));
  for (Node* node : scratch.nodes()) {
    try {
      infer_node(*node);
      fold_if_small(*node);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) throw;
      // The body does not run, so the node need not fit these inputs.
      for (Value* result : node->outputs()) {
        if (result != nullptr) result->type = {};
      }
    }
  }
  std::vector<Type> types;
  for (const Value* output : scratch.outputs()) types.push_back(output->type);
  return types;
}

/// Fills in what `type` does not know from `hint`.
void complete(Type& type, const Type& hint) {
  if (type.dtype == DType::kUndefined) type.dtype = hint.dtype;
  if (!type.shape) type.shape = hint.shape;
  for (int axis = 0; type.rank() == hint.rank() && axis < type.rank(); ++axis) {
    if (!(*type.shape)[axis].is_constant()) (*type.shape)[axis] = (*hint.shape)[axis];
  }
}

}  // namespace

void check_body(const Call& call, std::string_view name, size_t inputs, size_t outputs) {
  const Block& body = call.body(name);
  if (body.inputs().size() == inputs && body.outputs().size() == outputs) return;
  fail(ErrorKind::kInvalidModel, "'{}' must have {} inputs and {} outputs but has {} and {}", name, inputs,
       outputs, body.inputs().size(), body.outputs().size());
}

Type any_one_of(const Type& type) {
  Type one{type.dtype, type.shape};
  for (int axis = 0; axis < one.rank(); ++axis) {
    if (!(*one.shape)[axis].is_constant()) (*one.shape)[axis] = Dim::unknown();
  }
  return one;
}

std::vector<Type> infer_trips(Inference& in, std::vector<Type>& inputs, Carried carried) {
  Block& body = in.body("body");
  const std::span<Type> states = std::span(inputs).subspan(carried.first_input, carried.count);
  for (Type& state : states) state.contents.reset();
  Widening widening;
  for (int passes_left = has_nested_loops(body, kMostRefinedLevels) ? 0 : kMostPasses;; --passes_left) {
    if (passes_left == 0) {
      for (Type& state : states) state.shape.reset();
    }
    std::vector<Type> outputs = infer_body(in, body, inputs);
    if (passes_left == 0) return outputs;
    widening.start_pass();
    bool changed = false;
    for (size_t i = 0; i < states.size(); ++i) {
      changed |= widening.widen(states[i], outputs[carried.first_output + i]);
    }
    if (!changed) return outputs;
  }
}

void check_carried(size_t index, const Datum& before, const Datum& after) {
  if (before.is_none() || after.is_none()) return;
  if (before.dtype() == after.dtype() && before.is_tensor() == after.is_tensor()) return;
  fail(ErrorKind::kInvalidModel, "carried value {} must keep its type, but the body turns {} into {}", index,
       describe(before), describe(after));
}

void Stack::push(const Tensor& tensor) {
  if (count_ == 0) {
    element_shape_ = tensor.shape();
    buffer_ = Tensor(tensor.dtype(), {capacity_, tensor.size()});
  } else if (tensor.dtype() != buffer_.dtype() || tensor.shape() != element_shape_) {
    fail("a scan output must keep its type and shape, but is {} at first and {} at trip {}",
         describe(buffer_.dtype(), element_shape_), describe(tensor), count_);
  } else if (count_ == capacity_) {
    capacity_ *= 2;
    const Tensor full = std::exchange(buffer_, Tensor(tensor.dtype(), {capacity_, tensor.size()}));
    copy_elements(full.dtype(), full.bytes(), buffer_.bytes(), full.size());
  }
  copy_elements(tensor.dtype(), tensor.bytes(), buffer_.bytes() + count_++ * tensor.byte_size(),
                tensor.size());
}

Tensor Stack::tensor() const {
  Shape shape = element_shape_;
  shape.insert(shape.begin(), count_);
  return Tensor::borrow(buffer_.dtype(), std::move(shape), buffer_.bytes(), buffer_.owner());
}

std::vector<Tensor> empty_stacks(const KernelCall& k, std::span<const Type> inputs, size_t first_output) {
  const Block& body = k.body("body");
  std::vector<Tensor> stacks;
  if (first_output == body.outputs().size()) return stacks;
  const std::vector<Type> for_these_inputs = output_types_for(body, inputs, k.captured_by(body));
  for (size_t i = first_output; i < body.outputs().size(); ++i) {
    // What was proved while compiling comes first, since the rest of the graph may rely on it.
    Type type = body.outputs()[i]->type;
    complete(type, for_these_inputs[i]);
    if (const auto& declared = body.ports()[i].declared) complete(type, declared->type);
    if (type.dtype == DType::kUndefined) {
      fail(ErrorKind::kInvalidModel, "the body never runs and does not declare the type of its output '{}'",
           body.ports()[i].name);
    }
    Shape shape = {0};
    for (const Dim& size : type.shape.value_or(Dims()))
      shape.push_back(size.is_constant() ? size.value() : 0);
    stacks.emplace_back(type.dtype, std::move(shape));
  }
  return stacks;
}

}  // namespace tensorgraft
