#include "ops/emitter.h"

#include "core/arrays/convert.h"
#include "ops/infer_types.h"

namespace tensorgraft {

Emitter::Emitter(Block& block, Node* before, std::string label)
    : block_(&block), before_(before), label_(std::move(label)) {}

Value* Emitter::operator()(std::string_view type, const Values& inputs, Attributes attributes) {
  return multiple(type, inputs, 1, std::move(attributes))[0];
}

Values Emitter::multiple(std::string_view type, const Values& inputs, size_t outputs, Attributes attributes) {
  return add({"", std::string(type), kNewestOpset}, inputs, outputs, std::move(attributes))->outputs();
}

Node* Emitter::add(OpId op, const Values& inputs, size_t outputs, Attributes attributes) {
  Values given = inputs;
  while (!given.empty() && given.back() == nullptr) given.pop_back();
  Node* node = block_->add_node(std::move(op), given, outputs, before_);
  nodes_.push_back(node);
  node->name = label_;
  node->attributes = std::move(attributes);
  infer_node(*node);
  return node;
}

Value* Emitter::constant(Tensor tensor) {
  return constants_.emplace_back(block_->add_constant("", make_weight(std::move(tensor))));
}

Value* Emitter::ints(const Ints& values) {
  return constant(Tensor::of({static_cast<int64_t>(values.size())}, values));
}

Value* Emitter::integer(int64_t value) { return constant(Tensor::of<int64_t>({}, {value})); }

Value* Emitter::scalar(double value, DType dtype) {
  if (dtype == DType::kUndefined) throw Undetermined();
  return constant(convert(Tensor::of<double>({}, {value}), dtype));
}

Value* Emitter::scalar(double value, const Value* like) { return scalar(value, like->type.dtype); }

Value* Emitter::cast(Value* value, DType dtype) {
  if (dtype == DType::kUndefined) throw Undetermined();
  return value->type.dtype == dtype ? value : (*this)("Cast", {value}, {{"to", dtype}});
}

void Emitter::undo() {
  for (; !nodes_.empty(); nodes_.pop_back()) block_->erase(nodes_.back());
  for (; !constants_.empty(); constants_.pop_back()) block_->erase(constants_.back());
}

}  // namespace tensorgraft
