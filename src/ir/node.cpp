#include "ir/node.h"

#include "core/fail.h"
#include "ir/block.h"

namespace tensorgraft {

Node::Node(Block& block, OpId id) : op(std::move(id)), block_(&block) {}
Node::~Node() = default;

bool Node::is_return() const { return this == &block_->return_node(); }

void Node::set_input(size_t index, Value* value) {
  if (value != nullptr && (value->block_ != block_ || value->erased_)) {
    fail("{}: '{}' is not a value of this node's graph", path(), value->name);
  }
  if (index >= inputs_.size()) inputs_.resize(index + 1);
  const Use use{this, static_cast<int>(index)};
  if (inputs_[index] != nullptr) inputs_[index]->remove_use(use);
  inputs_[index] = value;
  if (value != nullptr) value->uses_.push_back(use);
}

void Node::set_inputs(const Values& values) {
  const size_t count = values.size();
  for (size_t i = 0; i < std::max(count, inputs_.size()); ++i) set_input(i, i < count ? values[i] : nullptr);
  inputs_.resize(count);
}

Values Node::operands() const {
  Values operands = inputs_;
  for (const Body& body : bodies_) {
    for (const Value* capture : body.block->captures()) operands.push_back(capture->outer());
  }
  return operands;
}

Value* Node::add_output(std::string name) {
  Value* value = block_->new_value(Value::Kind::kResult, std::move(name));
  value->producer_ = this;
  value->index_ = static_cast<int>(outputs_.size());
  outputs_.push_back(value);
  return value;
}

void Node::remove_output(size_t index) {
  if (Value* value = outputs_.at(index)) {
    if (!value->uses_.empty()) fail("{}: cannot remove '{}', which is still used", path(), value->name);
    value->erased_ = true;
  }
  outputs_.erase(outputs_.begin() + static_cast<ptrdiff_t>(index));
  for (size_t i = index; i < outputs_.size(); ++i) {
    if (outputs_[i] != nullptr) outputs_[i]->index_ = static_cast<int>(i);
  }
}

const Attribute* Node::attribute(std::string_view name) const {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

void Node::set_attribute(Attribute attribute) {
  for (Attribute& existing : attributes) {
    if (existing.name == attribute.name) {
      existing = std::move(attribute);
      return;
    }
  }
  attributes.push_back(std::move(attribute));
}

Block* Node::body(std::string_view name) const {
  for (const Body& body : bodies_) {
    if (body.name == name) return body.block.get();
  }
  return nullptr;
}

Block& Node::add_body(std::string name, std::string extras) {
  bodies_.push_back({std::move(name), std::make_unique<Block>(this), std::move(extras)});
  return *bodies_.back().block;
}

std::string Node::label() const {
  if (!name.empty()) return name;
  for (const Value* value : outputs_) {
    if (value != nullptr && !value->name.empty()) return fmt::format("{}({})", op.type, value->name);
  }
  return op.type;
}

std::string Node::path() const {
  if (const Node* owner = block_->owner()) {
    for (const Body& body : owner->bodies_) {
      if (body.block.get() != block_) continue;
      if (!body.name.empty()) return fmt::format("{}/{}/{}", owner->path(), body.name, label());
      const std::string outer = owner->path();
      return outer.substr(0, outer.size() - owner->label().size()) + label();
    }
  }
  return label();
}

}  // namespace tensorgraft
