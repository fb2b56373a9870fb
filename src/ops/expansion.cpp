#include "ops/expansion.h"

#include "ir/dead_code.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

bool is_half(const Value* value) {
  return value != nullptr && (value->type.dtype == DType::kFloat16 || value->type.dtype == DType::kBFloat16);
}

}  // namespace

Expansion::Expansion(const Call& call, Emitter emitter, Values inputs)
    : Call(call), Emitter(std::move(emitter)), inputs_(std::move(inputs)), outputs_(call.output_count()) {}

const Type& Expansion::type(size_t input) const {
  if (this->input(input) == nullptr) fail(ErrorKind::kInvalidModel, "{} needs input {}", op().type, input);
  return inputs_[input]->type;
}

DType Expansion::dtype(size_t input) const {
  if (type(input).dtype == DType::kUndefined) throw Undetermined();
  return type(input).dtype;
}

const Dims& Expansion::shape(size_t input) const {
  const std::optional<Dims>& shape = type(input).shape;
  if (!shape) throw Undetermined();
  return *shape;
}

void Expansion::set_output(size_t index, Value* value) {
  const bool rounds =
      has_output(index) && narrow_ != DType::kUndefined && value->type.dtype == DType::kFloat32;
  set_wide_output(index, rounds ? cast(value, narrow_) : value);
}

void Expansion::set_wide_output(size_t index, Value* value) {
  if (has_output(index)) outputs_[index] = value;
}

void Expansion::widen_inputs() {
  const DType given = dtype(0);
  if (!is_half(input())) return;
  narrow_ = given;
  for (Value*& value : inputs_) {
    if (value != nullptr && value->type.dtype == DType::kUndefined) throw Undetermined();
    if (is_half(value)) value = cast(value, DType::kFloat32);
  }
}

bool widens_inputs(const Node& node) { return has_trait(node, kWidens) && is_half(node.input(0)); }

void Expansion::run() {
  if (op().expand_function == nullptr) throw Undetermined();
  if (op().has(kWidens)) widen_inputs();
  op().expand_function(*this);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (has_output(i) && outputs_[i] == nullptr) {
      fail(ErrorKind::kUnsupported, "output {} of {} is not available with these inputs", i, op().type);
    }
  }
}

bool expand_node(Node& node) {
  const Op* op = find_op(node);
  if (op == nullptr || op->expand_function == nullptr) return false;
  Expansion expansion(Call(node, *op), Emitter(node), node.inputs());
  try {
    check_signature(expansion);
    expansion.run();
  } catch (const Error&) {
    expansion.undo();
    return false;
  }
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    Value* replacement = expansion.outputs()[i];
    if (replacement == nullptr) continue;
    if (replacement->name.empty()) replacement->name = node.output(i)->name;
    node.output(i)->replace_uses_with(replacement);
  }
  node.block().erase(&node);
  return true;
}

void infer_by_expansion(Inference& in) {
  Block scratch;
  Values inputs(in.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!in.has_input(i)) continue;
    const WeightPtr& weight = in.node().input(i)->constant();
    inputs[i] = weight ? scratch.add_constant("", weight) : scratch.add_input("", in.type(i));
  }
  Expansion expansion(in, Emitter(scratch, nullptr, ""), inputs);
  expansion.run();
  for (size_t i = 0; i < in.output_count(); ++i) {
    if (in.has_output(i)) in.output(i) = expansion.outputs()[i]->type;
  }
}

void run_by_expansion(KernelCall& kernel) {
  Block scratch;
  Values inputs(kernel.input_count());
  std::vector<Datum> arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!kernel.has_input(i)) continue;
    if (kernel.datum(i).is_tensor()) {
      inputs[i] = scratch.add_constant("", make_weight(kernel.input(i)));
    } else {
      inputs[i] = scratch.add_input("", Type::of(arguments.emplace_back(kernel.datum(i))));
    }
  }
  Expansion expansion(kernel, Emitter(scratch, nullptr, kernel.node().path()), inputs);
  expansion.run();
  for (Value* output : expansion.outputs()) {
    if (output != nullptr) scratch.add_output(output);
  }
  remove_dead_code(scratch);
  // The engine has no compiled form of this block, so it runs node by node.
  std::vector<Datum> results = kernel.evaluator().Evaluator::run_block(scratch, std::move(arguments));
  for (size_t i = 0, next = 0; i < kernel.output_count(); ++i) {
    if (kernel.has_output(i)) kernel.set_output(i, std::move(results[next++]));
  }
}

}  // namespace tensorgraft
