#include "ops/kernel.h"

#include <algorithm>

#include "core/memory/budget.h"
#include "core/threads/watch.h"
#include "core/threads/work_limit.h"
#include "ir/block.h"
#include "ops/expansion.h"

namespace tensorgraft {
namespace {

/// The elements that a tensor would have if each empty axis had size 1. Loops and tables may go by that.
int64_t places_in(IntSpan shape) {
  int64_t places = 1;
  for (const int64_t size : shape) places *= std::max<int64_t>(size, 1);
  return places;
}

/// A kernel may loop, or fill tables of its own, before it allocates anything. So what it is about to need is
/// held against the thread's limits first.
void check_limits(const KernelCall& k, std::span<const Datum> operands, std::span<const Datum> outputs) {
  if (k.input_count() == 0 || k.op().has(kReshape) || k.op().has(kShapeOnly)) return;
  int64_t largest = 0;
  for (const Datum& operand : operands) {
    if (!operand.is_tensor()) continue;
    const int64_t places = places_in(operand.tensor().shape());
    largest = std::max(largest, places);
    if (operand.tensor().size() > 0) continue;
    require_memory(places);
    announce_work(static_cast<double>(places));
  }
  for (size_t i = 0; Budget::current() != nullptr && i < outputs.size(); ++i) {
    if (!k.has_output(i) || !k.output_type(i).is_static()) continue;
    if (outputs[i].is_tensor() && outputs[i].tensor().size() > 0) continue;
    // An output that is no larger than an input may be that input, and take no memory.
    const int64_t places = places_in(k.output_shape(i));
    if (places > largest) require_memory(places * size_of(k.output_type(i).dtype));
  }
}

}  // namespace

KernelCall::KernelCall(const Call& call, std::span<const Datum> operands, std::span<const Type> output_types,
                       std::span<Datum> outputs, Evaluator& evaluator)
    : Call(call),
      operands_(operands),
      output_types_(output_types),
      outputs_(outputs),
      evaluator_(&evaluator) {}

const Datum& KernelCall::datum(size_t index) const {
  if (!has_input(index)) fail(ErrorKind::kInvalidModel, "{} needs input {}", op().type, index);
  return operands_[index];
}

Tensor KernelCall::converted_input(size_t index, DType dtype) {
  if (input(index).dtype() == dtype) return input(index);
  return converted_.emplace_back(convert(input(index), dtype));
}

Shape KernelCall::output_shape(size_t index) const {
  if (index >= output_types_.size() || !output_types_[index].is_static()) {
    fail("the shape of output {} cannot be determined from these inputs", index);
  }
  return to_ints(*output_types_[index].shape);
}

Tensor KernelCall::allocate(size_t index) {
  if (index < outputs_.size() && outputs_[index].is_tensor()) return outputs_[index].tensor();
  Shape shape = output_shape(index);
  return allocate(index, output_types_[index].dtype, std::move(shape));
}

Tensor KernelCall::allocate(size_t index, DType dtype, Shape shape) {
  if (index < outputs_.size() && outputs_[index].is_tensor()) {
    const Tensor& reserved = outputs_[index].tensor();
    if (reserved.dtype() == dtype && reserved.shape() == shape) return reserved;
  }
  Tensor tensor(dtype, std::move(shape));
  set_output(index, tensor);
  return tensor;
}

Tensor KernelCall::staged_output(size_t index, DType dtype) {
  Tensor output = allocate(index);
  if (output.dtype() == dtype) return output;
  return staged_.emplace_back(index, Tensor(dtype, output.shape())).second;
}

void KernelCall::set_output(size_t index, Datum datum) {
  if (index < outputs_.size()) outputs_[index] = std::move(datum);
}

std::span<const Datum> KernelCall::captured_by(const Block& block) const {
  size_t first = input_count();
  for (const Body& earlier : node().bodies()) {
    if (earlier.block.get() == &block) break;
    first += earlier.block->captures().size();
  }
  return operands_.subspan(first, block.captures().size());
}

std::vector<Datum> KernelCall::run_body(std::string_view name, std::vector<Datum> inputs) {
  const Block& block = body(name);
  if (inputs.size() != block.inputs().size()) {
    fail(ErrorKind::kInvalidModel, "'{}' must have {} inputs but has {}", name, inputs.size(),
         block.inputs().size());
  }
  const std::span<const Datum> captured = captured_by(block);
  inputs.insert(inputs.end(), captured.begin(), captured.end());
  Watch::check();
  return evaluator_->run_block(block, std::move(inputs));
}

void KernelCall::run() {
  check_limits(*this, operands_, outputs_);
  op().reference_function != nullptr ? op().reference_function(*this) : run_by_expansion(*this);
  for (const auto& [index, staged] : staged_) {
    Tensor output = outputs_[index].tensor();
    convert_into(staged, output);
  }
}

}  // namespace tensorgraft
