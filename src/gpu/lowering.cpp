#include "gpu/lowering.h"

#include <algorithm>

#include "core/arrays/dtypes.h"

namespace tensorgraft::gpu {

void add_attention_steps(StepTable& table);
void add_cache_steps(StepTable& table);
void add_codes_steps(StepTable& table);
void add_conv_steps(StepTable& table);
void add_copies_steps(StepTable& table);
void add_experts_steps(StepTable& table);
void add_images_steps(StepTable& table);
void add_matmul_steps(StepTable& table);
void add_norms_steps(StepTable& table);
void add_recurrent_steps(StepTable& table);
void add_reductions_steps(StepTable& table);

Operand Lowering::weight(size_t input, Ints order) {
  const WeightPtr& constant = node().input(input)->constant();
  if (!constant || constant->size() == 0 || constant->shape().size() != order.size()) {
    multiplies(input);
    return {input, std::move(order)};
  }
  taken_.push_back(input);
  return {input, order, weights_->upload(constant, order, precision_.narrow, *threads_)};
}

SlotValue Lowering::upload(const Tensor& tensor) const {
  return weights_->upload(make_weight(tensor), row_major(tensor.rank()), DType::kUndefined, *threads_);
}

void StepTable::add(std::string_view type, Elements elements, Lower lower, std::string_view domain) {
  entries_.push_back({std::string(type), std::string(domain), elements, lower});
}

StepTable::Lower StepTable::find(const Node& node) {
  static const StepTable* const table = [] {
    auto* filled = new StepTable;
    for (const auto add : {add_attention_steps, add_cache_steps, add_codes_steps, add_conv_steps,
                           add_copies_steps, add_experts_steps, add_images_steps, add_matmul_steps,
                           add_norms_steps, add_recurrent_steps, add_reductions_steps})
      add(*filled);
    return filled;
  }();
  const auto entry = std::find_if(table->entries_.begin(), table->entries_.end(),
                                  [&](const Entry& one) { return node.is(one.type, one.domain); });
  if (entry == table->entries_.end() || node.input(0) == nullptr) return nullptr;
  const DType first = node.input(0)->type.dtype;
  const bool is_known = entry->elements == kAnyOfEightBytes
                            ? first != DType::kUndefined && first != DType::kString && size_of(first) <= 8
                            : is_computable(first) && (entry->elements == kNumbers || is_float(first));
  const auto suits = [&](const Value* value) {
    return value == nullptr ||
           (value->type.is_tensor() && (value->type.dtype == first || is_computable(value->type.dtype)));
  };
  const bool all_suit = std::all_of(node.inputs().begin(), node.inputs().end(), suits) &&
                        std::all_of(node.outputs().begin(), node.outputs().end(), suits);
  return is_known && all_suit ? entry->lower : nullptr;
}

}  // namespace tensorgraft::gpu
