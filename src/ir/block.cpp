#include "ir/block.h"

#include <algorithm>

#include "core/fail.h"

namespace tensorgraft {

Block::Nodes& Block::Nodes::operator++() {
  // An erased node still points back, so the walk resumes from the nearest live node before it.
  Node* live = node_;
  while (live != nullptr && live->erased()) live = live->previous();
  node_ = live != nullptr ? live->next() : node_->block().first_node();
  return *this;
}

Block::Block(Node* owner) : owner_(owner), return_(new Node(*this, {"", "Return"})) {}
Block::~Block() = default;

Value* Block::new_value(Value::Kind kind, std::string name) {
  values_.push_back(std::unique_ptr<Value>(new Value(*this, kind)));
  values_.back()->name = std::move(name);
  return values_.back().get();
}

Value* Block::add_input(std::string name, Type type, WeightPtr fallback) {
  Value* value = new_value(Value::Kind::kInput, std::move(name));
  value->type = std::move(type);
  value->weight_ = std::move(fallback);
  inputs_.push_back(value);
  return value;
}

void Block::freeze_input(Value* input, WeightPtr weight) {
  if (weight) input->weight_ = std::move(weight);
  if (!input->weight_) fail("input '{}' has no default to be fixed at", input->name);
  if (input->kind_ == Value::Kind::kInput) std::erase(inputs_, input);
  input->kind_ = Value::Kind::kConstant;
  input->type = Type::of(input->weight_->dtype(), to_dims(input->weight_->shape()));
}

Values Block::constants() const {
  Values constants;
  for (const auto& value : values_) {
    if (value->kind_ == Value::Kind::kConstant && !value->erased_) constants.push_back(value.get());
  }
  return constants;
}

Value* Block::add_constant(std::string name, WeightPtr weight) {
  Value* value = new_value(Value::Kind::kConstant, std::move(name));
  value->type = Type::of(weight->dtype(), to_dims(weight->shape()));
  value->weight_ = std::move(weight);
  return value;
}

Value* Block::capture(Value* value) {
  if (value->block_ == this) return value;
  if (owner_ == nullptr) fail("'{}' is not visible from this graph", value->name);
  Value* outer = owner_->block().capture(value);
  // A capture is in both lists, so the shorter is enough. That of a body being built is at the back.
  for (size_t back = 1; back <= std::min(outer->uses_.size(), captures_.size()); ++back) {
    Value* of_outer = outer->uses_[outer->uses_.size() - back].capture;
    if (of_outer != nullptr && of_outer->block_ == this) return of_outer;
    if (Value* own = captures_[captures_.size() - back]; own->outer_ == outer) return own;
  }
  Value* capture = new_value(Value::Kind::kCapture, outer->name);
  capture->type = outer->type;
  capture->outer_ = outer;
  outer->uses_.push_back({owner_, -1, capture});
  captures_.push_back(capture);
  return capture;
}

void Block::erase(Value* value) {
  if (!value->uses_.empty()) fail("cannot remove '{}', which is still used", value->name);
  if (value->producer_ != nullptr) fail("cannot remove '{}' without the node that makes it", value->name);
  if (value->kind_ == Value::Kind::kInput) std::erase(inputs_, value);
  if (value->outer_ != nullptr) {
    value->outer_->remove_use({owner_, -1, value});
    value->outer_ = nullptr;
    std::erase(captures_, value);
  }
  value->weight_.reset();
  value->erased_ = true;
}

void Block::link(Node* node, Node* before) {
  node->next_ = before;
  node->previous_ = before != nullptr ? before->previous_ : last_;
  (node->previous_ != nullptr ? node->previous_->next_ : first_) = node;
  (before != nullptr ? before->previous_ : last_) = node;
  ++node_count_;
}

void Block::unlink(Node* node) {
  (node->previous_ != nullptr ? node->previous_->next_ : first_) = node->next_;
  (node->next_ != nullptr ? node->next_->previous_ : last_) = node->previous_;
  --node_count_;
}

Node* Block::add_node(OpId op, const Values& inputs, size_t outputs, Node* before) {
  for (const Value* input : inputs) {
    if (input != nullptr && (input->block_ != this || input->erased_)) {
      fail("a new {} cannot read '{}', which is not a value of its graph", op.type, input->name);
    }
  }
  nodes_.push_back(std::unique_ptr<Node>(new Node(*this, std::move(op))));
  Node* node = nodes_.back().get();
  node->set_inputs(inputs);
  for (size_t i = 0; i < outputs; ++i) node->add_output();
  link(node, before == return_.get() ? nullptr : before);
  return node;
}

void Block::move_node(Node* node, Node* before) {
  if (node == before) return;
  unlink(node);
  link(node, before == return_.get() ? nullptr : before);
}

void Block::erase(Node* node) {
  if (node->erased_) return;
  for (const Value* value : node->outputs_) {
    if (value != nullptr && !value->uses_.empty()) {
      fail("cannot remove {}: its output '{}' is still used", node->path(), value->name);
    }
  }
  for (Value* value : node->outputs_) {
    if (value != nullptr) value->erased_ = true;
  }
  for (const Body& body : node->bodies_) body.block->retire();
  node->set_inputs({});
  node->attributes.clear();
  node->erased_ = true;
  unlink(node);
}

void Block::retire() {
  return_->set_inputs({});
  ports_.clear();
  for (Node* node : nodes()) {
    for (const Body& body : node->bodies_) body.block->retire();
    node->set_inputs({});
  }
  while (last_ != nullptr) erase(last_);
  for (const auto& value : values_) {
    if (!value->erased_) erase(value.get());
  }
}

void Block::add_output(Value* value, Port port) {
  return_->set_input(ports_.size(), value);
  ports_.push_back(std::move(port));
}

void Block::remove_output(size_t index) {
  Values& outputs = return_->inputs_;
  return_->set_input(index, nullptr);
  for (size_t i = index + 1; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) continue;
    std::vector<Use>& uses = outputs[i]->uses_;
    --std::find(uses.rbegin(), uses.rend(), Use{return_.get(), static_cast<int>(i)})->index;
  }
  outputs.erase(outputs.begin() + static_cast<ptrdiff_t>(index));
  ports_.erase(ports_.begin() + static_cast<ptrdiff_t>(index));
}

void Block::for_each_node(FunctionRef<void(Node&)> visit) const {
  for (Node* node : nodes()) {
    visit(*node);
    for (const Body& body : node->bodies()) body.block->for_each_node(visit);
  }
}

}  // namespace tensorgraft
