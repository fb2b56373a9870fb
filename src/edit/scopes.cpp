#include "edit/scopes.h"

#include "core/fail.h"

namespace tensorgraft {
namespace {

void add_reads(const Value& value, std::vector<Use>& reads) {
  for (const Use& use : value.uses()) {
    use.capture != nullptr ? add_reads(*use.capture, reads) : reads.push_back(use);
  }
}

template <class T>
WeightPtr list_weight(const std::vector<T>& values) {
  return make_weight(Tensor::of({static_cast<int64_t>(values.size())}, values));
}

WeightPtr weight_of(const Attribute& attribute) {
  if (const auto* weight = attribute.get<WeightPtr>()) return *weight;
  if (const auto* value = attribute.get<int64_t>()) return make_weight(Tensor::of<int64_t>({}, {*value}));
  if (const auto* value = attribute.get<float>()) return make_weight(Tensor::of<float>({}, {*value}));
  if (const auto* text = attribute.get<std::string>())
    return make_weight(Tensor::of<std::string>({}, {*text}));
  if (const auto* values = attribute.get<Ints>()) return list_weight(*values);
  if (const auto* values = attribute.get<std::vector<float>>()) return list_weight(*values);
  if (const auto* values = attribute.get<std::vector<std::string>>()) return list_weight(*values);
  return nullptr;
}

}  // namespace

Value& origin_of(Value& value) { return value.outer() != nullptr ? origin_of(*value.outer()) : value; }

bool encloses(const Block& outer, const Block& inner) {
  return &outer == &inner || (inner.owner() != nullptr && encloses(outer, inner.owner()->block()));
}

Node* ancestor_in(const Block& block, Node& node) {
  Node* ancestor = &node;
  while (ancestor != nullptr && &ancestor->block() != &block) ancestor = ancestor->block().owner();
  return ancestor;
}

std::vector<Use> reads_of(const Value& value) {
  std::vector<Use> reads;
  add_reads(value, reads);
  return reads;
}

void for_each_value(const Block& block, FunctionRef<void(Value&)> visit) {
  for (Value* input : block.inputs()) visit(*input);
  for (Value* constant : block.constants()) visit(*constant);
  for (const Node* node : block.nodes()) {
    for (const Body& body : node->bodies()) for_each_value(*body.block, visit);
    for (Value* result : node->outputs()) {
      if (result != nullptr) visit(*result);
    }
  }
}

void for_each_block(Block& block, FunctionRef<void(Block&)> visit) {
  visit(block);
  for (const Node* node : block.nodes()) {
    for (const Body& body : node->bodies()) for_each_block(*body.block, visit);
  }
}

WeightPtr weight_behind(Value& value) {
  if (value.constant()) return value.constant();
  const Node* node = origin_of(value).producer();
  const bool is_constant = node != nullptr && node->is("Constant") && node->attributes.size() == 1;
  return is_constant ? weight_of(node->attributes[0]) : nullptr;
}

std::string quoted(const Value& value) {
  if (!value.name.empty()) return fmt::format("'{}'", value.name);
  if (value.producer() != nullptr)
    return fmt::format("output {} of {}", value.index(), value.producer()->path());
  return "an unnamed value";
}

}  // namespace tensorgraft
