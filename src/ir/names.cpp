#include "ir/names.h"

#include <map>

namespace tensorgraft {

bool NamePool::claim(const std::string& name) {
  for (const NamePool* pool = outer_; pool != nullptr; pool = pool->outer_) {
    if (pool->taken_.contains(name)) return false;
  }
  return taken_.insert(name).second;
}

void NamePool::request(std::string& slot, const std::string& wanted, const std::string& fallback) {
  slot = wanted.empty() ? fallback : wanted;
  if (wanted.empty() || !claim(wanted)) waiting_.push_back(&slot);
}

void NamePool::settle() {
  std::unordered_map<std::string, size_t> counts;
  for (std::string* slot : waiting_) {
    const std::string stem = *slot + "_";
    size_t& count = counts[stem];
    do {
      *slot = stem + std::to_string(++count);
    } while (!claim(*slot));
  }
  waiting_.clear();
}

UniqueNames::UniqueNames(const Block& block, const UniqueNames* outer)
    : outer_(outer), pool_(outer != nullptr ? &outer->pool_ : nullptr) {
  const auto name = [&](const Value* value, const std::string& fallback) {
    if (value != nullptr && !values_.contains(value)) pool_.request(values_[value], value->name, fallback);
  };
  for (const Value* input : block.inputs()) name(input, "input");
  name_outputs(block);
  for (const Value* constant : block.constants()) name(constant, "constant");
  for (const Node* node : block.nodes()) {
    for (const Value* result : node->outputs()) name(result, node->op.type);
  }
  pool_.settle();
  // An operator of another domain may know its body's inputs by name, as BeamSearch does. So those keep
  // theirs even if that hides an outer value, unless the body reads it.
  if (outer == nullptr || block.owner() == nullptr || block.owner()->op.domain.empty()) return;
  std::unordered_set<std::string> in_use = {""};
  for (const Value* capture : block.captures()) in_use.insert(of(capture));
  for (const auto& [value, given] : values_) in_use.insert(given);
  for (const auto& [index, given] : aliases_) in_use.insert(given);
  for (const Value* input : block.inputs()) {
    if (in_use.insert(input->name).second) values_[input] = input->name;
  }
}

void UniqueNames::name_outputs(const Block& block) {
  // A value that has asked for a name once gets the same answer again.
  std::map<std::pair<const Value*, std::string>, std::string*> asked;
  for (const Value* input : block.inputs()) asked[{input, input->name}] = &values_[input];
  for (size_t i = 0; i < block.ports().size(); ++i) {
    const Value* value = block.outputs()[i];
    const std::string& wanted = block.ports()[i].name.empty() ? value->name : block.ports()[i].name;
    std::string*& slot = asked[{value, wanted}];
    if (slot == nullptr) {
      const bool is_named = value->kind() == Value::Kind::kCapture || values_.contains(value);
      slot = is_named ? &aliases_[i] : &values_[value];
      pool_.request(*slot, wanted, "output");
    }
    outputs_.push_back(slot);
  }
}

const std::string& UniqueNames::of(const Value* value) const {
  static const std::string none;
  if (value == nullptr) return none;
  if (value->kind() == Value::Kind::kCapture && outer_ != nullptr) return outer_->of(value->outer());
  const auto found = values_.find(value);
  return found != values_.end() ? found->second : value->name;
}

}  // namespace tensorgraft
